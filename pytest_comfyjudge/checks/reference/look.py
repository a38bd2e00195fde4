"""Whether an image is the same picture as its reference.

Pixel statistics settle nearly every case. They cannot tell a detail that was drawn a little
differently, as on another GPU, from one that became something else, so there DINOv2 decides.
"""

import threading
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from ...core.case import Picture
from ...core.files import digest
from ...judges.contract import Store
from ...models.dino import Dino
from .alignment import AlignedPair, ShapeMismatch
from .changes import Change, Limits, alpha_change, find_change, in_regions
from .difference import Difference
from .grids import local, patch_grid, regions, resized
from .original import Original

LIMITS = Limits(
    region=36, overall=8, gain=1.12, blur=1.5, sharpening=2.5, noise=11, cast=8, fading=1.4
)
NOISE = 6.0
"""A region that is off by fewer levels than this has not changed, whatever the model sees in it."""
MOST_DISTANCE = 0.3
"""The limit on the cosine distance of DINOv2's patches, averaged over three by three."""
PATCHES = 24
MOST_SHRINKING = 4
"""Two sizes are compared at the smaller one, so without this limit a thumbnail would pass."""


def compare(
    picture: Picture, reference: Original, tolerance: float, model: Dino, cache: Store
) -> Change | None:
    """What has changed, if anything that matters."""
    if change := _other_size(picture, reference):
        return change
    try:
        alpha = None if reference.flattened else alpha_change(picture, reference, tolerance)
        # A mirrored cutout also has another alpha, but the mirroring is what should be reported.
        if picture.digest == reference.digest or (alpha and not (picture.rgba and reference.rgba)):
            return alpha
        return _visible_change(picture, reference, tolerance, model, cache) or alpha
    except ShapeMismatch as shapes:
        return Change("shape", str(shapes))


def _visible_change(
    picture: Picture, reference: Original, tolerance: float, model: Dino, cache: Store
) -> Change | None:
    difference = Difference(AlignedPair.of(picture.pixels(), reference.pixels()))
    change = find_change(difference, LIMITS.times(tolerance))
    uncertain = difference.windowed > NOISE * tolerance
    if change or not uncertain.any():
        return change

    key = digest("look 1", model.fingerprint(), picture.digest, reference.digest)
    if (stored := cache.get(key)) is None:
        stored = _distances(difference.pair, reference, model).astype(float).round(4).tolist()
        cache.put(key, stored)
    distances = resized(np.array(stored), difference.pair.grid) * uncertain
    limit = MOST_DISTANCE * tolerance
    if distances.max() <= limit:
        return None
    measure = (
        f"DINOv2's distance in the worst region is {distances.max():.2f}; the limit is {limit:g}"
    )
    return in_regions(regions(distances > limit, distances), measure)


def _other_size(picture: Picture, reference: Original) -> Change | None:
    """An approved picture must keep its size. Any other reference may have another one."""
    sizes = "its size is {}x{}, not {}x{}".format(*picture.size, *reference.size)
    if reference.approved and picture.size != reference.size:
        return Change("size", sizes)
    if max(picture.size) * MOST_SHRINKING < max(reference.size):
        return Change("size", f"it is over {MOST_SHRINKING} times smaller: {sizes}")
    return None


@cached(
    LRUCache(16),
    key=lambda pair, digest, model: (digest, model, pair.box, pair.reference.size),
    condition=threading.Condition(),
)
def _reference_patches(pair: AlignedPair, digest: str, model: Dino) -> Any:
    grid = patch_grid(pair.image.size, PATCHES)
    return model.embed([pair.reference], grid).patches[0]


def _distances(pair: AlignedPair, reference: Picture, model: Dino) -> Any:
    ours = model.embed([pair.image], patch_grid(pair.image.size, PATCHES)).patches[0]
    cosines = (ours * _reference_patches(pair, reference.digest, model)).sum(axis=2)
    return 1 - local(cosines, 1, "mean")
