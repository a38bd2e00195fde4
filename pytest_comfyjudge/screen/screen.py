"""Runs the checks on each frame and words what they found."""

from dataclasses import dataclass

from ..core.findings import ADVISORY, HARD, Finding
from ..inputs.frame import Frame
from . import blemishes, emptiness
from .picture import Picture, Pixels

# A lossy codec moves a repeated frame's thumbnail by up to this many levels.
STILL_LEVELS = 3


@dataclass
class _Sighting:
    phrase: str
    """What the first such frame shows, worded to follow "the image"."""
    first: int
    last: int
    count: int = 0


class Screen:
    """Looks at the frames of one image, in order, keeping no more than one thumbnail."""

    def __init__(self, frame_count: int = 1) -> None:
        self._frame_count = frame_count
        self._looked = 0
        self._sightings: dict[str, _Sighting] = {}
        self._opening: Pixels | None = None
        self._frozen = frame_count > 1

    def look(self, frame: Frame) -> None:
        picture = Picture(frame.image)
        broken = _broken(frame, picture)
        # A broken frame gets one finding, so that allowing it by name leaves nothing behind.
        for name, phrase in (broken or blemishes.find(picture)).items():
            sighting = self._sightings.setdefault(name, _Sighting(phrase, self._looked, 0))
            sighting.last = self._looked
            sighting.count += 1
        self._frozen = self._frozen and not broken and self._like_opening(picture.thumbnail)
        self._looked += 1

    def findings(self) -> list[Finding]:
        """What the frames so far show: each name at most once, hard findings first."""
        found = [self._finding(name) for name in HARD + ADVISORY if name in self._sightings]
        if self._frozen and self._looked > 1:
            message = f"the animation is frozen: its {self._looked} frames show the same picture"
            found.append(Finding("frozen", message))
        return found

    def _like_opening(self, thumbnail: Pixels) -> bool:
        if self._opening is None:
            self._opening = thumbnail
        return bool(
            thumbnail.shape == self._opening.shape
            and abs(thumbnail - self._opening).max() <= STILL_LEVELS
        )

    def _finding(self, name: str) -> Finding:
        seen, total = self._sightings[name], self._frame_count
        if total == 1:
            return Finding(name, f"the image {seen.phrase}")
        ending = f"frame {seen.last + 1} of {total}" + (" (the last)" * (seen.last + 1 == total))
        if seen.count == 1:
            return Finding(name, f"{ending} {seen.phrase}", seen.first)
        opening = f"frame {seen.first + 1} of {total}"
        message = f"{opening} {seen.phrase}; {seen.count} frames are affected, up to {ending}"
        return Finding(name, message, seen.first)


def _broken(frame: Frame, picture: Picture) -> dict[str, str]:
    """The frame's one hard finding, if any. A cause comes before what it makes of the pixels."""
    if frame.nonfinite:
        return {"nan": f"has NaN or Inf in {_percent(frame.nonfinite)} of its values"}
    if frame.transparent:
        return {"transparent": "is fully transparent"}
    return emptiness.find(picture)


def _percent(share: float) -> str:
    """Rounded, but never to none or all."""
    if share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{100 * share:.3g}%"
