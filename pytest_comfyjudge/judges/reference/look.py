"""Whether an image is the same picture as its reference, give or take noise.

Pixel statistics settle nearly every case. They cannot tell a detail that was drawn a little
differently, as on another GPU, from one that became something else, so there DINOv2 decides.
"""

import numpy as np

from ...core.case import Picture
from ...core.hashing import digest
from ...models.dino import Dino
from ..contract import Store
from .changes import Change, Limits, find_change, in_regions
from .difference import Difference
from .grids import Grid, around, patch_grid, resized
from .original import Original
from .pair import OtherShape, Pair
from .places import regions
from .recent import Recent

LIMITS = Limits(local=36, overall=8, gain=1.12, blur=1.5, sharpening=2.5, noise=11)
NOISE = 6.0
"""A region that is off by fewer levels than this has not changed, whatever the model sees in it."""
MOST_DISTANCE = 0.3
"""One minus the cosine of DINOv2's patches, averaged over three by three of them."""
PATCHES = 24
MOST_SHRINKING = 4
"""Two sizes are compared at the smaller one, where a thumbnail would hide all that it has lost."""

_references = Recent[Grid](16)


def compare(
    picture: Picture, reference: Original, tolerance: float, model: Dino, cache: Store
) -> Change | None:
    """What has changed, if anything that matters."""
    if picture.digest == reference.digest:
        return None
    if change := _other_size(picture, reference):
        return change
    try:
        difference = Difference(Pair.of(picture.pixels(), reference.pixels()))
    except OtherShape as shapes:
        return Change("shape", str(shapes))
    change = find_change(difference, LIMITS.times(tolerance))
    doubtful = difference.local > NOISE * tolerance
    if change or not doubtful.any():
        return change

    key = digest("look 1", model.fingerprint(), picture.digest, reference.digest)
    if (stored := cache.get(key)) is None:
        stored = _distances(difference.pair, reference, model).astype(float).round(4).tolist()
        cache.put(key, stored)
    distances = resized(np.array(stored), difference.pair.grid) * doubtful
    limit = MOST_DISTANCE * tolerance
    if distances.max() <= limit:
        return None
    measure = (
        f"DINOv2's distance in the worst region is {distances.max():.2f}; the limit is {limit:g}"
    )
    return in_regions(regions(distances > limit, distances), measure)


def _other_size(picture: Picture, reference: Original) -> Change | None:
    """A reference may be an upscaler's input. An approved picture is the same test's output."""
    sizes = "its size is {}x{}, not {}x{}".format(*picture.size, *reference.size)
    if reference.approved and picture.size != reference.size:
        return Change("size", sizes)
    if max(picture.size) * MOST_SHRINKING < max(reference.size):
        return Change("size", f"it is over {MOST_SHRINKING} times smaller: {sizes}")
    return None


def _distances(pair: Pair, reference: Picture, model: Dino) -> Grid:
    grid = patch_grid(pair.image.size, PATCHES)
    theirs = _references.get(
        (model, reference.digest, pair.box, pair.reference.size),
        lambda: model.embed([pair.reference], grid).patches[0],
    )
    cosines = (model.embed([pair.image], grid).patches[0] * theirs).sum(axis=2)
    distances: Grid = 1 - around(cosines, 1, np.mean)
    return distances
