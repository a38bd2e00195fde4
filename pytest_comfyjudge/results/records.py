"""One judged image as plain data: what travels from a worker, and what every report reads."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from ..core.verdict import Verdict

PASSED_IN = "argument"
"""The source of a prompt that the caller gave."""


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
    new: float | None
    """None when the image is now broken, or could not be judged."""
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
    summary: str = ""
    """What decided it, such as `1 vote to 2`."""
    notes: list[str] = field(default_factory=list)
    """Short remarks for the row, such as `no prompt`. Their long forms are among `reasons`."""
    pixels: str | None = None
    """A hash of the picture that was judged."""
    test: str | None = None
    phase: str | None = None
    slot: str | None = None
    """Which of its test's images this is: with `test`, the key in a baseline."""
    counted: bool = True
    """False for a candidate that lost a ranking."""
    baseline: dict[str, Change] = field(default_factory=dict)
    saved_as: str | None = None
    preview: Preview | None = None

    @classmethod
    def of(cls, verdict: Verdict) -> "Record":
        return cls(
            image=verdict.name,
            prompt=verdict.prompt,
            prompt_source=verdict.prompt_source,
            **verdict.to_dict(),
            summary=verdict.summary,
            notes=list(verdict.notes),
        )

    @property
    def outcome(self) -> str:
        """`good`, `bad`, or `error` when it could not be judged."""
        return self.verdict if self.ok else "error"

    @property
    def drifted(self) -> bool:
        """Whether the baseline fails it."""
        return any(change["status"] != "ok" for change in self.baseline.values())

    @property
    def status(self) -> str:
        """The outcome, or `drifted` for a good image that the baseline fails."""
        return "drifted" if self.outcome == "good" and self.drifted else self.outcome

    @property
    def scored(self) -> bool:
        """Whether any judge voted. If none did, `score` means nothing."""
        return any(vote in ("good", "bad") for vote in self.votes.values())

    @property
    def failing(self) -> bool:
        return self.status != "good"

    @property
    def failures(self) -> dict[str, str]:
        """The cause, for each judge that failed on the picture or on any judged frame."""
        frames = self.details.get("animation", {}).get("failures", {})
        failed = [judge for judge, vote in self.votes.items() if vote == "failed"]
        return {**frames, **{judge: self.details[judge]["error"] for judge in failed}}

    @property
    def screen_only(self) -> bool:
        return bool(self.details["screen"]["alone"])

    def measure(self, judge: str) -> float | None:
        """A judge's own number, on the scale of its threshold."""
        detail = self.details.get(judge, {})
        value: float | None = detail.get("score_0_1", detail.get("score_0_10"))
        return value
