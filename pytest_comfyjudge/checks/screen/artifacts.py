"""What a sampler or a decoder leaves in a picture: collapse, burn, mottle, blur and a mesh."""

import numpy as np
from PIL import Image

from ...core.findings import Finding
from .views import Pixels, Views, blocks, centred, levels, planes

# Latent cells and transformer patches all divide this many pixels.
GRID_TILE = 32
# The faintest mesh reported and the faintest that shows, as the root mean square of its detail.
GRID_LEVELS, VISIBLE_GRID = 0.25, 0.6
# Stronger lines, in levels of standard deviation, were drawn.
STRONGEST_MESH = 8
# A channel this near the end of its range was clipped, before a codec moved it.
FLOOR, CEILING = 4, 250
# The least share of the coloured pixels that differ from their neighbours, unlike a flat fill's.
UNEVEN_SHARE = 0.75
# A drawn gradient bends only by its rounding. A real collapse bends more in 24% of its pixels.
ROUNDING, ROUGH_SHARE = 0.75, 0.08
# The share of the detail that is clipped.
BURNT_SHARE = 0.35
# A floor, which keeps a few pure strokes on a plain ground, such as a pose map, from counting.
LEAST_DETAIL = 0.25
# In levels: how much the calmest parts vary in every direction of colour.
MOTTLE = 0.8
# The bend in brightness, relative to contrast, of an edge blurred over about 1% of the picture.
BLUR_SHARPNESS = 0.07


def clipping(views: Views) -> Finding | None:
    return _out_of_range(views) or _oversaturated(views)


def _out_of_range(views: Views) -> Finding | None:
    """A latent that ran out of range decodes to uneven fields of clipped colour.

    With no picture left it has collapsed, and with one it is burnt. A drawing's pure colours are
    even, and a subject on a bright backdrop has one colour all round it, or detail left unclipped.
    """
    thumbnail = views.thumbnail
    high, low = thumbnail.max(0), thumbnail.min(0)
    lit, coloured, blown = high > 4 * FLOOR, high - low >= 24, high >= CEILING
    clipped = blown | (low <= FLOOR)
    if min(lit.mean(), coloured.mean()) < 0.3 or (share := clipped[lit].mean()) < 0.6:
        return None
    values = thumbnail.astype(np.float32)
    bends = abs(_bends(values)).max(0)[coloured[1:-1, 1:-1]]
    if (bends > ROUNDING).mean() < ROUGH_SHARE:
        return None
    uneven = (bends != 0).mean()
    # Bent both ways, which leaves out the streaks and borders of a collapse.
    detail = abs(np.diff(np.diff(values, 2, 1), 2, 2)).max(0)
    if uneven < UNEVEN_SHARE or (_has_backdrop(views) and (_middle(detail) > 24).mean() > 0.001):
        return None
    busy = _middle(blocks(detail > 9, 8)) > 0.15
    sound = busy & (_middle(blocks(clipped[1:-1, 1:-1], 8)) < 0.25)
    if (blown.mean() >= 0.55 or share >= 0.97) and busy.mean() <= 0.13 and sound.mean() <= 0.04:
        phrase = f"has collapsed: {share:.0%} of it is clipped colour, with almost no detail"
        return Finding("collapsed", phrase)
    glaring = share >= 0.73 and blown.mean() >= 0.3 and (clipped & coloured).mean() >= 0.45
    if glaring and uneven >= 0.9 and sound.mean() <= 0.3 * busy.mean():
        return Finding("burnt", f"has burnt colour: {share:.0%} of it is clipped")
    return None


def _has_backdrop(views: Views) -> bool:
    """Whether the top and both sides are nearly one bright colour. The bottom may be a floor."""
    cells = views.coarse
    border = np.hstack([cells[:, 0], cells[:, :, 0], cells[:, :, -1]])
    return bool(border.std(1).max() < 15 and border.mean(1).max() > 128)


