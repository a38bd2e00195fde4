"""Runs the checks on each frame and words what they found."""

from collections.abc import Callable, Collection
from dataclasses import replace

from ...core.findings import FINDINGS, Finding
from ...inputs.pixels import Frame
from ...prompts.looks import wished_looks
from . import artifacts, dead, emptiness, seams
from .clip import Clip
from .views import Views

SMALLEST_SIDE = 64
Check = Callable[[Views], Finding | None]
CHECKS = (emptiness.noisy_part, dead.find, artifacts.clipping, artifacts.blur, artifacts.grid)
# In a clip these look at this many frames, and at each frame that follows one with their finding.
COSTLY: dict[str, Check] = {"seams": seams.find, "noisy": artifacts.mottle}
SPOT_CHECKS = 10
# A good clip shows these in passing, in a fade, a wipe or a fast pan.
PASSING = ("collapsed", "seams", "noisy", "burnt", "blur", "grid")
LASTING_SHARE = 0.4


def wished_findings(prompt: str | None) -> set[str]:
    """Those that are the very look that the prompt asks for."""
    return {*wished_looks(prompt)}.intersection(FINDINGS)


class Screen:
    """Looks at the frames of one image, in order, keeping only a few tiny copies.

    An empty frame gets one finding, whatever is `wished`.
    """

    def __init__(
        self, frame_count: int = 1, allow: Collection[str] = (), wished: Collection[str] = ()
    ) -> None:
        self._frame_count, self._wished = frame_count, wished
        self._index = -1
        self._seen: dict[str, dict[int, Finding]] = {}
        """By name and frame. Each message is worded to follow "the image"."""
        self._clip = Clip(frame_count, allow)

    def look(self, frame: Frame) -> list[Finding]:
        """Returns what this frame shows by itself."""
        index = self._index = self._index + 1
        views = Views(frame.image, frame.shrunk)
        empty = _emptiness(frame, views)
        found = [empty] if empty else self._faults(frame, views, index)
        for finding in found:
            self._seen.setdefault(finding.name, {})[index] = finding
        if self._frame_count > 1:
            self._clip.look(frame, views, empty)
        return found

    def findings(self) -> list[Finding]:
        """What the frames show: each name at most once, the gravest first."""
        found = [self._worded(frames) for frames in self._seen.values()]
        if self._frame_count > 1:
            found += [each for each in self._clip.findings() if each.name not in self._wished]
        return sorted(found, key=lambda each: (not each.hard, FINDINGS.index(each.name)))

    def _faults(self, frame: Frame, views: Views, index: int) -> list[Finding]:
        if min(views.image.size) < SMALLEST_SIDE:
            return []
        due = index % max(1, self._frame_count // SPOT_CHECKS) == 0
        costly = (c for name, c in COSTLY.items() if due or index - 1 in self._seen.get(name, ()))
        found = [finding for check in (*CHECKS, *costly) if (finding := check(views))]
        if frame.rgba:  # What is transparent was made white here, and not by the pipeline.
            found = [finding for finding in found if finding.name != "dead" or finding.black]
        return [finding for finding in found if finding.name not in self._wished]

    def _worded(self, frames: dict[int, Finding]) -> Finding:
        frames = {index: each for index, each in frames.items() if each.hard} or frames
        first = min(frames)
        finding = frames[first]
        if self._frame_count == 1:
            return replace(finding, message=f"the image {finding.message}")
        message = self._clip.message(finding.message, frames)
        passes = finding.name in PASSING and len(frames) < LASTING_SHARE * self._frame_count
        return replace(finding, message=message, frame=first, hard=finding.hard and not passes)


def _emptiness(frame: Frame, views: Views) -> Finding | None:
    """A cause comes before what it makes of the pixels."""
    if frame.nonfinite:
        return Finding("nan", f"has NaN or Inf in {_percent(frame.nonfinite)} of its values")
    if frame.transparent:
        return Finding("transparent", "is fully transparent")
    found = emptiness.find(views)
    if found and frame.filtered:
        return Finding("filtered", "was blacked out by the pipeline's safety checker")
    return found


def _percent(share: float) -> str:
    """Rounded, but never to none or all."""
    if share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{100 * share:.3g}%"
