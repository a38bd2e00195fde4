"""Tells random noise from pictures, and from textures that only look random.

Noise has no layout, is equally busy everywhere, never repeats, has one grain size and no
direction, and looks the same upside down. A picture that differs in any one of these is not noise.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from .views import Pixels, Views, blocks, centred, planes

# A latent decodes to blotches this many pixels wide.
CELL = 8
# Below this many pixels, chance alone can look like noise or like a picture.
FEWEST_PIXELS = 32 * 32
SMALLEST_PART = 72 * 72
SMALLEST_RENDER = 256 * 256
SAMPLE_SIDE = 256
# Added to a variance, so that rounding and a codec's drift of a level or so are not structure.
VARIANCE_FLOOR = 2.0

# The most correlation between neighbouring cells, which a smooth blotch straddles.
NEIGHBOURS = 0.5
# The most between cells two to four apart, and the same where a decoder may have added some.
LAYOUT = 0.06
LAYOUT_DECODED = 0.12
# The same three cells apart, beyond which no closer look is needed.
PLAIN_LAYOUT = 0.25
# The share of the variance along one line through colour space that makes a picture one hue.
ONE_HUE = 0.85

# Larger squares are more often a design than a fault.
LARGEST_BLOCK = 16
# With fewer each way, a small sprite could pass for noise.
FEWEST_BLOCKS = 12
# The middle of the three squares in the corners of a QR code.
FINDER = np.pad(np.ones((3, 3), bool), 1)


def has_plain_layout(views: Views) -> bool:
    """Whether places too far apart to share a blotch are clearly alike, as in most pictures."""
    values = centred(views.coarse)
    height, width = values.shape[1:]
    across = math.ceil(3 * CELL * width / views.image.width) + 1
    down = math.ceil(3 * CELL * height / views.image.height) + 1
    if across > width // 4 or down > height // 4:
        return False
    covariance = (values[:, down:] * values[:, :-down]).mean()
    covariance += (values[:, :, across:] * values[:, :, :-across]).mean()
    return bool(covariance / 2 > PLAIN_LAYOUT * ((values * values).mean() + VARIANCE_FLOOR))


def has_wide_blotches(views: Views) -> bool:
    """Whether the grain, if that is what it is, spreads beyond a cell."""
    if min(views.image.size) < 16 * CELL:
        return False
    covariance, distance = _autocovariance(centred(planes(views.centre(SAMPLE_SIDE))), CELL)
    # A weave also matches itself a cell away, but is opposed to itself on the way there.
    steady = covariance[distance <= CELL].min() > 0
    return bool(steady and covariance[distance == CELL].mean() > 0.15 * covariance.max())


def has_layout(views: Views) -> bool:
    """Whether some regions differ from others, in colour or in how busy they are."""
    if views.area < FEWEST_PIXELS:
        return True
    cells = centred(views.cells(_cell(views)))
    covariance, distance = _autocovariance(cells, 4)
    correlation = covariance / (covariance.max() + VARIANCE_FLOOR)
    near, far = correlation[distance == 1], correlation[(distance >= 2) & (distance <= 4)]
    return bool(
        near.max() > NEIGHBOURS
        or far.mean() > (LAYOUT_DECODED if _could_be_decoded(views, cells) else LAYOUT)
        or _unevenness(abs(cells).mean(0), 4) > 0.45
    )


def repeats(views: Views) -> bool:
    """Whether the grain echoes itself beyond a blotch, as a weave, a halftone or hair does."""
    sample = centred(planes(views.centre(SAMPLE_SIDE)))
    covariance, distance = _autocovariance(sample, 6 * CELL)
    correlation = covariance / (covariance.max() + 4 * VARIANCE_FLOOR)
    cell = _cell(views)
    # Bartlett's formula for the correlation that chance gives a sample of this size.
    chance = math.sqrt(max(1, (correlation[distance <= cell] ** 2).sum()) / sample[0].size)
    return bool(abs(correlation[distance >= 2 * cell]).max(initial=0) > 0.06 + 5 * chance)


def is_texture(views: Views) -> bool:
    """Whether visible grain with no layout and no repeats is still more than noise."""
    grey = planes(views.centre(384).convert("L"))[0]
    # Objects have edges and smooth insides. The odd tile size keeps clear of the cells' own grid.
    detail = abs(grey - np.roll(grey, 1, 0)) + abs(grey - np.roll(grey, 1, 1))
    if _unevenness(detail, 4 * _cell(views) - 1) > 0.3:
        return True
    falloff = _falloff(grey)
    if _is_drawn(grey, falloff):
        return True
    if _could_be_decoded(views, centred(planes(views.centre(SAMPLE_SIDE)))):
        return False
    return _has_many_sizes(falloff) or _has_direction(grey) or _has_relief(grey)


def is_unnatural(part: Views) -> bool:
    """Whether a part of a picture is noise that no sand, grass or gravel could be taken for."""
    if min(part.image.size) < 4 * CELL or part.area < SMALLEST_PART:
        return False
    values = centred(planes(part.centre(SAMPLE_SIDE)))
    colours = np.linalg.eigvalsh(np.einsum("ayx,byx->ab", values, values) / values[0].size)
    least, second, most = np.sqrt(np.maximum(colours, 0))
    grey = values.mean(0)
    grey /= grey.std() + 1e-3
    skew, kurtosis = abs((grey * grey * grey).mean()), np.square(grey * grey).mean()
    neighbours = max(abs((grey[1:] * grey[:-1]).mean()), abs((grey[:, 1:] * grey[:, :-1]).mean()))
    # Flowers and confetti have every hue too, but as objects on a ground.
    every_hue = least >= max(9, 0.08 * most) and second >= max(18, 0.2 * most) and kurtosis < 3.8
    static = neighbours < 0.15 and most >= 35
    grey_blotches = second < 1.2 and most >= 45 and skew < 0.3 and 2.2 < kurtosis < 3.5
    suspect = every_hue or static or (grey_blotches and neighbours > 0.6)
    return bool(suspect) and _is_featureless(values)


def _is_featureless(values: Pixels) -> bool:
    """Whether it has no edges, and places more than a blotch apart are unrelated."""
    down, across = values[:, 4:] - values[:, :-4], values[..., 4:] - values[..., :-4]
    changes = np.square(np.append(down, across))
    if np.square(changes).mean() > 4.7 * changes.mean() ** 2:
        return False
    covariance, distance = _autocovariance(values, 4 * CELL)
    correlation = covariance / covariance.max()
    near, far = correlation[abs(distance - 1.25 * CELL) <= 2], correlation[distance > 1.5 * CELL]
    return bool(near.mean() < 0.08 and near.max() < 0.28 and abs(far).max() < 0.2)


def _cell(views: Views) -> int:
    """The largest blotch looked for: smaller in a small picture, to leave enough of them."""
    return max(1, min(CELL, math.isqrt(views.area // 256), *views.image.size))


def _autocovariance(values: Pixels, reach: int) -> tuple[Pixels, Pixels]:
    """The covariance of centred planes with shifted copies, and the length of each shift."""
    height, width = values.shape[1:]
    spectrum = np.fft.rfft2(values)
    power = (spectrum.real**2 + spectrum.imag**2).mean(0)
    covariance = np.fft.irfft2(power, (height, width)) / (height * width)
    down, across = (np.arange(-min(reach, n // 3), min(reach, n // 3) + 1) for n in (height, width))
    return covariance[np.ix_(down, across)], np.hypot(down[:, None], across)


def _unevenness(activity: Pixels, tile: int) -> float:
    """How much the tiles differ in activity, relative to the average."""
    tiles = blocks(activity, min(tile, *activity.shape))
    return float(tiles.std() / (tiles.mean() + VARIANCE_FLOOR))


def _could_be_decoded(views: Views, values: Pixels) -> bool:
    """Whether it has a render's size and colours that vary independently, as a texture's do not.

    A decoder gives noise some of a texture's traits, so such a picture is held to fewer tests.
    """
    if views.area < SMALLEST_RENDER:
        return False
    variances = np.linalg.eigvalsh(np.einsum("ayx,byx->ab", values, values))
    return bool(variances[-1] < ONE_HUE * variances.sum())


def _falloff(grey: Pixels) -> Pixels:
    """The correlation between pixels 0, 1, 2... apart along a row or a column, never rising."""
    covariance, distance = _autocovariance(centred(grey[None]), 3 * CELL)
    means = [covariance[distance == shift].mean() for shift in range(max(distance.shape) // 2 + 1)]
    falloff: Pixels = np.minimum.accumulate(means) / (means[0] + VARIANCE_FLOOR)
    return falloff


def _has_plain_ground(grey: Pixels) -> bool:
    darkest, lightest = np.percentile(grey, (1, 99))
    margin = (lightest - darkest) / 20
    # Clipping puts up to half of noise at one end of its range, but no more.
    return bool(max((grey <= darkest + margin).mean(), (grey >= lightest - margin).mean()) > 0.62)


def _is_drawn(grey: Pixels, falloff: Pixels) -> bool:
    """Whether it is marks on a plain ground, or a two-tone pattern such as a QR code."""
    if _has_plain_ground(grey):
        return True
    darkest, lightest = np.percentile(grey[::3, ::3], (1, 99))
    margin = (lightest - darkest) / 20
    between = (grey > darkest + 3 * margin) & (grey < lightest - 3 * margin)
    # Two tones with no relation between neighbours are static.
    return bool(between.mean() < 0.2 and abs(falloff[1]) > 0.12)


def _has_many_sizes(falloff: Pixels) -> bool:
    """Whether correlation fades with a long tail. Between blotches of one size it stops short."""
    # Measured from one pixel apart, so that per-pixel noise on top of blotches changes nothing.
    tail = falloff[1:]
    if tail[0] < 0.25:
        return False
    half, tenth = np.interp([-0.5, -0.1], -tail / tail[0], np.arange(len(tail)))
    return bool(tenth > 2.55 * half)


def _has_direction(grey: Pixels) -> bool:
    """Whether the grain runs one way, as short fur, rain and brushed metal do."""
    changes = [
        (grey - np.roll(grey, shift, (0, 1))).var() + VARIANCE_FLOOR
        for shift in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]
    return any(max(pair) > 3 * min(pair) for pair in (changes[:2], changes[2:]))


def _has_relief(grey: Pixels) -> bool:
    """Whether brightness rises and falls at different rates, as on a surface lit from one side."""
    tile = 3 * CELL
    if min(grey.shape) <= 4 * tile:
        return False
    for start in (grey[:-1, 1:], grey[1:, :-1], grey[:-1, :-1]):
        slope = grey[1:, 1:] - start
        cubes = blocks(slope * slope * slope, tile)
        chance = cubes.std() / math.sqrt(cubes.size)
        if abs(cubes.mean()) > max(4.5 * chance, 0.05 * (slope.var() + 4 * VARIANCE_FLOOR) ** 1.5):
            return True
    return False


def is_mosaic(views: Views) -> bool:
    """Whether it is noise that was enlarged into square blocks, each unrelated to the next."""
    image = views.image
    across = _edges(planes(image.resize((image.width, 64), Image.Resampling.NEAREST)))
    down = _edges(planes(image.resize((64, image.height), Image.Resampling.NEAREST)).swapaxes(1, 2))
    if across is None or down is None:
        return False
    (left, right, columns), (top, bottom, rows) = across, down
    squares = planes(
        image.resize((columns, rows), Image.Resampling.NEAREST, (left, top, right, bottom))
    )
    covariance, distance = _autocovariance(centred(squares), 4)
    correlation = covariance[distance > 0] / (covariance.max() + VARIANCE_FLOOR)
    if abs(correlation).max() > 0.05 + 4 / math.sqrt(squares[0].size):
        return False
    grey = squares.mean(0)
    return not _has_plain_ground(grey) and not _is_qr_code(grey)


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
