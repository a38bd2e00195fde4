"""A user's own statement as a question, and the model's reply as yes, no or unsure."""

import re
from dataclasses import dataclass

from ...prompts.syntax import mostly_non_latin
from .parts import MAX_CHARACTERS, lower_first
from .questions import WHOLE_QUESTION, probability

# In log-odds. The model leans towards yes, so a yes must be stronger than a no.
SURE_YES, SURE_NO = 3.0, -1.0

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
    if mostly_non_latin(claim):
        return "the model was trained on English"
    if not _NEGATION.search(claim):
        return Question(claim, opposite=False)
    claim = _SIMPLE_NEGATION.sub("", claim, count=1)
    if _NEGATION.search(claim) or _COMPOUND.search(claim):
        return 'the model can read only a simple negative, such as "there is no hat"'
    return Question(claim, opposite=True)
