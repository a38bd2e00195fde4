"""Kinds that are kept for measuring. Nothing is fitted on them, and nothing is chosen by them."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter, ImageOps

from .tools import curved, displaced, floats, picture, side, wreck


@wreck("burnt", weight=0)
def fried(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    levels = np.arange(256)
    vivid = 255 * (levels / 255) ** (0.6 - 0.3 * strength)
    image = curved(image.convert("HSV"), levels, vivid, levels).convert("RGB")
    steep = 255 / (1 + np.exp((np.median(image) - levels) / (26 - 16 * strength)))
    return ImageOps.posterize(curved(image, steep), 4).filter(ImageFilter.SHARPEN)


@wreck("washed_out", weight=0)
def bleached(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return curved(image, 70 + 150 * (np.arange(256) / 255 + 0.05) ** (0.55 - 0.3 * strength))


@wreck("noisy", weight=0)
def half_denoised(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """The forward process of diffusion, with noise as coarse as a latent."""
    share = 0.06 + 0.3 * strength
    cells = rng.laplace(0, 50, (*image.reduce(8).size[::-1], 3)) @ (0.6 * np.eye(3) + 0.2)
    cells = cells.repeat(8, axis=0).repeat(8, axis=1)[: image.height, : image.width]
    return picture(128 + (1 - share) ** 0.5 * (floats(image) - 128) + share**0.5 * cells)


@wreck("noisy", weight=0)
def flipped_bits(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    pixels = np.asarray(image)
    bits = (1 << rng.integers(0, 8, pixels.shape)).astype(np.uint8)
    return Image.fromarray(pixels ^ bits * (rng.random(pixels.shape) < 0.2 + 0.6 * strength))


@wreck("blur", weight=0)
def zoom_blurred(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    margins = np.linspace(0, min(image.size) * (0.05 + 0.1 * strength), 10)
    boxes = [(each, each, image.width - each, image.height - each) for each in margins]
    return picture(sum(floats(image.resize(image.size, box=box)) for box in boxes) / len(boxes))


@wreck("false_colours", weight=0)
def lost_top_bit(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return curved(image, np.arange(256) & 127)


@wreck("grid", weight=0)
def bayer_mosaic(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    rows, columns = np.indices((image.height, image.width)) % 2
    return picture(np.asarray(image) * ((rows + columns)[..., None] == np.arange(3)))


@wreck("dragged", weight=0)
def sorted_pixels(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    pixels, start = np.array(image), round(image.height * (0.7 - 0.5 * strength))
    order = pixels[start:].sum(axis=2).argsort(axis=1)
    pixels[start:] = np.take_along_axis(pixels[start:], order[..., None], axis=1)
    return Image.fromarray(pixels)


@wreck("scrambled", weight=0)
def unpatchified(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A transformer's patches are each put back with their rows and columns exchanged."""
    cell = 16 if strength < 0.5 else 32
    rows, columns = np.indices((image.height, image.width)) % cell
    return displaced(image, columns - rows, rows - columns)


@wreck("warped", weight=0)
def shattered(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Irregular pieces have each slid their own way."""
    rows, columns = np.indices((image.height, image.width))
    cuts = rng.normal(size=(8, 2)), rng.uniform(0.2, 0.8, (8, 2)) * image.size
    piece = sum(
        ((columns - x) * a + (rows - y) * b > 0) << n
        for n, ((a, b), (x, y)) in enumerate(zip(*cuts, strict=True))
    )
    shifts = rng.normal(0, side(image) * (0.03 + 0.05 * strength), (2, 256))
    return displaced(image, shifts[0, piece], shifts[1, piece])
