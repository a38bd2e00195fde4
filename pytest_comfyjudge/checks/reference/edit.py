"""Whether an edit changed what its mask marks, and nothing else."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.case import Picture
from .changes import Alteration, Limits, alpha_change, find_change
from .grids import around, bounds, regions
from .mismatch import Mismatch
from .outpaint import is_outpaint, unfilled_border
from .overlay import OtherShape, Overlay

AROUND_A_MASK = Limits(
    local=20, overall=10, gain=1.12, blur=2.2, sharpening=3.0, noise=14, cast=8, fading=1.4
)
"""A VAE moves fine detail, and softens it."""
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
) -> Alteration | None:
    """What is wrong with the edit, if anything."""
    # Some tools drop a source's alpha channel and others composite it. Neither is an edit.
    forms = [source.pixels(), *([source.rgba().convert("RGB")] if source.rgba else [])]
    try:
        overlays = [Overlay.of(picture.pixels(), form) for form in forms]
    except OtherShape as shapes:
        return Alteration("shape", str(shapes))
    if is_outpaint(mask) and (unfilled := unfilled_border(picture.pixels(), mask)):
        return unfilled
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
        limits = INSIDE_A_BORDER if is_outpaint(mask) else AROUND_A_MASK
        leak = (
            find_change(mismatch, limits.times(tolerance))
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
