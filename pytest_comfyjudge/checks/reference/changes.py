"""Whether a difference is past its limits, and what kind of change caused it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.case import Picture
from .alignment import MOST_DEGREES, MOST_ZOOM, SHIFT_PIXELS, SHIFT_SHARE, AlignedPair, reframing
from .difference import Difference
from .grids import Grid, Region, local, regions

EXPLAINED = 0.4
"""A change explains a difference when undoing it leaves at most this share."""
FAINTEST = 0.25
"""A mirror image or a swap that moves the mean cell by fewer levels is lost in rounding."""
LARGEST_REGIONS = 0.6
"""Regions that cover more than this share are reported as a change of the whole picture."""
MOST_ALPHA = 16.0
"""The limit for alpha, in levels. It is strict, since no VAE or JPEG touches that channel."""


@dataclass(frozen=True)
class Limits:
    """How far an image may differ from its reference. See `Difference` for each statistic."""

    region: float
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
            self.region * tolerance,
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
class Change:
    """A change that is past its limit."""

    kind: str
    description: str
    measure: str = ""
    """The figure that was past its limit, with that limit."""
    regions: Sequence[Region] = ()
    """Empty where all of the picture changed."""


def find_change(difference: Difference, limits: Limits) -> Change | None:
    if reframed := _reframed(difference, limits.framing):
        return reframed
    past = next(_past_limits(difference, limits), None)
    whole = _whole_change(difference, past is not None)
    if whole:
        measure = f"the mean colour is off by {difference.overall:.0f} levels of 255"
        return Change(*whole, past.measure if past else measure)
    return past


def alpha_change(
    picture: Picture, reference: Picture, tolerance: float, kept: NDArray[np.bool_] | None = None
) -> Change | None:
    """Compare the alpha channels. Colours are compared on white, which hides such a change."""
    if picture.alpha_digest == reference.alpha_digest:
        return None
    difference = Difference(AlignedPair.of(_alpha(picture), _alpha(reference)), kept)
    limit = MOST_ALPHA * tolerance
    if difference.worst <= limit:
        return None
    measure = _levels("the alpha of the worst region", difference.worst, limit)
    change = replace(in_regions(difference.regions(limit / 2), measure), kind="alpha")
    if not picture.rgba:
        return replace(change, description="its transparency is lost")
    if not reference.rgba:
        return replace(change, description="it has become transparent in part")
    return replace(change, description=f"its transparency changed {change.regions[0].place}")


def _alpha(picture: Picture) -> Image.Image:
    if not picture.rgba:
        return Image.new("RGB", picture.size, "white")
    return picture.rgba().getchannel("A").convert("RGB")


def in_regions(found: Sequence[Region], measure: str) -> Change:
    if sum(region.area for region in found) > LARGEST_REGIONS:
        return Change("content", "most of the picture changed", measure, found)
    first, *others = found
    description = f"a region changed {first.place} ({first.size} of the area)"
    return Change(
        "region", description + f", and {len(others)} more" * bool(others), measure, found
    )


def _reframed(difference: Difference, tolerance: float) -> Change | None:
    """A zoom, a turn or a shift. It matters even on a smooth picture, where few levels change."""
    pair = difference.pair
    if not (framing := reframing(pair, difference.kept)):
        return None
    (across, down), degrees = framing.zoom, framing.degrees
    left, top, right, bottom = pair.box
    # Of two shapes that differ a little, one may be a crop of the other.
    reshaped = abs(pair.size[0] * (bottom - top) / (pair.size[1] * (right - left)) - 1)
    zoom, most = max(across, down, key=abs), MOST_ZOOM * tolerance
    if abs(zoom) > most + reshaped:
        description = f"zoomed {'in' if zoom > 0 else 'out'} by {abs(across + down) / 2:.0%}"
        if abs(across - down) > abs(zoom) / 2:
            way = "in width" if zoom == across else "in height"
            description = f"{'stretched' if zoom > 0 else 'squeezed'} by {abs(zoom):.0%} {way}"
        measure = f"its scale is off by {abs(zoom):.1%}; the limit is {most:.1%}"
        return Change("zoom", description, measure)
    if abs(degrees) > (most := MOST_DEGREES * tolerance):
        measure = f"the limit is {most:g} degrees"
        return Change("rotation", f"rotated by {abs(degrees):.1f} degrees", measure)
    enlarged = pair.size[0] / pair.image.width
    pixels = max(SHIFT_PIXELS * enlarged, SHIFT_SHARE * max(pair.size))
    if max(map(abs, framing.shift)) > (most := pixels * tolerance):
        return Change("shift", _shift(*framing.shift), f"the limit is {int(most)} px")
    return None


def _levels(what: str, value: float, limit: float) -> str:
    return f"{what} is off by {value:.1f} levels of 255; the limit is {limit:g}"


def _factor(what: str, value: float, limit: float) -> str:
    """Describe a ratio. `limit` is above 1, and its inverse is the lower limit."""
    limit = limit if value > 1 else 1 / limit
    return f"{what} {value:.2f} times the reference's; the limit is {limit:.2f}"


def _past_limits(difference: Difference, limits: Limits) -> Iterator[Change]:
    def too_far(factor: float) -> bool:
        return not 1 / limits.gain <= factor <= limits.gain

    worst, gain = difference.worst, difference.gain
    if worst > limits.region:
        found = difference.regions(max(limits.region / 2, worst / 8))
        yield in_regions(found, _levels("the worst region", worst, limits.region))
    if too_far(gain):
        measure = _factor("its brightness is", gain, limits.gain)
        yield Change("brightness", _brightness(gain), measure)
    if difference.overall > limits.overall:
        measure = _levels("the mean colour", difference.overall, limits.overall)
        yield Change("colour", "the colours changed throughout", measure)
    sharpness = difference.sharpness
    if sharpness < 1 / limits.blur:
        measure = _factor("the strength of its edges is", sharpness, limits.blur)
        yield Change("blur", "blurred throughout", measure)
    if difference.noise > limits.noise:
        measure = f"it has {difference.noise:.1f} levels more noise; the limit is {limits.noise:g}"
        yield Change("noise", "noisier throughout", measure)
    if sharpness > limits.sharpening:
        measure = _factor("the strength of its edges is", sharpness, limits.sharpening)
        yield Change("sharpness", "sharper throughout", measure)
    if too_far(saturation := difference.saturation):
        measure = _factor("its saturation is", saturation, limits.gain)
        yield Change("colour", _saturation(saturation), measure)
    if too_far(contrast := difference.contrast):
        description = f"the contrast {'fell' if contrast < 1 else 'rose'} throughout"
        yield Change("colour", description, _factor("its contrast is", contrast, limits.gain))
    if difference.cast > limits.cast:
        measure = _levels("the balance of its colours", difference.cast, limits.cast)
        yield Change("colour", "the colours have a cast throughout", measure)
    if (fading := difference.fading).max() > limits.fading:
        found = regions(fading > limits.fading**0.5, fading)[:1]
        measure = _factor("its saturation there is", 1 / fading.max(), limits.fading)
        yield Change("colour", f"the colours faded {found[0].place}", measure, found)


def _whole_change(difference: Difference, past_limits: bool) -> tuple[str, str] | None:
    """The global change, such as a flip or a tint, that best explains the difference, if any."""
    ours, kept = difference.ours, difference.kept

    def residual(cells: Grid) -> float:
        return float(np.abs(ours - cells)[kept].mean())

    total = residual(difference.theirs)
    if total < FAINTEST:
        return None
    # A flip or a channel swap fails even within the limits, as on a nearly symmetrical picture.
    groups = [_rearrangements(difference.theirs)]
    if past_limits:
        groups += [_adjustments(difference), _recolourings(difference)]
    for group in groups:
        rest, kind, description = min(
            (residual(cells), kind, description) for kind, description, cells in group
        )
        if rest < EXPLAINED * total:
            return kind, description
    return None


def _rearrangements(cells: Grid) -> Iterator[tuple[str, str, Grid]]:
    yield "mirror", "mirrored left to right", cells[:, ::-1]
    yield "mirror", "mirrored upside down", cells[::-1]
    for turns in (1, 2, 3) if cells.shape[0] == cells.shape[1] else (2,):
        yield "rotation", f"rotated by {90 * turns} degrees", np.rot90(cells, -turns)
    for order in list(permutations(range(3)))[1:]:
        description = f"the colour channels are swapped (RGB to {''.join('RGB'[n] for n in order)})"
        yield "channels", description, cells[..., order]


def _adjustments(difference: Difference) -> Iterator[tuple[str, str, Grid]]:
    ours, theirs, gain = difference.ours, difference.theirs, difference.gain
    lift = (ours - theirs)[difference.kept].mean()
    for cells in (theirs * gain, theirs + lift):
        yield "brightness", _brightness(gain), cells.clip(0, 255)
    grey = (theirs @ np.array([0.3, 0.59, 0.11], np.float32))[..., None]
    has, had = (float(each[difference.kept].mean()) for each in difference.colourfulness)
    left = has / max(had, 1)
    description = "the colours are gone" if left < 0.15 else _saturation(left)
    yield "colour", description, (grey + (theirs - grey) * left).clip(0, 255)
    if difference.sharpness < 0.5:
        for radius in (1, 2, 4, 8):
            yield "blur", "blurred throughout", local(theirs, radius, "mean")


def _recolourings(difference: Difference) -> Iterator[tuple[str, str, Grid]]:
    """Any linear map of the colours: a tint, another contrast or saturation, a negative."""
    kept = difference.kept
    terms = np.dstack([difference.theirs, np.ones_like(kept, np.float32)])
    fitted = terms @ np.linalg.lstsq(terms[kept], difference.ours[kept])[0]
    # A constant colour fits any picture roughly, so the fit must explain its variance too.
    follows = fitted[kept].var(axis=0).sum() > 0.8 * difference.ours[kept].var(axis=0).sum()
    description = "the colours or the contrast changed throughout"
    yield "colour", description, fitted if follows else difference.theirs


def _brightness(gain: float) -> str:
    return f"{abs(gain - 1):.0%} {'darker' if gain < 1 else 'brighter'} throughout"


def _saturation(factor: float) -> str:
    return "the colours faded" if factor < 1 else "the colours are more saturated"


def _shift(right: int, down: int) -> str:
    steps = ((right, ("left", "right")), (down, ("up", "down")))
    return "shifted " + " and ".join(f"{abs(n)} px {way[n > 0]}" for n, way in steps if n)
