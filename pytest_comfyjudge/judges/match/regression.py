"""The logistic regression that turns the answers into one probability."""

import functools
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.hashing import digest
from .questions import probability

Floats = NDArray[np.float32]
SHIPPED = Path(__file__).with_name("regression.npz")
# Rated prompts are short. The model doubts a long one, and no generator draws its every detail, so
# its log-odds are raised. These two are set by eye, on ComfyUI's examples.
SHORT_WORDS, ALLOWANCE = 15, 2.0


@dataclass(frozen=True)
class Regression:
    alone: Floats
    """A weight for each of `terms`."""
    blended: Floats
    """The same, and last the weight of `closeness`."""
    typical_text: Floats
    """The mean of SigLIP's embeddings of many prompts."""
    siglip: str
    """The SHA-256 of the SigLIP weights that it was fitted on."""

    def closeness(self, image: Floats, text: Floats) -> float:
        """The cosine, less that with a typical prompt: a vague picture lies near every text."""
        return float((image * (text - self.typical_text)).sum())

    def score(self, odds: Sequence[float], closeness: float | None, words: int) -> float:
        if closeness is None:
            fitted = self.alone @ terms(odds)
        else:
            fitted = self.blended @ [*terms(odds), closeness]
        return probability(float(fitted) + ALLOWANCE * math.log(max(words / SHORT_WORDS, 1)))

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest([each.tolist() for each in (self.alone, self.blended, self.typical_text)])

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **asdict(self))


def terms(odds: Sequence[float]) -> list[float]:
    """A constant, the whole prompt's log-odds, and the log probability that all parts are there."""
    whole, *parts = odds
    return [1.0, whole, -float(np.logaddexp(0, np.negative(parts)).sum())]


@functools.cache
def shipped() -> Regression:
    with np.load(SHIPPED) as stored:
        return Regression(**{**stored, "siglip": str(stored["siglip"])})
