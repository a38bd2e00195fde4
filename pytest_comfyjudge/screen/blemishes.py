"""Advisory checks: faults that a good picture can also show on purpose."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .picture import Picture, Pixels, planes

Mask = NDArray[np.bool_]

SMALLEST_SIDE = 64
# Latent cells and transformer patches all divide this many pixels.
GRID_TILE = 32
# The faintest mesh reported, as the root mean square of its detail in levels.
GRID_LEVELS = 0.25
# The share of the detail that is clipped.
BURNT_SHARE = 0.35
DEAD_SHARE = 0.05
# The bend in brightness, relative to contrast, of an edge blurred over about 1% of the picture.
BLUR_SHARPNESS = 0.07


def find(picture: Picture) -> dict[str, str]:
    if min(picture.image.size) < SMALLEST_SIDE:
        return {}
    phrases = {
        "grid": _grid(picture),
        "burnt": _burnt(picture),
        "dead": _dead(picture.thumbnail),
        "blur": _blur(picture.thumbnail),
    }
    return {name: phrase for name, phrase in phrases.items() if phrase}


def _grid(picture: Picture) -> str | None:
    """Stack the tiles of the fine detail: the picture averages away and a mesh stays."""
    grey = planes(picture.centre(518).convert("L"))[0]
    # Neighbours three pixels away show up a soft ripple as well as a one-pixel checkerboard.
    around = grey[:-6, 3:-3] + grey[6:, 3:-3] + grey[3:-3, :-6] + grey[3:-3, 6:]
    # Clipped, so that one strong edge cannot outweigh a faint pattern.
    detail = np.clip(grey[3:-3, 3:-3] - around / 4, -4, 4)
    rows, columns = (length // (2 * GRID_TILE) for length in detail.shape)
    if rows * columns < 4:
        return None
    detail = detail[: 2 * rows * GRID_TILE, : 2 * columns * GRID_TILE]
    quarters = detail.reshape(2, rows, GRID_TILE, 2, columns, GRID_TILE).mean(1).mean(3)
    quarters -= quarters.mean((1, 3), keepdims=True)
    # Opposite quarters share no row or column, so a long straight edge is not in both.
    pairs = [(quarters[0, :, side], quarters[1, :, 1 - side]) for side in (0, 1)]
    if any((a * b).mean() < max(GRID_LEVELS**2, 0.2 * a.std() * b.std()) for a, b in pairs):
        return None
    return f"has a grid pattern that repeats every {_period(quarters.mean((0, 2)))} pixels"


def _period(tile: Pixels) -> int:
    """The shortest shift after which a tile comes back into step with itself."""

    def match(shift: int) -> float:
        return min(float((tile * np.roll(tile, shift, axis)).mean()) for axis in (0, 1))

    in_step = (n for n in (2, 4, 8, 16) if match(n) > max(match(0) / 2, match(n // 2)))
    return next(in_step, GRID_TILE)


def _burnt(picture: Picture) -> str | None:
    """Strong colour driven to the end of its range, in the detail rather than in flat fills."""
    colours = planes(picture.image.resize((128, 128), Image.Resampling.NEAREST))
    high, low = colours.max(0), colours.min(0)
    clipped = ((high >= 253) | (low <= 2)) & (high - low >= 64)
    detail = abs(colours - np.roll(colours, 1, 2)).max(0) > 2
    # The floor keeps a few pure strokes on a plain ground, such as a pose map, from counting.
    if (clipped & detail).mean() < BURNT_SHARE * max(detail.mean(), 0.25):
        return None
    return f"has burnt colour: {clipped.mean():.0%} of it is oversaturated and clipped"


def _dead(thumbnail: Pixels) -> str | None:
    """A rectangle of one colour that cuts into the picture. A plain backdrop has no such edge."""
    red, green, blue = thumbnail.astype(np.int32)
    packed = red << 16 | green << 8 | blue
    corner = packed[:-2:2, :-2:2]
    flat = (corner == packed[2::2, :-2:2]) & (corner == packed[:-2:2, 2::2])
    if flat.mean() < DEAD_SHARE / 2:
        return None
    colours, counts = np.unique(corner[flat], return_counts=True)
    colour = int(colours[counts.argmax()]).to_bytes(3)
    distance = abs(thumbnail - np.array(list(colour), np.float32)[:, None, None]).max(0)
    # Trying rows first finds a band across the picture, and columns first one down it.
    share = max(_cut_out(distance), _cut_out(distance.T))
    if share < DEAD_SHARE:
        return None
    return f"has a dead band or tile: {share:.0%} of it is a rectangle of #{colour.hex()}"


def _cut_out(distance: Pixels) -> float:
    """The share of the picture in a colour's main rectangle, if it ends sharply on every side."""
    same, similar = distance <= 2, distance <= 6
    top, bottom = _longest_run(same.sum(1) >= 0.7 * same.sum(1).max())
    left, right = _longest_run(same[top:bottom].mean(0) >= 0.95)
    rectangle = same[top:bottom, left:right]
    # Much more of the colour elsewhere means a backdrop, or the other bar of a letterbox.
    if rectangle.sum() < 0.7 * same.sum():
        return 0.0
    sides = (
        similar[max(0, top - 3) : top, left:right],
        similar[bottom : bottom + 3, left:right],
        similar[top:bottom, max(0, left - 3) : left],
        similar[top:bottom, right : right + 3],
    )
    if any(side.size and side.mean() > 0.4 for side in sides):
        return 0.0
    # A line or a small mark on a plain ground also leaves a rectangle, but no picture beside it.
    return rectangle.size / same.size if same.mean() < 0.85 else 0.0


def _longest_run(flags: Mask) -> tuple[int, int]:
    runs = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    start, stop = max(runs, key=lambda run: run[1] - run[0], default=(0, 0))
    return start, stop


def _blur(thumbnail: Pixels) -> str | None:
    """Even the sharpest edges are soft. One sharp subject on a soft ground is not blur."""
    grey = thumbnail.mean(0)
    contrast = np.ptp(grey)
    steepest = max(abs(grey[4:] - grey[:-4]).max(), abs(grey[:, 4:] - grey[:, :-4]).max())
    # Neither a near-empty picture nor a plain gradient has edges to be soft.
    if grey.std() < 6 or steepest < 0.05 * contrast + 3:
        return None
    bends = (abs(np.diff(grey, 2, axis)) for axis in (0, 1))
    sharp = sum(np.count_nonzero(bend > BLUR_SHARPNESS * contrast) for bend in bends)
    return "is heavily blurred" if sharp < 0.0002 * grey.size else None
