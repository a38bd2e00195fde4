"""Noise, blur, blocks, stripes and meshes: what a sampler, a decoder or an encoder can leave."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageFilter

from .tools import (
    between,
    blur,
    displaced,
    either_way,
    encoded,
    floats,
    noise,
    pick,
    picture,
    region,
    side,
    wreck,
)

NEAREST = Image.Resampling.NEAREST


@wreck("blur", weight=2)
def blurred(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    radius = side(image) * 0.004 * 6**strength
    return image.filter(
        pick(rng, ImageFilter.GaussianBlur(radius), ImageFilter.BoxBlur(2 * radius))
    )


@wreck("blur")
def enlarged(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    small = image.reduce(max(4, round(side(image) / (90 / 3.5**strength))))
    return small.resize(image.size, pick(rng, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR))


@wreck("blur", weight=1.5)
def shaken(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    angle = pick(rng, 0, 0, np.pi / 2, rng.uniform(0, np.pi))
    reach = side(image) * 0.014 * 3.5**strength * np.array([np.cos(angle), np.sin(angle)])
    for halving in range(1, 6):
        right, down = (reach / 2**halving).round().astype(int).tolist()
        pair = ImageChops.offset(image, right, down), ImageChops.offset(image, -right, -down)
        image = Image.blend(*pair, 0.5)
    return image


@wreck("blur", natural_only=True, weight=0.5)
def waxen(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    small = image.reduce(max(2, round(side(image) / (150 - 80 * strength))))
    rank = pick(
        rng, ImageFilter.MedianFilter(5), ImageFilter.MaxFilter(3), ImageFilter.MinFilter(3)
    )
    return small.filter(rank).resize(image.size)


@wreck("blur", natural_only=True)
def smeared_part(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    box, image = region(image, 0.2 + 0.35 * strength, rng), image.copy()
    image.paste(blur(image.crop(box), side(image) * between(rng, 0.01, 0.04)), box)
    return image


@wreck("noisy", weight=1.5)
def blotched(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A latent cell is 8 pixels wide, so what is left of its noise comes in blotches."""
    cells = 128 + rng.uniform(50, 75) * noise(image, side(image) / rng.uniform(32, 160), rng)
    soft = blur(image, side(image) * rng.uniform(0, 0.004))
    return Image.blend(soft, picture(cells), 0.22 + 0.45 * strength)


@wreck("noisy", weight=2)
def snowed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    grain = noise(image, pick(rng, 1, 1, rng.uniform(1, 3)), rng, pick(rng, 1, 3, 3))
    pixels = (floats(image) - 128) * pick(rng, 1, rng.uniform(0.6, 1)) + 128
    return picture(pixels + grain * 17 * 5**strength)


@wreck("noisy", natural_only=True, weight=2)
def mottled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """A decoder turns a little noise into faint blotches, ragged edges and streaked textures."""
    cell = side(image) / rng.uniform(55, 120)
    shifts = noise(image, cell, rng, 2) * cell * rng.uniform(0.04, 0.2)
    image = displaced(image, shifts[..., 0], shifts[..., 1])
    grey = image.convert("L")
    detail = floats(blur(ImageChops.difference(grey, blur(grey, 2.6)), 4.3))[..., None]
    field = noise(image, cell, rng) + noise(image, cell * 2, rng) * rng.uniform(0.3, 0.9)
    light = (field @ np.full(3, 1 / 3, "f4"))[..., None]
    field = 1.7 * light + (field - light) * rng.uniform(0.4, 1.1)
    amount = 2.5 * 3**strength + np.minimum(detail, 8) * rng.uniform(0.4, 1.4)
    return picture(floats(image) + field * (amount * (0.6 + floats(grey)[..., None] / 320)))


