"""The logistic regressions that turn the models' answers into one probability."""

import functools
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.files import digest
from ...prompts.request import Request
from .questions import probability

Floats = NDArray[np.float32]
SHIPPED = Path(__file__).with_name("regression.npz")
SHORT_THINGS = 3
"""Most rated prompts name no more than this many things."""
# SmolVLM's log-odds stay within this. A larger model's must not swamp the other terms.
MOST_ODDS = 9.0
# Asked about text or a watermark that is not there, SmolVLM leans this far towards yes. A thing
# that is there gets 3.5 or more.
LEANING = 2.5


@dataclass(frozen=True)
class Regression:
    alone: Floats
    """A weight for each of `terms`."""
    blended: Floats
    """The same, and last the weight of `closeness`."""
    foreign: Floats
    """For a prompt in another language: a constant, and a weight for each of `siglip_texts`."""
    noun: Floats
    """The same for a single noun, which lies less near its picture than a sentence does."""
    typical_text: Floats
    """The mean of SigLIP's embeddings of many plain prompts."""
    siglip: str
    """The SHA-256 of the SigLIP weights that it was fitted on."""

    def closeness(self, image: Floats, text: Floats) -> float:
        """The cosine, less that with a typical prompt: a vague picture lies near every text."""
        return float((image * (text - self.typical_text)).sum())

    def score(self, request: Request, odds: Sequence[float], closeness: float | None) -> float:
        row = terms(request, odds)
        fitted = float(self.alone @ row)
        if closeness is not None:
            fitted += blend(request) * (float(self.blended @ [*row, closeness]) - fitted)
        return probability(fitted)

    def foreign_score(self, closeness: Sequence[float]) -> float:
        weights = self.noun if len(closeness) == 1 else self.foreign
        return probability(float(weights @ [1, *closeness]))

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest([np.asarray(each).tolist() for each in asdict(self).values()])

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **asdict(self))


def terms(request: Request, odds: Sequence[float]) -> list[float]:
    """A constant, two allowances, the whole's log-odds, and the log probability of the things.

    No generator draws every detail of a long prompt, and the model doubts some that it does draw.
    People also forgive more where a prompt asks for a style, which no question is about.
    """
    whole, *things = np.clip(odds, -MOST_ODDS, MOST_ODDS)
    weights = [thing.weight for thing in request.things]
    length = math.log(max(request.length / SHORT_THINGS, 1))
    styled = len(request.text.split()) - len(request.whole.split()) >= 2
    all_there = -float(np.logaddexp(0, np.negative(things)) @ weights)
    return [1.0, length, float(styled), float(whole), all_there]


def blend(request: Request) -> float:
    """How far SigLIP counts. It puts a picture near only those words that describe all of it."""
    fullness = max(len(request.things) / 2, len(request.whole.split()) / 6)
    return 0.0 if request.edit else min(fullness, 1.0)


def remains(odds: float) -> float:
    """How likely a thing that was to be removed is still there."""
    return probability(2 * (odds - LEANING))


@functools.cache
def shipped() -> Regression:
    with np.load(SHIPPED) as stored:
        return Regression(**{**stored, "siglip": str(stored["siglip"])})
