"""Frames that show nothing: one colour, faint grain or noise."""

import numpy as np

from pytest_comfyjudge.judges.screen import noise
from pytest_comfyjudge.judges.screen.picture import LEVELS, Picture

# The span of levels that still counts as one colour, and the span that no eye can see into.
BLANK_SPAN = 2
INVISIBLE_SPAN = 5
# Grain with a smaller standard deviation than this is called flat, and with a larger one noise.
FAINT = 5.0


def find(picture: Picture) -> dict[str, str]:
    # The thumbnail and the layout rule out almost every real picture, and cost the least.
    if np.ptp(picture.thumbnail, axis=(1, 2)).max() <= INVISIBLE_SPAN:
        if _span(picture, strays=0) <= BLANK_SPAN:
            return {"blank": f"is entirely {_colour(picture)}"}
        if _span(picture, _strays(picture)) <= INVISIBLE_SPAN:
            return _flat(picture)
    if noise.has_layout(picture) or _has_marks(picture):
        return {}
    if _moment(picture, 2) < FAINT**2:
        return {} if noise.repeats(picture) else _flat(picture)
    if noise.is_random(picture, kurtosis=_moment(picture, 4) / _moment(picture, 2) ** 2):
        return {"noise": "is random noise, with no picture in it"}
    return {}


def _flat(picture: Picture) -> dict[str, str]:
    return {"flat": f"is nearly flat: {_colour(picture)} with only faint grain"}


def _colour(picture: Picture) -> str:
    mean = np.rint(_mean(picture)).astype(np.uint8)
    if mean.max() <= 4:
        return "black"
    return "white" if mean.min() >= 251 else f"one colour (#{mean.tobytes().hex()})"


def _mean(picture: Picture) -> np.ndarray:
    return np.asarray((picture.histogram * LEVELS).sum(1, keepdims=True) / picture.area)


def _moment(picture: Picture, power: int) -> float:
    """A central moment of the channel that varies most."""
    deviations = LEVELS - _mean(picture)
    channel = (picture.histogram * deviations**2).sum(1).argmax()
    return float((picture.histogram * deviations**power)[channel].sum() / picture.area)


def _strays(picture: Picture) -> int:
    """A stuck pixel or two does not make a large frame a picture."""
    return min(2, picture.area // 100_000)


def _span(picture: Picture, strays: int) -> int:
    """The widest channel's range of levels, leaving out `strays` pixels at each end."""
    below = picture.histogram.cumsum(1)
    return int(((below >= picture.area - strays).argmax(1) - (below > strays).argmax(1)).max())


def _has_marks(picture: Picture) -> bool:
    """Whether a few pixels stand far out of the grain, as a small logo, a line or stars do."""
    return _span(picture, _strays(picture)) > 3 * _span(picture, picture.area // 100) + 8
