"""What the two CLIP judges have in common: the cache, and the guard band around the threshold."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..core.errors import JudgeError
from ..core.opinion import Opinion
from ..core.text import exact_figure, figure
from ..pipeline.cache import digest
from ..pipeline.cases import Subject
from ..pipeline.screening import Picture
from .contract import Pending, Sitting
from .embeddings import Vectors


@dataclass(frozen=True)
class Measure:
    """A number that is read off a picture's embeddings and held against a threshold."""

    judge: str
    of: Callable[[Vectors], float]
    text: str | None
    """What it depends on besides the picture."""
    threshold: float
    guard_band: float
    """A fast score this near the threshold could lie on its other side in fp32."""
    key: str
    """Its name in `details`."""
    scale: float
    """The factor that brings it to 0..10."""
    model: str
    fingerprint: str

    def begin(self, subject: Subject, sitting: Sitting) -> Pending:
        keys = [digest(self.judge, self.fingerprint, p.digest, self.text) for p in subject.pictures]
        stored = [sitting.recall(key) for key in keys]
        for picture, entry in zip(subject.pictures, stored, strict=True):
            if not _usable(entry, sitting):
                sitting.embeddings.want(picture)
        return lambda: [
            self._opinion(self._settle(picture, key, entry, sitting), sitting)
            for picture, key, entry in zip(subject.pictures, keys, stored, strict=True)
        ]

    def _settle(self, picture: Picture, key: str, stored: Any, sitting: Sitting) -> float:
        entry = stored
        if not _usable(entry, sitting):
            vectors, exact = sitting.embeddings.usual(picture)
            entry = {"value": self.of(vectors), "exact": exact}
        if not entry["exact"] and abs(entry["value"] - self.threshold) <= self.guard_band:
            entry = {"value": self.of(sitting.embeddings.exact(picture)), "exact": True}
        if not math.isfinite(entry["value"]):
            raise JudgeError(
                f"the score is NaN or infinite; the weights of {self.model} are damaged"
            )
        if entry is not stored:
            sitting.cache.put(key, entry)
        return float(entry["value"])

    def _opinion(self, value: float, sitting: Sitting) -> Opinion:
        good = value >= self.threshold
        shown, needed = figure(self.judge, value, self.threshold), self.threshold
        shortfall = f"{self.judge} score {shown} is below {exact_figure(self.judge, needed)}"
        details = {
            self.key: value,
            "threshold": self.threshold,
            "model": self.model,
            "fingerprint": self.fingerprint,
        }
        if notices := sitting.embeddings.backbone.notices:
            details["notices"] = list(notices)
        score = min(max(self.scale * value, 0.0), 10.0)
        return Opinion("good" if good else "bad", score, [] if good else [shortfall], details)


def _usable(entry: Any, sitting: Sitting) -> bool:
    """Whether the cache had a score, at a precision that this run accepts."""
    return entry is not None and (entry["exact"] or sitting.settings.precision != "fp32")
