"""Seams between tiles that were decoded or upscaled apart.

At a seam the colour steps along a straight line from border to border, while the picture's detail
runs on across it. At a horizon, a door frame or the edge of a collage's panel, the detail ends.
"""

import numpy as np
from numpy.typing import NDArray

from ..core.findings import Finding
from .views import Levels, Views

Signed = NDArray[np.int16]

# A line is judged in stretches of this many pixels of the thumbnail, as each tile steps its own way.
STRETCH = 16
# The faintest step in levels, and how many times the usual one nearby it must be.
LEAST_STEP = 3.0
STANDS_OUT = 2.0
# A larger step is counted as this, so that one strong edge cannot speak for a stretch.
MOST_STEP = 12
# The share of a line that steps. Two neighbouring tiles may happen to match.
STEPPING = 0.45
# The least correlation between the detail on the two sides, and its least share of that nearby.
RUNS_ON, AS_NEARBY = 0.3, 0.75
# Narrower tiles, as a share of the side, are a pattern.
NARROWEST = 0.1


def find(views: Views) -> Finding | None:
    thumbnail = views.thumbnail
    if min(thumbnail.shape[1:]) < 6 * STRETCH:
        return None
    upright, level = _seams(thumbnail), _seams(thumbnail.swapaxes(1, 2))
    # One line alone is as often a comparison of before and after, or the edge of a shadow.
    if len(upright) + len(level) < 2:
        return None
    width, height = views.image.size
    places = [
        f"{axis} = {', '.join(str(round(share * side)) for share in shares)}"
        for axis, shares, side in (("x", upright, width), ("y", level, height))
        if shares
    ]
    return Finding("seams", f"has tile seams: its colour steps near {' and '.join(places)}")


def _seams(thumbnail: Levels) -> list[float]:
    """The upright ones, as shares of the width."""
    values = thumbnail[:, : thumbnail.shape[1] // STRETCH * STRETCH].astype(np.int16, order="C")
    # Across two pixels, as a seam may fall inside one. The slope on both sides is taken off.
    across = values[:, :, 2:] - values[:, :, :-2]
    excess = across[:, :, 2:-2] - (across[:, :, :-4] + across[:, :, 4:]) // 2
    clipped = np.clip(excess, -MOST_STEP, MOST_STEP)
    sums = clipped.reshape(3, -1, STRETCH, clipped.shape[2]).sum(2, np.int16)
    steps = abs(sums).max(0) / np.float32(STRETCH)
    strength, width = steps.mean(0), values.shape[2]
    margin = round(NARROWEST * width * 0.8)
    found: list[int] = []
    for column in np.flatnonzero((steps >= LEAST_STEP).mean(0) >= STEPPING):
        if not margin <= column + 3 < width - margin:
            continue
        if column != strength[column - 4 : column + 5].argmax() + column - 4:
            continue
        beside = column + np.array([-5, -4, 4, 5])
        usual = np.median(steps[:, beside], axis=1)
        stepping = steps[:, column] >= np.maximum(LEAST_STEP, STANDS_OUT * usual)
        if stepping.mean() >= STEPPING and _is_seam(values, column + 3, stepping.repeat(STRETCH)):
            found.append(column + 3)
    if len(found) > 1 and np.diff(found).min() < NARROWEST * width:
        return []
    return [(_place(values, column)) / width for column in found]


def _is_seam(values: Signed, column: int, rows: NDArray[np.bool_]) -> bool:
    """Whether the step stays, as a thin line's does not, and the detail runs on across it."""
    strip = values[:, rows, column - 6 : column + 7].astype(np.float32)
    stretches = strip.reshape(3, -1, STRETCH, 13).mean(2)
    near, far = (stretches[..., 6 + reach] - stretches[..., 6 - reach] for reach in (1, 3))
    if np.median((near * far).sum(0) / ((near * near).sum(0) + 1)) < 0.6:
        return False
    grey = strip.mean(0).reshape(-1, STRETCH, 13)
    detail = np.clip(grey[:, 2:] - grey[:, :-2], -MOST_STEP, MOST_STEP).reshape(-1, 13)
    left, right = detail[:, :-2], detail[:, 2:]
    # Not a correlation proper, so that it also falls where one side has less detail.
    alike = 2 * (left * right).mean(0) / ((left * left + right * right).mean(0) + 1)
    return bool(alike[5] >= max(RUNS_ON, AS_NEARBY * alike[[1, 2, 8, 9]].mean()))


def _place(values: Signed, column: int) -> float:
    """Between which two pixels, or where inside one, the step lies."""
    before, after = abs(np.diff(values[:, :, column - 1 : column + 2])).mean((0, 1))
    return float(column + after / (before + after))
