"""The fitted numbers that turn the models' features into probabilities.

`python -m accuracy.fit_match` makes the shipped file.
"""

import functools
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.files import digest
from ...prompts.request import Request
from .questions import SCORED_THINGS, Question, probability

Floats = NDArray[np.float32]
SHIPPED = Path(__file__).with_name("regression.npz")
PROBES = ("whole", "thing", "unwanted", "several", "text", "subtitles", "watermark")
# A larger model's log-odds must not swamp the other terms.
MOST_ODDS = 9.0
# Prompts of up to so many words are short, and from so many on long. Between, the two are blended.
SHORT_WORDS, LONG_WORDS = 12, 50


@dataclass(frozen=True)
class Regression:
    """Linear probes of SmolVLM's hidden state, and logistic regressions over their answers."""

    probes: Floats
    """For each of `PROBES`: a constant, and a weight for each number of the hidden state."""
    side: int
    """SmolVLM sees the picture at this many pixels square,"""
    layers: int
    """and its state is read after this many layers."""
    alone: Floats
    """A weight for each of `terms`, where SigLIP cannot help."""
    short: Floats
    """The same and last the weight of `closeness`, fitted to people's ratings."""
    long: Floats
    """The same for long prompts, fitted to tell a picture's own prompt from another's."""
    foreign: Floats
    """For a prompt in another language: a constant, and the weight of `closeness`."""
    noun: Floats
    """The same for a single noun, which lies less near its picture than a sentence does."""
    typical_image: Floats
    """The mean of SigLIP's embeddings of many pictures."""
    typical_texts: Floats
    """The same of many plain prompts: first those in other languages, then those in English."""
    vlm: str
    siglip: str
    """The SHA-256 of the two models' weights that it was fitted on."""

    def odds(self, question: Question, state: Floats) -> float:
        """The log-odds of yes, from SmolVLM's hidden state for that question."""
        probe = self.probes[PROBES.index(question.probe)]
        return float(probe[0] + probe[1:] @ state)

    def closeness(self, image: Floats, texts: Floats, english: bool) -> float:
        """The cosine of a picture and the mean of some texts, less that with a typical prompt.

        In the plain cosine a vague picture lies near every text. Other languages are read less
        sharply, so there what all pictures have in common is taken out too.
        """
        text = texts.mean(0) - self.typical_texts[int(english)]
        if english:
            return float(image @ text)
        picture = image - self.typical_image
        return float(picture @ text / (np.linalg.norm(picture) * np.linalg.norm(text)))

    @staticmethod
    def siglip_share(request: Request) -> float:
        """How far SigLIP counts. It puts a picture near only words that describe all of it."""
        words = len(request.whole.split())
        fullness = (words - 8) / 12 if request.edit else max(len(request.things) / 2, words / 6)
        return min(max(fullness, 0.0), 1.0)

    def score(self, request: Request, odds: Sequence[float], closeness: float | None) -> float:
        """The probability that the picture shows the request, from the answers to `describing`."""
        row = terms(request, odds)
        fitted = float(self.alone @ row)
        if closeness is not None:
            length = np.interp(len(request.text.split()), [SHORT_WORDS, LONG_WORDS], [0, 1])
            weights = self.short + length * (self.long - self.short)
            fitted += self.siglip_share(request) * (float(weights @ [*row, closeness]) - fitted)
        elif request.edit:  # A short edit names little, and all of that must be there.
            fitted = min([fitted, *odds[1:]])
        return probability(fitted)

    def foreign_score(self, closeness: float, is_noun: bool) -> float:
        """The same from SigLIP alone, for a text in another language."""
        return probability(float((self.noun if is_noun else self.foreign) @ [1, closeness]))

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of all its numbers."""
        return digest([np.asarray(each).tolist() for each in asdict(self).values()])

    def save(self, path: Path) -> None:
        """Write it as `shipped` reads it."""
        with path.open("wb") as file:
            np.savez_compressed(file, **asdict(self))


def terms(request: Request, odds: Sequence[float]) -> list[float]:
    """A constant, the whole's log-odds, and the log probability that all the things are there."""
    whole, *things = np.clip(odds, -MOST_ODDS, MOST_ODDS)
    weights = [thing.weight for thing in request.things[:SCORED_THINGS]]
    return [1.0, float(whole), -float(np.logaddexp(0, np.negative(things)) @ weights)]


@functools.cache
def shipped() -> Regression:
    """The numbers that come with the package."""
    with np.load(SHIPPED) as stored:
        return Regression(
            **{key: each if each.ndim else each.item() for key, each in stored.items()}
        )
