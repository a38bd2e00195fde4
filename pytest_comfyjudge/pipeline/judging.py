"""Jobs before the judges. The one place where a judge's failure becomes a vote."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from ..core import vote
from ..core.case import Case
from ..core.errors import AmbiguousPrompt, JudgeError, NoKey, SettingError
from ..core.opinion import Opinion
from ..core.sample import samples_of
from ..core.text import one_line, redact
from ..core.verdict import Verdict
from ..judges.contract import Abstain, BaseJudge, Batch, NotApplicable
from ..settings.table import Settings
from .cache import Cache
from .cases import screened_batches
from .jobs import Job
from .ledger import PAID_CALLS, Allowance
from .roster import Roster

Pending = Callable[[], list[Opinion]]


class Judging:
    """The judges that one call asks, and the rules that it sets."""

    def __init__(
        self,
        roster: Roster,
        settings: Settings,
        cache: Cache,
        allowance: Allowance,
        client: Callable[[], Any],
    ) -> None:
        self._settings, self._cache = settings, cache
        self._allowance, self._client = allowance, client
        self._rules, self._asked = roster.rules(settings), roster.asked(settings)
        self._voters, self._checks = roster.keyed(settings), roster.checks(settings)
        self._stand_ins, self._custom = roster.stand_ins(settings), tuple(roster.custom)
        self._scales = roster.scales()

    def verdicts(self, jobs: Sequence[Job]) -> Iterator[tuple[Case, Verdict]]:
        for cases in self.cases(jobs):
            yield from zip(cases, self._verdicts(cases), strict=True)

    def cases(self, jobs: Sequence[Job]) -> Iterator[list[Case]]:
        needs_prompt = any(judge.needs_prompt for judge in self._asked.values())
        return screened_batches(jobs, self._settings, self._cache, needs_prompt)

    def batch(self) -> Batch:
        """What judges share while they work through some cases."""
        return Batch(self._settings, self._cache, self._allowance, self._client)

    def can_ask_a_critic(self) -> bool:
        with suppress(JudgeError):
            return bool([j.is_paid(self.batch()) for j in self._asked.values() if j.remote])
        return False

    def check_the_bill(self, jobs: Sequence[Job]) -> None:
        """Stop before the first paid call, if these need more than a run makes unasked."""
        remote, batch = [judge for judge in self._asked.values() if judge.remote], self.batch()
        if len(jobs) == 1 or self._allowance.capped or not remote:
            return
        left = self._allowance.paid_calls_left()
        with suppress(JudgeError):  # It cannot be asked at all, which its vote will say.
            if len(jobs) <= left or not any(judge.is_paid(batch) for judge in remote):
                return
            prices, unseen = list[float](), len(jobs)
            for case in (case for cases in self.cases(jobs) for case in cases):
                asked = (judge for judge in remote if not self._why_not(judge, case))
                prices += filter(None, (judge.price(case, batch) for judge in asked))
                unseen -= 1
                # Once a run has spent its share, the stand-ins carry on, as for single images.
                if len(prices) > left > 0:
                    calls = len(prices) + unseen
                    raise SettingError(
                        f"this needs up to {calls:,} paid calls to the critic, an estimated "
                        f"${calls * sum(prices) / len(prices):,.2f}, and a run makes {PAID_CALLS} "
                        f"unasked. Allow them with --max-llm-calls {calls + PAID_CALLS - left} "
                        "(the setting max_llm_calls), or leave the critic out with --skip-llm"
                    )

    def _verdicts(self, cases: Sequence[Case]) -> Iterator[Verdict]:
        """All voters begin on all cases before any finishes, so that they can pool their work."""
        pending: dict[tuple[str, int], Pending] = {}

        def opinions(judge: str, case: Case) -> list[Opinion]:
            return pending[judge, id(case)]()

        def begin(judges: Sequence[BaseJudge], case: Case, batch: Batch) -> None:
            for judge in judges:
                if (judge.name, id(case)) not in pending:
                    pending[judge.name, id(case)] = self._begin(judge, case, batch)

        def with_answerer(voters: Sequence[Any]) -> Batch:
            able = (voter.name for voter in voters if voter.answers_statements)
            return replace(shared, answerer=next(able, None))

        shared = replace(self.batch(), opinion=lambda j, s: opinions(j, s.case)[s.position])
        voters, stand_ins = [*self._voters.values()], [*self._stand_ins.values()]
        critics = [voter for voter in voters if voter.remote]
        usual = with_answerer([voter for voter in voters if voter.name in self._asked])
        relief = with_answerer(stand_ins)
        try:
            for case in cases:  # Remote judges go first, so their requests run beside local work.
                begin(critics, case, usual)
                if all(isinstance(pending[c.name, id(case)], _Silence) for c in critics):
                    begin(stand_ins if self.is_sound(case) else (), case, relief)
            for case in cases:
                begin(voters, case, usual)
            for case in cases:
                heard = {j.name: opinions(j.name, case) for j in sorted(voters, key=_is_remote)}
                silent = not any(heard[critic.name][0].voted for critic in critics)
                standing_in = stand_ins if silent and self.is_sound(case) else []
                others = [*standing_in, *self._checks.values()]
                begin(others, case, relief if standing_in else usual)
                heard |= {judge.name: opinions(judge.name, case) for judge in others}
                yield self._verdict(case, heard, tuple(judge.name for judge in standing_in))
        finally:
            shared.over.set()
            pending.clear()  # They refer to each other through the batch, and hold the pixels.

    def _begin(self, judge: BaseJudge, case: Case, batch: Batch) -> Pending:
        if why := self._why_not(judge, case):
            # It goes into the details alone: a judge that was not asked is no reason for a verdict.
            return _Silence(case, Opinion("skipped", details={"error": why}))
        try:
            if judge.needs_prompt and case.prompt is None:
                raise NotApplicable("there is no prompt")
            samples = samples_of(case)[-1 if judge.whole_clip else 0 :]
            for sample in samples:
                judge.prepare(sample, batch)
        except Exception as error:
            return _Silence(case, _no_vote(error))

        @cache
        def guarded() -> list[Opinion]:
            try:
                found = [judge.evaluate(sample, batch) for sample in samples]
                return found * (len(case.pictures) // len(found))
            except Exception as error:
                return _Silence(case, _no_vote(error))()

        return guarded

    def is_sound(self, case: Case) -> bool:
        return not (case.problem or any(map(self._rules.blocks, case.findings)))

    def _why_not(self, judge: BaseJudge, case: Case) -> str | None:
        if setting := self._rules.unasked.get(judge.name):
            return f"panel={','.join(self._settings.panel)}" if setting == "panel" else setting
        if any(map(self._rules.blocks, case.findings)):
            return "the screen found the image broken"
        return case.problem

    def _verdict(
        self, case: Case, opinions: dict[str, list[Opinion]], stand_ins: tuple[str, ...]
    ) -> Verdict:
        rules = replace(self._rules, stand_ins=stand_ins)
        by_frame = [
            vote.decide(
                {name: opinions[name][place] for name in (*self._voters, *stand_ins)},
                {name: opinions[name][place] for name in self._checks},
                rules,
                case.findings,
                case.problem,
            )
            for place in range(max(len(case.pictures), 1))
        ]
        verdict = by_frame[0]
        heard = any(each.vote != "skipped" for judge in opinions.values() for each in judge)
        if case.frame_count > 1 and heard:
            verdict = vote.of_animation(case.pictures, by_frame, case.frame_count)
        notes, reasons = list(verdict.notes), list(verdict.reasons)
        if case.no_prompt and not case.problem and not (rules.screen_only and self._checks):
            ambiguous = isinstance(case.no_prompt, AmbiguousPrompt)
            notes.append("ambiguous prompt" if ambiguous else "no prompt")
            reasons += [f"judged without a prompt: {case.no_prompt}"] * heard
        caveats: dict[str, str] = {}
        for name, judge in {**self._asked, **self._stand_ins}.items():
            if name in opinions and verdict.details[name]["ok"]:
                caveats |= judge.notes(case, self._settings)
        advisory = [f.name for f in case.findings if not (rules.blocks(f) or rules.allows(f))]
        return replace(
            verdict,
            notes=(*notes, *caveats, *advisory),
            reasons=list(dict.fromkeys([*reasons, *caveats.values()])),
            name=case.name,
            prompt=case.prompt,
            prompt_source=case.prompt_source,
            origin=dict(case.origin),
            custom=self._custom,
            scales=self._scales,
        )


class _Silence:
    """The `Pending` of a judge that gives no vote on a case."""

    def __init__(self, case: Case, opinion: Opinion) -> None:
        self._opinions = [opinion] * max(len(case.pictures), 1)

    def __call__(self) -> list[Opinion]:
        return self._opinions


def _is_remote(judge: BaseJudge) -> bool:
    return judge.remote


def _no_vote(error: Exception) -> Opinion:
    if isinstance(error, Abstain):
        return error.opinion
    if isinstance(error, NoKey):
        return Opinion("failed", details={"error": str(error), "no_key": True})
    cause = str(error) if isinstance(error, JudgeError) else f"{type(error).__name__}: {error}"
    return Opinion("failed", reasons=[one_line(redact(cause), 1000)])
