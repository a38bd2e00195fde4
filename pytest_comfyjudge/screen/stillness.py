"""The longest stretch of a clip in which the picture stands still."""

from collections import deque

import numpy as np

from .picture import Picture, Pixels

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

    def look(self, picture: Picture, broken: bool) -> None:
        """A broken frame has a finding of its own, and belongs to no stretch."""
        self._looked += 1
        if broken or picture.image.size != self._size:
            self._changes.clear()
            self._size = picture.image.size
        if broken:
            return
        began = not self._changes or not _alike(picture.coarse, self._changes[-1])
        self._length = 1 if began else self._length + 1
        if began:
            self._changes.append(picture.coarse)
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
