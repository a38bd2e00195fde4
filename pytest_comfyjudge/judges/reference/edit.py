"""Whether an edit stayed inside its mask, and did something there."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .changes import Change, Limits, find_change
from .difference import Difference
from .grids import around
from .original import Original
from .pair import OtherShape, Pair
from .places import bounds, regions

LIMITS = Limits(local=20, overall=10, gain=1.12, blur=2.2, sharpening=3.0, noise=14)
"""Around the mask. A VAE moves fine detail, and softens it."""
MOST_SOFTENING = 2.0
FEATHER_SHARE, FEATHER_PIXELS = 0.03, 16
"""The edit may reach the larger of these past the mask, where it is blended in."""
FAINT = 0.05
"""Below this share of its brightest value, a mask is black."""
LEAST_EDIT, LEAST_EDIT_PER_CONTRAST = 6.0, 0.1
"""An edit moves some spot by more than a VAE does, whose errors grow with the local contrast."""


def check(
    image: Image.Image, source: Original, mask: Image.Image, tolerance: float
) -> Change | None:
    """What is wrong with the edit, if anything."""
    # Some tools drop a source's alpha channel and others composite it. Neither is an edit.
    forms = [source.pixels(), *filter(None, [source.opaque])]
    try:
        pairs = [Pair.of(image, form) for form in forms]
    except OtherShape as shapes:
        return Change("shape", str(shapes))
    findings = [_examine(pair, mask, source.size, tolerance) for pair in pairs]
    leak = findings[0][0] if all(leak for leak, _ in findings) else None
    idle = next((idle for _, idle in findings if idle), None)
    if leak and idle:
        return replace(leak, story=f"{leak.story}, and nothing inside it: is the mask inverted?")
    return leak or idle


def _examine(
    pair: Pair, mask: Image.Image, source_size: tuple[int, int], tolerance: float
) -> tuple[Change | None, Change | None]:
    """What changed outside the mask, and what says that nothing did inside."""
    if mask.size == source_size:
        mask = mask.crop(pair.box)
    levels = np.asarray(mask)
    brightest = levels.max()
    inside = _cells(levels > brightest / 2, pair)
    cell = max(mask.size) / max(pair.grid)
    feather = round(max(FEATHER_PIXELS, FEATHER_SHARE * max(mask.size)) / cell)
    outside = _beyond(_cells(levels > FAINT * brightest, pair), feather)

    leak, drift = None, 0.0
    if outside.any():
        difference = Difference(pair, outside)
        leak = find_change(difference, LIMITS.times(tolerance)) or _smear(difference, tolerance)
        drift = 0.0 if leak else difference.overall
    leak = leak and replace(leak, story=f"outside the mask, {leak.story}")
    # On some frames of a clip the mask may be empty.
    return leak, _idle(pair, inside, drift) if inside.any() else None


def _beyond(marked: NDArray[np.bool_], feather: int) -> NDArray[np.bool_]:
    """Where the feather would cover all that is to be kept, it narrows, or nothing would be."""
    while feather and around(marked, feather, np.max).all():
        feather //= 2
    outside: NDArray[np.bool_] = ~around(marked, feather, np.max)
    return outside


def _smear(difference: Difference, tolerance: float) -> Change | None:
    """A part that has lost its detail, which leaves its mean colours much as they were."""
    softening, limit = difference.softening, MOST_SOFTENING**tolerance
    if softening.max() <= limit:
        return None
    found = regions(softening > limit**0.5, softening)[:1]
    measure = f"its edges there are {softening.max():.1f} times weaker; the limit is {limit:.1f}"
    return Change("blur", f"a region is blurred {found[0].place}", measure, found)


def _cells(pixels: NDArray[np.bool_], pair: Pair) -> NDArray[np.bool_]:
    """Those that hold any of these pixels, so that a thin stroke is not lost."""
    shares = Image.fromarray(pixels.astype(np.float32)).resize(pair.grid, Image.Resampling.BOX)
    return np.asarray(shares) > 0


def _idle(pair: Pair, inside: NDArray[np.bool_], drift: float) -> Change | None:
    difference = Difference(pair, inside)
    # A small mask fills only a small window.
    reach = int(np.clip(np.sqrt(inside.sum()) // 4, 0, 2))
    contrast = around(difference.theirs, 1, np.max) - around(difference.theirs, 1, np.min)
    moved = difference.averaged(difference.cells, reach)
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
    place = bounds(inside)
    return Change("unchanged", f"nothing changed inside the mask {place.place}", measure, [place])
