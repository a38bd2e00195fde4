"""A user's own `judge(image, prompt)` object, as a voter."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from numbers import Real
from typing import Any

from ..core.errors import JudgeError
from ..core.files import digest
from ..core.opinion import Judge, Opinion
from ..core.sample import Sample
from ..judges.contract import BaseJudge, Batch, Model, Scale, Voter
from ..settings.table import Settings
from .registry import BUILT_IN


class _Described(Voter):
    """In the place of a built-in voter it keeps that voter's role, but not its scale."""

    def __init__(self, name: str, scale: Scale) -> None:
        self.name, self.scale = name, scale
        replaced = BUILT_IN.get(name)
        if isinstance(replaced, Voter) and replaced.group:
            self.group, self.remote = replaced.group, replaced.remote
            self.backed_by, self.costly = replaced.backed_by, replaced.costly
            self.answers_statements = replaced.answers_statements
            if (tolerance := replaced.scale.tolerance) and scale.tolerance is None:
                stretch = 1.0 if scale.top == 1 else scale.top / replaced.scale.top
                self.scale = replace(scale, tolerance=tolerance * stretch)


def describe(name: str) -> BaseJudge:
    """What a report may know of a judge by its name alone."""
    return BUILT_IN.get(name) or describe_own(name, Scale())


@cache
def describe_own(name: str, scale: Scale) -> BaseJudge:
    return _Described(name, scale)


class Custom(_Described):
    def __init__(self, judge: Judge) -> None:
        super().__init__(judge.name, Scale())
        self.judge = judge
        self.needs_prompt = bool(getattr(judge, "needs_prompt", False))
        self.threshold = getattr(judge, "threshold", None)

    def models(self, settings: Settings) -> Sequence[Model]:
        return getattr(self.judge, "models", ())

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        picture, prompt = sample.picture, sample.prompt
        fingerprint = getattr(self.judge, "fingerprint", None)
        key = digest("custom", self.name, fingerprint, picture.digest, prompt)
        if fingerprint and (stored := batch.recall(key)) is not None:
            answer = Opinion(**stored) if isinstance(stored, dict) else stored
            return self._read(answer, fingerprint, batch.settings)
        # A copy, so that a judge that draws on the picture changes nothing for the others.
        answer = self.judge.judge(picture.pixels().copy(), prompt)
        opinion = self._read(answer, fingerprint, batch.settings)
        if fingerprint and opinion.voted:
            batch.cache.put(key, asdict(answer) if isinstance(answer, Opinion) else opinion.score)
        return opinion

    def _read(self, answer: object, fingerprint: str | None, settings: Settings) -> Opinion:
        """An opinion has made up its mind, unless the `thresholds` setting overrules it."""
        least = settings.thresholds.get(self.name)
        if isinstance(answer, Real) and not isinstance(answer, bool):
            answer, least = Opinion("good", float(answer)), self.least(settings)
            if least is None:
                raise JudgeError("it returned a score, and has no threshold")
        if not isinstance(answer, Opinion):
            raise JudgeError(f"it returned {type(answer).__name__} instead of an Opinion")
        details: dict[str, Any] = {**answer.details, "fingerprint": fingerprint}
        if least is not None and answer.voted and answer.score is not None:
            low = [f"{self.name} score {answer.score:g} is below {least:g}"] * (
                answer.score < least
            )
            answer = replace(answer, vote="bad" if low else "good", reasons=[*low, *answer.reasons])
            details["threshold"] = least
        # Whether it had a question to answer is for a judge of its own kind to say.
        if answer.vote == "skipped" and not self.group:
            details["moot"] = True
        details |= {"verdict": answer.vote, "score_0_10": answer.score, "reasons": answer.reasons}
        return replace(answer, details=details)
