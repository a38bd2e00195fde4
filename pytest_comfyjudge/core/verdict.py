"""The panel's answer."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .opinion import Advice

KEYS = ("ok", "verdict", "score", "votes", "reasons", "error", "details")


@dataclass(frozen=True, repr=False)
class Verdict:
    """What the panel made of an image. It is true only when the image is good.

    Example:
        verdict = judge(image, "a lion")
        assert verdict, verdict.reasons
    """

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
    trace: list[list[str]] = field(default_factory=list)
    """Each rule that was applied, in order: its name, `good`, `bad` or `unjudged`, and why."""
    unasked: dict[str, str] = field(default_factory=dict)
    """For each voter that was switched off, the setting that did it: `panel` or `skip_llm`."""
    custom: tuple[str, ...] = ()
    """The judges that are the user's own."""
    origin: dict[str, Any] = field(default_factory=dict)
    """For a workflow's output: the workflow, the seed and the run time."""
    stand_ins: tuple[str, ...] = ()
    """The fallback judges, where they were asked in the critic's place."""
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
        """The first seven attributes, as the specification's dict functions return them."""
        return {key: copy.deepcopy(getattr(self, key)) for key in KEYS}


class Verdicts(list[Verdict]):
    """A verdict for each image. It is true only when all are good."""

    def __bool__(self) -> bool:
        return len(self) > 0 and all(self)


class Ranking(list[Verdict]):
    """Verdicts, best first. It is true only when the best is good."""

    def __bool__(self) -> bool:
        return any(self[:1])


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    """The one that speaks for many. An outage comes first, so that a bad image cannot hide it."""
    return min(verdicts, key=lambda verdict: (verdict.ok, bool(verdict), verdict.score))


def of_batch(items: Sequence[Verdict]) -> Verdict:
    """One verdict for several images: the worst item's, with the reasons of all that failed."""
    if len(items) == 1:
        return items[0]
    lowest = worst(items)
    failing = [item for item in items if not item]
    reasons = [
        f"{item.name}: {reason}"
        for item in failing or items
        for reason in item.reasons or [item.error or f"bad, {item.summary}"] * bool(failing)
    ]
    error = lowest.error and f"{lowest.name}: {lowest.error.removeprefix(f'{lowest.name}: ')}"
    return replace(lowest, reasons=reasons, error=error, items=tuple(items))


def shares(
    voters: Sequence[str], fallback: Collection[str], weights: Mapping[str, float]
) -> dict[str, float]:
    """Each voter's part in the score. The fallback judges have one judge's weight between them."""
    sharing = [judge for judge in voters if judge in fallback]
    each = {j: weights.get(j, 1.0) / (len(sharing) if j in sharing else 1) for j in voters}
    return {judge: weight / (sum(each.values()) or 1) for judge, weight in each.items()}


def leading_scores(verdict: Verdict) -> tuple[float, ...]:
    """What orders pictures before their score: the user's taste, and likeness to a reference."""
    leaders = (judge for judge in ("taste", "reference") if judge not in verdict.custom)
    values = (verdict.details.get(judge, {}).get("score_0_1") for judge in leaders)
    return tuple(value for value in values if isinstance(value, float))


def standing(verdict: Verdict) -> tuple[Any, ...]:
    """The key that puts the best first: good, spared, bad, unjudged, and then by their scores.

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
        [*(-value for value in leading_scores(verdict)), 1],
        -len(voters),
        voters,
        -verdict.score,
    )
