"""Whether an image is the same picture as its reference.

Pixel statistics settle nearly every case. They cannot tell a detail that was drawn a little
differently, as on another GPU, from one that became something else, so there DINOv2 decides.
"""

import threading

import numpy as np
from cachetools import LRUCache, cached

from ...core.case import Picture
from ...core.files import digest
from ...judges.contract import Store
from ...models.dino import Dino
from .changes import Alteration, Limits, alpha_change, find_change, in_regions
from .grids import Grid, around, patch_grid, regions, resized
from .mismatch import Mismatch
from .original import Original
from .overlay import OtherShape, Overlay

LIMITS = Limits(
    local=36, overall=8, gain=1.12, blur=1.5, sharpening=2.5, noise=11, cast=8, fading=1.4
)
NOISE = 6.0
"""A region that is off by fewer levels than this has not changed, whatever the model sees in it."""
MOST_DISTANCE = 0.3
"""One minus the cosine of DINOv2's patches, averaged over three by three of them."""
PATCHES = 24
MOST_SHRINKING = 4
"""Two sizes are compared at the smaller one, where a thumbnail would hide all that it has lost."""


def compare(
    picture: Picture, reference: Original, tolerance: float, model: Dino, cache: Store
) -> Alteration | None:
    """What has changed, if anything that matters."""
    if change := _other_size(picture, reference):
        return change
    try:
        alpha = None if reference.flattened else alpha_change(picture, reference, tolerance)
        # A mirrored cutout has another alpha too, but that is not its story.
        if picture.digest == reference.digest or (alpha and not (picture.rgba and reference.rgba)):
            return alpha
        return _visible_change(picture, reference, tolerance, model, cache) or alpha
    except OtherShape as shapes:
        return Alteration("shape", str(shapes))


def _visible_change(
    picture: Picture, reference: Original, tolerance: float, model: Dino, cache: Store
) -> Alteration | None:
    mismatch = Mismatch(Overlay.of(picture.pixels(), reference.pixels()))
    change = find_change(mismatch, LIMITS.times(tolerance))
    doubtful = mismatch.local > NOISE * tolerance
    if change or not doubtful.any():
        return change

    key = digest("look 1", model.fingerprint(), picture.digest, reference.digest)
    if (stored := cache.get(key)) is None:
        stored = _distances(mismatch.overlay, reference, model).astype(float).round(4).tolist()
        cache.put(key, stored)
    distances = resized(np.array(stored), mismatch.overlay.grid) * doubtful
    limit = MOST_DISTANCE * tolerance
    if distances.max() <= limit:
        return None
    measure = (
        f"DINOv2's distance in the worst region is {distances.max():.2f}; the limit is {limit:g}"
    )
    return in_regions(regions(distances > limit, distances), measure)


def _other_size(picture: Picture, reference: Original) -> Alteration | None:
    """A reference may be an upscaler's input. An approved picture is the same test's output."""
    sizes = "its size is {}x{}, not {}x{}".format(*picture.size, *reference.size)
    if reference.approved and picture.size != reference.size:
        return Alteration("size", sizes)
    if max(picture.size) * MOST_SHRINKING < max(reference.size):
        return Alteration("size", f"it is over {MOST_SHRINKING} times smaller: {sizes}")
    return None


@cached(
    LRUCache(16),
    key=lambda overlay, digest, model: (digest, model, overlay.box, overlay.reference.size),
    condition=threading.Condition(),
)
def _reference_patches(overlay: Overlay, digest: str, model: Dino) -> Grid:
    grid = patch_grid(overlay.image.size, PATCHES)
    patches: Grid = model.embed([overlay.reference], grid).patches[0]
    return patches


def _distances(overlay: Overlay, reference: Picture, model: Dino) -> Grid:
    ours = model.embed([overlay.image], patch_grid(overlay.image.size, PATCHES)).patches[0]
    cosines = (ours * _reference_patches(overlay, reference.digest, model)).sum(axis=2)
    distances: Grid = 1 - around(cosines, 1, np.mean)
    return distances
