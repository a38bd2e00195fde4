"""`keep="upscale"`: the reference's content, larger, and with real detail."""

from typing import Any

from ..core.case import Picture
from ..core.opinion import Advice
from ..core.sample import Sample
from .reference import KeepCheck

LEAST_SCALE = 1.1
MOST_RESHAPING = 1.15
"""Rounding each side to a multiple of 64 changes the shape by less than this factor."""
LEAST_AGREEMENT = 0.25
"""Of the edges. It is low, because a generative upscaler redraws the small ones."""
LEAST_DETAIL = 0.16
"""An interpolation has about 0, and a real upscale about 0.4."""


class Upscale(KeepCheck):
    """The image is its reference enlarged by more than interpolation."""

    name = "upscale"

    def find_fault(
        self, sample: Sample, reference: Picture, details: dict[str, Any]
    ) -> Advice | None:
        from .reference import detail, layout

        size = sample.picture.size
        scale, other_scale = sorted(a / b for a, b in zip(size, reference.size, strict=True))
        details["scale"] = round(scale, 3)
        sizes = "it is {}x{}, and its reference {}x{}".format(*size, *reference.size)
        if scale < LEAST_SCALE:
            reason = f"not enlarged: {sizes}; each side must grow by {LEAST_SCALE - 1:.0%} or more"
            suggestion = "check the scale factor, and that the upscaler's output is what is saved"
            return Advice("wrong_size", reason, suggestion, seed_can_help=False)
        if other_scale > MOST_RESHAPING * scale:
            suggestion = "scale the width and the height by the same factor"
            return Advice(
                "wrong_size", f"its shape changed: {sizes}", suggestion, seed_can_help=False
            )

        pair = layout.line_up(sample.picture.pixels(), reference.pixels())
        difference = layout.other_picture(*pair, LEAST_AGREEMENT, details)
        if mirrored := layout.mirroring(*pair, details["agreement"]):
            return mirrored
        if difference:
            suggestion = "check which image reaches the upscaler, and lower its denoise"
            return Advice(
                "changed", f"another picture than its reference: {difference}", suggestion
            )

        added = detail.added_detail(sample.picture.pixels(), reference.size)
        details["detail"] = round(added, 3)
        if added >= LEAST_DETAIL:
            return None
        reason = (
            f"no detail was added: it was only resized (its new detail is {added:.3f}, "
            f"and needs {LEAST_DETAIL:g})"
        )
        suggestion = (
            "use an upscale model or a second sampling pass, and check that it is not bypassed"
        )
        return Advice("no_detail", reason, suggestion, seed_can_help=False)
