"""Sound looks that resemble faults, so that `defects` learns to let them pass."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from .drawing import lettering
from .wrecks.tools import (
    any_colour,
    between,
    blur,
    curved,
    floats,
    noise,
    patch,
    pick,
    picture,
    side,
)

LEVELS = np.arange(256.0)


def framed(image: Image.Image, rng: Generator) -> Image.Image:
    """At a random shape and size, as generators make them."""
    if rng.random() < 0.5:
        image = ImageOps.mirror(image)
    shape = pick(rng, image.width / image.height, between(rng, 0.55, 1.8))
    width, height = min(image.width, image.height * shape), min(image.height, image.width / shape)
    left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height) / 2
    image = image.crop((round(left), round(top), round(left + width), round(top + height)))
    scale = min(pick(rng, 1, 1, between(rng, 0.6, 2.2)), 1280 / max(image.size))
    size = round(image.width * scale), round(image.height * scale)
    image = image.resize(size, Image.Resampling.LANCZOS)
    if scale > 1.2 and rng.random() < 0.6:  # A render of this size has detail at its own scale.
        image = image.filter(ImageFilter.UnsharpMask(1.2, int(rng.uniform(60, 160)), 0))
    return image


def grainy(image: Image.Image, rng: Generator) -> Image.Image:
    return picture(floats(image) + noise(image, pick(rng, 1, 1.5), rng, 1) * rng.uniform(1, 6))


def vivid(image: Image.Image, rng: Generator) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(rng.uniform(1.1, 1.5))
    image = ImageEnhance.Contrast(image).enhance(rng.uniform(1, 1.2))
    return ImageEnhance.Sharpness(image).enhance(rng.uniform(1, 2.2))


def muted(image: Image.Image, rng: Generator) -> Image.Image:
    image = ImageOps.autocontrast(image, 0.5, preserve_tone=True)
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.4, 0.9))
    return ImageEnhance.Contrast(image).enhance(rng.uniform(0.72, 1))


def monochrome(image: Image.Image, rng: Generator) -> Image.Image:
    grey = ImageOps.autocontrast(image.convert("L"), rng.uniform(0, 2))
    return pick(rng, grey.convert("RGB"), ImageOps.colorize(grey, "#1a0e02", "#fff3dc", "#a07c50"))


def graded(image: Image.Image, rng: Generator) -> Image.Image:
    """Warmer or cooler, with white and black kept."""
    warmth = rng.uniform(-0.2, 0.28)
    return curved(image, *(255 * (LEVELS / 255) ** (1 + warmth * k) for k in (-1, 0, 1.2)))


def night(image: Image.Image, rng: Generator) -> Image.Image:
    """Dark, but for its lights."""
    pool = floats(
        blur(patch(image.reduce(8), rng.uniform(0.15, 0.4), rng, 0.2), 9).resize(image.size)
    )
    lit = floats(curved(image, 255 * (LEVELS / 255) ** rng.uniform(1, 1.6)))
    return picture(lit * (0.2 + pool[..., None] / 320))


def airy(image: Image.Image, rng: Generator) -> Image.Image:
    return curved(image, 255 * (LEVELS / 255) ** rng.uniform(0.65, 0.9))


def shallow(image: Image.Image, rng: Generator) -> Image.Image:
    """A sharp subject before a background that is out of focus."""
    behind = blur(image, side(image) * rng.uniform(0.004, 0.025))
    return Image.composite(image, behind, blur(patch(image, rng.uniform(0.3, 0.45), rng), 12))


def cut_out(image: Image.Image, rng: Generator) -> Image.Image:
    ground = Image.new("RGB", image.size, pick(rng, "white", "white", "black", any_colour(rng)))
    return Image.composite(image, ground, patch(image, rng.uniform(0.25, 0.45), rng))


def bordered(image: Image.Image, rng: Generator) -> Image.Image:
    """A letterbox, or the margin of a print."""
    width = round(side(image) * rng.uniform(0.02, 0.13))
    margins = pick(rng, (0, width), (0, width), (width, 0), (width // 2, width // 2))
    return ImageOps.expand(image, margins, pick(rng, "black", "black", "white", "#f2ead8"))


def captioned(image: Image.Image, rng: Generator) -> Image.Image:
    """With a title, subtitles or a signature. Whether they were wanted is for the prompt to say."""
    image = image.copy()
    for _ in range(pick(rng, 1, 1, 2, 4)):
        size = side(image) * between(rng, 0.02, 0.16)
        left = image.width * rng.uniform(0.04, 0.3)
        top = (image.height - 2.5 * size) * pick(rng, 0.04, 0.97, rng.random())
        box = left, top, image.width - left, top + size * pick(rng, 1.4, 2.8)
        ink = pick(rng, "white", "white", "black", any_colour(rng))
        lettering(ImageDraw.Draw(image), box, size, ink, rng, outlined=rng.random() < 0.4)
    return image


def paired(image: Image.Image, rng: Generator) -> Image.Image:
    """Two views side by side, as on a character sheet."""
    half = ImageOps.fit(image, (round(image.width * 0.65), image.height))
    both = ImageOps.expand(half, (0, 0, half.width, 0))
    both.paste(ImageOps.mirror(half), (half.width, 0))
    return both


LOOKS = (
    *(grainy, vivid, vivid, muted, monochrome, graded, graded, night, airy, shallow),
    *(cut_out, bordered, captioned, captioned, captioned, paired),
)
