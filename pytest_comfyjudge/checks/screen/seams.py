"""Seams between tiles that were decoded or upscaled apart.

At a seam the colour steps along a straight line from border to border, while the picture's detail
runs on across it. At a horizon, a door frame or the edge of a collage's panel, the detail ends.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.findings import Finding
from .views import Levels, Pixels, Views

# Each tile steps its own way, so a line is judged in stretches of this many thumbnail pixels.
STRETCH = 16
# In levels: the faintest step, and the most that one pixel adds to it or to the detail.
LEAST_STEP, MOST_STEP = 2.5, 10
# A larger step is the edge of a frame or an inset.
EDGE_STEP = 80
# How many pixels on each side a line is compared with.
NEARBY = 10
# Tiles divide a side into at most this many equal parts, or are a multiple of this size.
MOST_TILES, TILE_UNIT = 6, 128


@dataclass(frozen=True)
class _Line:
    axis: str
    place: float
    plain: bool
    """It steps along much of its length, and far more than any line nearby."""
    shared: Pixels
    """For each of 11 lines, with this one in the middle: the detail that both sides have."""
    detail: Pixels
    """The same for all the detail on the two sides."""


def find(views: Views) -> Finding | None:
    thumbnail = views.thumbnail
    if min(thumbnail.shape[1:]) < 8 * STRETCH:
        return None
    width, height = views.image.size
    upright, level = _lines(thumbnail, "x", width), _lines(thumbnail.swapaxes(1, 2), "y", height)
    lines = upright + level
    seams = _on_a_grid(upright, width, thumbnail.shape[2])
    seams += _on_a_grid(level, height, thumbnail.shape[1])
    # One line alone is as often a comparison of before and after, or the edge of a shadow.
    few = len(seams) < 2 or (len(seams) == 2 and not _cross(seams) and len(lines) > 2)
    if few or not _runs_on(seams, 0.15, 0.6):
        # Away from where tiles would meet, each line must prove itself, and two must cross.
        seams = [line for line in lines if line.plain and _runs_on([line], 0.3, 0.85)]
        if not _cross(seams):
            return None
    if len(lines) > 2 * (MOST_TILES + 1):
        return None  # A pattern, such as a plaid.
    places = {axis: [f"{seam.place:.0f}" for seam in seams if seam.axis == axis] for axis in "xy"}
    near = " and ".join(f"{axis} = {', '.join(each)}" for axis, each in places.items() if each)
    return Finding("seams", f"has tile seams: its colour steps near {near}")


def _cross(lines: Sequence[_Line]) -> bool:
    return len({line.axis for line in lines}) == 2


def _lines(thumbnail: Levels, axis: str, side: int) -> list[_Line]:
    """The upright lines at which the colour steps. `side` is the picture's own width."""
    values = thumbnail[:, : thumbnail.shape[1] // STRETCH * STRETCH].astype(np.int16, order="C")
    # Across two pixels, as a seam may fall inside one, and beyond the slope on either side.
    across = values[:, :, 2:] - values[:, :, :-2]
    step, left, right = across[:, :, 2:-2], across[:, :, :-4], across[:, :, 4:]
    excess = step - np.maximum(np.minimum(step, np.maximum(left, right)), np.minimum(left, right))
    excess = np.clip(excess, -MOST_STEP, MOST_STEP).reshape(3, -1, STRETCH, step.shape[2])
    means = excess.sum(2, np.int16) / np.float32(STRETCH)
    # A texture steps by chance in one stretch, but not the same way in the next.
    steps = np.sqrt(np.maximum(means[:, 1:] * means[:, :-1], 0).max(0))
    around = sliding_window_view(steps.mean(0), 2 * NEARBY + 1)
    strength = around[:, NEARBY]
    rivals = np.maximum(around[:, : NEARBY - 3].max(1), around[:, NEARBY + 4 :].max(1))
    peaks = (around.argmax(1) == NEARBY) & (strength >= np.maximum(LEAST_STEP, 1.5 * rivals))
    lines = []
    for peak in np.flatnonzero(peaks):
        column = peak + NEARBY
        share = (steps[:, column] >= LEAST_STEP).mean()
        rows = (abs(means[:, :, column]).max(0) >= LEAST_STEP).repeat(STRETCH)
        strip = values[:, rows, column - 3 : column + 10].astype(np.float32)
        if share >= 0.3 and _stays(strip):
            before, after = abs(np.diff(strip[:, :, 5:8])).mean((0, 1))
            scale = side / values.shape[2]
            place = float(column + 3 + after / (before + after)) * scale
            plain = bool(share >= 0.6 and strength[peak] >= 2 * rivals[peak])
            lines.append(_Line(axis, place, plain, *_details(strip)))
    return lines


def _stays(strip: Pixels) -> bool:
    """Whether the step is slight enough, and still there a few pixels on, as a line's is not."""
    stretches = strip.reshape(3, -1, STRETCH, strip.shape[2]).mean(2)
    near, far = (stretches[..., 6 + reach] - stretches[..., 6 - reach] for reach in (1, 4))
    kept = (near * far).sum(0) / ((near * near).sum(0) + 1)
    return bool(np.median(kept) >= 0.6 and np.median(abs(far).max(0)) <= EDGE_STEP)


def _on_a_grid(lines: Sequence[_Line], side: int, thumbnail_side: int) -> list[_Line]:
    """The most that lie where tiles of one size meet, if half of those places have a line."""
    slack = 1.2 * side / thumbnail_side
    sizes = [side / count for count in range(2, MOST_TILES + 1)]
    best: list[_Line] = []
    for tile in (*sizes, *range(TILE_UNIT, side, TILE_UNIT)):
        met = [line for line in lines if abs(math.remainder(line.place, tile)) <= slack]
        if len(met) > len(best) and 2 * len(met) >= (side - 1) // tile:
            best = met
    return best


def _details(strip: Pixels) -> tuple[Pixels, Pixels]:
    grey = strip.mean(0).reshape(-1, STRETCH, strip.shape[2])
    # In pairs of rows, as grain is unlike on the two sides of any line.
    pairs = (grey[:, 1:] + grey[:, :-1]) / 2
    along = np.clip(pairs[:, 2:] - pairs[:, :-2], -MOST_STEP, MOST_STEP).reshape(-1, strip.shape[2])
    left, right = along[:, :-2], along[:, 2:]
    return 2 * (left * right).sum(0), (left * left + right * right + 1).sum(0)


def _runs_on(lines: Sequence[_Line], least: float, of_nearby: float) -> bool:
    """Whether the detail is alike across the lines, and nearly as alike as it is beside them."""
    alike = np.sum([line.shared for line in lines], 0) / np.sum([line.detail for line in lines], 0)
    return bool(alike[5] >= max(least, of_nearby * alike[[1, 2, 8, 9]].mean()))
