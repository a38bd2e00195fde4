"""What to try about a bad image."""

from dataclasses import dataclass

VAGUE = ("low_quality", "unattractive", "off_prompt", "disliked")
"""The problems that name no cause. Advice on them comes last."""


@dataclass(frozen=True)
class Advice:
    problem: str
    """A stable word that a program can act on, such as `burnt`, `unfinished` or `missing`."""
    evidence: str
    """What was seen."""
    suggestion: str
    """What to change."""
    subject: str = ""
    """The words of the prompt that it is about, if any, such as the thing that is missing."""

    def __str__(self) -> str:
        return f"{self.problem.replace('_', ' ')}: {self.suggestion}"
