"""One batch of cases before the judges. The one place where a judge's failure becomes a vote."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..core import vote
from ..core.case import Case
from ..core.errors import AmbiguousPrompt, JudgeError
from ..core.opinion import Opinion
from ..core.text import one_line, redact
from ..core.verdict import Verdict
from ..judges.contract import Abstain, BaseJudge, Batch, Budget, Pending, Voter
from ..judges.roster import Roster
from ..settings.table import Settings
from .cache import Cache


class Judging:
    """The judges that one call asks, and the rules that it sets."""

    def __init__(
        self,
        roster: Roster,
        settings: Settings,
        cache: Cache,
        budget: Budget,
        client: Callable[[], Any],
    ) -> None:
        self._settings, self._shared = settings, (cache, budget, client)
        self._rules, self._asked = roster.rules(settings), roster.asked(settings)
        self._voters, self._checks = roster.panel(settings), roster.checks(settings)
        self._custom = tuple(roster.custom)
        self.needs_prompt = any(judge.needs_prompt for judge in self._asked.values())

    def verdicts(self, cases: Sequence[Case]) -> Iterator[Verdict]:
        # A remote judge begins first and finishes last, so its requests run beside the local work.
        judges: list[BaseJudge] = [*self._voters.values(), *self._checks.values()]
        judges.sort(key=lambda judge: not judge.remote)
        answerers = (
            j.name for j in self._asked.values() if isinstance(j, Voter) and j.answers_statements
        )
        pending: dict[tuple[str, int], Pending] = {}

        def opinions(judge: str, case: Case) -> list[Opinion]:
            return pending[judge, id(case)]()

        batch = Batch(self._settings, *self._shared, next(answerers, None), opinions)
        try:
            for judge in judges:
                for case in cases:
                    pending[judge.name, id(case)] = self._begin(judge, case, batch)
            judges.sort(key=lambda judge: judge.remote)
            for case in cases:
                yield self._verdict(case, {j.name: opinions(j.name, case) for j in judges})
        finally:
            batch.over.set()
            pending.clear()  # They refer to each other through the batch, and hold the pixels.

    def _begin(self, judge: BaseJudge, case: Case, batch: Batch) -> Pending:
        def unanimous(opinion: Opinion) -> list[Opinion]:
            return [opinion] * max(len(case.pictures), 1)

        if why := self._why_not(judge, case):
            # It goes into the details alone: a judge that was not asked is no reason for a verdict.
            return lambda: unanimous(Opinion("skipped", details={"error": why}))
        try:
            if judge.needs_prompt and case.prompt is None:
                raise Abstain("there is no prompt")
            finish = judge.begin(case, batch)
        except Exception as error:
            silence = _silence(error)
            return lambda: unanimous(silence)

        @cache
        def guarded() -> list[Opinion]:
            try:
                return finish()
            except Exception as error:
                return unanimous(_silence(error))

        return guarded

    def _why_not(self, judge: BaseJudge, case: Case) -> str | None:
        if setting := self._rules.unasked.get(judge.name):
            return f"panel={','.join(self._settings.panel)}" if setting == "panel" else setting
        if any(map(self._rules.blocks, case.findings)):
            return "the screen found the image broken"
        return case.problem

    def _verdict(self, case: Case, opinions: dict[str, list[Opinion]]) -> Verdict:
        by_frame = [
            vote.decide(
                {name: opinions[name][place] for name in self._voters},
                {name: opinions[name][place] for name in self._checks},
                self._rules,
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
        if case.no_prompt and not case.problem and not (self._rules.screen_only and self._checks):
            ambiguous = isinstance(case.no_prompt, AmbiguousPrompt)
            notes.append("ambiguous prompt" if ambiguous else "no prompt")
            reasons += [f"judged without a prompt: {case.no_prompt}"] * heard
        caveats: dict[str, str] = {}
        for name, judge in self._asked.items():
            if verdict.details[name]["ok"]:
                caveats |= judge.notes(case, self._settings)
        rules = self._rules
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
        )


def _silence(error: Exception) -> Opinion:
    if isinstance(error, Abstain):
        return Opinion("skipped", reasons=[str(error)])
    cause = str(error) if isinstance(error, JudgeError) else f"{type(error).__name__}: {error}"
    return Opinion("failed", reasons=[one_line(redact(cause), 1000)])
