"""The user's own judges and checks, adapted to the contract of the built-in ones."""

import inspect
import itertools
import re
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

from ..core.decision import QUESTIONS
from ..core.errors import JudgeError, SettingError
from ..core.files import digest
from ..core.opinion import Judge, Opinion
from ..core.sample import Sample
from ..core.text import one_line, redact
from ..judges.contract import BaseJudge, Batch, Check, Model, Scale, Voter
from ..settings.table import Settings
from .registry import BUILT_IN, CHECKS, VOTERS

_DETAILS = ("screen", "animation")
RESERVED = (*_DETAILS, "vote", "veto", "fallback", "input")
"""These mean something else in a verdict's `details` or `decided_by`."""


class Own(NamedTuple):
    """The user's judges, by name."""

    voters: Mapping[str, Voter]
    checks: Mapping[str, Check]
    """Those that replace a check that runs unasked, such as `defects`."""


def own_judges(judges: Iterable[Judge | Voter]) -> Own:
    """Raises SettingError for an object that is no judge, or whose name cannot be used."""
    voters: dict[str, Voter] = {}
    for judge in judges:
        if isinstance(judge, type) or not isinstance(judge, Judge | Voter):
            raise SettingError(f"a judge is an object with a name and a judge method: {judge!r}")
        name = judge.name
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", str(name)) or name in (*_DETAILS, *voters):
            raise SettingError(
                f"a judge cannot be named {name!r}: use a lower-case word that no other judge "
                "has, and neither screen nor animation"
            )
        voters[name] = judge if isinstance(judge, Voter) else Adapter(judge)
    replacing = [name for name in voters if name in CHECKS and CHECKS[name].optional]
    return Own(voters, {name: _Replacement(voters.pop(name)) for name in replacing})


def describe(name: str) -> BaseJudge:
    """What a report may know of a judge by its name alone."""
    return BUILT_IN.get(name) or describe_own(name, Scale())


@cache
def describe_own(name: str, scale: Scale) -> BaseJudge:
    return _Described(name, scale)


class _Described(Voter):
    """In the place of a built-in voter it keeps that voter's role, but not its scale."""

    def __init__(self, name: str, scale: Scale) -> None:
        self.name, self.scale = name, scale
        if name in QUESTIONS:
            replaced = VOTERS[name]
            self.remote, self.costly = replaced.remote, replaced.costly
            if (tolerance := replaced.scale.tolerance) and scale.tolerance is None:
                stretch = 1.0 if scale.top == 1 else scale.top / replaced.scale.top
                self.scale = replace(scale, tolerance=tolerance * stretch)


class Adapter(_Described):
    """An object with a method `judge(sample)` or `judge(image, prompt)`."""

    def __init__(self, judge: Judge) -> None:
        super().__init__(judge.name, Scale())
        self.judge = judge
        self.needs_prompt = bool(getattr(judge, "needs_prompt", False))
        self.threshold = getattr(judge, "threshold", None)
        kinds = [each.kind for each in inspect.signature(judge.judge).parameters.values()]
        self._takes_sample = kinds == [inspect.Parameter.POSITIONAL_OR_KEYWORD]

    def models(self, settings: Settings) -> Sequence[Model]:
        return getattr(self.judge, "models", ())

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        fingerprint = getattr(self.judge, "fingerprint", None)
        seen = sample.identity() if self._takes_sample else [sample.picture.digest, sample.prompt]
        key = digest("own", self.name, fingerprint, *seen) if fingerprint and seen else None
        if key and (stored := batch.recall(key)) is not None:
            answer = Opinion(**stored) if isinstance(stored, dict) else stored
            return self._read(answer, fingerprint, batch.settings)
        if self._takes_sample:
            answer = self.judge.judge(sample)
        else:
            answer = self.judge.judge(sample.picture.pixels().copy(), sample.prompt)
        opinion = self._read(answer, fingerprint, batch.settings)
        if key and opinion.voted:
            batch.cache.put(key, asdict(answer) if isinstance(answer, Opinion) else opinion.score)
        return opinion

    def _read(self, answer: object, fingerprint: str | None, settings: Settings) -> Opinion:
        """An opinion keeps its own vote, unless the `thresholds` setting overrules it."""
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
        # Only the judge itself knows whether its own question applies to this picture.
        if answer.vote == "skipped" and self.name not in QUESTIONS:
            details["moot"] = True
        details |= {"verdict": answer.vote, "score_0_10": answer.score, "reasons": answer.reasons}
        return replace(answer, details=details)


class _Replacement(Check):
    optional = True

    def __init__(self, judge: Voter) -> None:
        self.name, self.judge = judge.name, judge

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        return self.judge.evaluate(sample, batch)


def function_checks(
    functions: Iterable[Callable[[Sample], object]], taken: Collection[str]
) -> dict[str, Check]:
    """Each under its own name. One whose name is in use gets a number, as two lambdas do."""
    checks: dict[str, Check] = {}
    for function in functions:
        inner = getattr(function, "func", function)  # That of a functools.partial.
        own = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        names = itertools.chain([own], (f"{own}_{number}" for number in itertools.count(2)))
        name = next(each for each in names if each not in taken and each not in checks)
        checks[name] = FunctionCheck(name, function)
    return checks


class FunctionCheck(Check):
    """One of `checks=[...]`. It is never cached, since nobody knows what the function reads."""

    def __init__(self, name: str, function: Callable[[Sample], object]) -> None:
        self.name, self._function = name, function

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        import numpy as np

        try:
            answer = self._function(sample)
        except AssertionError as error:
            # Outside a test module, a bare assert has no message but its own line.
            said = "; ".join(str(error).splitlines()[:2])
            said = said or traceback.extract_tb(error.__traceback__)[-1].line or "an assert failed"
            answer = Opinion("bad", reasons=[one_line(redact(said), 500)])
        if answer is None or isinstance(answer, bool | np.bool_):
            passed = answer is None or answer
            answer = Opinion("good") if passed else Opinion("bad", reasons=["it returned False"])
        if not isinstance(answer, Opinion):
            raise JudgeError(
                f"it returned {type(answer).__name__}; assert, or return a bool or an Opinion"
            )
        if answer.vote == "bad":
            first, *others = answer.reasons or ["it voted bad"]
            answer = replace(answer, reasons=[f"{self.name} fails: {first}", *others])
        return answer
