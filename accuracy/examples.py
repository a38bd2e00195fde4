"""The seeded stream of sound and wrecked pictures that `defects` is fitted on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from . import drawing, sound, wrecks
from .wrecks.tools import Kind, T, pick

SOUND_SHARE = 0.42
DRAWN_SHARE = 0.3
SHOWS_PHOTOS = (drawing.collage, drawing.poster)
UNCLEAR = ("rolled", "overturned", "turned_hues")
UNCLEAR_IF_DRAWN = (
    *("red_for_blue", "permuted_channels"),
    *("shuffled_tiles", "repeated", "misplaced_tiles"),
)


class Source(NamedTuple):
    path: Path
    weight: float = 1.0
    grid: bool = False
    """It holds four pictures, two by two."""

    def open(self, rng: Generator) -> Image.Image:
        with Image.open(self.path) as file:
            image = Image.new("RGB", file.size, "white")
            image.paste(rgba := file.convert("RGBA"), mask=rgba)
        if not self.grid or rng.random() < 0.06:
            return image
        width, height = image.width // 2, image.height // 2
        left, top = pick(rng, 0, width), pick(rng, 0, height)
        return image.crop((left, top, left + width, top + height))


class Example(NamedTuple):
    image: Image.Image
    kinds: tuple[Kind, ...]
    """What was done to it. A sound picture has none."""
    drawn: bool

    @property
    def is_clear(self) -> bool:
        """Whether its fault can be told from a choice of design. Others only teach false alarms."""
        name = self.kinds[0].name if self.kinds else ""
        return name not in UNCLEAR and not (self.drawn and name in UNCLEAR_IF_DRAWN)


def may_choose_on(path: Path) -> bool:
    """Which half of the showcase a picture is in. The other half is for final figures only."""
    return hashlib.sha256(path.name.encode()).digest()[0] % 2 == 0


def example(sources: Sequence[Source], seed: int) -> Example:
    """A licensed or drawn picture, perhaps restyled, perhaps wrecked, and then saved somehow."""
    rng = np.random.default_rng(seed)

    def photo() -> Image.Image:
        return _weighted(sources, [each.weight for each in sources], rng).open(rng)

    natural = True
    if drawn := rng.random() < DRAWN_SHARE:
        draw = _weighted([*drawing.DRAWINGS], [*drawing.DRAWINGS.values()], rng)
        count = pick(rng, 1, 2, 4) if draw in (drawing.page, drawing.collage) else 1
        few = [photo() for _ in range(count)]
        image = draw(lambda: pick(rng, *few), rng)
        natural = draw in SHOWS_PHOTOS or (draw is drawing.page and rng.random() < 0.6)
    else:
        image = sound.framed(photo(), rng)
        for _ in range(pick(rng, 0, 0, 0, 1, 1, 2)):
            image = pick(rng, *sound.LOOKS)(image, rng)
    kinds: tuple[Kind, ...] = ()
    if rng.random() > SOUND_SHARE:
        for _ in range(2 if rng.random() < 0.07 else 1):
            image, kind = wreck_somehow(image, natural, rng)
            kinds += (kind,)
    return Example(wrecks.delivered(image, rng), kinds, drawn)


def wreck_somehow(image: Image.Image, natural: bool, rng: Generator) -> tuple[Image.Image, Kind]:
    """Tries kinds until one shows on this picture."""
    kinds = [kind for kind in wrecks.FITTED if natural or not kind.natural_only]
    while True:
        kind = _weighted(kinds, [each.weight for each in kinds], rng)
        if result := wrecks.wrecked(image, kind, rng):
            partial = kind.fault in wrecks.PARTIAL_FAULTS and result.size == image.size
            if partial and rng.random() < 0.08:
                result = wrecks.partly(image, result, rng)
            return result, kind


def _weighted(choices: Sequence[T], weights: Sequence[float], rng: Generator) -> T:
    return choices[rng.choice(len(choices), p=np.array(weights) / sum(weights))]
