"""`keep="structure"`: the picture follows an edge, line, scribble or depth map, in any style."""

from typing import TYPE_CHECKING, Any

from ..core.case import Picture
from ..core.errors import JudgeError
from ..core.opinion import Advice
from ..core.sample import Sample
from .reference import KeepCheck

if TYPE_CHECKING:
    from PIL import Image

BEYOND_CHANCE = 6
"""In standard deviations. A sparse map accounts for few of a busy picture's edges, so it needs
only to agree with them far better than by chance."""
SAME_COLOURS, SAME_EDGES = 3, 0.9
"""A result this close to its map is the map itself."""


class Structure(KeepCheck):
    """The image's edges lie where those of its control map do."""

    name = "structure"

    def find_fault(
        self, sample: Sample, reference: Picture, details: dict[str, Any]
    ) -> Advice | None:
        from PIL import ImageOps

        from .reference import layout

        if _is_pose_skeleton(reference.pixels()):
            raise JudgeError(
                "the reference is a pose skeleton, which keep=structure cannot judge; "
                "pass an edge, line, scribble or depth map"
            )
        pair = layout.line_up(sample.picture.pixels(), reference.pixels())
        if max(channel.entropy() for channel in pair[1].split()) == 0:
            raise JudgeError("the reference is blank, so there is no structure to follow")
        agreement, chance = layout.edge_agreement(*pair)
        limit = round(min(layout.CLEAR_AGREEMENT, BEYOND_CHANCE * chance), 3)
        details |= {"agreement": round(agreement, 3), "limit": limit}
        maps = pair[1], ImageOps.invert(pair[1])  # Preprocessors draw in either polarity.
        nearest = min(layout.colour_difference(pair[0], each) for each in maps)
        if agreement > SAME_EDGES and nearest < SAME_COLOURS:
            suggestion = "save the sampler's output rather than the preprocessor's"
            return Advice(
                "unedited", "it is its control map again", suggestion, seed_can_help=False
            )
        if mirrored := layout.mirroring(*pair, agreement):
            return mirrored
        if agreement > limit:
            return None
        reason = (
            f"it does not follow its control map: their edges agree by {agreement:.3f}, "
            f"and need more than {limit:g}"
        )
        suggestion = (
            "raise the ControlNet's strength and end_percent, and check that its model is for "
            "this kind of map"
        )
        return Advice("ignored_control", reason, suggestion)


def _is_pose_skeleton(image: "Image.Image") -> bool:
    """OpenPose and its successors draw thin limbs on black, each in another pure hue."""
    import numpy as np
    from PIL import Image, ImageOps
    from scipy import ndimage

    small = ImageOps.contain(image, (256, 256), Image.Resampling.NEAREST)
    hue, saturation, value = np.asarray(small.convert("HSV")).transpose(2, 0, 1)
    drawn = value > 60
    limbs = drawn & (saturation > 180)
    if drawn.mean() > 0.3 or limbs.sum() <= drawn.sum() / 4:
        return False
    hues = np.bincount(hue[limbs] // 22) > limbs.sum() / 50
    is_thin = ndimage.minimum_filter(limbs, 9).sum() < limbs.sum() / 5
    return bool(is_thin and hues.sum() >= 4)
