"""Arithmetic on a picture's grid of cells."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

Grid = NDArray[np.float32]
"""[rows, columns], or [rows, columns, channels] in levels from 0 to 255."""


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
