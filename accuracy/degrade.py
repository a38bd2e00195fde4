"""Imitations of three ways in which a render breaks.

`FITTED` makes what the quality head learns from. `UNSEEN` makes the same faults by other means,
to measure it. A strength of 0 is the mildest that is plainly a fault, and 1 is a ruin.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from scipy import ndimage

Degradation = Callable[[Image.Image, float, Generator], Image.Image]
Pixels = NDArray[np.floating]


def overdriven(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    colour, contrast = rng.uniform(0.8, 1.2, 2) * (1.9 + 1.9 * strength)
    image = ImageEnhance.Color(image).enhance(colour)
    image = ImageEnhance.Contrast(image).enhance(contrast)
    return ImageEnhance.Brightness(image).enhance(rng.uniform(0.95, 1.25))


def haloed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    radius = _side(image) * rng.uniform(0.004, 0.03)
    image = image.filter(ImageFilter.UnsharpMask(radius, int(150 + 250 * strength), 0))
    image = ImageEnhance.Color(image).enhance(1.8 + 1.2 * strength)
    return ImageEnhance.Contrast(image).enhance(1.4 + 0.6 * strength)


def clipped(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    pixels = _pixels(image)
    middle = pixels.mean(axis=(0, 1)) if rng.random() < 0.5 else 128
    return _image((pixels - middle) * (2.6 + 2.4 * strength) + middle)


def posterised(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    hue, saturation, value = image.convert("HSV").split()
    saturation = saturation.point(lambda level: 255 * (level / 255) ** (0.6 - 0.3 * strength))
    pixels = _pixels(Image.merge("HSV", (hue, saturation, value)).convert("RGB"))
    curve = 255 / (1 + np.exp((np.median(pixels) - pixels) / (26 - 16 * strength)))
    return ImageOps.posterize(_image(curve), 4).filter(ImageFilter.SHARPEN)


def blurred(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(_side(image) * 0.0045 * 5**strength))


def enlarged(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    factor = _side(image) / (80 / 3.5**strength)
    small = image.resize((round(image.width / factor), round(image.height / factor)))
    smooth = Image.Resampling.BICUBIC if rng.random() < 0.5 else Image.Resampling.BILINEAR
    return small.resize(image.size, smooth)


def dragged(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
    reach = _side(image) * 0.014 * 3.5**strength
    steps = np.linspace(-reach, reach, 25)[:, None] * [np.sin(angle), np.cos(angle)]
    pixels = _pixels(image)
    return _image(sum(np.roll(pixels, tuple(step), (0, 1)) for step in steps.astype(int)) / 25)


def melted(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    side = _side(image)
    shifts = _noise(image, side / 10, rng).transpose(2, 0, 1)[:2] * side * 0.012 * (1 + strength)
    places = np.indices((image.height, image.width)) + shifts
    bands = [ndimage.map_coordinates(b, places, order=0, mode="nearest") for b in image.split()]
    return _image(np.dstack(bands)).filter(ImageFilter.BoxBlur(side * 0.008 * 3**strength))


def blotched(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A latent cell is 8 pixels wide, so what is left of its noise comes in blotches."""
    noise = 128 + rng.uniform(50, 75) * _noise(image, _side(image) / rng.uniform(32, 160), rng)
    soft = image.filter(ImageFilter.GaussianBlur(_side(image) * rng.uniform(0, 0.004)))
    return Image.blend(soft, _image(noise), 0.25 + 0.4 * strength)


def grainy(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    noise = _noise(image, rng.uniform(1, 3), rng)
    if rng.random() < 0.3:
        noise = noise[..., :1]
    pixels = (_pixels(image) - 128) * rng.uniform(0.6, 1) + 128
    return _image(pixels + noise * (28 + 40 * strength))


def unfinished(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """The forward process of diffusion, on a copy as small as a latent."""
    small = image.reduce(8)
    share = 0.06 + 0.3 * strength
    noise = rng.laplace(0, 50, (small.height, small.width, 3)) @ (0.6 * np.eye(3) + 0.2)
    noise = noise.repeat(8, axis=0).repeat(8, axis=1)[: image.height, : image.width]
    noise = ndimage.uniform_filter(noise, (3, 3, 1))
    return _image(128 + (1 - share) ** 0.5 * (_pixels(image) - 128) + share**0.5 * noise)


FITTED: dict[str, tuple[Degradation, ...]] = {
    "burnt": (overdriven, haloed, clipped),
    "smeared": (blurred, enlarged, dragged),
    "half-denoised": (blotched, grainy, blotched),
}
UNSEEN: dict[str, Degradation] = {
    "burnt": posterised,
    "smeared": melted,
    "half-denoised": unfinished,
}


def _side(image: Image.Image) -> float:
    return float(np.sqrt(image.width * image.height))


def _noise(image: Image.Image, cell: float, rng: Generator) -> Pixels:
    """Three channels of normal noise in smooth cells, at the image's size."""
    shape = 3, round(image.height / cell) + 1, round(image.width / cell) + 1
    cells = rng.standard_normal(shape, np.float32)
    return np.dstack([Image.fromarray(band).resize(image.size) for band in cells])


def _pixels(image: Image.Image) -> Pixels:
    return np.asarray(image, np.float32)


def _image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
