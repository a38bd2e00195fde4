"""A seat for a user's own judge."""

from dataclasses import asdict, replace

from ..core.errors import JudgeError
from ..core.opinion import Judge, Opinion
from ..pipeline.cache import digest
from ..pipeline.cases import Subject
from ..pipeline.screening import Picture
from .contract import Pending, Sitting


class Custom:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.needs_prompt = bool(getattr(judge, "needs_prompt", False))

    def begin(self, subject: Subject, sitting: Sitting) -> Pending:
        return lambda: [self._ask(picture, subject.prompt, sitting) for picture in subject.pictures]

    def _ask(self, picture: Picture, prompt: str | None, sitting: Sitting) -> Opinion:
        fingerprint = getattr(self._judge, "fingerprint", None)
        key = digest("custom", self._judge.name, fingerprint, picture.digest, prompt)
        if fingerprint and (stored := sitting.recall(key)):
            return Opinion(**stored)

        # A copy, so that a judge that draws on the picture changes nothing for the others.
        opinion = self._judge.judge(picture.pixels().copy(), prompt)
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
            sitting.cache.put(key, asdict(opinion))
        return opinion
