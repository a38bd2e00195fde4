"""Measures of tiles that were put back in the wrong order.

SigLIP's patches take a few large shuffled tiles for a collage. What tells the two apart is sharp
cuts along an even grid, and edges that continue in another tile, as in a jigsaw puzzle.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]

VIEW = 480
COUNTS = (4, 5, 6, 8, 10, 12, 16)
"""Tiles each way. Each divides `VIEW`. Three by three is too common a design to count."""


def tile_measures(image: Image.Image) -> Floats:
    """For the grid with the sharpest cuts: how sharp, and how well other tiles would fit there."""
    view = np.asarray(image.convert("L").resize((VIEW, VIEW), Image.Resampling.BOX), np.float32)
    # A cut still shows some rows away, where a gutter or a ruled line has ended.
    peaks = np.array([[_peaks(rows, reach) for rows in (view, view.T)] for reach in (1, 5)])
    cuts = {count: peaks[..., VIEW // count :: VIEW // count] for count in COUNTS}
    count = max(cuts, key=lambda count: np.quantile(cuts[count][0], 0.15))
    sharpness = np.quantile(cuts[count], [0, 0.25, 0.5, 1], axis=(1, 2)).ravel()
    fits = np.mean([_fits(view, count), _fits(view.T, count)], axis=0)
    # Pixel art and brickwork have cuts between those of the grid too.
    others = np.quantile(peaks[0], [0.8, 0.9, 0.95])
    return np.hstack([sharpness, fits, others, np.log(count)], dtype=np.float32)


def _peaks(rows: Floats, reach: int) -> Floats:
    """For each row, how much more the picture changes across it than a little to either side."""
    steps = np.log(abs(np.roll(rows, reach, 0) - np.roll(rows, -reach, 0)) + 4).mean(axis=1)
    peaks = steps - np.maximum(np.roll(steps, 2 * reach + 1), np.roll(steps, -2 * reach - 1))
    return np.asarray(np.maximum(peaks, np.roll(peaks, 1)))


def _fits(rows: Floats, count: int) -> tuple[float, float, float]:
    """How alike a tile's last row is to the tile below and to the best other; and its detail."""
    tiles = rows.reshape(count, -1, count, VIEW // count).swapaxes(1, 2)
    edges = np.diff(tiles[:, :, [-2, 1], 2:-2]).reshape(count**2, 2, -1).swapaxes(0, 1)
    last, first = edges / np.sqrt((edges**2 + 1).sum(axis=2, keepdims=True))
    alike = np.einsum("aw,bw->ab", last, first)
    return alike.diagonal(count).mean(), alike.max(axis=1).mean(), (abs(edges) > 1).mean()
