"""What only a run of frames can show: flashes and freezes."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .views import Pixels, Views, blocks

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


@dataclass(frozen=True)
class _Look:
    layout: Pixels
    """The colour of each of about 16x16 regions."""
    tones: Pixels
    """Each channel's levels in order, which motion hardly changes."""
    contrast: Pixels
    """The span of those levels, as an array of one."""


Sides = Sequence[Sequence[Pixels]]
"""The frames before one and those after it, nearest first. At a clip's end there is one side."""


class Flicker:
    """Is shown the frames in order, and decides on each once it has seen REACH more."""

    def __init__(self) -> None:
        self._recent: deque[_Look] = deque(maxlen=2 * REACH + 1)

    def look(self, views: Views) -> str | None:
        """How the frame REACH before this one flashes, if it does."""
        coarse = views.coarse
        levels = np.sort(coarse.reshape(3, -1))
        tones = levels[:, np.arange(1, 32) * levels.shape[1] // 32]
        layout = blocks(coarse, min(4, *coarse.shape[1:]))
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
            shift = look.tones.mean() - sides[0][0].tones.mean()
            if abs(shift) < FLASH_LEVELS:
                return "flashes in other colours"
            return f"flashes {abs(shift):.0f} levels {'brighter' if shift > 0 else 'darker'}"
        # With one side to go by, a sudden move would look like a flash.
        if len(sides) == 2 and _strays(look.layout, [[e.layout for e in side] for side in sides]):
            return "flashes a picture unlike the frames around it"
        return None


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


# A video codec moves a region of a repeated frame by up to this share of the picture's contrast.
CODEC_SHARE = 0.05
LEAST_LEVELS = 3.0
# A freeze in a clip that otherwise moves lasts at least this many frames and this share of them.
FEWEST_FRAMES = 8
FROZEN_SHARE = 0.4


class Stillness:
    """Is shown the frames in order."""

    def __init__(self) -> None:
        self._looked = 0
        self._size = (0, 0)
        self._changes: deque[Pixels] = deque(maxlen=5)
        """The first frame of each of the last stretches."""
        self._length = 0
        self._longest = range(0)
        self._moves = False

    def look(self, views: Views, broken: bool) -> None:
        """A broken frame has a finding of its own, and belongs to no stretch."""
        self._looked += 1
        if broken or views.image.size != self._size:
            self._changes.clear()
            self._size = views.image.size
        if broken:
            return
        began = not self._changes or not _alike(views.coarse, self._changes[-1])
        self._length = 1 if began else self._length + 1
        if began:
            self._changes.append(views.coarse)
            self._moves = self._moves or (len(self._changes) == 5 and not _fades(*self._changes))
        if self._length > len(self._longest):
            self._longest = range(self._looked - self._length, self._looked)

    def frozen(self) -> range | None:
        """The frames that show one picture. Stills joined by a cut or a fade are not a freeze."""
        length = len(self._longest)
        stops = self._moves and length >= max(FEWEST_FRAMES, FROZEN_SHARE * self._looked)
        return self._longest if stops or length == self._looked > 1 else None


def _alike(frame: Pixels, first: Pixels) -> bool:
    change = abs(frame - first)
    most = max(LEAST_LEVELS, CODEC_SHARE * float(np.ptp(first)))
    return bool(change.max() <= most and change.mean() <= 1.5)


def _fades(*frames: Pixels) -> bool:
    """Whether a frame in the middle is just a mix of two others, or they are too few pictures."""
    steps = np.array([(frame - frames[0]).ravel() for frame in frames[1:]])
    # A fade or a dissolve runs along one line between two pictures, and through black along two.
    energies = np.linalg.eigvalsh(steps @ steps.T)
    return bool(energies[:-2].sum() < 0.01 * energies.sum())
