"""Whether a difference matters, and what kind of change made it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from .difference import Difference
from .grids import Grid, around
from .places import Region

EXPLAINED = 0.4
"""A change explains a difference when undoing it leaves at most this share."""
FAINTEST = 0.25
"""A mirror image or a swap that moves the mean cell by fewer levels is lost in rounding."""
MOST_OF_IT = 0.6


@dataclass(frozen=True)
class Limits:
    local: float
    overall: float
    gain: float
    blur: float
    """The factor by which edges may weaken."""
    sharpening: float
    noise: float

    def times(self, tolerance: float) -> "Limits":
        return Limits(
            self.local * tolerance,
            self.overall * tolerance,
            self.gain**tolerance,
            self.blur**tolerance,
            self.sharpening**tolerance,
            self.noise * tolerance,
        )


@dataclass(frozen=True)
class Change:
    kind: str
    story: str
    measure: str = ""
    """The figure that was past its limit, with that limit."""
    regions: Sequence[Region] = ()
    """Empty where all of the picture changed."""


def find_change(difference: Difference, limits: Limits) -> Change | None:
    past = next(_past_limits(difference, limits), None)
    whole = _whole_change(difference, past is not None)
    if whole:
        measure = f"the mean colour is off by {difference.overall:.0f} levels of 255"
        return Change(*whole, past.measure if past else measure)
    return past


def in_regions(found: Sequence[Region], measure: str) -> Change:
    if sum(region.area for region in found) > MOST_OF_IT:
        return Change("content", "most of the picture changed", measure, found)
    first, *others = found
    story = f"a region changed {first.place} ({first.size} of the area)"
    return Change("region", story + f", and {len(others)} more" * bool(others), measure, found)


def _past_limits(difference: Difference, limits: Limits) -> Iterator[Change]:
    def levels(what: str, value: float, limit: float) -> str:
        return f"{what} is off by {value:.1f} levels of 255; the limit is {limit:g}"

    def factor(what: str, value: float, limit: float) -> str:
        return f"{what} {value:.2f} times the reference's; the limit is {limit:.2f}"

    worst, gain = difference.worst, difference.gain
    if worst > limits.local:
        found = difference.regions(max(limits.local / 2, worst / 8))
        yield in_regions(found, levels("the worst region", worst, limits.local))
    if not 1 / limits.gain <= gain <= limits.gain:
        limit = limits.gain if gain > 1 else 1 / limits.gain
        yield Change("brightness", _brightness(gain), factor("its brightness is", gain, limit))
    if difference.overall > limits.overall:
        measure = levels("the mean colour", difference.overall, limits.overall)
        yield Change("colour", "the colours changed throughout", measure)
    sharpness = difference.sharpness
    if sharpness < 1 / limits.blur:
        measure = factor("the strength of its edges is", sharpness, 1 / limits.blur)
        yield Change("blur", "blurred throughout", measure)
    if difference.noise > limits.noise:
        measure = f"it has {difference.noise:.1f} levels more noise; the limit is {limits.noise:g}"
        yield Change("noise", "noisier throughout", measure)
    if sharpness > limits.sharpening:
        measure = factor("the strength of its edges is", sharpness, limits.sharpening)
        yield Change("sharpness", "sharper throughout", measure)


def _whole_change(difference: Difference, past_limits: bool) -> tuple[str, str] | None:
    """The change to the whole reference that best gives the image, if one does."""
    ours, kept = difference.ours, difference.kept

    def left_by(cells: Grid) -> float:
        return float(np.abs(ours - cells)[kept].mean())

    total = left_by(difference.theirs)
    if total < FAINTEST:
        return None
    # These are wrong however slight, as on a picture that is nearly symmetrical or nearly grey.
    groups = [_rearrangements(difference.theirs)]
    if past_limits:
        if moved := difference.pair.moved:
            return "shift", _shift(*moved)
        groups += [_adjustments(difference), _recolourings(difference)]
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


def _adjustments(difference: Difference) -> Iterator[tuple[str, str, Grid]]:
    ours, theirs, gain = difference.ours, difference.theirs, difference.gain
    lift = (ours - theirs)[difference.kept].mean()
    for cells in (theirs * gain, theirs + lift):
        yield "brightness", _brightness(gain), cells.clip(0, 255)
    grey = theirs @ np.array([0.3, 0.59, 0.11], np.float32)
    yield "colour", "the colours are gone", grey[..., None]
    if difference.sharpness < 0.5:
        for reach in (1, 2, 4, 8):
            yield "blur", "blurred throughout", around(theirs, reach, np.mean)


def _recolourings(difference: Difference) -> Iterator[tuple[str, str, Grid]]:
    """Any linear map of the colours: a tint, another contrast or saturation, a negative."""
    kept = difference.kept
    terms = np.dstack([difference.theirs, np.ones_like(kept, np.float32)])
    fitted = terms @ np.linalg.lstsq(terms[kept], difference.ours[kept])[0]
    # Any picture is near its own mean colour, so the fit must also follow what it shows.
    follows = fitted[kept].var(axis=0).sum() > 0.8 * difference.ours[kept].var(axis=0).sum()
    story = "the colours or the contrast changed throughout"
    yield "colour", story, fitted if follows else difference.theirs


def _brightness(gain: float) -> str:
    return f"{abs(gain - 1):.0%} {'darker' if gain < 1 else 'brighter'} throughout"


def _shift(right: int, down: int) -> str:
    steps = ((right, ("left", "right")), (down, ("up", "down")))
    return "shifted " + " and ".join(f"{abs(n)} px {way[n > 0]}" for n, way in steps if n)
