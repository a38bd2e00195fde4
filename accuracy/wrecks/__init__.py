"""A seeded family of ways in which a render breaks. `defects` is fitted and measured on them."""

import numpy as np
from numpy.random import Generator
from PIL import Image

from . import colour, detail, layout, unseen  # noqa: F401  (They fill KINDS.)
from .tools import KINDS, Kind, between, encoded, floats, pick, region

FITTED = [kind for kind in KINDS.values() if kind.weight]
UNSEEN = [kind for kind in KINDS.values() if not kind.weight]
LEAST_CHANGE = 4.0
"""The root mean square change, out of 255, below which a wreck does not show."""
LEAST_COLOUR_CHANGE = 14.0
"""The same for wrong colours, which a nearly grey picture does not show."""
COLOUR_FAULTS = ("channels", "cast", "false_colours", "burnt", "exposure")
PARTIAL_FAULTS = ("inverted", "channels", "cast", "false_colours", "noisy", "blocky", "scrambled")


def wrecked(image: Image.Image, kind: Kind, rng: Generator) -> Image.Image | None:
    """The picture with that fault at a random strength, or None where it would not show."""
    result = kind.apply(image, rng.random(), rng)
    if result.size != image.size:
        return result
    change = np.sqrt(np.mean((floats(result)[::3, ::3] - floats(image)[::3, ::3]) ** 2))
    shows = change >= (LEAST_COLOUR_CHANGE if kind.fault in COLOUR_FAULTS else LEAST_CHANGE)
    return result if shows else None


def partly(image: Image.Image, result: Image.Image, rng: Generator) -> Image.Image:
    """The picture with only one region of its wrecked copy."""
    box, image = region(image, rng.uniform(0.25, 0.6), rng), image.copy()
    image.paste(result.crop(box), box)
    return image


def delivered(image: Image.Image, rng: Generator) -> Image.Image:
    """Sometimes at another size and in a lossy format, so that neither gives a fault away."""
    if rng.random() < 0.25:
        scale = between(rng, 0.6, 1.3)
        image = image.resize((round(image.width * scale), round(image.height * scale)))
    codec = pick(rng, None, None, "JPEG", "JPEG", "WEBP")
    return encoded(image, codec, rng.uniform(65, 96)) if codec else image
