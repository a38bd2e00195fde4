"""The part of the screen that follows a clip from frame to frame, and words what it found."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from ...core.findings import Finding
from ...inputs.pixels import Frame
from .clip_changes import find_cut, find_overlay, miniature
from .motion import FreezeDetector, Summary, longer_flashes, single_flash, strobe
from .views import Levels, Views


class Clip:
    """Takes every frame in order, and keeps only tiny copies of them.

    Where `allow` permits an empty frame, as for a fade to black, a lone one in mid-clip is still
    flicker.
    """

    def __init__(self, frame_count: int, allow: Collection[str]) -> None:
        self._frame_count, self._allow = frame_count, allow
        self._times: list[float | None] = []
        self._durations: list[float | None] = []
        self._no_flicker: set[int] = set()
        self._summaries: list[Summary] = []
        self._miniatures: list[Levels] = []
        self._freezes = FreezeDetector()

    def look(self, frame: Frame, views: Views, empty: Finding | None) -> None:
        """Take the next frame. `empty` is its finding, if it holds no picture."""
        index = len(self._times)
        self._times.append(frame.time)
        self._durations.append(frame.duration)
        enclosed = 0 < index < self._frame_count - 1
        if empty and (empty.name not in self._allow or not enclosed):
            self._no_flicker.add(index)
        self._freezes.look(views, index, bool(empty))
        self._summaries.append(Summary(views.layout, views.tones))
        self._miniatures.append(miniature(views))

    def findings(self) -> list[Finding]:
        """The findings that need more than one frame: flicker, a freeze, an overlay, a cut."""
        return [each for each in (self._flickering(), self._frozen(), *self._changes()) if each]

    def message(self, phrase: str, frames: Collection[int]) -> str:
        """A phrase such as "is blank", said of the first of these frames, and how many follow."""
        more = f"; {len(frames)} frames are affected, up to {self._place(max(frames))}"
        return f"{self._place(min(frames))} {phrase}" + more * (len(frames) > 1)

    def _flickering(self) -> Finding | None:
        flashes: dict[int, str] = {}
        for index in range(len(self._summaries)):
            # A sound frame also stands out when it lies between flashes, or beside empty frames.
            beside = (index - 1, index) if index else (0, 1)
            eligible = index - 1 not in flashes and self._no_flicker.isdisjoint(beside)
            if eligible and (flash := single_flash(self._summaries, index)):
                flashes[index] = flash
        for run, flash in longer_flashes(self._summaries):
            around = range(run.start - 1, run.stop + 1)
            if self._no_flicker.isdisjoint(around) and flashes.keys().isdisjoint(around):
                flashes |= dict.fromkeys(run, flash)
        if not flashes:
            flashes = dict.fromkeys(strobe(self._summaries) or (), "pulses brighter and darker")
        if not flashes:
            return None
        first = min(flashes)
        return Finding("flicker", self.message(f"flickers: it {flashes[first]}", flashes), first)

    def _frozen(self) -> Finding | None:
        lengths = self._lengths()
        if not (frames := self._freezes.frozen(lengths)):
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

    def _changes(self) -> Iterator[Finding]:
        frames = np.array(self._miniatures)
        if overlay := find_overlay(frames):
            start, share = overlay
            covers = f"is under a bright overlay, which covers {share:.0%} of it up to the end"
            yield Finding("overlay", f"{self._place(start)} {covers}", start)
            frames = frames[:start]
        if cut := find_cut(frames):
            yield Finding("cut", f"{self._place(cut)} cuts to another subject", cut)

    def _lengths(self) -> list[int]:
        """How long each frame is shown, in ordinary frames. An encoder may merge repeats."""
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
