"""Frames that show nothing: one colour, faint grain or noise."""

import numpy as np

from pytest_comfyjudge.judges.screen.picture import Picture, blocks, planes


def find(picture: Picture) -> dict[str, str]:
    extrema = np.array(picture.image.getextrema())
    spread = np.ptp(extrema, axis=1).max()
    if spread <= 2:
        if extrema.max() <= 4:
            return {"blank": "is entirely black"}
        if extrema.min() >= 251:
            return {"blank": "is entirely white"}
        return {"blank": f"is entirely one colour (#{bytes(extrema[:, 0].tolist()).hex()})"}
    if min(picture.image.size) < 128:
        return {}
    coarse = blocks(planes(picture.image.reduce(8)), 2)
    coarse -= coarse.mean((1, 2), keepdims=True)
    if (coarse[..., 2:] * coarse[..., :-2]).mean() > 0.1 * (coarse.var() + 1):
        return {}
    centre = planes(picture.centre(256))
    grain = centre.std((1, 2)).max()
    if spread > 16 * grain + 4:
        return {}
    return {"flat": "is nearly flat, with only faint grain"} if grain < 5 else {"noise": "is noise"}
