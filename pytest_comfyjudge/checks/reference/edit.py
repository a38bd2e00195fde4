"""Whether an edit changed what its mask marks, and nothing else."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.case import Picture
from .alignment import AlignedPair, ShapeMismatch
from .changes import Change, Limits, alpha_change, find_change
from .difference import Difference
from .grids import bounds, local, regions
from .outpaint import is_outpaint, unfilled_border

AROUND_A_MASK = Limits(
    region=20, overall=10, gain=1.12, blur=2.2, sharpening=3.0, noise=14, cast=8, fading=1.4
)
"""These allow for a VAE's round trip, which moves fine detail and softens it."""
INSIDE_A_BORDER = replace(AROUND_A_MASK, gain=1.2)
"""An outpainting model redraws the whole picture, and Flux Fill fades it by a tenth."""
MOST_SOFTENING = 2.0
FEATHER_SHARE, FEATHER_PIXELS = 0.03, 16
"""The edit may reach the larger of these past the mask, where it is blended in."""
FAINT = 0.05
"""Below this share of its brightest value, a mask is black."""
LEAST_EDIT, LEAST_EDIT_PER_CONTRAST = 6.0, 0.1
"""An edit moves some spot by more than a VAE does, whose errors grow with the local contrast."""


def check_edit(
    picture: Picture, source: Picture, mask: Image.Image, tolerance: float
) -> Change | None:
    """What is wrong with the edit, if anything."""
    # Some tools drop a source's alpha channel and others composite it. Neither is an edit.
    forms = [source.pixels(), *([source.rgba().convert("RGB")] if source.rgba else [])]
    try:
        pairs = [AlignedPair.of(picture.pixels(), form) for form in forms]
    except ShapeMismatch as shapes:
        return Change("shape", str(shapes))
    if is_outpaint(mask) and (unfilled := unfilled_border(picture.pixels(), mask)):
        return unfilled
    findings = [_check_aligned(pair, mask, picture, source, tolerance) for pair in pairs]
    leak = findings[0][0] if all(leak for leak, _ in findings) else None
    unedited = next((unedited for _, unedited in findings if unedited), None)
    if leak and unedited:
        return replace(
            leak, description=f"{leak.description}, and nothing inside it: is the mask inverted?"
        )
    return leak or unedited


def _check_aligned(
    pair: AlignedPair, mask: Image.Image, picture: Picture, source: Picture, tolerance: float
) -> tuple[Change | None, Change | None]:
    """Two possible faults: a change outside the mask, and the lack of one inside it."""
    if mask.size == source.size:
        mask = mask.crop(pair.box)
    levels = np.asarray(mask)
    brightest = levels.max()
    inside = _cells(levels > brightest / 2, pair)
    cell = max(mask.size) / max(pair.grid)
    feather = round(max(FEATHER_PIXELS, FEATHER_SHARE * max(mask.size)) / cell)
    outside = _outside_feather(_cells(levels > FAINT * brightest, pair), feather)

    leak, drift = None, 0.0
    if outside.any():
        difference = Difference(pair, outside)
        limits = INSIDE_A_BORDER if is_outpaint(mask) else AROUND_A_MASK
        leak = (
            find_change(difference, limits.times(tolerance))
            or _blurred_region(difference, tolerance)
            or alpha_change(picture, source, tolerance, outside)
        )
        drift = 0.0 if leak else difference.overall
    leak = leak and replace(leak, description=f"outside the mask, {leak.description}")
    # On some frames of a clip the mask may be empty.
    return leak, _unedited(pair, inside, drift) if inside.any() else None


def _outside_feather(marked: NDArray[np.bool_], feather: int) -> NDArray[np.bool_]:
    """The cells that must not change. The feather narrows if it would cover all of them."""
    while feather and local(marked, feather, "max").all():
        feather //= 2
    return np.asarray(~local(marked, feather, "max"))


def _blurred_region(difference: Difference, tolerance: float) -> Change | None:
    """A part that has lost its detail, which leaves its mean colours much as they were."""
    softening, limit = difference.softening, MOST_SOFTENING**tolerance
    if softening.max() <= limit:
        return None
    found = regions(softening > limit**0.5, softening)[:1]
    measure = f"its edges there are {softening.max():.1f} times weaker; the limit is {limit:.1f}"
    return Change("blur", f"a region is blurred {found[0].place}", measure, found)


def _cells(pixels: NDArray[np.bool_], pair: AlignedPair) -> NDArray[np.bool_]:
    """The cells that hold any of these pixels, so that a thin stroke is not lost."""
    shares = Image.fromarray(pixels.astype(np.float32)).resize(pair.grid, Image.Resampling.BOX)
    return np.asarray(shares) > 0


def _unedited(pair: AlignedPair, inside: NDArray[np.bool_], drift: float) -> Change | None:
    difference = Difference(pair, inside)
    # A small mask fills only a small window.
    radius = int(np.clip(np.sqrt(inside.sum()) // 4, 0, 2))
    contrast = local(difference.theirs, 1, "max") - local(difference.theirs, 1, "min")
    moved = difference.averaged(difference.cells, radius)
    needed = (
        LEAST_EDIT + drift + LEAST_EDIT_PER_CONTRAST * local(contrast.max(axis=2), radius, "mean")
    )
    best = np.where(inside, moved - needed, -np.inf).argmax()
    if moved.flat[best] > needed.flat[best]:
        return None
    measure = (
        f"the most changed spot is off by {moved.flat[best]:.1f} levels of 255; "
        f"an edit there needs more than {needed.flat[best]:.1f}"
    )
    mask = bounds(inside)
    return Change("unchanged", f"nothing changed inside the mask {mask.place}", measure, [mask])
