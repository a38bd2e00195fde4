"""A user's own `judge(image, prompt)` object, as a voter."""

from dataclasses import asdict, replace
from functools import cache

from ..core.case import Case, Picture
from ..core.errors import JudgeError
from ..core.hashing import digest
from ..core.opinion import Judge, Opinion
from .contract import BaseJudge, Batch, Pending, Scale, Voter
from .registry import BUILT_IN


class _Described(Voter):
    """In the place of a default judge it keeps that judge's role, but not its scale."""

    group = "default"

    def __init__(self, name: str, unit_score: bool = False) -> None:
        self.name = name
        if unit_score:
            self.scale = Scale("score_0_1", top=1.0)
        replaced = BUILT_IN.get(name)
        if isinstance(replaced, Voter) and replaced.group == "default":
            self.remote, self.answers_statements = replaced.remote, replaced.answers_statements
            if tolerance := replaced.scale.tolerance:
                stretch = 1.0 if unit_score else 10 / replaced.scale.top
                self.scale = replace(self.scale, tolerance=tolerance * stretch)


@cache
def describe(name: str, custom: bool = False, unit_score: bool = False) -> BaseJudge:
    """What a report may know of a judge. `unit_score`: its details hold a `score_0_1`."""
    return _Described(name, unit_score) if custom or name not in BUILT_IN else BUILT_IN[name]


class Custom(_Described):
    def __init__(self, judge: Judge) -> None:
        super().__init__(judge.name)
        self.judge = judge
        self.needs_prompt = bool(getattr(judge, "needs_prompt", False))

    def begin(self, case: Case, batch: Batch) -> Pending:
        return lambda: [self._ask(picture, case.prompt, batch) for picture in case.pictures]

    def _ask(self, picture: Picture, prompt: str | None, batch: Batch) -> Opinion:
        fingerprint = getattr(self.judge, "fingerprint", None)
        key = digest("custom", self.name, fingerprint, picture.digest, prompt)
        if fingerprint and (stored := batch.recall(key)):
            return Opinion(**stored)

        # A copy, so that a judge that draws on the picture changes nothing for the others.
        opinion = self.judge.judge(picture.pixels().copy(), prompt)
        if not isinstance(opinion, Opinion):
            raise JudgeError(f"it returned {type(opinion).__name__} instead of an Opinion")
        own = {
            "verdict": opinion.vote,
            "score_0_10": opinion.score,
            "reasons": opinion.reasons,
            "fingerprint": fingerprint,
        }
        opinion = replace(opinion, details={**opinion.details, **own})
        if fingerprint and opinion.voted:
            batch.cache.put(key, asdict(opinion))
        return opinion
