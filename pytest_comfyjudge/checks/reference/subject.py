"""Whether an image shows the same subject as its references, in whatever scene."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image

from ...core.case import Picture
from ...core.files import digest
from ...judges.contract import Store
from ...models.dino import Dino
from .grids import Grid, local, patch_grid, regions, resized

VERSION = 3
PATCHES, CLOSE_UP_PATCHES = 24, 16
MARGIN = 1.25
SMALLEST_CLOSE_UP = 0.25
WHOLE_SHARE = 0.25
"""The whole picture's share of the similarity. With more, the scene would decide; with none,
different subjects would match more often."""
SCENE, SUBJECT = 0.3, 0.5
"""Below the first saliency a patch is scene, and above the second it is subject."""


class Embedding(NamedTuple):
    vector: list[float]
    """The whole picture's class token and then its subject's, together of unit length."""
    box: list[float]
    """Where the subject is."""


def fingerprint(model: Dino) -> str:
    return digest("subject", VERSION, model.fingerprint())[:16]


def _key(picture: Picture, model: Dino, cache: Store) -> str:
    return digest(fingerprint(model), picture.digest)


@cached(LRUCache(256), key=_key, condition=threading.Condition())
def view(picture: Picture, model: Dino, cache: Store) -> Embedding:
    key = _key(picture, model, cache)
    with cache.exclusive(key, timeout=60):  # Workers wait for the one that embeds a reference.
        if (stored := cache.get(key)) is None:
            cache.put(key, stored := _embed(picture.pixels(), model))
    return Embedding(*stored)


def similarities(ours: Embedding, references: Sequence[Embedding]) -> list[float]:
    return [float(np.dot(ours.vector, each.vector)) for each in references]


def _embed(image: Image.Image, model: Dino) -> Embedding:
    """Embed the whole picture, and also its subject cut out, which leaves the scene aside."""
    whole = model.embed([image], patch_grid(image.size, PATCHES))
    saliency = _saliency(whole.patches[0])
    box = _find_subject(saliency)
    opacity = ((resized(saliency, image.size) - SCENE) / (SUBJECT - SCENE)).clip(0, 1)
    matte = Image.fromarray((opacity * 255).astype(np.uint8))
    alone = Image.composite(image, Image.new("RGB", image.size, "grey"), matte)
    crop = alone.crop(_square_around(box, image.size))
    close_up = model.embed([crop], patch_grid(crop.size, CLOSE_UP_PATCHES))
    vector = np.concatenate(
        [whole.whole[0] * WHOLE_SHARE**0.5, close_up.whole[0] * (1 - WHOLE_SHARE) ** 0.5]
    )
    return Embedding(vector.astype(float).round(5).tolist(), box)


def _saliency(patches: Grid) -> Grid:
    """How unlike the background each patch is, from 0 to 1.

    The background is taken to be whatever reaches at least two borders.
    """
    borders = (patches[0], patches[-1], patches[:, 0], patches[:, -1])
    likeness = np.sort([(patches @ border.T).max(axis=2) for border in borders], axis=0)
    saliency: Grid = local(1 - likeness[-2:].mean(axis=0), 1, "mean")
    spread = float(np.ptp(saliency))
    return (saliency - float(saliency.min())) / spread if spread else np.ones_like(saliency)


def _find_subject(saliency: Grid) -> list[float]:
    return regions(saliency >= SUBJECT, saliency, radius=1)[0].box


def _square_around(box: list[float], size: tuple[int, int]) -> tuple[int, int, int, int]:
    start, stop = np.reshape(box, (2, 2)) * size
    side = max(MARGIN * (stop - start).max(), SMALLEST_CLOSE_UP * min(size), 1)
    sides = np.minimum(round(side), size)
    left, top = np.clip((start + stop - sides) / 2, 0, size - sides).astype(int).tolist()
    return left, top, left + int(sides[0]), top + int(sides[1])
