"""Tells random noise from pictures, and from textures that only look random.

Noise has no layout, is equally busy everywhere, never repeats, has one grain size and looks the
same upside down. A real picture fails at least one of these, and one failure is enough.
"""

import math

import numpy as np

from pytest_comfyjudge.judges.screen.picture import Picture, Pixels, blocks, centred, planes

# A latent decodes to blotches this many pixels wide.
CELL = 8
# Below this many pixels, chance alone can look like noise or like a picture.
FEWEST_PIXELS = 32 * 32
SAMPLE_SIDE = 256
# Added to a variance, so that rounding and a codec's drift of a level or so are not structure.
VARIANCE_FLOOR = 2.0

# The most correlation left between cells two to four apart. A decoder adds a little, so there is
# more room where the colours vary independently, which in a real texture they hardly do.
LAYOUT_ONE_HUE = 0.06
LAYOUT_COLOURFUL = 0.15
# The share of the variance along one line through colour space that makes a picture one hue.
ONE_HUE = 0.85
# Kurtosis: 3 for a bell curve, 5.4 with half of it clipped, 1.8 if uniform and 1 for two tones.
SPARSE = 10.0
TWO_TONES = 1.35


def has_layout(picture: Picture) -> bool:
    """Whether some regions differ from others, in colour or in how busy they are."""
    if picture.area < FEWEST_PIXELS:
        return True
    cells = centred(picture.cells(_cell(picture)))
    covariance, distance = _autocovariance(cells, 4)
    related = covariance[(distance >= 2) & (distance <= 4)].mean()
    limit = LAYOUT_ONE_HUE if _is_one_hue(cells) else LAYOUT_COLOURFUL
    if related > limit * (covariance.max() + VARIANCE_FLOOR):
        return True
    busy = blocks(abs(cells).mean(0), min(4, *cells.shape[1:]))
    return bool(busy.std() > 0.45 * (busy.mean() + VARIANCE_FLOOR))


def repeats(picture: Picture) -> bool:
    """Whether the grain echoes itself beyond a blotch, as a weave, a halftone or hair does."""
    sample = centred(planes(picture.centre(SAMPLE_SIDE)))
    covariance, distance = _autocovariance(sample, 6 * CELL)
    correlation = covariance / (covariance.max() + 4 * VARIANCE_FLOOR)
    cell = _cell(picture)
    # Bartlett's formula for the correlation that chance gives a sample of this size.
    chance = math.sqrt(max(1, (correlation[distance <= cell] ** 2).sum()) / sample[0].size)
    return bool(abs(correlation[distance >= 2 * cell]).max(initial=0) > 0.06 + 5 * chance)


def is_random(picture: Picture, kurtosis: float) -> bool:
    """Whether a picture with visible grain and no layout is noise rather than a texture."""
    if kurtosis > SPARSE or repeats(picture):
        return False
    if not _is_one_hue(centred(planes(picture.centre(SAMPLE_SIDE)))):
        return True
    grey = planes(picture.centre(384).convert("L"))[0]
    falloff = _falloff(grey)
    # A QR code or a maze. Two tones that change with every pixel are static.
    if kurtosis < TWO_TONES and falloff[1] > 0.3:
        return False
    return not (_has_many_sizes(falloff) or _has_relief(grey))


def _cell(picture: Picture) -> int:
    """The largest blotch looked for: smaller in a small picture, to leave enough of them."""
    return max(1, min(CELL, math.isqrt(picture.area // 256), *picture.image.size))


def _autocovariance(values: Pixels, reach: int) -> tuple[Pixels, Pixels]:
    """The covariance of centred planes with shifted copies, and the length of each shift."""
    height, width = values.shape[1:]
    spectrum = np.fft.rfft2(values)
    power = (spectrum.real**2 + spectrum.imag**2).mean(0)
    covariance = np.fft.irfft2(power, (height, width)) / (height * width)
    down, across = (np.arange(-min(reach, n // 3), min(reach, n // 3) + 1) for n in (height, width))
    return covariance[np.ix_(down, across)], np.hypot(down[:, None], across)


def _is_one_hue(values: Pixels) -> bool:
    variances = np.linalg.eigvalsh(np.einsum("ayx,byx->ab", values, values))
    return bool(variances[-1] >= ONE_HUE * variances.sum())


def _falloff(grey: Pixels) -> Pixels:
    """The correlation between pixels 0, 1, 2... apart along a row or a column, never rising."""
    covariance, distance = _autocovariance(centred(grey[None]), 3 * CELL)
    means = [covariance[distance == shift].mean() for shift in range(max(distance.shape) // 2 + 1)]
    falloff: Pixels = np.minimum.accumulate(means) / (means[0] + VARIANCE_FLOOR)
    return falloff


def _has_many_sizes(falloff: Pixels) -> bool:
    """Whether correlation fades with a long tail. Between blotches of one size it stops short."""
    # Measured from one pixel apart, so that per-pixel noise on top of blotches changes nothing.
    tail = falloff[1:]
    if tail[0] < 0.25:
        return False
    half, tenth = np.interp([-0.5, -0.1], -tail / tail[0], np.arange(len(tail)))
    return bool(tenth > 2.8 * half)


def _has_relief(grey: Pixels) -> bool:
    """Whether brightness rises and falls at different rates, as on a surface lit from one side."""
    tile = 3 * CELL
    if min(grey.shape) <= 4 * tile:
        return False
    for slope in (np.diff(grey, axis=0), np.diff(grey, axis=1)):
        cubes = blocks(slope * slope * slope, tile)
        chance = cubes.std() / math.sqrt(cubes.size)
        if abs(cubes.mean()) > max(4.5 * chance, 0.05 * (slope.var() + 4 * VARIANCE_FLOOR) ** 1.5):
            return True
    return False
