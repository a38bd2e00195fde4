"""Finding flicker and freezes in a clip."""

from collections import deque
from collections.abc import Sequence
from itertools import combinations, pairwise, starmap
from typing import NamedTuple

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
LONG_FLASH_LEVELS = 15.0
# Two frames whose layouts correlate this well show one picture.
SAME = 0.7
# Light pulses if it swings at least this often, each time within this many frames.
FEWEST_SWINGS = 4
LONGEST_SWING = 4

# A video codec moves a region of a repeated frame by up to this share of the picture's contrast.
CODEC_SHARE = 0.05
LEAST_LEVELS = 3.0
# A greater change of contrast or of level is a fade rather than drift.
DRIFT_GAIN = 0.25
DRIFT_LEVELS = 30.0
# A greater change of hue from one frame to the next counts as movement.
DRIFT_TINT = 8.0
# A freeze in a clip that otherwise moves lasts at least this many frames and this share of them.
FEWEST_FRAMES = 8
FROZEN_SHARE = 0.4
# The share that is needed instead if the rest of the clip hardly moves, as in a slide show.
NEARLY_ALL = 0.85


class Summary(NamedTuple):
    """What is kept of each frame. See `Views`."""

    layout: Pixels
    tones: Pixels

    @property
    def contrast(self) -> Pixels:
        """The span of the tones, as an array of one value."""
        return np.atleast_1d(np.ptp(self.tones, 1).mean())


Sides = Sequence[Sequence[Pixels]]
"""The frames before one and those after it, nearest first. At a clip's end there is one side."""


def single_flash(frames: Sequence[Summary], index: int) -> str | None:
    """How this frame differs from the frames on both sides of it, or None if it fits in.

    A cut is one jump that stays. A fade and fast motion are many steps of a similar size. A flash
    is a jump there and back, much larger than the steps before and after it.
    """
    frame = frames[index]
    before, after = (
        frames[max(index - REACH, 0) : index][::-1],
        frames[index + 1 : index + 1 + REACH],
    )
    sides = [side for side in (before, after) if side]
    # Fewer than four frames do not show what is normal for the clip.
    if len(frames) < 4 or any(e.layout.shape != frame.layout.shape for e in (*before, *after)):
        return None
    # A loss of contrast shows even at a cut or in fast motion, where the neighbours differ.
    contrasts = [[each.contrast for each in side] for side in sides]
    pale = all(frame.contrast < PALE * side[0] for side in contrasts)
    if pale and _jumps(frame.contrast, contrasts):
        level = frame.tones.mean()
        return "flashes " + ("near-white" if level > 200 else "grey" if level > 64 else "dark")
    if _is_outlier(frame.tones, [[each.tones for each in side] for side in sides]):
        return _flash_of(frame.tones, sides[0][0].tones)
    # With only one side to compare, a sudden move would look like a flash.
    if len(sides) == 2 and _is_outlier(frame.layout, [[e.layout for e in side] for side in sides]):
        return "flashes a picture unlike the frames around it"
    return None


def _flash_of(tones: Pixels, usual: Pixels) -> str:
    shift = tones.mean() - usual.mean()
    if abs(shift) < FLASH_LEVELS:
        return "flashes in other colours"
    return f"flashes {abs(shift):.0f} levels {'brighter' if shift > 0 else 'darker'}"


def _jumps(frame: Pixels, sides: Sides) -> bool:
    """Whether the steps to and from the frame are large, and far larger than those nearby."""
    if len(sides) == 1:
        return _change(frame, sides[0][0]) > max(END_LEVELS, JUMP * max(_steps(sides[0])))
    # Compare with the smallest step, since a cut or another flash nearby makes the others large.
    return all(
        (jump := _change(frame, side[0])) > FLASH_LEVELS
        and jump > JUMP * min(_steps(side), default=0)
        for side in sides
    )


def _is_outlier(frame: Pixels, sides: Sides) -> bool:
    """Whether its neighbours are alike, and it lies far outside the range between them."""
    if not _jumps(frame, sides):
        return False
    before, after = sides[0][0], sides[-1][0]
    between = np.clip(frame, np.minimum(before, after), np.maximum(before, after))
    return _change(frame, between) > max(FLASH_LEVELS, 1.5 * _change(before, after))


def _steps(side: Sequence[Pixels]) -> list[float]:
    return [_change(a, b) for a, b in combinations(side, 2)]


def _change(a: Pixels, b: Pixels) -> float:
    return float(abs(a - b).mean())


def longer_flashes(frames: Sequence[Summary]) -> list[tuple[range, str]]:
    """Each run of frames whose light jumps away and back, or that lies at an end of the clip."""
    tones, count = np.array([frame.tones for frame in frames]), len(frames)
    steps = abs(np.diff(tones, axis=0, prepend=tones[:1])).mean((1, 2))
    jumps = [n for n in range(1, count) if count > 4 and _is_jump(steps, n)]
    found: list[tuple[range, str]] = []
    for start, stop in pairwise([0, *jumps, count] if jumps else []):
        # The sound frames between two flashes differ from their neighbours just as much.
        follows_a_flash = found and found[-1][0].stop == start
        if follows_a_flash or not 2 <= stop - start <= min(LONGEST_FLASH, count // 3):
            continue
        edges = [n for n in (start, stop) if 0 < n < count]
        outside = [tones[n - 1 if n == start else n] for n in edges]
        inside = tones[start:stop].mean(0)
        pale = all(np.ptp(inside, 1).mean() < PALE * np.ptp(o, 1).mean() for o in outside)
        # If the run shows another picture, it is a short shot between cuts.
        same = pale or all(_same_layout(frames[n - 1], frames[n]) for n in edges)
        # A flash lights the whole picture, and not one thing in it or only its background.
        whole = all((abs(inside - each).max(0) > FLASH_LEVELS).mean() >= 0.8 for each in outside)
        if same and whole and (len(edges) == 1 or _change(*outside) < steps[edges].min() / 2):
            found.append((range(start, stop), _flash_of(inside, outside[0])))
    return found


def strobe(frames: Sequence[Summary]) -> range | None:
    """The frames in which one picture brightens and darkens, quickly and repeatedly."""
    light = np.array([frame.tones.mean() for frame in frames])
    rising = np.diff(light) > 0
    turns = [0, *(np.flatnonzero(rising[1:] != rising[:-1]) + 1).tolist(), len(light) - 1]
    swings = [
        (a, b)
        for a, b in pairwise(turns)
        if b - a <= LONGEST_SWING
        and abs(light[b] - light[a]) >= END_LEVELS
        and all(starmap(_same_layout, pairwise(frames[a : b + 1])))
    ]
    if len(swings) < FEWEST_SWINGS or sum(b - a for a, b in swings) < len(light) / 4:
        return None
    return range(swings[0][0], swings[-1][1] + 1)


def _same_layout(*frames: Summary) -> bool:
    """Whether two frames show the same picture, however it is lit."""
    a, b = (centred(frame.layout.mean(0)).ravel() for frame in frames)
    return bool(
        a.size == b.size and a @ b > SAME * (np.linalg.norm(a) + 1) * (np.linalg.norm(b) + 1)
    )


def _is_jump(steps: Pixels, index: int) -> bool:
    if steps[index] < LONG_FLASH_LEVELS:
        return False
    nearby = np.r_[steps[max(1, index - REACH) : index], steps[index + 1 : index + 1 + REACH]]
    return bool(steps[index] > JUMP * np.sort(nearby)[(len(nearby) - 1) // 2])


class FreezeDetector:
    """Finds the stretches in which the picture stands still. Give it the frames in order."""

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
