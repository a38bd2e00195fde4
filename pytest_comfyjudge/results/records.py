"""One judged image as plain data: what travels from a worker, and what every report reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypedDict

from ..core.advice import Advice
from ..core.verdict import Verdict
from ..judges.contract import BaseJudge
from ..judges.custom import describe
from ..judges.registry import BUILT_IN

_UNSTORED = ("name", "index", "image", "items")


class Preview(TypedDict):
    uri: str
    """A JPEG thumbnail as a `data:` URI."""
    size: list[int]
    """The width and height of the full image."""
    seen: list[list[float]]
    """The crops that a judge saw, each as left, top, right, bottom in shares of the image."""


class Change(TypedDict):
    """One judge's score against the baseline."""

    old: float
    new: float | None
    """None when the image is now broken, or could not be judged."""
    status: str
    """`ok`, `dropped` (beyond the tolerance) or `outdated` (the judge's fingerprint changed)."""
    tolerance: float | None
    """None for a judge that is reported and not gated."""


@dataclass(frozen=True, repr=False)
class Record(Verdict):
    """A verdict, with its place in a run. It does not hold the image."""

    pixels: str | None = None
    """A hash of the picture that was judged."""
    frame_pixels: Sequence[str] = ()
    """The same for each of a clip's judged frames."""
    content: str | None = None
    """A hash of the whole item, whichever frame is shown."""
    thumbprint: str | None = None
    path: str | None = None
    """The image's own file, if it has one."""
    test: str | None = None
    former_test: str | None = None
    """A shared fixture's shorter name, under which stored baselines and marks may hold it."""
    phase: str | None = None
    slot: str | None = None
    """Which of its test's images this is: with `test`, the key in a baseline."""
    counted: bool = True
    """False for a candidate that lost a ranking."""
    report_only: bool = False
    baseline: dict[str, Change] = field(default_factory=dict)
    saved_as: str | None = None
    preview: Preview | None = None
    reference_preview: Preview | None = None

    @classmethod
    def of(cls, verdict: Verdict, **more: Any) -> "Record":
        """A copy, so that nothing the caller does to its verdict reaches a report."""
        return cls(**{**vars(verdict), **verdict.to_dict(), "image": None, **more})

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Record":
        known = {each.name for each in fields(cls)}.difference(_UNSTORED)
        given = {key: value for key, value in row.items() if key in known}
        given |= {key: tuple(row.get(key, ())) for key in ("notes", "custom")}
        given["advice"] = [Advice(**each) for each in row.get("advice", ())]
        return cls(name=row["image"], **given)

    def to_json(self) -> dict[str, Any]:
        stored = {key: value for key, value in vars(self).items() if key not in _UNSTORED}
        return {"image": self.name} | stored | {"advice": [*map(asdict, self.advice)]}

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
    def failing(self) -> bool:
        return self.status != "good"

    @property
    def answers(self) -> dict[str, str]:
        """Every voter's vote, and then every check's."""
        return self.votes | self.checks

    @property
    def failures(self) -> dict[str, str]:
        """The cause, for each judge that failed on the picture or on any judged frame."""
        frames = self.details.get("animation", {}).get("failures", {})
        failed = [judge for judge, vote in self.votes.items() if vote == "failed"]
        return {**frames, **{judge: self.details[judge]["error"] for judge in failed}}

    @property
    def screen_only(self) -> bool:
        return bool(self.details["screen"]["alone"]) and not self.checks

    def about(self, judge: str) -> BaseJudge:
        """The description of the judge that went by this name."""
        if judge not in self.custom:
            return describe(judge)
        return describe(
            judge, True, _number(self.details.get(judge, {}).get("score_0_1")) is not None
        )

    def measure(self, judge: str) -> float | None:
        """A judge's own number, on its scale."""
        return _number(self.details.get(judge, {}).get(self.about(judge).scale.key))

    def threshold(self, judge: str) -> float | None:
        return _number(self.details.get(judge, {}).get("threshold"))

    def figure(self, judge: str) -> str | None:
        """A judge's number as it is shown."""
        value = self.measure(judge)
        return (
            None if value is None else self.about(judge).scale.figure(value, self.threshold(judge))
        )


def judges_of(records: Iterable[Record]) -> list[str]:
    """Every judge that was asked about some image, the built-in ones first."""
    asked = dict.fromkeys(j for r in records for j, vote in r.answers.items() if vote != "skipped")
    return [
        *(judge for judge in BUILT_IN if judge in asked),
        *(j for j in asked if j not in BUILT_IN),
    ]


def _number(value: object) -> float | None:
    """A user's own judge may have put anything in its details."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 1e300 else None
