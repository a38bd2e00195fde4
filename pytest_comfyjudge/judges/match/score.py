"""The questions, and how their answers become one probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .parts import Content

WHOLE_QUESTION = 'Does this figure show "{}"? Please answer yes or no.'
PART_QUESTION = "Can you see {}?"
SHORT_PROMPT_WORDS = 12


@dataclass(frozen=True)
class Weights:
    """Of a logistic regression."""

    bias: float
    whole: float
    parts: float
    length: float
    """The model doubts a long prompt, and people forgive it a missing detail."""
    cosine: float = 0.0


ALONE = Weights(bias=0.3, whole=0.3, parts=1.0, length=1.0)
BLENDED = Weights(bias=-1.0, whole=0.3, parts=1.0, length=1.0, cosine=12)


def questions(content: Content) -> list[str]:
    return [WHOLE_QUESTION.format(content.whole), *map(PART_QUESTION.format, content.parts)]


def score(content: Content, odds: Sequence[float], cosine: float | None) -> float:
    """From the log-odds of `questions`, and SigLIP's cosine if that is blended in."""
    weights = ALONE if cosine is None else BLENDED
    whole, *parts = odds
    return probability(
        weights.bias
        + weights.whole * whole
        + weights.parts * sum(map(_log_probability, parts)) / len(parts)
        + weights.length * math.log(max(len(content.whole.split()) / SHORT_PROMPT_WORDS, 1))
        + weights.cosine * (cosine or 0.0)
    )


def probability(odds: float) -> float:
    return math.exp(_log_probability(odds))


def _log_probability(odds: float) -> float:
    return min(odds, 0.0) - math.log1p(math.exp(-abs(odds)))
