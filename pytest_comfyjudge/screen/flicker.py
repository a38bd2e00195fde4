"""A lone frame that is out of line with the frames on both sides of it.

A scene cut is one jump that stays. A fade and fast motion are many steps of a like size. A flash
is a jump there and back, much larger than the steps before and after it.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .picture import Picture, Pixels, blocks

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

    def look(self, picture: Picture) -> str | None:
        """How the frame REACH before this one flashes, if it does."""
        coarse = picture.coarse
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
