"""Noise that was enlarged into square blocks, each unrelated to the next."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from . import noise
from .picture import Picture, Pixels, centred, planes

# Larger squares are more often a design than a fault.
LARGEST_BLOCK = 16
# With fewer each way, a small sprite could pass for noise.
FEWEST_BLOCKS = 12
# The middle of the three squares in the corners of a QR code.
FINDER = np.pad(np.ones((3, 3), bool), 1)


def is_noise(picture: Picture) -> bool:
    image = picture.image
    across = _edges(planes(image.resize((image.width, 64), Image.Resampling.NEAREST)))
    down = _edges(planes(image.resize((64, image.height), Image.Resampling.NEAREST)).swapaxes(1, 2))
    if across is None or down is None:
        return False
    (left, right, columns), (top, bottom, rows) = across, down
    blocks = planes(
        image.resize((columns, rows), Image.Resampling.NEAREST, (left, top, right, bottom))
    )
    covariance, distance = noise.autocovariance(centred(blocks), 4)
    correlation = covariance[distance > 0] / (covariance.max() + noise.VARIANCE_FLOOR)
    if abs(correlation).max() > 0.05 + 4 / math.sqrt(blocks[0].size):
        return False
    grey = blocks.mean(0)
    return not noise.has_plain_ground(grey) and not _is_qr_code(grey)


def _edges(rows: Pixels) -> tuple[int, int, int] | None:
    """The first and last edges and the blocks between, if blocks run from border to border."""
    change = abs(np.diff(rows, axis=2)).mean((0, 1))
    edges = np.flatnonzero(change > 0.2 * change.max(initial=0)) + 1
    if len(edges) < FEWEST_BLOCKS - 1:
        return None
    width = np.median(np.diff(edges))
    margin = max(edges[0], rows.shape[2] - edges[-1])
    if not 3 <= width <= LARGEST_BLOCK or margin > width + 1:
        return None
    # By chance, two neighbouring columns of blocks can be so alike that their edge is missed.
    spans = np.maximum(np.rint(np.diff(edges) / width), 1)
    if (abs(np.diff(edges) - spans * width) > spans).any() or spans.mean() > 1.2:
        return None
    return int(edges[0]), int(edges[-1]), int(spans.sum())


def _is_qr_code(grey: Pixels) -> bool:
    windows = sliding_window_view(grey < grey.mean(), FINDER.shape)
    return any((windows == finder).all((2, 3)).sum() >= 3 for finder in (FINDER, ~FINDER))
