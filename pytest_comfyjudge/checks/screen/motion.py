"""What only a run of frames can show: flashes and freezes."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from .views import Pixels, Views, centred

# How many frames on each side show what an ordinary step is.
REACH = 3
# The faintest flash reported, as a mean change in levels.
FLASH_LEVELS = 8.0
# At either end of a clip only one side can be compared.
END_LEVELS = 20.0
# How many times larger than an ordinary step a jump is.
JUMP = 2.5
# A frame with less than this share of its neighbours' contrast is washed out.
PALE = 0.4
# A flash of several frames: its most frames, and its least jump in levels.
LONGEST_FLASH = 8
SURGE_LEVELS = 15.0
# Two frames whose layouts correlate this well show one picture.
SAME = 0.7
# Light pulses if it swings at least this often, each time within this many frames.
FEWEST_SWINGS = 4
LONGEST_SWING = 4

# A video codec moves a region of a repeated frame by up to this share of the picture's contrast.
CODEC_SHARE = 0.05
LEAST_LEVELS = 3.0
# A greater change of contrast or of level is a fade, and no drift.
DRIFT_GAIN = 0.25
DRIFT_LEVELS = 30.0
# A greater change of hue from one frame to the next is an animation of colour.
DRIFT_TINT = 8.0
# A freeze in a clip that otherwise moves lasts at least this many frames and this share of them.
FEWEST_FRAMES = 8
FROZEN_SHARE = 0.4
# The same share in a clip with too few other pictures to be called moving.
NEARLY_ALL = 0.85


@dataclass(frozen=True)
class _Look:
    layout: Pixels
    tones: Pixels
    contrast: Pixels
    """The span of the tones, as an array of one."""


Sides = Sequence[Sequence[Pixels]]
"""The frames before one and those after it, nearest first. At a clip's end there is one side."""


class Flicker:
    """A lone frame that is out of line with the frames on both sides of it.

    A scene cut is one jump that stays. A fade and fast motion are many steps of a like size. A
    flash is a jump there and back, much larger than the steps before and after it. The frames are
    shown in order, and each is decided on after REACH more.
    """

    def __init__(self) -> None:
        self._recent: deque[_Look] = deque(maxlen=2 * REACH + 1)

    def look(self, views: Views) -> str | None:
        """How the frame REACH before this one flashes, if it does."""
        layout, tones = views.layout, views.tones
        self._recent.append(_Look(layout, tones, np.ptp(tones, 1).mean(keepdims=True)))
        place = len(self._recent) - 1 - REACH
        return self._flash(place) if place >= 0 else None

    def pending(self) -> Iterator[tuple[int, str]]:
        """The flashes among the last frames, each with how many frames came after it."""
        for after in reversed(range(min(REACH, len(self._recent)))):
            if phrase := self._flash(len(self._recent) - 1 - after):
                yield after, phrase

    def _flash(self, place: int) -> str | None:
        recent = list(self._recent)
        look, before, after = recent[place], recent[:place][::-1], recent[place + 1 :]
        sides = [side[:REACH] for side in (before, after) if side]
        # In so few frames, no picture is the usual one.
        if len(recent) < 4 or any(each.layout.shape != look.layout.shape for each in recent):
            return None
        # A loss of contrast shows even at a cut or in fast motion, where the neighbours differ.
        contrasts = [[each.contrast for each in side] for side in sides]
        pale = all(look.contrast < PALE * side[0] for side in contrasts)
        if pale and _leaps(look.contrast, contrasts):
            level = look.tones.mean()
            return "flashes " + ("near-white" if level > 200 else "grey" if level > 64 else "dark")
        if _strays(look.tones, [[each.tones for each in side] for side in sides]):
            return _flash_of(look.tones, sides[0][0].tones)
        # With one side to go by, a sudden move would look like a flash.
        if len(sides) == 2 and _strays(look.layout, [[e.layout for e in side] for side in sides]):
            return "flashes a picture unlike the frames around it"
        return None


def _flash_of(tones: Pixels, usual: Pixels) -> str:
    shift = tones.mean() - usual.mean()
    if abs(shift) < FLASH_LEVELS:
        return "flashes in other colours"
    return f"flashes {abs(shift):.0f} levels {'brighter' if shift > 0 else 'darker'}"


def _leaps(frame: Pixels, sides: Sides) -> bool:
    """Whether the steps to and from the frame are large, and far larger than those nearby."""
    if len(sides) == 1:
        return _change(frame, sides[0][0]) > max(END_LEVELS, JUMP * max(_steps(sides[0])))
    # The least step is one that neither a cut nor another flash nearby has made large.
    return all(
        (leap := _change(frame, side[0])) > FLASH_LEVELS
        and leap > JUMP * min(_steps(side), default=0)
        for side in sides
    )


def _strays(frame: Pixels, sides: Sides) -> bool:
    """Whether it leaps well outside what is between its neighbours, which are alike."""
    if not _leaps(frame, sides):
        return False
    before, after = sides[0][0], sides[-1][0]
    between = np.clip(frame, np.minimum(before, after), np.maximum(before, after))
    return _change(frame, between) > max(FLASH_LEVELS, 1.5 * _change(before, after))


def _steps(side: Sequence[Pixels]) -> list[float]:
    return [_change(a, b) for a, b in combinations(side, 2)]


def _change(a: Pixels, b: Pixels) -> float:
    return float(abs(a - b).mean())


