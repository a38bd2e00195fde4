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
    weakest: float
    length: float
    """The model doubts a long prompt, and people forgive it a missing detail."""
    cosine: float = 0.0


ALONE = Weights(bias=-0.3, whole=0.28, weakest=0.27, length=1.2)
BLENDED = Weights(bias=-4.3, whole=0.18, weakest=0.32, length=0.6, cosine=36)


def questions(content: Content) -> list[str]:
    return [WHOLE_QUESTION.format(content.whole), *map(PART_QUESTION.format, content.parts)]


def score(content: Content, odds: Sequence[float], cosine: float | None) -> float:
    """From the log-odds of `questions`, and SigLIP's cosine if that is blended in."""
    weights = ALONE if cosine is None else BLENDED
    whole, *parts = odds
    return probability(
        weights.bias
        + weights.whole * whole
        + weights.weakest * min(parts)
        + weights.length * math.log(max(len(content.whole.split()) / SHORT_PROMPT_WORDS, 1))
        + weights.cosine * (cosine or 0.0)
    )


def probability(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2
