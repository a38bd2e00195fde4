"""Pictures averaged into grids of cells: filters on a grid, and the regions in it."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Grid = NDArray[np.float32]
"""[rows, columns], or [rows, columns, channels] in levels from 0 to 255."""
MOST_REGIONS = 5
_FILTERS = {
    "mean": ndimage.uniform_filter,
    "min": ndimage.minimum_filter,
    "max": ndimage.maximum_filter,
}
_WORDS = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the centre", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)


def shrunk(image: Image.Image, size: tuple[int, int]) -> Grid:
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float32)


def resized(grid: NDArray[Any], size: tuple[int, int]) -> Grid:
    return shrunk(Image.fromarray(grid.astype(np.float32)), size)


def local(grid: NDArray[Any], radius: int, statistic: Literal["mean", "min", "max"]) -> Any:
    """The mean, minimum or maximum of the square that lies within `radius` of each cell."""
    return _FILTERS[statistic](grid, 2 * radius + 1, axes=(0, 1))


def patch_grid(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Columns and rows in the picture's aspect ratio, with about `side` squared cells in all."""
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


def regions(cells: NDArray[np.bool_], strength: Grid, radius: int = 2) -> list[Region]:
    """The connected groups of these cells, the strongest first. Cells within `radius` connect."""
    labels, total = ndimage.label(ndimage.maximum_filter(cells, radius), np.ones((3, 3)))
    labels *= cells
    peaks = ndimage.maximum(strength, labels, np.arange(total) + 1)
    return [bounds(labels == n + 1) for n in np.argsort(-peaks, kind="stable")[:MOST_REGIONS]]


def bounds(cells: NDArray[np.bool_]) -> Region:
    rows, columns = np.nonzero(cells)
    box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return Region((box / (cells.shape[::-1] * 2)).round(3).tolist(), float(cells.mean()))


def _third(start: float, stop: float) -> int:
    """Which third it lies in. The middle one is narrower, since naming a side tells more."""
    middle = (start + stop) / 2
    return (middle > 0.38) + (middle > 0.62)
