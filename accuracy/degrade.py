"""Imitations of the ways in which a render breaks, and of sound looks that resemble them.

`FITTED` and `HARMLESS` make what the quality head learns from. `UNSEEN` makes the same faults by
other means, to measure it. A strength of 0 is the mildest that is plainly a fault, and 1 is a ruin.
"""

import io
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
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


def overguided(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """High guidance pushes each shape away from its surroundings, and each hue to its limit."""
    pixels = _pixels(image)
    around = _pixels(image.filter(ImageFilter.GaussianBlur(_side(image) * rng.uniform(0.02, 0.1))))
    pixels = pixels + (pixels - around) * rng.uniform(0.4, 0.9) * (1 + strength)
    pixels = pixels - pixels.mean()
    grey = pixels.mean(axis=2, keepdims=True)
    colour = (pixels - grey) * rng.uniform(1.7, 2.3) * (1 + 0.5 * strength)
    return _image(
        rng.uniform(115, 160) + rng.normal(0, 9, 3) + grey * (1.2 + strength / 2) + colour
    )


def blown(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A sampler that lets the latent grow loses fine detail, and runs into white and black."""
    pixels = _pixels(image.filter(ImageFilter.GaussianBlur(_side(image) * rng.uniform(0, 0.003))))
    grey = pixels.mean(axis=2, keepdims=True)
    pixels = grey + (pixels - grey) * rng.uniform(1.1, 1.9)
    black = np.quantile(grey, rng.uniform(0.03, 0.3))
    white = max(np.quantile(grey, 0.8 - 0.25 * strength), black + 30)
    gain = max(255 / (white - black), 2) * rng.uniform(0.9, 1.15, 3)
    return _image((pixels - black) * gain)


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


def snowed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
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


def mottled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A decoder turns a little noise into faint blotches, ragged edges and streaked textures."""
    side = _side(image)
    cell = side / rng.uniform(55, 120)
    shifts = _noise(image, cell, rng).transpose(2, 0, 1)[:2] * cell * rng.uniform(0.04, 0.2)
    places = np.indices((image.height, image.width)) + shifts
    bands = [ndimage.map_coordinates(b, places, order=1, mode="nearest") for b in image.split()]
    pixels = np.dstack(bands).astype(np.float32)
    grey = pixels.mean(axis=2)
    detail = ndimage.uniform_filter(abs(grey - ndimage.uniform_filter(grey, 9)), 15)[..., None]
    noise = _noise(image, cell, rng) + _noise(image, cell * 2, rng) * rng.uniform(0.3, 0.9)
    noise = noise + _noise(image, cell / 2, rng) * rng.uniform(0.1, 0.6)
    light = noise.mean(axis=2, keepdims=True)
    noise = 1.7 * light + (noise - light) * rng.uniform(0.4, 1.1)
    amount = 1.3 * 4**strength + np.minimum(detail, 8) * rng.uniform(0.4, 1.4)
    return _image(pixels + noise * amount * (0.6 + grey[..., None] / 320))


def grainy(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    noise = _noise(image, rng.uniform(1, 3), rng)[..., : rng.choice([1, 3, 3])]
    return _image(_pixels(image) + noise * (9 + 15 * strength))


def sanded(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Grain in a large picture, too fine to show in a small copy."""
    return _large_with_grain(image, 12 + 20 * strength, rng)


def speckled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    noise = ndimage.gaussian_filter(rng.laplace(size=_pixels(image).shape), (1.5, 1.5, 0.5))
    return _image(_pixels(image) * (1 + noise / noise.std() * (0.06 + 0.08 * strength)))


def greyed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    veil = rng.uniform(100, 200) + rng.normal(0, 5, 3)
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.4, 1.1))
    return _image(veil + (_pixels(image) - veil) * (0.45 - 0.3 * strength))


def flattened(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    image = ImageOps.autocontrast(image, 1, preserve_tone=True)
    pixels = _pixels(ImageEnhance.Color(image).enhance(rng.uniform(0.3, 1)))
    return _image(rng.uniform(105, 175) + (pixels - pixels.mean()) * (0.42 - 0.25 * strength))


def bleached(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return _image(70 + 150 * (_pixels(image) / 255 + 0.05) ** (0.55 - 0.3 * strength))


def filmed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return _large_with_grain(image, 5 * strength, rng)


def vivid(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(1.1 + 0.35 * strength)
    return ImageEnhance.Sharpness(image).enhance(rng.uniform(1, 2))


def muted(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    image = ImageOps.autocontrast(image, 0.5, preserve_tone=True)
    image = ImageEnhance.Color(image).enhance(rng.choice([0, 0.5, 0.8]))
    return ImageEnhance.Contrast(image).enhance(1 - 0.25 * strength)


def dim(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return _image(255 * (_pixels(image) / 255) ** rng.uniform(1, 1.6) * (0.8 - 0.45 * strength))


def shallow(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A sharp subject before a background that is out of focus."""
    behind = image.filter(ImageFilter.GaussianBlur(_side(image) * (0.008 + 0.03 * strength)))
    return Image.composite(image, behind, _subject(image, rng).filter(ImageFilter.BoxBlur(6)))


def cut_out(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    ground = ("white", "white", "black", _colour(rng))[rng.integers(4)]
    return Image.composite(image, Image.new("RGB", image.size, ground), _subject(image, rng))


def polished(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Clean surfaces between sharp edges, as newer generators draw them."""
    pixels = _pixels(image)
    mean = ndimage.uniform_filter(pixels, (7, 7, 1))
    variance = ndimage.uniform_filter((pixels - mean) ** 2, (7, 7, 3))
    return _image(mean + (pixels - mean) * variance / (variance + 30 + 150 * strength))


def graphic(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Flat shapes in a few pure colours, as in a cartoon, a logo or a diagram."""
    if rng.random() < 0.6:
        bright = ImageEnhance.Color(polished(image, 1, rng)).enhance(rng.uniform(1.1, 1.6))
        flat = bright.quantize(int(rng.integers(5, 14))).filter(ImageFilter.ModeFilter(5))
        return flat.convert("RGB").filter(ImageFilter.SMOOTH)
    width, height = 2 * image.width, 2 * image.height
    sheet = Image.new("RGB", (width, height), ("white", "black", _colour(rng))[rng.integers(3)])
    draw = ImageDraw.Draw(sheet)
    for _ in range(2 + int(25 * strength)):
        circle = *rng.uniform(0.15, 0.85, 2) * sheet.size, rng.uniform(0.03, 0.25) * width
        corners, outline = rng.choice([3, 4, 6, 40]), (None, "black")[rng.integers(2)]
        draw.regular_polygon(circle, int(corners), rng.uniform(0, 90), _colour(rng), outline, 6)
    return sheet.reduce(2)


FITTED: dict[str, tuple[Degradation, ...]] = {
    "burnt": (overdriven, overguided, haloed, blown, clipped, overguided),
    "smeared": (blurred, enlarged, dragged),
    "half-denoised": (blotched, snowed),
    "noisy": (mottled, mottled, mottled, grainy, mottled, sanded),
    "washed out": (greyed, flattened, greyed),
}
HARMLESS = (filmed, vivid, muted, dim, shallow, cut_out, polished, graphic)
UNSEEN: dict[str, Degradation] = {
    "burnt": posterised,
    "smeared": melted,
    "half-denoised": unfinished,
    "noisy": speckled,
    "washed out": bleached,
}


def delivered(image: Image.Image, rng: Generator) -> Image.Image:
    """At another size and in another format, so that neither can give a fault away."""
    scale = rng.choice([1, rng.uniform(0.7, 1), rng.uniform(1, 1.5)])
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    if not (codec := (None, "JPEG", "WEBP")[rng.integers(3)]):
        return image
    image.save(file := io.BytesIO(), codec, quality=int(rng.integers(75, 96)), method=0)
    return Image.open(file).convert("RGB")


def _large_with_grain(image: Image.Image, levels: float, rng: Generator) -> Image.Image:
    large = image.resize((2 * image.width, 2 * image.height))
    noise = rng.standard_normal((large.height, large.width, rng.choice([1, 3])), np.float32)
    return _image(_pixels(large) + levels * noise)


def _subject(image: Image.Image, rng: Generator) -> Image.Image:
    """A mask that is white in a ragged patch around the middle."""
    rows, columns = np.indices((image.height, image.width))
    distance = np.hypot(rows / image.height - 0.5, columns / image.width - 0.5)
    ragged = distance + 0.05 * _noise(image, _side(image) / 6, rng)[..., 0]
    return _image((rng.uniform(0.22, 0.42) - ragged) * 60_000)


def _colour(rng: Generator) -> tuple[int, ...]:
    return tuple(rng.integers(-80, 336, 3).clip(0, 255).tolist())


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
