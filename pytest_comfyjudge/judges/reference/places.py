"""Where a picture differs: as boxes for the report, and in words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .grids import Grid, around

MOST_REGIONS = 5
_WORDS = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the centre", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)


class Region(NamedTuple):
    box: list[float]
    """Left, top, right and bottom, in shares of the picture."""
    area: float
    """The share of the picture that its cells cover."""

    @property
    def place(self) -> str:
        left, top, right, bottom = self.box
        return _WORDS[_third(top, bottom)][_third(left, right)]

    @property
    def size(self) -> str:
        return f"about {self.area:.0%}" if self.area >= 0.01 else "under 1%"

    def in_pixels(self, size: tuple[int, int]) -> str:
        left, top, right, bottom = (round(s * n) for s, n in zip(self.box, size * 2, strict=True))
        return f"x {left} to {right}, y {top} to {bottom}"


def regions(cells: NDArray[np.bool_], strength: Grid, reach: int = 2) -> list[Region]:
    """The groups of these cells, the strongest first. `reach` bridges the gaps in a group."""
    found: list[Region] = []
    remaining = cells.copy()
    while remaining.any() and len(found) < MOST_REGIONS:
        group = np.zeros_like(cells)
        group.flat[np.where(remaining, strength, -np.inf).argmax()] = True
        while (grown := around(group, reach, np.max) & remaining).sum() > group.sum():
            group = grown
        remaining &= ~group
        found.append(bounds(group))
    return found


def bounds(cells: NDArray[np.bool_]) -> Region:
    rows, columns = np.nonzero(cells)
    box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return Region((box / (cells.shape[::-1] * 2)).round(3).tolist(), float(cells.mean()))


def _third(start: float, stop: float) -> int:
    """The middle is a little narrower than a third, since a side says more than `centre`."""
    middle = (start + stop) / 2
    return (middle > 0.38) + (middle > 0.62)