class Surges:
    """Flashes of several frames, and light that pulses. Is shown the frames in order."""

    def __init__(self) -> None:
        self._tones: list[Pixels] = []
        self._same: list[bool] = []
        """Whether each frame has the layout of the one before, whatever its light."""
        self._layout: Pixels | None = None

    def look(self, views: Views) -> None:
        layout = centred(views.layout.mean(0)).ravel()
        layout /= np.linalg.norm(layout) + 1
        last, self._layout = self._layout, layout
        alike = last is not None and last.size == layout.size and float(last @ layout) > SAME
        self._same.append(alike)
        self._tones.append(views.tones)

    def flashes(self) -> list[tuple[range, str]]:
        """Each run of frames that leaps out of line and back, or from or to an end of the clip."""
        tones, count = np.array(self._tones), len(self._tones)
        steps = abs(np.diff(tones, axis=0, prepend=tones[:1])).mean((1, 2))
        jumps = [n for n in range(1, count) if count > 4 and _is_jump(steps, n)]
        found: list[tuple[range, str]] = []
        for start, stop in pairwise([0, *jumps, count] if jumps else []):
            if not 2 <= stop - start <= min(LONGEST_FLASH, count // 3):
                continue
            if found and found[-1][0].stop == start:
                continue  # Between two flashes, the sound frames are just as much out of line.
            edges = [n for n in (start, stop) if 0 < n < count]
            outside = [tones[n - 1 if n == start else n] for n in edges]
            inside = tones[start:stop].mean(0)
            pale = all(np.ptp(inside, 1).mean() < PALE * np.ptp(o, 1).mean() for o in outside)
            # Another picture is a short shot between cuts.
            if not pale and not all(self._same[n] for n in edges):
                continue
            # A flash lights the whole picture, and not one thing in it or only its ground.
            if any((abs(inside - each).max(0) > FLASH_LEVELS).mean() < 0.8 for each in outside):
                continue
            if len(edges) == 1 or _change(*outside) < steps[edges].min() / 2:
                found.append((range(start, stop), _flash_of(inside, outside[0])))
        return found

    def pulses(self) -> range | None:
        """The frames in which one picture brightens and darkens, quickly and again and again."""
        light = np.array([tones.mean() for tones in self._tones])
        rising = np.diff(light) > 0
        turns = [0, *(np.flatnonzero(rising[1:] != rising[:-1]) + 1).tolist(), len(light) - 1]
        swings = [
            (a, b)
            for a, b in pairwise(turns)
            if b - a <= LONGEST_SWING
            and abs(light[b] - light[a]) >= END_LEVELS
            and all(self._same[a + 1 : b + 1])
        ]
        if len(swings) < FEWEST_SWINGS or sum(b - a for a, b in swings) < len(light) / 4:
            return None
        return range(swings[0][0], swings[-1][1] + 1)


def _is_jump(steps: Pixels, index: int) -> bool:
    if steps[index] < SURGE_LEVELS:
        return False
    nearby = np.r_[steps[max(1, index - REACH) : index], steps[index + 1 : index + 1 + REACH]]
    return bool(steps[index] > JUMP * np.sort(nearby)[(len(nearby) - 1) // 2])


class Stillness:
    """The stretches in which the picture stands still. Is shown the frames in order."""

    def __init__(self) -> None:
        self._size = (0, 0)
        self._changes: deque[Pixels] = deque(maxlen=5)
        """The first frame of each of the last stretches."""
        self._stretches: list[range] = []
        self._moves = False
        self._colour = np.zeros(3, np.float32)

    def look(self, views: Views, index: int, broken: bool) -> None:
        """A broken frame has a finding of its own, and belongs to no stretch."""
        if broken or views.image.size != self._size:
            self._changes.clear()
            self._size = views.image.size
        if broken:
            return
        before, self._colour = self._colour, views.coarse.mean((1, 2))
        recoloured = np.ptp(self._colour - before) > DRIFT_TINT
        if self._changes and not recoloured and _alike(views.coarse, self._changes[-1]):
            self._stretches[-1] = range(self._stretches[-1].start, index + 1)
            return
        self._stretches.append(range(index, index + 1))
        self._changes.append(views.coarse)
        self._moves = self._moves or (len(self._changes) == 5 and not _fades(*self._changes))

    def frozen(self, lengths: Sequence[int]) -> range | None:
        """The frames that show one picture. Stills joined by a cut or a fade are not a freeze.

        `lengths` says for how many frames' time each is shown.
        """
        held = {each: sum(lengths[each.start : each.stop]) for each in self._stretches}
        if not held:
            return None
        longest = max(held, key=held.__getitem__)
        share = FROZEN_SHARE if self._moves else NEARLY_ALL
        stops = held[longest] >= max(FEWEST_FRAMES, share * sum(lengths))
        return longest if stops or len(longest) == len(lengths) else None


def _alike(frame: Pixels, first: Pixels) -> bool:
    """Whether nothing has moved, though the light may have drifted."""
    now, then = centred(frame), centred(first)
    gain = ((now * then).sum((1, 2)) + 1) / ((then * then).sum((1, 2)) + 1)
    if abs(gain - 1).max() > DRIFT_GAIN or _change(frame, first) > DRIFT_LEVELS:
        return False
    # A highlight or a shadow that the drift has clipped stays at the end of the range.
    expected = gain[:, None, None] * then + (frame - now)
    change = abs(frame - np.clip(expected, 0, 255))
    most = max(LEAST_LEVELS, CODEC_SHARE * float(np.ptp(first)))
    return bool(change.max() <= most and change.mean() <= 1.5)


def _fades(*frames: Pixels) -> bool:
    """Whether a frame in the middle is just a mix of two others, or they are too few pictures."""
    steps = np.array([(frame - frames[0]).ravel() for frame in frames[1:]])
    # A fade or a dissolve runs along one line between two pictures, and through black along two.
    energies = np.linalg.eigvalsh(steps @ steps.T)
    return bool(energies[:-2].sum() < 0.01 * energies.sum())
