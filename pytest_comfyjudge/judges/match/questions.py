"""What the model is asked about a prompt."""

import math

from .parts import Content

WHOLE_QUESTION = 'Does this figure show "{}"? Please answer yes or no.'
PART_QUESTION = "Can you see {}?"


def questions(content: Content) -> list[str]:
    return [WHOLE_QUESTION.format(content.whole), *map(PART_QUESTION.format, content.parts)]


def probability(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2
