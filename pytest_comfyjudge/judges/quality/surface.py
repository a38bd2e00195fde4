"""What SigLIP's small copy of a picture hides: clipped values, true contrast, sharpness and grain.

The cost is nearly the same at any size, since only a sample of the real pixels is read.
"""

import itertools

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]

MEASURES = 28
SAMPLE = 128
VIEW = 384
"""A latent's cells are still two pixels wide or more in a view of this side."""
BLOCK = 16
CROPS, CROP = 6, 32
COLOURED = 40
"""A pixel whose channels differ by more than this, out of 255, is no grey."""
FAINTEST = 0.15
"""Added before a logarithm. Less variation than this comes from rounding to 8 bits."""


def surface(image: Image.Image) -> Floats:
    """The measures of an RGB image, in the order in which a head's `surface` weighs them."""
    view = image.resize((VIEW, VIEW), Image.Resampling.BICUBIC, reducing_gap=2)
    return np.array([*_tones(image), *_texture(view), *_grain(image)], np.float32)


def _tones(image: Image.Image) -> list[float]:
    """From single pixels, because averaging pulls a clipped value back from its limit."""
    sample = image.resize((SAMPLE, SAMPLE), Image.Resampling.NEAREST)
    channels = np.array([np.asarray(band).ravel() for band in sample.split()], np.float32)
    high, low, light = channels.max(axis=0), channels.min(axis=0), channels.mean(axis=0)
    chroma, full, empty = high - low, high >= 248, low <= 7
    coloured = chroma > COLOURED
    clipped = full & coloured, empty & coloured, full & empty, low >= 248, high <= 7
    darkest, dark, bright, brightest = np.quantile(light, [0.002, 0.05, 0.95, 0.998])
    return [
        *(each.mean() ** 0.5 for each in clipped),
        min(full.mean(), empty.mean()) ** 0.5,
        *np.sqrt([darkest, dark, 255 - bright, 255 - brightest]),
        *np.log(np.array([brightest - darkest, light.std()]) + 8),
        *np.sqrt(np.quantile(chroma, [0.5, 0.95])),
    ]


def _texture(view: Image.Image) -> list[float]:
    """At three scales: the calmest blocks, in light and in colour, and the sharpest."""
    planes = [band.convert("F") for band in view.convert("YCbCr").split()]
    usable = _unclipped(planes[0], BLOCK)
    found: list[float] = []
    for block in (BLOCK, BLOCK // 2, BLOCK // 4):
        light, *colour = map(_detail, planes)
        busy = _means(light**2, block)
        found += [*np.quantile(busy[usable], [0.1, 0.4]), float(np.quantile(busy, 0.98))]
        if block < BLOCK:  # Most formats keep colour at half the size.
            tinted = _means(colour[0] ** 2 + colour[1] ** 2, block)
            found += [*np.quantile(tinted[usable], [0.1, 0.4])]
        planes = [plane.reduce(2) for plane in planes]
    return [*np.log(np.sqrt(found) + FAINTEST)]


def _grain(image: Image.Image) -> list[float]:
    """How calm the calmer of some crops at full size are."""
    mosaic = Image.new("L", (CROPS * CROP,) * 2)
    if min(image.size) < CROP:
        image = image.resize((CROP, CROP))
    for column, row in itertools.product(range(CROPS), repeat=2):
        left = (image.width - CROP) * (2 * column + 1) // (2 * CROPS)
        top = (image.height - CROP) * (2 * row + 1) // (2 * CROPS)
        mosaic.paste(image.crop((left, top, left + CROP, top + CROP)), (column * CROP, row * CROP))
    plane = mosaic.convert("F")
    # Without their rims, where one crop meets the next.
    crops = _detail(plane).reshape(CROPS, CROP, CROPS, CROP)[:, 4:-4, :, 4:-4]
    spread = crops.std(axis=(1, 3))[_unclipped(plane, CROP)]
    return [np.log(np.quantile(spread, 0.2) + FAINTEST)]


def _detail(plane: Image.Image) -> Floats:
    """What a copy of half the size lacks."""
    coarse = plane.reduce(2).resize(plane.size, Image.Resampling.BICUBIC)
    return np.asarray(plane, np.float32) - np.asarray(coarse, np.float32)


def _means(values: Floats, block: int) -> Floats:
    return np.asarray(Image.fromarray(values).reduce(block), np.float32)


def _unclipped(plane: Image.Image, block: int) -> NDArray[np.bool_]:
    """The blocks that could show noise, which black and white cannot; or all, if none could."""
    level = np.asarray(plane.reduce(block))
    between = (level > 12) & (level < 246)
    return between if between.any() else ~between
