"""Wrong colours and ranges: what too much guidance, the wrong VAE or a careless cast can do."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from .tools import between, blur, curved, floats, noise, pick, picture, side, wreck

LEVELS = np.arange(256.0)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@wreck("burnt", natural_only=True, weight=1.5)
def overdriven(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    colour, contrast = rng.uniform(0.8, 1.2, 2) * (1.9 + 1.9 * strength)
    image = ImageEnhance.Color(image).enhance(colour)
    image = ImageEnhance.Contrast(image).enhance(contrast)
    return ImageEnhance.Brightness(image).enhance(rng.uniform(0.95, 1.25))


@wreck("burnt", natural_only=True, weight=0.7)
def oversaturated(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return ImageEnhance.Color(image).enhance(3.5 + 4 * strength)


@wreck("burnt", natural_only=True)
def haloed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    radius = side(image) * rng.uniform(0.004, 0.03)
    image = image.filter(ImageFilter.UnsharpMask(radius, int(150 + 250 * strength), 0))
    image = ImageEnhance.Color(image).enhance(1.8 + 1.2 * strength)
    return ImageEnhance.Contrast(image).enhance(1.4 + 0.6 * strength)


@wreck("burnt", natural_only=True)
def clipped(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    middles = pick(rng, floats(image.reduce(8)).mean(axis=(0, 1)), [128])
    return curved(image, *((LEVELS - each) * (2.6 + 2.4 * strength) + each for each in middles))


@wreck("burnt", natural_only=True, weight=1.5)
def overguided(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """High guidance pushes each shape away from its surroundings, and each hue to its limit."""
    pixels = floats(image)
    around = floats(blur(image, side(image) * rng.uniform(0.02, 0.1)))
    pixels = pixels + (pixels - around) * rng.uniform(0.4, 0.9) * (1 + strength)
    pixels -= pixels.mean()
    grey = (pixels @ LUMA)[..., None]
    colour = (pixels - grey) * rng.uniform(1.7, 2.3) * (1 + 0.5 * strength)
    middle = rng.uniform(115, 160) + rng.normal(0, 9, 3).astype("f4")
    return picture(middle + grey * (1.2 + strength / 2) + colour)


@wreck("burnt", natural_only=True, weight=1.5)
def blown(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A sampler that lets the latent grow loses fine detail, and runs into white and black."""
    grey = floats(image.reduce(4).convert("L"))
    image = blur(image, side(image) * rng.uniform(0, 0.003))
    image = ImageEnhance.Color(image).enhance(rng.uniform(1.1, 1.9))
    black = np.quantile(grey, rng.uniform(0.03, 0.3))
    white = max(np.quantile(grey, 0.8 - 0.25 * strength), black + 30)
    gains = max(255 / (white - black), 2) * rng.uniform(0.9, 1.15, 3)
    return curved(image, *((LEVELS - black) * gain for gain in gains))


@wreck("washed_out", weight=1.5)
def veiled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    veils = rng.uniform(90, 210) + rng.normal(0, 5, 3)
    image = ImageEnhance.Color(image).enhance(pick(rng, 1, rng.uniform(0.4, 1.1)))
    return curved(image, *(each + (LEVELS - each) * (0.45 - 0.33 * strength) for each in veils))