@wreck("noisy")
def peppered(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Single values or small cells are stuck at an extreme, as NaN is."""
    cell = pick(rng, 1, 1, 1, 2, 4, 8)
    shape = image.height // cell, image.width // cell
    hit = picture(255 * (rng.random(shape, "f4") < 0.015 * 15**strength)).resize(
        image.size, NEAREST
    )
    values = pick(rng, 0, 255, 255) * rng.integers(0, 2, (*shape, pick(rng, 1, 3)), "u1")
    specks = picture(np.broadcast_to(values, (*shape, 3))).resize(image.size, NEAREST)
    return Image.composite(specks, image, hit)


@wreck("noisy", weight=0.7)
def scattered(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    shifts = noise(image, pick(rng, 1, 2, 4), rng, 2) * side(image) * 0.004 * 4**strength
    return displaced(image, shifts[..., 0], shifts[..., 1])


@wreck("oversharpened", natural_only=True, weight=1.5)
def sharpened(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    radius = side(image) * between(rng, 0.002, 0.012)
    return image.filter(ImageFilter.UnsharpMask(radius, int(500 * 3**strength), 0))


@wreck("oversharpened", weight=0.7)
def ringing(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """One band of frequencies is raised, or all above it are cut off."""
    small = image.resize((384, 384))
    cycles = 384 * np.hypot(np.fft.fftfreq(384)[:, None], np.fft.rfftfreq(384))[..., None]
    centre = between(rng, 18, 55)
    gain = pick(rng, cycles < centre, 1 + (5 + 8 * strength) * (abs(cycles / centre - 1) < 0.15))
    spectrum = np.fft.rfft2(floats(small), axes=(0, 1)) * gain
    return picture(np.fft.irfft2(spectrum, axes=(0, 1))).resize(image.size)


@wreck("blocky", weight=2.5)
def compressed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    small = image.reduce(pick(rng, 1, 1, 1, 2))
    return encoded(small, "JPEG", 9 - 8 * strength).resize(image.size)


@wreck("blocky", natural_only=True, weight=2)
def pixelated(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    cell = max(5, round(side(image) / (90 / 4**strength)))
    small = image.reduce(cell)
    return pick(rng, small, image.resize(small.size, NEAREST)).resize(image.size, NEAREST)


@wreck("blocky", weight=1.5)
def bad_blocks(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Some blocks are flat, black, tinted or from elsewhere, as in a damaged stream."""
    cell = round(side(image) / between(rng, 6, 50))
    small = image.reduce(cell)
    hit = picture(255 * (rng.random(small.size[::-1]) < 0.07 * 5**strength))
    colours = picture(rng.uniform(0, 255, (*small.size[::-1], 3))).resize(image.size, NEAREST)
    wrong = pick(
        rng,
        colours,
        Image.blend(image, colours, 0.5),
        Image.new("RGB", image.size, pick(rng, "black", "grey", "lime")),
        ImageChops.offset(image, *(cell * rng.integers(1, 6, 2)).tolist()),
    )
    return Image.composite(wrong, image, hit.resize(image.size, NEAREST))


@wreck("stripes", weight=3)
@either_way
def ruled(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    period = max(2, round(between(rng, 2, side(image) / 10)))
    phase = np.arange(image.height, dtype="f4") % period / period
    wave = pick(
        rng, phase < 0.5, phase < rng.uniform(0.1, 0.5), (1 + np.cos(2 * np.pi * phase)) / 2
    )
    wave, depth = wave[:, None, None].astype("f4"), 0.22 * 4.5**strength
    if rng.random() < 0.55:
        return picture(floats(image) * (1 - depth * wave))
    tint = pick(rng, 1, 1, rng.normal(0, 1, 3).astype("f4"))
    return picture(floats(image) + (wave - pick(rng, 0, 0.5)) * 150 * depth * tint)


@wreck("stripes", weight=1.5)
@either_way
def streaked(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """Rows or bands of rows have each their own error."""
    thickness = round(between(rng, 1, side(image) / 25))
    errors = rng.normal(0, 18 * 3**strength, (image.height // thickness + 1, 1, pick(rng, 1, 3)))
    if rng.random() < 0.4:
        errors *= 8 * (rng.random((len(errors), 1, 1)) < 0.15)
    return picture(floats(image) + errors.astype("f4").repeat(thickness, axis=0)[: image.height])


@wreck("stripes")
def waves(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    rows, columns = np.indices((image.height, image.width), "f4")
    slanted = rows * rng.normal() + columns * rng.normal()
    rings = np.hypot(rows - rng.uniform(0, image.height), columns - rng.uniform(0, image.width))
    wave = np.sin(pick(rng, slanted, slanted, rings) / between(rng, 0.7, 10))[..., None]
    return picture(floats(image) + wave * 18 * 3**strength)


@wreck("stripes")
@either_way
def interlaced(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    odd = np.arange(image.height)[:, None] // pick(rng, 1, 1, 2, 4, 8) % 2
    return displaced(image, np.zeros(1), odd * side(image) * 0.012 * 5**strength)


@wreck("grid", weight=2.5)
def meshed(image: Image.Image, strength: float, rng: Generator) -> Image.Image:
    """The same pattern in every cell, as a decoder's upsampling leaves it."""
    period = pick(rng, 2, 4, 4, 8, 8, 8, 16, 16, 32, int(rng.integers(3, 48)))
    rows, columns = np.indices((period, period, 1))[:2] / period
    line = max(1 / period, rng.uniform(0, 0.15))
    cell = pick(
        rng,
        2.0 * ((rows < 0.5) ^ (columns < 0.5)) - 1,
        pick(rng, -3.0, 3.0) * ((rows < line) | (columns < line)),
        np.cos(2 * np.pi * rows) + np.cos(2 * np.pi * columns),
        rng.normal(0, 1, (period, period, pick(rng, 1, 3))),
    ).astype("f4")
    mesh = np.tile(cell, (image.height // period + 1, image.width // period + 1, 1))
    return picture(floats(image) + mesh[: image.height, : image.width] * 10 * 4**strength)
