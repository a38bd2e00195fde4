"""How much detail a picture has that no interpolation of a smaller picture could give it.

In any interpolation, sharpened or not, a column is a weighted sum of a few columns of the small
picture, and likewise a row. So the picture is shrunk, the weights that best enlarge it again are
found by least squares, and the fine detail that they leave unexplained is measured.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage

from .grids import Grid, resized

WINDOW = 640
"""Only the most detailed square of this many pixels is measured."""
TAPS = 8
FINEST = 1.5
"""Detail is measured up to this multiple of the highest frequency that the small picture holds."""
CELL = 6
"""In pixels of the small picture."""
FLAT_PERCENTILE = 20
_LANCZOS = Image.Resampling.LANCZOS


def added_detail(image: Image.Image, source_size: tuple[int, int]) -> float:
    """The strength of the new detail, as a share of the finest detail at `source_size`."""
    grey = image.convert("L")
    large, small = _busiest_part(grey, grey.resize(source_size, _LANCZOS))
    interpolated = _best_interpolation(small, large)
    rows, columns = (np.arange(n) / m for n, m in zip(large.shape, small.shape, strict=True))
    frequency = np.maximum.outer(rows, columns)
    cells = max(1, small.shape[1] // CELL), max(1, small.shape[0] // CELL)

    def power(levels: Grid, low: float, high: float) -> Grid:
        """In each cell, the power per unit of bandwidth between two frequencies."""
        band = fft.idctn(fft.dctn(levels) * ((frequency >= low) & (frequency < high)))
        return resized(band**2 / (high**2 - low**2), cells)

    finest = min(FINEST, image.width / source_size[0])
    new = power(large - interpolated, 1, finest)
    # Grain is as strong in flat cells as anywhere, and a JPEG's errors grow with blocky edges.
    noise = np.percentile(new, FLAT_PERCENTILE) + power(interpolated, 1, finest).mean() / 4
    return float(np.sqrt(max(new.mean() - noise, 0) / (power(large, 0.5, 1).mean() + 1)))


def _busiest_part(large: Image.Image, small: Image.Image) -> tuple[Grid, Grid]:
    """The same window of both pictures, where the small one has the most edges."""
    levels, scale = np.asarray(small, np.float32), np.divide(large.size, small.size)[::-1]
    window = np.clip(WINDOW // scale, 1, levels.shape).astype(int)
    edges = ndimage.uniform_filter(abs(ndimage.laplace(levels)), window, mode="constant")
    centre = np.unravel_index(edges.argmax(), edges.shape)
    start = np.clip(centre - window // 2, 0, levels.shape - window)
    box = np.concatenate([start[::-1], (start + window)[::-1]])
    part = large.crop((box * np.tile(scale[::-1], 2)).tolist())
    return np.asarray(part, np.float32), np.asarray(small.crop(box.tolist()), np.float32)


def _best_interpolation(small: Grid, large: Grid) -> Grid:
    """Fit the columns' weights, then the rows', and then the columns' again."""
    tall = np.asarray(Image.fromarray(small).resize((small.shape[1], large.shape[0]), _LANCZOS))
    wide = _widen(small, _fit_weights(tall, large))
    tall = _widen(small.T, _fit_weights(wide.T, large.T)).T
    return _widen(tall, _fit_weights(tall, large)).clip(0, 255)


def _neighbours(narrow: Grid, width: int) -> NDArray[np.float64]:
    """For each of `width` columns, the nearest columns of `narrow`: [width, taps, rows]."""
    centres = (np.arange(width) + 0.5) * narrow.shape[1] / width - 0.5
    columns = np.floor(centres).astype(int)[:, None] + np.arange(TAPS) - TAPS // 2 + 1
    return narrow.T[columns.clip(0, narrow.shape[1] - 1)].astype(float)


def _fit_weights(narrow: Grid, wide: Grid) -> NDArray[np.float64]:
    taps = _neighbours(narrow, wide.shape[1])
    normal = taps @ taps.transpose(0, 2, 1) + np.eye(TAPS)  # The ridge keeps flat parts solvable.
    return np.linalg.solve(normal, taps @ wide.T[..., None])


def _widen(narrow: Grid, weights: NDArray[np.float64]) -> Grid:
    wide: Grid = (_neighbours(narrow, len(weights)) * weights).sum(axis=1).T.astype(np.float32)
    return wide
