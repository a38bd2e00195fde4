"""Asking the judges about each case. The one place where a judge's exception becomes a vote."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..core.case import Case
from ..core.decision import CRITIC
from ..core.errors import JudgeError, NoKey, SettingError
from ..core.opinion import Opinion
from ..core.sample import Sample, samples_of
from ..core.text import one_line, redact
from ..core.verdict import Verdict
from ..judges.contract import Abstain, BaseJudge, Batch, NotApplicable, Voter
from ..settings.table import Settings
from .cache import Cache
from .cases import screened_batches
from .jobs import Job
from .ledger import PAID_CALLS, Allowance
from .privacy import Privacy
from .selection import Selection
from .verdicts import verdict_on

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judging:
    """One call's judges, with all that they may use."""

    selection: Selection
    settings: Settings
    cache: Cache
    allowance: Allowance
    client: Callable[[], Any]
    privacy: Privacy

    def verdicts(self, jobs: Sequence[Job]) -> Iterator[tuple[Case, Verdict]]:
        for cases in self.cases(jobs):
            yield from zip(cases, self._verdicts(cases), strict=True)

    def cases(self, jobs: Sequence[Job]) -> Iterator[list[Case]]:
        """A call that asks for a check has a question to answer even without a prompt."""
        has_check = any(not check.optional for check in self.selection.checks.values())
        needs_prompt = any(judge.needs_prompt for judge in self.selection.asked.values())
        return screened_batches(jobs, self.settings, self.cache, needs_prompt and not has_check)

    def batch(self) -> Batch:
        """What judges share while they work through some cases."""
        return Batch(self.settings, self.cache, self.allowance, self.client)

    def is_sound(self, case: Case) -> bool:
        """Whether it could be read and passed the screen, so that judges are asked about it."""
        return not (case.problem or any(map(self.settings.blocks, case.findings)))

    def can_ask_a_critic(self) -> bool:
        with suppress(JudgeError):
            return bool([judge.is_paid(self.batch()) for judge in self._remote()])
        return False

    def check_the_bill(self, jobs: Sequence[Job]) -> None:
        """Stop before the first paid call, if these need more than a run makes unasked."""
        remote, batch = self._remote(), self.batch()
        if len(jobs) == 1 or not remote or (left := self.allowance.unasked_calls_left()) is None:
            return
        with suppress(JudgeError):  # It cannot be asked at all, which its vote will say.
            if len(jobs) <= left or not any(judge.is_paid(batch) for judge in remote):
                return
            prices, unseen = list[float](), len(jobs)
            for case in (case for cases in self.cases(jobs) for case in cases):
                unseen -= 1
                with suppress(Abstain):
                    self.privacy.caps(case)
                    asked = remote if self.is_sound(case) else []
                    prices += filter(None, (judge.price(case, batch) for judge in asked))
                # Once a run has spent its share, the fallback carries on, as for single images.
                if len(prices) > left > 0:
                    calls = len(prices) + unseen
                    raise SettingError(
                        f"this needs up to {calls:,} paid calls to the critic, an estimated "
                        f"${calls * sum(prices) / len(prices):,.2f}, and a run makes {PAID_CALLS} "
                        f"unasked. Allow them with --max-llm-calls {calls + PAID_CALLS - left} "
                        "(the setting max_llm_calls), or leave the critic out with --skip-llm"
                    )

    def _remote(self) -> list[BaseJudge]:
        return [judge for judge in self.selection.asked.values() if judge.remote]

    def _verdicts(self, cases: Sequence[Case]) -> Iterator[Verdict]:
        """Judges prepare for all cases before they evaluate any, so they can pool their work."""
        selection, batch = self.selection, self.batch()
        usual = [*selection.voters.values(), *selection.checks.values()]
        consultations = [_Consultation(self, case, batch) for case in cases]
        try:
            for each in consultations:  # Requests go out first, and run beside the local work.
                each.prepare(judge for judge in usual if judge.remote)
            for each in consultations:
                each.prepare(usual)
                if each.opinions.get(CRITIC):  # It is known already that it will not vote.
                    each.call_the_fallback()
            for each in consultations:
                for voter in sorted(selection.voters.values(), key=lambda voter: voter.remote):
                    each.ask(voter)
                if not each.opinions[CRITIC][0].voted:
                    each.call_the_fallback()
                for judge in (*each.fallback, *selection.checks.values()):
                    each.ask(judge)
                fallback = [judge.name for judge in each.fallback]
                yield verdict_on(each.case, each.opinions, fallback, selection, self.settings)
        finally:
            batch.over.set()


class _Consultation:
    """The judges' work on one case."""

    def __init__(self, judging: Judging, case: Case, batch: Batch) -> None:
        self._judging, self.case = judging, case
        self.opinions: dict[str, list[Opinion]] = {}
        """By judge, one for each judged frame."""
        self.fallback: list[Voter] = []
        self._prepared: dict[str, tuple[list[Sample], Batch]] = {}
        opinions = self.opinions
        self._batch = replace(batch, critic=lambda sample: opinions[CRITIC][sample.position])

    def call_the_fallback(self) -> None:
        if self._judging.is_sound(self.case):
            self.fallback = [*self._judging.selection.fallback.values()]
            self.prepare(self.fallback)

    def prepare(self, judges: Iterable[BaseJudge]) -> None:
        for judge in judges:
            if judge.name not in self._prepared and judge.name not in self.opinions:
                try:
                    self._prepare(judge)
                except Exception as error:
                    self._record(judge, [_no_vote(judge, error)])

    def ask(self, judge: BaseJudge) -> None:
        if judge.name not in self.opinions:
            samples, batch = self._prepared.pop(judge.name)
            try:
                self._record(judge, [judge.evaluate(sample, batch) for sample in samples])
            except Exception as error:
                self._record(judge, [_no_vote(judge, error)])

    def _prepare(self, judge: BaseJudge) -> None:
        if why := self._why_not_asked(judge):
            # It goes into the details alone: a judge that was not asked is no reason for a verdict.
            self._record(judge, [Opinion("skipped", details={"error": why})])
            return
        if judge.needs_prompt and self.case.prompt is None:
            raise NotApplicable("there is no prompt")
        batch, samples = self._batch, samples_of(self.case)[-1 if judge.whole_clip else 0 :]
        if judge.remote:
            caps = self._judging.privacy.caps(self.case)
            batch = replace(batch, budget=self._judging.allowance.within(caps))
        for sample in samples:
            judge.prepare(sample, batch)
        self._prepared[judge.name] = samples, batch

    def _record(self, judge: BaseJudge, opinions: list[Opinion]) -> None:
        """A single opinion holds for every judged frame."""
        self.opinions[judge.name] = opinions * (max(len(self.case.pictures), 1) // len(opinions))

    def _why_not_asked(self, judge: BaseJudge) -> str | None:
        settings = self._judging.settings
        if setting := self._judging.selection.unasked.get(judge.name):
            return f"panel={','.join(settings.panel)}" if setting == "panel" else setting
        if any(map(settings.blocks, self.case.findings)):
            return "the screen found the image broken"
        return self.case.problem


def _no_vote(judge: BaseJudge, error: Exception) -> Opinion:
    if isinstance(error, Abstain):
        return error.opinion
    if isinstance(error, NoKey):
        return Opinion("failed", details={"error": str(error), "no_key": True})
    cause = str(error) if isinstance(error, JudgeError) else f"{type(error).__name__}: {error}"
    cause = one_line(redact(cause), 1000)
    log.info("%s gave no vote: %s", judge.name, cause)
    return Opinion("failed", reasons=[cause])
