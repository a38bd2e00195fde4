"""Runs the checks on each frame and words what they found."""

from collections.abc import Collection
from dataclasses import dataclass

from ..core.findings import ADVISORY, HARD, Finding
from ..inputs.pixels import Frame
from . import blemishes, emptiness
from .motion import REACH, Flicker, Stillness
from .views import Views


@dataclass(frozen=True)
class _Sighting:
    phrase: str
    """What the first such frame shows, worded to follow "the image"."""
    first: int
    last: int
    count: int


class Screen:
    """Looks at the frames of one image, in order, keeping only a few tiny copies.

    A broken frame gets one finding. But where `allow` permits that finding, as for a fade to
    black, a lone such frame in mid-clip is still flicker.
    """

    def __init__(self, frame_count: int = 1, allow: Collection[str] = ()) -> None:
        self._frame_count = frame_count
        self._allow = allow
        self._times: list[float | None] = []
        self._no_flicker: set[int] = set()
        self._sightings: dict[str, _Sighting] = {}
        self._flicker = Flicker()
        self._stillness = Stillness()

    def look(self, frame: Frame) -> list[str]:
        """Returns the names of the findings that this frame shows by itself."""
        index = len(self._times)
        self._times.append(frame.time)
        views = Views(frame.image, frame.shrunk)
        broken = _broken(frame, views)
        phrases = broken or blemishes.find(views)
        for name, phrase in phrases.items():
            _add(self._sightings, name, phrase, index)
        if self._frame_count > 1:
            enclosed = 0 < index < self._frame_count - 1
            if any(name not in self._allow or not enclosed for name in broken):
                self._no_flicker.add(index)
            self._stillness.look(views, bool(broken))
            if flash := self._flicker.look(views):
                self._add_flash(self._sightings, flash, REACH)
        return list(phrases)

    def findings(self) -> list[Finding]:
        """What the frames so far show: each name at most once, hard findings first."""
        sightings = self._sightings.copy()
        for after, flash in self._flicker.pending():
            self._add_flash(sightings, flash, after)
        found = [self._finding(n, sightings[n]) for n in HARD + ADVISORY if n in sightings]
        if frames := self._stillness.frozen():
            found.append(self._frozen(frames))
        return found

    def _add_flash(self, sightings: dict[str, _Sighting], flash: str, frames_ago: int) -> None:
        index = len(self._times) - 1 - frames_ago
        # Between two flashes, the sound frame is just as much out of line.
        follows_one = "flicker" in sightings and sightings["flicker"].last == index - 1
        if not follows_one and self._no_flicker.isdisjoint((index - 1, index)):
            _add(sightings, "flicker", f"flickers: it {flash}", index)

    def _finding(self, name: str, seen: _Sighting) -> Finding:
        if self._frame_count == 1:
            return Finding(name, f"the image {seen.phrase}")
        message = f"{self._place(seen.first)} {seen.phrase}"
        if seen.count > 1:
            message += f"; {seen.count} frames are affected, up to {self._place(seen.last)}"
        return Finding(name, message, seen.first)

    def _frozen(self, frames: range) -> Finding:
        if len(frames) == len(self._times):
            kind = "animation" if self._times[0] is None else "video"
            message = f"the {kind} is frozen: its {len(frames)} frames show the same picture"
            return Finding("frozen", message)
        first, last = self._place(frames[0]), self._place(frames[-1])
        message = f"{first} is frozen: it stays for {len(frames)} frames, up to {last}"
        return Finding("frozen", message, frames[0])

    def _place(self, index: int) -> str:
        place = f"frame {index + 1} of {self._frame_count}"
        place += " (the last)" * (index + 1 == self._frame_count)
        return place if (time := self._times[index]) is None else f"{place} at {time:.2f} s"


def _add(sightings: dict[str, _Sighting], name: str, phrase: str, index: int) -> None:
    seen = sightings.get(name) or _Sighting(phrase, index, index, 0)
    sightings[name] = _Sighting(seen.phrase, seen.first, index, seen.count + 1)


def _broken(frame: Frame, views: Views) -> dict[str, str]:
    """The frame's one hard finding, if any. A cause comes before what it makes of the pixels."""
    if frame.nonfinite:
        return {"nan": f"has NaN or Inf in {_percent(frame.nonfinite)} of its values"}
    if frame.transparent:
        return {"transparent": "is fully transparent"}
    return emptiness.find(views)


def _percent(share: float) -> str:
    """Rounded, but never to none or all."""
    if share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{100 * share:.3g}%"
