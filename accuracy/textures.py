"""Textures that tile, drawn or made from pictures, for measuring `tileable=True`."""

import numpy as np
from PIL import Image
from scipy import ndimage

Random = np.random.Generator


def _image(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


def _noise(side: int, blur: float, random: Random) -> np.ndarray:
    noise = ndimage.gaussian_filter(
        random.standard_normal((side, side, 1)), (blur, blur, 0), mode="wrap"
    )
    return noise / noise.std()


def stone(side: int, random: Random) -> Image.Image:
    """Noise of several grains."""
    layers = sum(random.uniform(3, 16) * _noise(side, blur, random) for blur in (1, 3, 10))
    return _image(random.uniform(70, 180, 3) + layers)


def blocks(side: int, random: Random, columns: int, rows: int, offset: float) -> Image.Image:
    """Blocks of several shades, with a joint that lies along the picture's edges or across them."""
    y, x = np.mgrid[:side, :side] / side
    row = (y * rows).astype(int)
    x = (x * columns + offset * (row % 2)) % columns
    shades = random.uniform(70, 180, 3) + random.normal(
        0, random.uniform(6, 20), (rows, columns, 1)
    )
    width = random.integers(2, 7) / side
    joint = (x % 1 < width * columns) | (y * rows % 1 < width * rows)
    levels = np.where(joint[..., None], random.choice([30, 210]), shades[row, x.astype(int)])
    levels += random.uniform(1, 8) * _noise(side, random.uniform(0.5, 2), random)
    shift = random.choice([0, 0, -1, random.integers(side)])
    return _image(np.roll(levels, shift, (0, 1)))


def drawn(side: int, random: Random) -> dict[str, Image.Image]:
    count = int(random.integers(2, 7))
    return {
        "stone": stone(side, random),
        "bricks": blocks(side, random, count, 2 * count, 0.5),
        "planks": blocks(side, random, 1, 2 * count, random.uniform(0.2, 0.8)),
        "grid": blocks(side, random, count, count, 0),
    }


def cross_faded(image: Image.Image, axes: tuple[int, ...] = (0, 1)) -> Image.Image:
    """The usual way to make a picture tile: its last quarter is faded into its first."""
    levels = np.asarray(image, float)
    for axis in axes:
        levels = levels.swapaxes(0, axis)
        overlap = len(levels) // 4
        share = np.linspace(0, 1, overlap)[:, None, None]
        faded = share * levels[:overlap] + (1 - share) * levels[-overlap:]
        levels = np.concatenate([faded, levels[overlap:-overlap]]).swapaxes(0, axis)
    return _image(levels)
