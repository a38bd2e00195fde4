"""One judged image as plain data: what travels from a worker, and what every report reads."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, TypedDict

from ..core.case import Case, Picture
from ..core.files import digest
from ..core.opinion import Advice
from ..core.verdict import Verdict
from ..judges.contract import BaseJudge, Scale
from ..pipeline.custom import describe, describe_own
from ..pipeline.registry import BUILT_IN
from ..settings.table import Settings

if TYPE_CHECKING:
    from ..inputs.source import Source
    from .previews import Preview

_UNSTORED = ("name", "index", "image", "items", "frame")


class Change(TypedDict):
    """One judge's score against the baseline."""

    old: float
    new: float | None
    """None when the judge gave no score."""
    status: str
    """`ok`, `dropped` (beyond the tolerance), `lost`, or `outdated` (another fingerprint)."""
    tolerance: float | None
    """None for a judge that is reported and not gated."""


@dataclass(frozen=True, repr=False)
class Record(Verdict):
    """A verdict, with its place in a run. It does not hold the image."""

    frame: int = 0
    """The frame that the verdict is about."""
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
    """False for a candidate that lost a ranking, or a try that was not the best."""
    spared: tuple[str, ...] = ()
    """The judges that a ranking did not ask, which leaves it without a verdict."""
    report_only: bool = False
    baseline: dict[str, Change] = field(default_factory=dict)
    saved_as: str | None = None
    preview: "Preview | None" = None
    reference_preview: "Preview | None" = None

    @classmethod
    def of(
        cls, verdict: Verdict, index: int, case: Case, source: "Source", settings: Settings
    ) -> "Record":
        path = str(source.path.absolute()) if source.path else None
        record = cls(**vars(replace(verdict, index=index)), path=path)
        if not case.pictures:
            return record
        shown = verdict.details.get("animation", {}).get("shown")
        picture = next((p for p in case.pictures if p.index == shown), case.pictures[-1])
        frames = [each.digest for each in case.pictures] if case.frame_count > 1 else []
        whole = (source.checksum() or digest(frames)) if frames else picture.digest
        record = replace(
            record,
            frame=picture.index,
            pixels=picture.digest[:16],
            frame_pixels=[each[:16] for each in frames],
            content=whole[:16],
            thumbprint=picture.perceptual_hash,
        )
        return record._with_previews(picture, case, settings) if settings.html else record

    def _with_previews(self, picture: Picture, case: Case, settings: Settings) -> "Record":
        from .previews import preview

        crops = (self.about(judge).seen(picture.size, settings) for judge in self.voters)
        record = replace(self, preview=preview(picture.pixels(), next(filter(None, crops), [])))
        if not case.references:
            return record
        paired = len(case.references) == len(case.pictures)
        reference = case.references[case.pictures.index(picture) if paired else 0]
        return replace(record, reference_preview=preview(reference.pixels()))

    def as_verdict(self, image: object) -> Verdict:
        """A copy, so that nothing the caller does to it reaches a report."""
        own = {each.name: getattr(self, each.name) for each in fields(Verdict)}
        return replace(Verdict(**copy.deepcopy(own)), image=image)

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Record":
        known = {each.name for each in fields(cls)}.difference(_UNSTORED)
        given = {key: value for key, value in row.items() if key in known}
        given |= {
            key: tuple(row.get(key, ())) for key in ("notes", "custom", "stand_ins", "spared")
        }
        given["advice"] = [Advice(**each) for each in row.get("advice", ())]
        return cls(name=row["image"], **given)

    def to_json(self) -> dict[str, Any]:
        stored = {key: value for key, value in vars(self).items() if key not in _UNSTORED}
        return {"image": self.name} | stored | {"advice": [*map(asdict, self.advice)]}

    @property
    def outcome(self) -> str:
        """`good`, `bad`, `spared`, or `error` when it could not be judged."""
        return self.verdict if self.ok or self.spared else "error"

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
        return self.status not in ("good", "spared")

    @property
    def answers(self) -> dict[str, str]:
        """Every voter's vote, and then every check's."""
        return self.votes | self.checks

    @property
    def failures(self) -> dict[str, str]:
        """The cause, for each judge that failed on the picture or on any judged frame."""
        frames = self.details.get("animation", {}).get("failures", {})
        # A check that failed leaves no verdict, unless it is optional and so was left out.
        answers = self.answers if self.ok else self.votes
        failed = [j for j, vote in answers.items() if vote == "failed" and not self.excuses(j)]
        return {**frames, **{judge: self.details[judge]["error"] for judge in failed}}

    def excuses(self, judge: str) -> bool:
        """Whether it is the default panel's critic and has no key, which is nothing wrong."""
        return bool(self.stand_ins and self.details.get(judge, {}).get("no_key"))

    @property
    def screen_only(self) -> bool:
        return bool(self.details["screen"]["alone"]) and not self.checks

    def about(self, judge: str) -> BaseJudge:
        """The description of the judge that went by this name."""
        if judge in self.scales:
            key, top, digits, tolerance = self.scales[judge]
            return describe_own(judge, Scale(key, top, digits, tolerance=tolerance))
        if judge not in self.custom:
            return describe(judge)
        unit = _number(self.details.get(judge, {}).get("score_0_1")) is not None
        return describe_own(judge, Scale("score_0_1", top=1.0) if unit else Scale())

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
    """Those that have a column: asked about some image, and if in the fallback, voted."""
    asked = dict.fromkeys(
        judge
        for record in records
        for judge, vote in record.answers.items()
        if judge in record.voters
        or not (vote == "skipped" or record.excuses(judge) or judge in record.stand_ins)
    )
    return [
        *(judge for judge in BUILT_IN if judge in asked),
        *(j for j in asked if j not in BUILT_IN),
    ]


def _number(value: object) -> float | None:
    """A user's own judge may have put anything in its details."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 1e300 else None
