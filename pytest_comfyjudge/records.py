"""One judged image as plain data: what travels from a worker, and what every report reads."""

from dataclasses import dataclass, field
from typing import Any, TypedDict


class Preview(TypedDict):
    uri: str
    """A JPEG thumbnail as a `data:` URI."""
    size: list[int]
    """The width and height of the full image."""
    seen: list[list[float]]
    """The crops that CLIP saw, each as left, top, right, bottom in shares of the image."""


class Change(TypedDict):
    """One judge's score against the baseline."""

    old: float
    new: float
    status: str
    """`ok`, `dropped` (beyond the tolerance) or `outdated` (the judge's fingerprint changed)."""
    tolerance: float | None
    """None for a judge that is reported and not gated."""


@dataclass
class Record:
    image: str
    prompt: str | None
    prompt_source: str | None
    ok: bool
    verdict: str
    score: float
    votes: dict[str, str]
    reasons: list[str]
    error: str | None
    details: dict[str, Any]
    """A dict for each key of `votes`, and `screen`. docs/api.md lists the keys."""
    notes: list[str] = field(default_factory=list)
    """Short remarks for the row, such as `no prompt`. Their long forms are among `reasons`."""
    test: str | None = None
    phase: str | None = None
    slot: str | None = None
    """Which of its test's images this is: with `test`, the key in a baseline."""
    counted: bool = True
    """False for a candidate that lost a ranking."""
    baseline: dict[str, Change] = field(default_factory=dict)
    saved_as: str | None = None
    preview: Preview | None = None

    @property
    def outcome(self) -> str:
        """`good`, `bad`, or `error` when it could not be judged."""
        return self.verdict if self.ok else "error"

    @property
    def drifted(self) -> bool:
        """Whether the baseline fails it."""
        return any(change["status"] != "ok" for change in self.baseline.values())

    @property
    def screen_only(self) -> bool:
        return bool(self.details["screen"]["alone"])

    def measure(self, judge: str) -> float | None:
        """A judge's own number, on the scale of its threshold."""
        detail = self.details.get(judge, {})
        value: float | None = detail.get("score_0_1", detail.get("score_0_10"))
        return value