def _middle(tiles: Pixels) -> Pixels:
    down, across = (side // 8 for side in tiles.shape)
    return tiles[down : len(tiles) - down, across : tiles.shape[1] - across]


def _bends(values: Pixels) -> Pixels:
    """How far each pixel is from the mean of its four neighbours."""
    around = values[:, 2:, 1:-1] + values[:, :-2, 1:-1] + values[:, 1:-1, 2:] + values[:, 1:-1, :-2]
    bends: Pixels = values[:, 1:-1, 1:-1] - around * np.float32(0.25)
    return bends


def _oversaturated(views: Views) -> Finding | None:
    """Strong colour driven to the end of its range, in the detail rather than in flat fills."""
    colours = levels(views.image.resize((128, 128), Image.Resampling.NEAREST))
    high, low = colours.max(0), colours.min(0)
    clipped = ((high >= 253) | (low <= 2)) & (high - low >= 64)
    if np.count_nonzero(clipped) < BURNT_SHARE * LEAST_DETAIL * clipped.size:
        return None
    detail = abs(colours.astype(np.int16) - np.roll(colours, 1, 2)).max(0) > 2
    if (clipped & detail).mean() < BURNT_SHARE * max(detail.mean(), LEAST_DETAIL):
        return None
    phrase = f"has burnt colour: {clipped.mean():.0%} of it is oversaturated and clipped"
    return Finding("burnt", phrase, hard=False)


def mottle(views: Views) -> Finding | None:
    """Noise left in a latent decodes to blotches of every hue, even where the picture is calm.

    A texture or film grain varies mostly in brightness, along one line through colour space, and
    is strongest in its finest detail.
    """
    values = blocks(views.thumbnail, 2)
    if min(values.shape[1:]) < 64:
        return None
    # Two opposite corners less the other two, which leaves out a slope.
    twist = values[:, 2:, 2:] + values[:, :-2, :-2] - values[:, 2:, :-2] - values[:, :-2, 2:]
    floor = np.percentile(_spreads(twist)[:, 0], 5) / 2
    if floor < MOTTLE:
        return None
    fine = _spreads(_bends(values)) * 0.9
    calmest = np.argsort(fine[:, 2])[: len(fine) // 4]
    least, second, _ = np.median(fine[calmest], 0)
    if floor < max(least, 0.67 * second):
        return None
    return Finding("noisy", "has sampler noise left in it: even its calmest parts are mottled")


def _spreads(detail: Pixels, side: int = 6) -> Pixels:
    """For each tile, the standard deviations along its three axes of colour, the least first."""
    rows, columns = (length // side for length in detail.shape[1:])
    tiles = detail[:, : rows * side, : columns * side].reshape(3, rows, side, columns, side)
    samples = tiles.transpose(1, 3, 0, 2, 4).reshape(-1, 3, side * side)
    variances = np.linalg.eigvalsh(samples @ samples.swapaxes(1, 2)) / side**2
    spreads: Pixels = np.sqrt(np.maximum(variances, 0))
    return spreads


def blur(views: Views) -> Finding | None:
    """Even the sharpest edges are soft. One sharp subject on a soft ground is not blur."""
    # The channels' sum, so every level below is tripled.
    grey = views.thumbnail.sum(0, np.int16)
    contrast = int(np.ptp(grey))
    bends = (abs(np.diff(grey, 2, axis)) for axis in (0, 1))
    sharp = sum(np.count_nonzero(bend > int(BLUR_SHARPNESS * contrast)) for bend in bends)
    if sharp >= 0.0002 * grey.size:
        return None
    steepest = max(abs(grey[4:] - grey[:-4]).max(), abs(grey[:, 4:] - grey[:, :-4]).max())
    # Neither a near-empty picture nor a plain gradient has edges to be soft.
    if grey.std() < 18 or steepest < 0.05 * contrast + 9:
        return None
    # A small picture or a blend of two colours is more often a mask, a swatch or a depth map.
    colours = np.linalg.eigvalsh(np.cov(views.coarse.reshape(3, -1)))
    rendered = views.area > 256 * 256 and colours[1] > 1
    return Finding("blur", "is heavily blurred", hard=bool(rendered))


def grid(views: Views) -> Finding | None:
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
    mesh = np.mean(stacks, 0)
    period = _period(mesh)
    shows = period < GRID_TILE and mesh.std() >= VISIBLE_GRID and _is_veiled(views)
    phrase = f"has a grid pattern that repeats every {period} pixels"
    return Finding("grid", phrase, hard=bool(shows))


def _is_veiled(views: Views) -> bool:
    """Whether a mesh lies over a picture. A checkerboard, tiles or ruled paper are the picture."""
    grey = planes(views.centre(512).convert("L"))[0]
    rows, columns = (side // GRID_TILE for side in grey.shape)
    tiles = grey[: rows * GRID_TILE, : columns * GRID_TILE].reshape(rows, GRID_TILE, columns, -1)
    mesh = tiles.mean((0, 2), keepdims=True)
    # Less each tile's own level, or a gradient behind the pattern would be the picture.
    rest = tiles - mesh - tiles.mean((1, 3), keepdims=True) + mesh.mean()
    return bool(mesh.std() < min(STRONGEST_MESH, rest.std()))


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
