"""A picture's grid of cells: arithmetic on it, and its regions as boxes and in words."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

Grid = NDArray[np.float32]
"""[rows, columns], or [rows, columns, channels] in levels from 0 to 255."""
MOST_REGIONS = 5
_WORDS = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the centre", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)


def shrunk(image: Image.Image, size: tuple[int, int]) -> Grid:
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float32)


def resized(grid: NDArray[Any], size: tuple[int, int]) -> Grid:
    return shrunk(Image.fromarray(grid.astype(np.float32)), size)


def around(grid: NDArray[Any], reach: int, reduce: Any) -> Any:
    """`np.mean`, `np.min` or `np.max` of the square that lies within `reach` of each cell."""
    for axis in (0, 1):
        margins = [(reach, reach) if other == axis else (0, 0) for other in range(grid.ndim)]
        windows = sliding_window_view(np.pad(grid, margins, "symmetric"), 2 * reach + 1, axis)
        grid = reduce(np.ascontiguousarray(np.moveaxis(windows, -1, 0)), axis=0)
    return grid


def reach_of(grid: NDArray[Any], share: float) -> int:
    """The reach of a square whose side is `share` of the grid's."""
    return max(1, int(share * (grid.shape[0] * grid.shape[1]) ** 0.5 / 2))


def patch_grid(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Columns and rows in the picture's shape, about as many as a square of `side` has."""
    stretch = min(max(size[0] / size[1], 1 / 16), 16) ** 0.5
    return round(side * stretch), round(side / stretch)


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
