"""What a judge is, and what it answers."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

Vote = Literal["good", "bad", "failed", "skipped"]
VAGUE = ("low_quality", "unattractive", "off_prompt", "disliked")
"""The problems that name no cause. Advice on them comes last."""


@dataclass(frozen=True)
class Advice:
    """What to try about a bad image."""

    problem: str
    """A stable word that a program can act on, such as `burnt`, `unfinished` or `missing`."""
    evidence: str
    """What was seen."""
    suggestion: str
    """What to change."""
    subject: str = ""
    """The words of the prompt that it is about, if any, such as the thing that is missing."""
    seed_can_help: bool = True
    """False where every seed would fail alike, as with a wrong size. `improve` then stops."""

    def __str__(self) -> str:
        return f"{self.problem.replace('_', ' ')}: {self.suggestion}"


@dataclass(frozen=True)
class Opinion:
    """One judge's or check's answer about one picture.

    Raises:
        ValueError: The vote is unknown, or the score is not from 0 to 10.

    Example:
        Opinion("bad", score=3, reasons=["the logo is missing"])
    """

    vote: Vote
    """`good` or `bad`; `failed` if the judge broke; `skipped` if it has nothing to say."""
    score: float | None = None
    """From 0 to 10. Without one, a good vote enters the verdict's score as 10, a bad one as 0."""
    reasons: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    """Anything else worth reporting. It must be JSON data."""
    advice: Sequence[Advice] = ()
    """With a bad vote: what to try, the most useful first."""

    def __post_init__(self) -> None:
        if self.vote not in ("good", "bad", "failed", "skipped"):
            raise ValueError(f"a vote is good, bad, failed or skipped, not {self.vote!r}")
        if self.score is not None:
            score = float(self.score)
            if not (math.isfinite(score) and 0 <= score <= 10):
                raise ValueError(f"a score is a number from 0 to 10, not {score}")
            object.__setattr__(self, "score", score)
        reasons = [self.reasons] if isinstance(self.reasons, str) else self.reasons
        object.__setattr__(self, "reasons", tuple(map(str, reasons)))
        advice = (each if isinstance(each, Advice) else Advice(**each) for each in self.advice)
        object.__setattr__(self, "advice", tuple(advice))
        # Checked here so that a stray NaN or array fails its judge, and not the run's reports.
        details = json.loads(json.dumps(dict(self.details or {}), allow_nan=False))
        object.__setattr__(self, "details", details)

    @classmethod
    def bad(cls, advice: Advice, **details: Any) -> "Opinion":
        """A bad opinion whose reason is the advice's evidence."""
        return cls("bad", reasons=[advice.evidence], details=details, advice=[advice])

    @property
    def voted(self) -> bool:
        return self.vote in ("good", "bad")

    @property
    def error(self) -> str:
        """Why there is no vote."""
        return str("; ".join(self.reasons) or self.details.get("error") or "it gave no reason")

    @property
    def not_applicable(self) -> bool:
        """It did not vote because it had no question to answer, so nothing was lost."""
        return not self.voted and bool(self.details.get("moot"))


@runtime_checkable
class Judge(Protocol):
    """A judge of your own, which votes with the others. Whatever it raises is a failed vote.

    It may also have the attributes `needs_prompt`, `models`, `threshold`, with which it may return
    a bare score, and `fingerprint`, a string that changes whenever its answers might and that
    turns on the cache for it.
    """

    @property
    def name(self) -> str:
        """Lower case. The name of a built-in judge takes that judge's place."""

    @property
    def judge(self) -> Callable[..., Opinion | float]:
        """A method that takes a `Sample`, or else an RGB PIL image and the prompt."""
