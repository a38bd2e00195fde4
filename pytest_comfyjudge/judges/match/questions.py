"""What the models are asked about a prompt."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from ...prompts.lexicon import NUMBERS, singular
from ...prompts.request import Request
from ...prompts.things import Thing

SCORED_THINGS = 4
"""So many of a prompt's things count for the score. Others are asked about if it is bad."""
OPENING_WORDS = 8
MOST_PIECES, PIECE_CHARACTERS = 6, 30
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")  # Thai, Japanese and Chinese.
# The names that prompts give to things stamped on a picture, by the probe that finds them.
_MARKS = {"subtitle": "subtitles", "caption": "subtitles"}
_MARKS |= dict.fromkeys(["watermark", "signature", "logo"], "watermark")


class Question(NamedTuple):
    """A question for the vision-language model."""

    text: str
    probe: str
    """The name of the linear probe that reads the answer off SmolVLM's hidden state."""


def shows(description: str) -> Question:
    """Whether the picture fits a whole description."""
    return Question(f'Does this figure show "{description}"? Please answer yes or no.', "whole")


def has(thing: Thing) -> Question:
    """Whether one thing is in the picture."""
    article = "an " if thing.words[0].lower() in "aeiou" else "a "
    return Question(f"Can you see {article * thing.bare}{thing.words}?", "thing")


def has_unwanted(thing: Thing) -> Question:
    """The same for a thing that must not be there. Its probe is slower to say yes."""
    if thing.kind == "mark":
        return has_mark(_MARKS.get(thing.head.removesuffix("s"), "text"))
    # "No people" rules out one person too, but asked about people the model looks for several.
    one = singular(thing.head.lower())
    if one != thing.head.lower() and not re.match(rf"\d|(?:{'|'.join(NUMBERS)}) ", thing.words):
        thing = replace(thing, words=thing.words.removesuffix(thing.head) + one, bare=True)
    return has(thing)._replace(probe="unwanted")


def has_mark(kind: str) -> Question:
    """Whether it has `text`, `subtitles` or a `watermark`."""
    return Question(f"Can you see {'a watermark' if kind == 'watermark' else kind}?", kind)


def has_several(noun: str) -> Question:
    """Whether there are two or more of what a singular noun names."""
    return Question(f"Is there more than one {noun}?", "several")


def describing(request: Request) -> list[Question]:
    """About the whole, and then about each thing. There are none if nothing is described."""
    scored = request.things[:SCORED_THINGS]
    return [shows(request.whole), *map(has, scored)] if request.whole else []


def siglip_texts(text: str) -> list[str]:
    """A prompt in another language as the texts whose embeddings are averaged.

    SigLIP reads short texts best, so a long prompt is cut into pieces between its clauses. A short
    one is joined by its opening, which mostly holds the subject: in the whole, a right setting
    makes up for a wrong subject. A single noun stands alone.
    """
    least = PIECE_CHARACTERS * (1 if _UNSPACED.search(text) else 3)
    if len(pieces := re.findall(rf"(.{{{least},}}?|.+)(?:, |$)", text)) > 1:
        return pieces[:MOST_PIECES]
    words = text.split()
    if len(text) > 4 and _UNSPACED.search(text):
        return [text, text[: min((len(text) + 1) // 2, 2 * OPENING_WORDS)].strip()]
    if len(words) > 2:
        return [text, " ".join(words[: min((len(words) + 1) // 2, OPENING_WORDS)])]
    return [text]


def probability(odds: float) -> float:
    """The probability that has these log-odds."""
    return (1 + math.tanh(odds / 2)) / 2
