"""How much detail a picture has that no interpolation of a smaller picture could give it.

In any interpolation, sharpened or not, a column is a weighted sum of a few columns of the small
picture, and the weights depend only on where it falls between them. So the picture is shrunk, the
weights that best enlarge it again are found by least squares, and the fine detail that they leave
unexplained is measured.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage

from .grids import Grid, resized

Places = NDArray[np.float64]
"""Where each column, or each row, of the large picture falls in the small one."""

WINDOW = 640
"""Only the most detailed square of this many pixels is measured."""
TAPS, PHASES = 8, 32
FINEST = 1.5
"""Detail is measured up to this multiple of the highest frequency that the small picture holds."""
CELL = 6
"""In pixels of the small picture."""
FLAT_PERCENTILE = 20


def added_detail(image: Image.Image, source_size: tuple[int, int]) -> float:
    """The strength of the new detail, as a share of the finest detail at `source_size`."""
    grey, nearest = image.convert("L"), Image.Resampling.NEAREST
    small = np.asarray(grey.resize(source_size, Image.Resampling.LANCZOS), np.float32)
    scale = np.divide(image.size, source_size)[::-1]
    top, left, bottom, right = _busiest_window(small, scale)
    large = np.asarray(grey.crop((left, top, right, bottom)), np.float32)
    rows, columns = (
        (np.arange(top, bottom) + 0.5) / scale[0],
        (np.arange(left, right) + 0.5) / scale[1],
    )
    # Pillow's nearest neighbour rounds irregularly where a column falls midway, so it is tried too.
    repeated = grey.resize(source_size, nearest).resize(image.size, nearest)
    interpolated = min(
        _best_interpolation(small, large, rows, columns),
        np.asarray(repeated.crop((left, top, right, bottom)), np.float32),
        key=lambda each: float(np.square(large - each).mean()),
    )
    frequency = np.maximum.outer(
        *(np.arange(n) / n * s for n, s in zip(large.shape, scale, strict=True))
    )
    down, across = np.ceil(large.shape / scale / CELL).astype(int).tolist()

    def power(levels: Grid, low: float, high: float) -> Grid:
        """In each cell, the power per unit of bandwidth between two frequencies."""
        band = fft.idctn(fft.dctn(levels) * ((frequency >= low) & (frequency < high)))
        return resized(band**2 / (high**2 - low**2), (across, down))

    finest = min(FINEST, *scale)
    new = power(large - interpolated, 1, finest)
    # Grain is as strong in flat cells as anywhere, and a JPEG's errors grow with blocky edges.
    noise = np.percentile(new, FLAT_PERCENTILE) + power(interpolated, 1, finest).mean() / 4
    return float(np.sqrt(max(new.mean() - noise, 0) / (power(large, 0.5, 1).mean() + 1)))


def _busiest_window(small: Grid, scale: NDArray[np.float64]) -> list[int]:
    """Where the small picture has the most edges: top, left, bottom and right in the large one."""
    window = np.clip(WINDOW // scale, 1, small.shape).astype(int)
    edges = ndimage.uniform_filter(abs(ndimage.laplace(small)), window, mode="constant")
    centre = np.unravel_index(edges.argmax(), edges.shape)
    start = np.clip(centre - window // 2, 0, small.shape - window)
    return [round(side) for side in (*start * scale, *(start + window) * scale)]


def _best_interpolation(small: Grid, large: Grid, rows: Places, columns: Places) -> Grid:
    """Start with a linear interpolation of the rows, and then fit each axis in turn."""
    share = (rows[:, None] - 0.5) % 1
    above, below = _neighbours(small.T, rows).swapaxes(0, 1)[TAPS // 2 - 1 : TAPS // 2 + 1]
    tall: Grid = above * (1 - share) + below * share
    wide = _widen(small, columns, _fit_weights(tall, columns, large))
    tall = _widen(small.T, rows, _fit_weights(wide.T, rows, large.T)).T
    return _widen(tall, columns, _fit_weights(tall, columns, large)).clip(0, 255)


def _neighbours(narrow: Grid, places: Places) -> NDArray[np.float64]:
    """The columns of `narrow` around each place: [places, taps, rows]."""
    columns = np.floor(places - 0.5).astype(int)[:, None] + np.arange(TAPS) - TAPS // 2 + 1
    return np.asarray(narrow.T[columns.clip(0, narrow.shape[1] - 1)], float)


def _fit_weights(narrow: Grid, places: Places, wide: Grid) -> NDArray[np.float64]:
    """Columns of one phase share their weights, or these would learn a brick wall by heart."""
    taps, phases = _neighbours(narrow, places), ((places - 0.5) % 1 * PHASES).round()
    alike = (phases[:, None] == phases).astype(float)
    normal = np.tensordot(alike, taps @ taps.transpose(0, 2, 1), 1)
    ridge = np.eye(TAPS)  # It keeps a flat picture solvable.
    return np.linalg.solve(normal + ridge, np.tensordot(alike, taps @ wide.T[..., None], 1))


def _widen(narrow: Grid, places: Places, weights: NDArray[np.float64]) -> Grid:
    wide: Grid = (_neighbours(narrow, places) * weights).sum(axis=1).T.astype(np.float32)
    return wide
