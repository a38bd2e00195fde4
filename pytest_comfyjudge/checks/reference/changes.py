"""Whether a difference matters, and what kind of change made it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.case import Picture
from .grids import Grid, Region, around, regions
from .mismatch import Mismatch
from .overlay import MOST_DEGREES, MOST_ZOOM, SHIFT_PIXELS, SHIFT_SHARE, Overlay, reframing

EXPLAINED = 0.4
"""A change explains a difference when undoing it leaves at most this share."""
FAINTEST = 0.25
"""A mirror image or a swap that moves the mean cell by fewer levels is lost in rounding."""
MOST_OF_IT = 0.6
MOST_ALPHA = 16.0
"""In levels, in the worst region. No VAE or JPEG touches the alpha channel."""


@dataclass(frozen=True)
class Limits:
    local: float
    overall: float
    gain: float
    blur: float
    """The factor by which edges may weaken."""
    sharpening: float
    noise: float
    cast: float
    fading: float
    """The factor by which a region may lose colour. The whole picture is held to `gain`."""
    framing: float = 1.0
    """Multiplies the limits on a zoom, a turn and a shift."""

    def times(self, tolerance: float) -> "Limits":
        return Limits(
            self.local * tolerance,
            self.overall * tolerance,
            self.gain**tolerance,
            self.blur**tolerance,
            self.sharpening**tolerance,
            self.noise * tolerance,
            self.cast * tolerance,
            self.fading**tolerance,
            self.framing * tolerance,
        )


@dataclass(frozen=True)
class Alteration:
    kind: str
    story: str
    measure: str = ""
    """The figure that was past its limit, with that limit."""
    regions: Sequence[Region] = ()
    """Empty where all of the picture changed."""


def find_change(mismatch: Mismatch, limits: Limits) -> Alteration | None:
    if reframed := _reframed(mismatch, limits.framing):
        return reframed
    past = next(_past_limits(mismatch, limits), None)
    whole = _whole_change(mismatch, past is not None)
    if whole:
        measure = f"the mean colour is off by {mismatch.overall:.0f} levels of 255"
        return Alteration(*whole, past.measure if past else measure)
    return past


def alpha_change(
    picture: Picture, reference: Picture, tolerance: float, kept: NDArray[np.bool_] | None = None
) -> Alteration | None:
    """Their colours are compared on white, which cannot tell white from transparent."""
    if picture.alpha_digest == reference.alpha_digest:
        return None
    mismatch = Mismatch(Overlay.of(_alpha(picture), _alpha(reference)), kept)
    limit = MOST_ALPHA * tolerance
    if mismatch.worst <= limit:
        return None
    measure = _levels("the alpha of the worst region", mismatch.worst, limit)
    change = replace(in_regions(mismatch.regions(limit / 2), measure), kind="alpha")
    if not picture.rgba:
        return replace(change, story="its transparency is lost")
    if not reference.rgba:
        return replace(change, story="it has become transparent in part")
    return replace(change, story=f"its transparency changed {change.regions[0].place}")


def _alpha(picture: Picture) -> Image.Image:
    if not picture.rgba:
        return Image.new("RGB", picture.size, "white")
    return picture.rgba().getchannel("A").convert("RGB")


def in_regions(found: Sequence[Region], measure: str) -> Alteration:
    if sum(region.area for region in found) > MOST_OF_IT:
        return Alteration("content", "most of the picture changed", measure, found)
    first, *others = found
    story = f"a region changed {first.place} ({first.size} of the area)"
    return Alteration("region", story + f", and {len(others)} more" * bool(others), measure, found)


def _reframed(mismatch: Mismatch, tolerance: float) -> Alteration | None:
    """On a smooth picture it changes few levels, and still breaks what is laid over it."""
    overlay = mismatch.overlay
    if not (framing := reframing(overlay, mismatch.kept)):
        return None
    (across, down), degrees = framing.zoom, framing.degrees
    left, top, right, bottom = overlay.box
    # Of two shapes that differ a little, one may be a crop of the other.
    reshaped = abs(overlay.size[0] * (bottom - top) / (overlay.size[1] * (right - left)) - 1)
    zoom, most = max(across, down, key=abs), MOST_ZOOM * tolerance
    if abs(zoom) > most + reshaped:
        story = f"zoomed {'in' if zoom > 0 else 'out'} by {abs(across + down) / 2:.0%}"
        if abs(across - down) > abs(zoom) / 2:
            way = "in width" if zoom == across else "in height"
            story = f"{'stretched' if zoom > 0 else 'squeezed'} by {abs(zoom):.0%} {way}"
        measure = f"its scale is off by {abs(zoom):.1%}; the limit is {most:.1%}"
        return Alteration("zoom", story, measure)
    if abs(degrees) > (most := MOST_DEGREES * tolerance):
        measure = f"the limit is {most:g} degrees"
        return Alteration("rotation", f"rotated by {abs(degrees):.1f} degrees", measure)
    enlarged = overlay.size[0] / overlay.image.width
    pixels = max(SHIFT_PIXELS * enlarged, SHIFT_SHARE * max(overlay.size))
    if max(map(abs, framing.shift)) > (most := pixels * tolerance):
        return Alteration("shift", _shift(*framing.shift), f"the limit is {int(most)} px")
    return None


def _levels(what: str, value: float, limit: float) -> str:
    return f"{what} is off by {value:.1f} levels of 255; the limit is {limit:g}"


def _factor(what: str, value: float, limit: float) -> str:
    """`limit` is above 1, and holds either way."""
    limit = limit if value > 1 else 1 / limit
    return f"{what} {value:.2f} times the reference's; the limit is {limit:.2f}"


def _past_limits(mismatch: Mismatch, limits: Limits) -> Iterator[Alteration]:
    def too_far(factor: float) -> bool:
        return not 1 / limits.gain <= factor <= limits.gain

    worst, gain = mismatch.worst, mismatch.gain
    if worst > limits.local:
        found = mismatch.regions(max(limits.local / 2, worst / 8))
        yield in_regions(found, _levels("the worst region", worst, limits.local))
    if too_far(gain):
        measure = _factor("its brightness is", gain, limits.gain)
        yield Alteration("brightness", _brightness(gain), measure)
    if mismatch.overall > limits.overall:
        measure = _levels("the mean colour", mismatch.overall, limits.overall)
        yield Alteration("colour", "the colours changed throughout", measure)
    sharpness = mismatch.sharpness
    if sharpness < 1 / limits.blur:
        measure = _factor("the strength of its edges is", sharpness, limits.blur)
        yield Alteration("blur", "blurred throughout", measure)
    if mismatch.noise > limits.noise:
        measure = f"it has {mismatch.noise:.1f} levels more noise; the limit is {limits.noise:g}"
        yield Alteration("noise", "noisier throughout", measure)
    if sharpness > limits.sharpening:
        measure = _factor("the strength of its edges is", sharpness, limits.sharpening)
        yield Alteration("sharpness", "sharper throughout", measure)
    if too_far(saturation := mismatch.saturation):
        measure = _factor("its saturation is", saturation, limits.gain)
        yield Alteration("colour", _saturation(saturation), measure)
    if too_far(contrast := mismatch.contrast):
        story = f"the contrast {'fell' if contrast < 1 else 'rose'} throughout"
        yield Alteration("colour", story, _factor("its contrast is", contrast, limits.gain))
    if mismatch.cast > limits.cast:
        measure = _levels("the balance of its colours", mismatch.cast, limits.cast)
        yield Alteration("colour", "the colours have a cast throughout", measure)
    if (fading := mismatch.fading).max() > limits.fading:
        found = regions(fading > limits.fading**0.5, fading)[:1]
        measure = _factor("its saturation there is", 1 / fading.max(), limits.fading)
        yield Alteration("colour", f"the colours faded {found[0].place}", measure, found)


def _whole_change(mismatch: Mismatch, past_limits: bool) -> tuple[str, str] | None:
    """The change to the whole reference that best gives the image, if one does."""
    ours, kept = mismatch.ours, mismatch.kept

    def left_by(cells: Grid) -> float:
        return float(np.abs(ours - cells)[kept].mean())

    total = left_by(mismatch.theirs)
    if total < FAINTEST:
        return None
    # These are wrong however slight, as on a picture that is nearly symmetrical or nearly grey.
    groups = [_rearrangements(mismatch.theirs)]
    if past_limits:
        groups += [_adjustments(mismatch), _recolourings(mismatch)]
    for group in groups:
        left, kind, story = min((left_by(cells), kind, story) for kind, story, cells in group)
        if left < EXPLAINED * total:
            return kind, story
    return None


def _rearrangements(cells: Grid) -> Iterator[tuple[str, str, Grid]]:
    yield "mirror", "mirrored left to right", cells[:, ::-1]
    yield "mirror", "mirrored upside down", cells[::-1]
    for turns in (1, 2, 3) if cells.shape[0] == cells.shape[1] else (2,):
        yield "rotation", f"rotated by {90 * turns} degrees", np.rot90(cells, -turns)
    for order in list(permutations(range(3)))[1:]:
        story = f"the colour channels are swapped (RGB to {''.join('RGB'[n] for n in order)})"
        yield "channels", story, cells[..., order]


def _adjustments(mismatch: Mismatch) -> Iterator[tuple[str, str, Grid]]:
    ours, theirs, gain = mismatch.ours, mismatch.theirs, mismatch.gain
    lift = (ours - theirs)[mismatch.kept].mean()
    for cells in (theirs * gain, theirs + lift):
        yield "brightness", _brightness(gain), cells.clip(0, 255)
    grey = (theirs @ np.array([0.3, 0.59, 0.11], np.float32))[..., None]
    has, had = (float(each[mismatch.kept].mean()) for each in mismatch.colourfulness)
    left = has / max(had, 1)
    story = "the colours are gone" if left < 0.15 else _saturation(left)
    yield "colour", story, (grey + (theirs - grey) * left).clip(0, 255)
    if mismatch.sharpness < 0.5:
        for reach in (1, 2, 4, 8):
            yield "blur", "blurred throughout", around(theirs, reach, np.mean)


def _recolourings(mismatch: Mismatch) -> Iterator[tuple[str, str, Grid]]:
    """Any linear map of the colours: a tint, another contrast or saturation, a negative."""
    kept = mismatch.kept
    terms = np.dstack([mismatch.theirs, np.ones_like(kept, np.float32)])
    fitted = terms @ np.linalg.lstsq(terms[kept], mismatch.ours[kept])[0]
    # Any picture is near its own mean colour, so the fit must also follow what it shows.
    follows = fitted[kept].var(axis=0).sum() > 0.8 * mismatch.ours[kept].var(axis=0).sum()
    story = "the colours or the contrast changed throughout"
    yield "colour", story, fitted if follows else mismatch.theirs


def _brightness(gain: float) -> str:
    return f"{abs(gain - 1):.0%} {'darker' if gain < 1 else 'brighter'} throughout"


def _saturation(factor: float) -> str:
    return "the colours faded" if factor < 1 else "the colours are more saturated"


def _shift(right: int, down: int) -> str:
    steps = ((right, ("left", "right")), (down, ("up", "down")))
    return "shifted " + " and ".join(f"{abs(n)} px {way[n > 0]}" for n, way in steps if n)
