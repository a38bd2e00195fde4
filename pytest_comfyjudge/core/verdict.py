"""The panel's answer."""

import copy
from dataclasses import dataclass, field
from typing import Any

from .opinion import Advice

KEYS = ("ok", "verdict", "score", "votes", "reasons", "error", "details")


@dataclass(frozen=True, repr=False)
class Verdict:
    """True only when the image is good."""

    ok: bool
    """False when no verdict could be reached; `error` then says why."""
    verdict: str
    score: float
    votes: dict[str, str]
    reasons: list[str]
    error: str | None
    details: dict[str, Any]
    summary: str = ""
    """What decided it, such as `1 vote to 2`."""
    notes: tuple[str, ...] = ()
    name: str = "image"
    prompt: str | None = None
    prompt_source: str | None = None
    index: int = 0
    """Its place among the images that were handed over together."""
    image: Any = field(default=None, compare=False)
    """What was handed over for it: the path, the PIL image or the slice of the batch."""
    items: tuple["Verdict", ...] = ()
    """For a batch, every item's verdict. The other fields are then those of the worst item."""
    checks: dict[str, str] = field(default_factory=dict)
    """Like `votes`, for each check that was asked for."""
    decided_by: str | None = None
    """`vote`, `veto`, `screen` or the name of a check. None when there is no verdict."""
    unasked: dict[str, str] = field(default_factory=dict)
    """For each voter that was switched off, the setting that did it: `panel` or `skip_llm`."""
    custom: tuple[str, ...] = ()
    """The judges that are the user's own."""
    origin: dict[str, Any] = field(default_factory=dict)
    """For a workflow's output: the workflow, the seed and the run time."""
    stand_ins: tuple[str, ...] = ()
    """The voters that stood in for the critic, with one vote between them."""
    advice: list[Advice] = field(default_factory=list)
    """What to try, the most useful first. Empty when it is good."""
    scales: dict[str, list[Any]] = field(default_factory=dict)
    """For each of the user's own `Voter`s: its scale's key, top, digits and tolerance."""

    @property
    def voters(self) -> list[str]:
        """The judges that voted. If there are none, `score` means nothing."""
        return [judge for judge, vote in self.votes.items() if vote in ("good", "bad")]

    def __bool__(self) -> bool:
        return self.ok and self.verdict == "good"

    def __repr__(self) -> str:
        outcome = f"{self.verdict}, {self.summary}" if self.ok else f"not judged, {self.error}"
        return f"<Verdict on {self.name}: {outcome}>"

    def to_dict(self) -> dict[str, Any]:
        return {key: copy.deepcopy(getattr(self, key)) for key in KEYS}


def lead(verdict: Verdict) -> tuple[float, ...]:
    """What orders pictures before their score: the user's taste, and likeness to a reference."""
    leaders = (judge for judge in ("taste", "reference") if judge not in verdict.custom)
    values = (verdict.details.get(judge, {}).get("score_0_1") for judge in leaders)
    return tuple(value for value in values if isinstance(value, float))


def standing(verdict: Verdict) -> tuple[Any, ...]:
    """The key that puts the best first: good, spared, bad, unjudged; then by `lead` and score.

    Scores are comparable only if the same judges gave them, so an image that lacks a vote follows
    the rest.
    """
    flawed = verdict.decided_by in ("screen", *verdict.checks) and not verdict
    voters = [judge for judge in verdict.voters if judge not in verdict.stand_ins]
    return (
        not verdict,
        verdict.verdict != "spared",
        not verdict.ok,
        flawed,
        verdict.decided_by == "screen" and flawed,
        [*(-value for value in lead(verdict)), 1],
        -len(voters),
        voters,
        -verdict.score,
    )