@wreck("washed_out")
def flattened(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(pick(rng, 1, rng.uniform(0.3, 1)))
    return ImageEnhance.Contrast(image).enhance(0.4 - 0.28 * strength)


@wreck("washed_out")
def rescaled_twice(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Values from 0 to 1 are taken to run from -1 to 1, or get the sRGB curve a second time."""
    return curved(image, pick(rng, LEVELS / 2 + 128, 255 * (LEVELS / 255) ** (0.38 - strength / 6)))


@wreck("exposure")
def darkened(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return curved(image, LEVELS * 0.22 * 0.25**strength)


@wreck("exposure", natural_only=True)
def crushed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Values from -1 to 1 are clipped at 0, or the gamma is far too high."""
    return curved(image, pick(rng, 2 * LEVELS - 255, 255 * (LEVELS / 255) ** (3.5 + 2 * strength)))


@wreck("exposure", natural_only=True)
def overexposed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    middle = np.median(floats(image.reduce(8)))
    gain = max(230 / (middle + 10), 1.9) * (1 + 1.5 * strength)
    return curved(image, pick(rng, LEVELS * gain, LEVELS * gain, LEVELS + 120 + 60 * strength))


@wreck("inverted", natural_only=True, weight=3)
def negative(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    if rng.random() < 0.85:
        return ImageOps.invert(image)
    light, *colour = image.convert("YCbCr").split()
    return Image.merge("YCbCr", (ImageOps.invert(light), *colour)).convert("RGB")


@wreck("channels", natural_only=True, weight=3)
def red_for_blue(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    return Image.merge("RGB", image.split()[::-1])


@wreck("channels", natural_only=True, weight=1.5)
def permuted_channels(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    bands = image.split()
    order = pick(rng, (1, 2, 0), (2, 0, 1), (1, 0, 2), (0, 2, 1))
    return Image.merge("RGB", [bands[each] for each in order])


@wreck("channels", natural_only=True)
def turned_hues(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    turned = (LEVELS + rng.uniform(55, 200)) % 256
    return curved(image.convert("HSV"), turned, LEVELS, LEVELS).convert("RGB")


@wreck("cast", natural_only=True, weight=2.5)
def channel_gains(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Not towards orange, which is how a sound picture looks at sunset or in sepia."""
    raised = np.array(pick(rng, (0, 1, 0), (0, 1, 0), (1, 0, 1), (1, 0, 1), *_OTHER_CASTS))
    low, high = 0.55 - 0.45 * strength, rng.uniform(1, 1.5)
    gains = np.where(raised, high, low) * rng.uniform(0.9, 1.1, 3)
    lifts = raised * pick(rng, 0, rng.uniform(0, 60))
    return curved(image, *(LEVELS * gain + lift for gain, lift in zip(gains, lifts, strict=True)))


_OTHER_CASTS = (1, 0, 0), (0, 0, 1), (0, 1, 1), (1, 1, 0)


@wreck("cast", weight=1.5)
def tinted(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    raised = np.array(pick(rng, (0, 1, 0), (0, 1, 0), (1, 0, 1), (1, 0, 1), *_OTHER_CASTS))
    if rng.random() < 0.5:
        shifts = (raised - rng.uniform(0, 0.6)) * (75 + 80 * strength) + rng.normal(0, 6, 3)
        return curved(image, *(LEVELS + each for each in shifts))
    ground = Image.new("RGB", image.size, tuple((255 * raised).tolist()))
    return Image.blend(image, ground, 0.3 + 0.3 * strength)


@wreck("cast", weight=1.5)
def lost_channel(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    curves = [LEVELS] * 3
    for channel in rng.choice(3, pick(rng, 1, 1, 2), replace=False):
        curves[channel] = np.full(256, pick(rng, 0, 0, 0, 255, 128))
    return curved(image, *curves)


@wreck("false_colours", weight=1.5)
def wrapped(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Values that leave 0 to 255 come round again, since nothing clipped them."""
    gain = pick(rng, 2, 1, rng.uniform(1.25, 1.7), rng.uniform(1.25, 3))
    shift = rng.uniform(50, 200) if gain == 1 else pick(rng, 0, 128 - 128 * gain)
    return curved(image, (LEVELS * gain + shift) % 256)


@wreck("false_colours", natural_only=True)
def solarised(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    if rng.random() < 0.3:
        return curved(image, abs(2 * LEVELS - 255))
    return ImageOps.solarize(image, int(rng.uniform(90, 180)))


@wreck("false_colours", natural_only=True)
def wrong_space(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    space = pick(rng, "YCbCr", "HSV")
    if rng.random() < 0.6:
        return Image.merge("RGB", image.convert(space).split())
    return Image.merge(space, image.split()).convert("RGB")


@wreck("false_colours", natural_only=True, weight=1.5)
def mixed_channels(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A latent that is decoded by another model's VAE, or shown as it is."""
    matrix = rng.normal(0, 0.7, (3, 3)) + np.eye(3) * rng.uniform(0, 0.5)
    offsets = 128 - matrix.sum(axis=1) * 128 + rng.normal(0, 20, 3)
    image = blur(image, pick(rng, 0, 0, rng.uniform(1, 4)))
    return image.convert("RGB", tuple(np.column_stack([matrix, offsets]).ravel().tolist()))


@wreck("false_colours", natural_only=True, weight=1.5)
def random_curves(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    knots = np.linspace(0, 255, rng.integers(4, 9))
    curves = [np.interp(LEVELS, knots, rng.uniform(-30, 285, len(knots))) for _ in range(3)]
    one_inverted = [255 - LEVELS, LEVELS, LEVELS]
    rng.shuffle(one_inverted)
    return curved(image, *pick(rng, curves, curves, curves[:1], one_inverted))


@wreck("false_colours")
def stained(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Blotches of colour, as from a VAE that overflows in places."""
    field = noise(image, side(image) / between(rng, 3, 25), rng)
    if rng.random() < 0.5:
        field = np.maximum(field[..., :1] - rng.uniform(0.7, 1.4), 0) * rng.normal(0, 5, 3)
    return picture(floats(image) + field * (35 + 40 * strength))


@wreck("false_colours", natural_only=True)
def filtered(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A random convolution that keeps little of the picture but its edges."""
    kernel = rng.normal(0, 1 + 2 * strength, 9)
    kernel -= kernel.mean()
    return image.filter(ImageFilter.Kernel((3, 3), kernel.tolist(), 1, pick(rng, 128, 128, 40)))


@wreck("posterised", natural_only=True, weight=3)
def few_levels(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    if rng.random() < 0.5:
        return ImageOps.posterize(image, pick(rng, 1, 2, 2, 2, 3, 3))
    step = 255 / round(7 - 6 * strength)
    return curved(image, (LEVELS / step).round() * step)


@wreck("posterised", natural_only=True, weight=1.5)
def few_colours(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    palette = image.reduce(4).quantize(round(12 - 9 * strength))
    return image.quantize(palette=palette, dither=Image.Dither.NONE).convert("RGB")


@wreck("posterised", natural_only=True)
def dithered(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    if rng.random() < 0.5:
        bands = [band.convert("1").convert("L") for band in image.split()]
        return pick(rng, Image.merge("RGB", bands), bands[1].convert("RGB"))
    cell = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]], "f4") / 16
    limits = np.tile(cell, (image.height // 4 + 1, image.width // 4 + 1))
    step = 255 / round(3 - 2 * strength)
    return picture(
        np.floor(floats(image) / step + limits[: image.height, : image.width, None]) * step
    )
