"""Whether an image is the same picture as its reference: all of it, or all but an edit.

Pixel statistics settle nearly every case. They cannot tell a detail that was drawn a little
differently, as on another GPU, from one that became something else, so there DINOv2 decides.
"""

import threading
from dataclasses import replace

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from PIL import Image

from ...core.case import Picture
from ...core.files import digest
from ...judges.contract import Store
from ...models.dino import Dino
from .changes import Alteration, Limits, alpha_change, find_change, in_regions
from .grids import Grid, around, bounds, patch_grid, regions, resized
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

AROUND_A_MASK = Limits(
    local=20, overall=10, gain=1.12, blur=2.2, sharpening=3.0, noise=14, cast=8, fading=1.4
)
"""A VAE moves fine detail, and softens it."""
MOST_SOFTENING = 2.0
FEATHER_SHARE, FEATHER_PIXELS = 0.03, 16
"""The edit may reach the larger of these past the mask, where it is blended in."""
FAINT = 0.05
"""Below this share of its brightest value, a mask is black."""
LEAST_EDIT, LEAST_EDIT_PER_CONTRAST = 6.0, 0.1
"""An edit moves some spot by more than a VAE does, whose errors grow with the local contrast."""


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


def check_edit(
    picture: Picture, source: Picture, mask: Image.Image, tolerance: float
) -> Alteration | None:
    """What is wrong with the edit, if anything."""
    # Some tools drop a source's alpha channel and others composite it. Neither is an edit.
    forms = [source.pixels(), *([source.rgba().convert("RGB")] if source.rgba else [])]
    try:
        overlays = [Overlay.of(picture.pixels(), form) for form in forms]
    except OtherShape as shapes:
        return Alteration("shape", str(shapes))
    findings = [_examine(overlay, mask, picture, source, tolerance) for overlay in overlays]
    leak = findings[0][0] if all(leak for leak, _ in findings) else None
    idle = next((idle for _, idle in findings if idle), None)
    if leak and idle:
        return replace(leak, story=f"{leak.story}, and nothing inside it: is the mask inverted?")
    return leak or idle


def _examine(
    overlay: Overlay, mask: Image.Image, picture: Picture, source: Picture, tolerance: float
) -> tuple[Alteration | None, Alteration | None]:
    """What changed outside the mask, and what says that nothing did inside."""
    if mask.size == source.size:
        mask = mask.crop(overlay.box)
    levels = np.asarray(mask)
    brightest = levels.max()
    inside = _cells(levels > brightest / 2, overlay)
    cell = max(mask.size) / max(overlay.grid)
    feather = round(max(FEATHER_PIXELS, FEATHER_SHARE * max(mask.size)) / cell)
    outside = _beyond(_cells(levels > FAINT * brightest, overlay), feather)

    leak, drift = None, 0.0
    if outside.any():
        mismatch = Mismatch(overlay, outside)
        leak = (
            find_change(mismatch, AROUND_A_MASK.times(tolerance))
            or _smear(mismatch, tolerance)
            or alpha_change(picture, source, tolerance, outside)
        )
        drift = 0.0 if leak else mismatch.overall
    leak = leak and replace(leak, story=f"outside the mask, {leak.story}")
    # On some frames of a clip the mask may be empty.
    return leak, _idle(overlay, inside, drift) if inside.any() else None


def _beyond(marked: NDArray[np.bool_], feather: int) -> NDArray[np.bool_]:
    """Where the feather would cover all that is to be kept, it narrows, or nothing would be."""
    while feather and around(marked, feather, np.max).all():
        feather //= 2
    outside: NDArray[np.bool_] = ~around(marked, feather, np.max)
    return outside


def _smear(mismatch: Mismatch, tolerance: float) -> Alteration | None:
    """A part that has lost its detail, which leaves its mean colours much as they were."""
    softening, limit = mismatch.softening, MOST_SOFTENING**tolerance
    if softening.max() <= limit:
        return None
    found = regions(softening > limit**0.5, softening)[:1]
    measure = f"its edges there are {softening.max():.1f} times weaker; the limit is {limit:.1f}"
    return Alteration("blur", f"a region is blurred {found[0].place}", measure, found)


def _cells(pixels: NDArray[np.bool_], overlay: Overlay) -> NDArray[np.bool_]:
    """Those that hold any of these pixels, so that a thin stroke is not lost."""
    shares = Image.fromarray(pixels.astype(np.float32)).resize(overlay.grid, Image.Resampling.BOX)
    return np.asarray(shares) > 0


def _idle(overlay: Overlay, inside: NDArray[np.bool_], drift: float) -> Alteration | None:
    mismatch = Mismatch(overlay, inside)
    # A small mask fills only a small window.
    reach = int(np.clip(np.sqrt(inside.sum()) // 4, 0, 2))
    contrast = around(mismatch.theirs, 1, np.max) - around(mismatch.theirs, 1, np.min)
    moved = mismatch.averaged(mismatch.cells, reach)
    needed = (
        LEAST_EDIT + drift + LEAST_EDIT_PER_CONTRAST * around(contrast.max(axis=2), reach, np.mean)
    )
    best = np.where(inside, moved - needed, -np.inf).argmax()
    if moved.flat[best] > needed.flat[best]:
        return None
    measure = (
        f"the most changed spot is off by {moved.flat[best]:.1f} levels of 255; "
        f"an edit there needs more than {needed.flat[best]:.1f}"
    )
    mask = bounds(inside)
    return Alteration("unchanged", f"nothing changed inside the mask {mask.place}", measure, [mask])
