"""Advisory checks: faults that a good picture can also show on purpose."""

import numpy as np
from PIL import Image

from . import dead
from .views import Levels, Pixels, Views, centred, levels

SMALLEST_SIDE = 64
# Latent cells and transformer patches all divide this many pixels.
GRID_TILE = 32
# The faintest mesh reported, as the root mean square of its detail in levels.
GRID_LEVELS = 0.25
# The share of the detail that is clipped.
BURNT_SHARE = 0.35
# A floor, which keeps a few pure strokes on a plain ground, such as a pose map, from counting.
LEAST_DETAIL = 0.25
# The bend in brightness, relative to contrast, of an edge blurred over about 1% of the picture.
BLUR_SHARPNESS = 0.07


def find(views: Views) -> dict[str, str]:
    if min(views.image.size) < SMALLEST_SIDE:
        return {}
    phrases = {
        "grid": _grid(views),
        "burnt": _burnt(views),
        "dead": dead.find(views.thumbnail),
        "blur": _blur(views.thumbnail),
    }
    return {name: phrase for name, phrase in phrases.items() if phrase}


def _grid(views: Views) -> str | None:
    """Stack the tiles of the fine detail: the picture averages away and a mesh stays."""
    x0, y0, x1, y1 = views.centre_box(518)
    width, height = ((side - 6) // (2 * GRID_TILE) * GRID_TILE for side in (x1 - x0, y1 - y0))
    if width * height < 4 * GRID_TILE**2:
        return None
    stacks = []
    # Opposite quarters share no row or column, so a long straight edge is not in both.
    for upper, lower in ((x0, x0 + width), (x0 + width, x0)):
        a, b = (
            _stacked(views.image.crop((left, top, left + width + 6, top + height + 6)))
            for left, top in ((upper, y0), (lower, y0 + height))
        )
        if (a * b).mean() < max(GRID_LEVELS**2, 0.2 * a.std() * b.std()):
            return None
        stacks += [a, b]
    return f"has a grid pattern that repeats every {_period(np.mean(stacks, 0))} pixels"


def _stacked(quarter: Image.Image) -> Pixels:
    """The mean tile of the fine detail."""
    grey = np.asarray(quarter.convert("L")).astype(np.int16)
    # Neighbours three pixels away show up a soft ripple as well as a one-pixel checkerboard.
    around = grey[:-6, 3:-3] + grey[6:, 3:-3] + grey[3:-3, :-6] + grey[3:-3, 6:]
    # Clipped, so that one strong edge cannot outweigh a faint pattern. In quarters of a level.
    detail = np.clip(4 * grey[3:-3, 3:-3] - around, -16, 16)
    rows = detail.reshape(-1, GRID_TILE, detail.shape[1]).sum(0, np.int16)
    tile: Pixels = rows.reshape(GRID_TILE, -1, GRID_TILE).sum(1, np.float32)
    return centred(tile * (tile.size / detail.size / 4))


def _period(tile: Pixels) -> int:
    """The shortest shift after which a tile comes back into step with itself."""

    def match(shift: int) -> float:
        return min(float((tile * np.roll(tile, shift, axis)).mean()) for axis in (0, 1))

    in_step = (n for n in (2, 4, 8, 16) if match(n) > max(match(0) / 2, match(n // 2)))
    return next(in_step, GRID_TILE)


def _burnt(views: Views) -> str | None:
    """Strong colour driven to the end of its range, in the detail rather than in flat fills."""
    colours = levels(views.image.resize((128, 128), Image.Resampling.NEAREST))
    high, low = colours.max(0), colours.min(0)
    clipped = ((high >= 253) | (low <= 2)) & (high - low >= 64)
    if np.count_nonzero(clipped) < BURNT_SHARE * LEAST_DETAIL * clipped.size:
        return None
    detail = abs(colours.astype(np.int16) - np.roll(colours, 1, 2)).max(0) > 2
    if (clipped & detail).mean() < BURNT_SHARE * max(detail.mean(), LEAST_DETAIL):
        return None
    return f"has burnt colour: {clipped.mean():.0%} of it is oversaturated and clipped"


def _blur(thumbnail: Levels) -> str | None:
    """Even the sharpest edges are soft. One sharp subject on a soft ground is not blur."""
    # The channels' sum, so every level below is tripled.
    grey = thumbnail.sum(0, np.int16)
    contrast = int(np.ptp(grey))
    bends = (abs(np.diff(grey, 2, axis)) for axis in (0, 1))
    sharp = sum(np.count_nonzero(bend > int(BLUR_SHARPNESS * contrast)) for bend in bends)
    if sharp >= 0.0002 * grey.size:
        return None
    steepest = max(abs(grey[4:] - grey[:-4]).max(), abs(grey[:, 4:] - grey[:, :-4]).max())
    # Neither a near-empty picture nor a plain gradient has edges to be soft.
    return None if grey.std() < 18 or steepest < 0.05 * contrast + 9 else "is heavily blurred"
