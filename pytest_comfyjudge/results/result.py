"""A verdict together with its record, and the order of a ranking."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..core.case import Case
from ..core.hashing import digest
from ..core.verdict import Verdict
from ..inputs.source import Source
from ..settings.table import Settings
from .previews import preview
from .records import Record


@dataclass
class Result:
    """It holds no decoded pixels."""

    verdict: Verdict
    record: Record
    source: Source | None = None
    frame: int = 0
    """The frame that the verdict is about."""

    @classmethod
    def of(cls, verdict: Verdict, case: Case, source: Source, settings: Settings) -> "Result":
        path = source.path and str(source.path.absolute())
        result = cls(verdict, Record.of(verdict, path=path), source)
        if not case.pictures:
            return result
        shown = verdict.details.get("animation", {}).get("shown")
        picture = next((p for p in case.pictures if p.index == shown), case.pictures[-1])
        result.frame = picture.index
        whole = picture.digest
        if case.frame_count > 1:
            whole = source.checksum() or digest([each.digest for each in case.pictures])
            result.note(frame_pixels=[each.digest[:16] for each in case.pictures])
        result.note(pixels=picture.digest[:16], content=whole[:16], thumbprint=picture.thumbprint)
        if settings.html:
            crops = (result.record.about(j).seen(picture.size, settings) for j in verdict.voters)
            result.note(preview=preview(picture.pixels(), next(filter(None, crops), [])))
            if case.references:
                paired = len(case.references) == len(case.pictures)
                reference = case.references[case.pictures.index(picture) if paired else 0]
                result.note(reference_preview=preview(reference.pixels()))
        return result

    def note(self, **facts: Any) -> None:
        self.record = replace(self.record, **facts)


def ranking(results: Iterable[Result]) -> list[Result]:
    """Best first: good before bad before unjudged, each by falling score.

    Scores are comparable only if the same judges gave them. So images that lack a vote follow, in
    an order of their own, those that have it.
    """

    def standing(result: Result) -> tuple[bool, bool, bool, int, Sequence[str], float]:
        verdict = result.verdict
        voters = verdict.voters
        flawed = verdict.decided_by in verdict.checks
        return not verdict, not verdict.ok, flawed, -len(voters), voters, -verdict.score

    return sorted(results, key=standing)
