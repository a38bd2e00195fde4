"""Runs the checks on each frame and words what they found."""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import pairwise

from ...core.findings import FINDINGS, Finding
from ...inputs.pixels import Frame
from ...prompts.looks import Wish, wished_looks
from . import artifacts, dead, emptiness, seams
from .motion import REACH, Flicker, Stillness, Surges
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
    looks = (look for look, wish in wished_looks(prompt).items() if wish is Wish.NAMED)
    return {"blur" if look == "unfinished" else look for look in looks}.intersection(FINDINGS)


class Screen:
    """Looks at the frames of one image, in order, keeping only a few tiny copies.

    An empty frame gets one finding, whatever is `wished`. But where `allow` permits that finding,
    as for a fade to black, a lone such frame in mid-clip is still flicker.
    """

    def __init__(
        self, frame_count: int = 1, allow: Collection[str] = (), wished: Collection[str] = ()
    ) -> None:
        self._frame_count, self._allow, self._wished = frame_count, allow, wished
        self._times: list[float | None] = []
        self._durations: list[float | None] = []
        self._no_flicker: set[int] = set()
        self._seen: dict[str, dict[int, Finding]] = {}
        """By name and frame. Each message is worded to follow "the image"."""
        self._flashes: dict[int, str] = {}
        self._flicker, self._surges, self._stillness = Flicker(), Surges(), Stillness()

    def look(self, frame: Frame) -> list[Finding]:
        """Returns what this frame shows by itself."""
        index = len(self._times)
        self._times.append(frame.time)
        self._durations.append(frame.duration)
        views = Views(frame.image, frame.shrunk)
        empty = _emptiness(frame, views)
        found = [empty] if empty else self._faults(frame, views, index)
        for finding in found:
            self._seen.setdefault(finding.name, {})[index] = finding
        if self._frame_count > 1:
            enclosed = 0 < index < self._frame_count - 1
            if empty and (empty.name not in self._allow or not enclosed):
                self._no_flicker.add(index)
            self._stillness.look(views, index, bool(empty))
            self._surges.look(views)
            if flash := self._flicker.look(views):
                self._flashes[index - REACH] = flash
        return found

    def findings(self) -> list[Finding]:
        """What the frames show: each name at most once, the gravest first."""
        found = [self._worded(frames) for frames in self._seen.values()]
        if self._frame_count > 1:
            moving = (self._flickering(), self._frozen())
            found += [each for each in moving if each and each.name not in self._wished]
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
        first, last = min(frames), max(frames)
        finding = frames[first]
        if self._frame_count == 1:
            return replace(finding, message=f"the image {finding.message}")
        message = f"{self._place(first)} {finding.message}"
        if len(frames) > 1:
            message += f"; {len(frames)} frames are affected, up to {self._place(last)}"
        passes = finding.name in PASSING and len(frames) < LASTING_SHARE * self._frame_count
        return replace(finding, message=message, frame=first, hard=finding.hard and not passes)

    def _flickering(self) -> Finding | None:
        last = len(self._times) - 1
        lone = self._flashes | {last - after: flash for after, flash in self._flicker.pending()}
        flashes: dict[int, str] = {}
        for index, flash in lone.items():
            # A sound frame is just as much out of line between flashes, or beside empty frames.
            beside = (index - 1, index) if index else (0, 1)
            if index - 1 not in flashes and self._no_flicker.isdisjoint(beside):
                flashes[index] = flash
        for run, flash in self._surges.flashes():
            around = range(run.start - 1, run.stop + 1)
            if self._no_flicker.isdisjoint(around) and flashes.keys().isdisjoint(around):
                flashes |= dict.fromkeys(run, flash)
        if not flashes:
            flashes = dict.fromkeys(self._surges.pulses() or (), "pulses brighter and darker")
        frames = {n: Finding("flicker", f"flickers: it {flash}") for n, flash in flashes.items()}
        return self._worded(frames) if frames else None

    def _frozen(self) -> Finding | None:
        lengths = self._lengths()
        if not (frames := self._stillness.frozen(lengths)):
            return None
        if len(frames) == len(lengths):
            kind = "animation" if self._times[0] is None else "video"
            message = f"the {kind} is frozen: its {len(frames)} frames show the same picture"
            return Finding("frozen", message)
        held = sum(lengths[frames.start : frames.stop])
        stay = f"{held} frames" if held == len(frames) else f"as long as {held} frames"
        end = f", up to {self._place(frames[-1])}" * (len(frames) > 1)
        message = f"{self._place(frames[0])} is frozen: it stays for {stay}{end}"
        return Finding("frozen", message, frames[0])

    def _lengths(self) -> list[int]:
        """For how many ordinary frames' time each is shown, as an encoder may merge repeats."""
        seconds = self._durations
        if times := [time for time in self._times if time is not None]:
            gaps = [later - time for time, later in pairwise(times)]
            seconds = [*gaps, None] if len(times) == len(seconds) else seconds
        stated = sorted(each for each in seconds if each and each > 0)
        usual = stated[(len(stated) - 1) // 3] if stated else 1
        return [max(1, round((each or usual) / usual)) for each in seconds]

    def _place(self, index: int) -> str:
        place = f"frame {index + 1} of {self._frame_count}"
        place += " (the last)" * (index + 1 == self._frame_count)
        return place if (time := self._times[index]) is None else f"{place} at {time:.2f} s"


def _emptiness(frame: Frame, views: Views) -> Finding | None:
    """A cause comes before what it makes of the pixels."""
    if frame.nonfinite:
        return Finding("nan", f"has NaN or Inf in {_percent(frame.nonfinite)} of its values")
    if frame.transparent:
        return Finding("transparent", "is fully transparent")
    return emptiness.find(views)


def _percent(share: float) -> str:
    """Rounded, but never to none or all."""
    if share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{100 * share:.3g}%"
