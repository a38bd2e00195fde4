"""`tileable=True`: opposite edges meet as well as the picture's own neighbouring rows do.

The place where the edges meet is measured like each boundary between two columns inside the
picture. It is no seam if it does not stand out, or if some boundary inside looks the same, as the
edge of a mortar joint does in a brick wall. An even pattern must also keep its spacing there.
"""

from typing import TYPE_CHECKING

from ..core.errors import JudgeError
from ..core.opinion import Advice, Opinion
from ..core.sample import Sample
from ..judges.contract import Batch, Check
from ..settings.kinds import SWITCH
from ..settings.option import Option
from ..settings.table import CHECKS, Settings

if TYPE_CHECKING:
    from PIL import Image

    from .reference.grids import Grid

COLUMNS, ROWS = 256, 128
"""A larger picture is averaged down to about this, which hides what a codec does at its edges."""
SMALLEST = 8
USUAL_FACTOR, USUAL_LEVELS = 2.0, 1.0
"""A step within this factor of the median boundary's, plus these levels, does not stand out."""
STRONGER, WEAKER, ALIKE_LEVELS = 1.3, 2.0, 0.7
"""How far the edges' measures may be from those of a boundary that counts as looking the same."""
SPACING_BLUR = 0.005
"""A pattern may be out of step by about this share of the side."""
REPEATS = 0.5
"""The mismatch, as a share of the pattern's variance, under which it counts as repeating."""


class Tileable(Check):
    """The picture can be repeated side by side and top to bottom without a seam."""

    name = "tileable"
    tileable = Option[bool | None](
        None, SWITCH, CHECKS, "true: its opposite edges must meet without a seam"
    )

    def asked(self, settings: Settings) -> bool:
        return bool(settings[self.tileable])

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        from PIL import Image

        image = sample.picture.pixels()
        if min(image.size) < SMALLEST:
            raise JudgeError(f"a tile needs at least {SMALLEST} pixels each way")
        turned = image.transpose(Image.Transpose.TRANSPOSE)
        axes = {"x": ("left and right", image), "y": ("top and bottom", turned)}
        seams = {
            axis: f"its {edges} edges meet ({axis} axis: {seam})"
            for axis, (edges, each) in axes.items()
            if (seam := _find_seam(each))
        }
        if not seams:
            return Opinion("good", details={"seams": []})
        reason = f"it does not tile: there is a seam where {' and where '.join(seams.values())}"
        suggestion = (
            "give both the model and the VAE circular padding on each axis, "
            "and do not crop or resize afterwards"
        )
        return Opinion.bad(Advice("seam", reason, suggestion, seed_can_help=False), seams=[*seams])


def _find_seam(image: "Image.Image") -> str | None:
    """Describe the seam between the right edge and the left, if there is one."""
    import numpy as np
    from PIL import Image
    from scipy import ndimage

    # Columns are averaged in runs, and the runs start at every pixel, so that a joint inside is
    # met as squarely as one at the edge.
    run = max(1, round(image.width / COLUMNS))
    rows = image.resize((image.width, min(image.height, ROWS)), Image.Resampling.BOX)
    pixels = np.asarray(rows.convert("YCbCr"), np.float32) * 3**0.5  # A grey step keeps its size.
    # A codec smooths the colour across every boundary but the edges, so the same is done there.
    pixels[..., 1:] = ndimage.uniform_filter1d(pixels[..., 1:], 3, axis=1, mode="wrap")
    levels = ndimage.uniform_filter1d(pixels, run, axis=1, mode="wrap", origin=-(run // 2))
    signed = levels - np.roll(levels, run, axis=1)  # Column 0 is where the edges meet.
    steps = ndimage.uniform_filter1d(np.sqrt((signed**2).mean(axis=2)), 5, axis=0)
    beside = np.maximum(np.roll(steps, 2 * run, axis=1), np.roll(steps, -2 * run, axis=1))
    measures = np.array(
        [
            (steps - beside).clip(0).mean(axis=0),  # How far it stands out from its neighbours.
            np.quantile(steps, 0.3, axis=0),  # The step along most of its length.
            np.sqrt((np.diff(signed, axis=0) ** 2).mean(axis=2)).mean(axis=0),  # Broken detail.
        ]
    )
    edges, inside = measures[:, :1], measures[:, 3 * run : -3 * run]
    step, limit = edges[0, 0], USUAL_FACTOR * np.median(inside[0]) + USUAL_LEVELS
    alike = (edges <= STRONGER * inside + ALIKE_LEVELS) & (inside <= WEAKER * edges + ALIKE_LEVELS)
    if step > limit and not alike.all(axis=0).any():
        return f"a step of {step:.1f} levels of 255; the limit is {limit:.1f}"
    is_mirrored = steps[:, 0].mean() < np.median(steps) / 4  # Its two edges are the same column.
    return None if is_mirrored else _broken_spacing(steps.mean(axis=0))


def _broken_spacing(steps: "Grid") -> str | None:
    """If the steps between columns repeat evenly, say whether they fail to across the edges."""
    import numpy as np
    from scipy import ndimage

    width = len(steps)
    profile = ndimage.gaussian_filter1d(steps - steps.mean(), width * SPACING_BLUR, mode="wrap")
    spread = profile.var() + USUAL_LEVELS**2
    # The mismatch with itself is about 0 at a lag where it repeats, and about 2 at most others.
    lags = np.arange(1, width * 2 // 5)
    mismatch = np.array([np.square(profile[lag:] - profile[:-lag]).mean() for lag in lags]) / spread
    repeats = (mismatch < REPEATS) & (np.maximum.accumulate(mismatch) > 1)
    troughs = lags[repeats & (mismatch == ndimage.minimum_filter1d(mismatch, 3))]
    if not troughs.size:
        return None
    period = troughs[0]
    errors = np.square(profile - np.roll(profile, -period)) / spread
    inside = np.convolve(errors[:-period], np.ones(period) / period, "valid").max()
    error, limit = errors[-period:].mean(), STRONGER * inside + REPEATS
    if error <= limit:
        return None
    return f"its {period}-pixel pattern is out of step by {error:.1f}; the limit is {limit:.1f}"
