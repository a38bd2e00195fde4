"""What the models are asked about a prompt, and about a user's own statement."""

import math
import re
from dataclasses import dataclass

from ...prompts.lexicon import is_english
from ...prompts.request import MAX_CHARACTERS, Request, lower_first
from ...prompts.things import Thing

WHOLE_QUESTION = 'Does this figure show "{}"? Please answer yes or no.'
THING_QUESTION = "Can you see {}?"
OPENING_WORDS = 8

# In log-odds. The model leans towards yes, so a yes must be stronger than a no.
SURE_YES, SURE_NO = 3.0, -1.0

_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")  # Thai, Japanese and Chinese.
_NEGATION = re.compile(
    r"\b(?:no|not|never|none|nobody|nothing|neither|nor|without|cannot|free of)\b|n['\u2019]t\b",
    re.IGNORECASE,
)
# What goes from a simple negative statement, to leave its opposite.
_SIMPLE_NEGATION = re.compile(
    r"^(?:there (?:is|are) |there's )?no (?!one\b)"
    r"|(?:(?<=\bis)|(?<=\bare))(?: not|n['\u2019]t)\b"
    r"|(?:(?<=\bhas)|(?<=\bhave)|(?<=\bwears)|(?<=\bshows)|(?<=\bcontains)) no\b(?! one\b)",
    re.IGNORECASE,
)
# Without its "no", "no more than two" or "no cat and a dog" is not the opposite of what it was.
_COMPOUND = re.compile(r"\b(?:and|but|except|than|other|else|that|which|who)\b|[,;]", re.IGNORECASE)
_PLACE = re.compile(
    r"\b(?:left(?:most)?|right(?:most)?|above|below|under(?:neath)?|beneath|behind"
    r"|in front of|on top of)\b",
    re.IGNORECASE,
)


def questions(request: Request) -> list[str]:
    """About the whole, if it describes anything; then each thing; then each that must be gone."""
    whole = [WHOLE_QUESTION.format(request.whole)] if request.whole else []
    return [*whole, *(THING_QUESTION.format(_named(t)) for t in (*request.things, *request.gone))]


def siglip_texts(text: str) -> list[str]:
    """For a prompt in another language: itself and, unless it is one noun, its opening.

    The opening mostly holds the subject. In the whole, a right setting makes up for a wrong one.
    """
    words = text.split()
    if len(text) > 4 and _UNSPACED.search(text):
        return [text, text[: min((len(text) + 1) // 2, 2 * OPENING_WORDS)].strip()]
    if len(words) > 2:
        return [text, " ".join(words[: min((len(words) + 1) // 2, OPENING_WORDS)])]
    return [text]


def _named(thing: Thing) -> str:
    article = "an " if thing.words[0].lower() in "aeiou" else "a "
    return article * thing.bare + thing.words


def probability(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2


@dataclass(frozen=True)
class Question:
    claim: str
    opposite: bool
    """The claim is the statement's opposite, since the model overlooks a "no"."""

    @property
    def text(self) -> str:
        return WHOLE_QUESTION.format(self.claim)

    def read(self, odds: float) -> tuple[str, str]:
        """The answer to the statement, and a note."""
        note = f"{probability(-odds if self.opposite else odds):.0%} likely"
        if SURE_NO < odds < SURE_YES:
            return "unsure", note
        if odds > 0 and _PLACE.search(self.claim):
            return "unsure", "the model sees the things, and cannot tell where they are"
        return "yes" if (odds > 0) != self.opposite else "no", note


def question(statement: str) -> Question | str:
    """The question that tests it, or why none can."""
    claim = lower_first(" ".join(statement.split()).rstrip(".!? "))
    if len(claim) > MAX_CHARACTERS:
        return f"it has more than {MAX_CHARACTERS} characters; split it"
    if not is_english(claim):
        return "the model was trained on English"
    if not _NEGATION.search(claim):
        return Question(claim, opposite=False)
    claim = _SIMPLE_NEGATION.sub("", claim, count=1)
    if _NEGATION.search(claim) or _COMPOUND.search(claim):
        return 'the model can read only a simple negative, such as "there is no hat"'
    return Question(claim, opposite=True)
