"""Frames that show nothing: one colour, faint grain or noise."""

import numpy as np
from numpy.typing import NDArray

from . import noise
from .views import Views

# The span of levels that still counts as one colour, and the span that no eye can see into.
BLANK_SPAN = 2
INVISIBLE_SPAN = 5
# Lossy WebP moves a few pixels of a plain colour by up to this many levels.
RIPPLE = 13
# Grain with a smaller standard deviation than this is called flat, and with a larger one noise.
FAINT = 5.0
# A codec's blocks can leave a repeating pattern this strong on a plain colour.
CODEC_PATTERN = 3.0
# Kurtosis is 3 for a bell curve and 5.4 with half of it clipped. Scattered specks give far more.
SPECKS = 10.0

LEVELS = np.arange(256)
NOISE = {"noise": "is random noise, with no picture in it"}


def find(views: Views) -> dict[str, str]:
    # The spread and the layout rule out almost every real picture, and cost the least.
    if views.coarse.std((1, 2)).max() <= INVISIBLE_SPAN / 2:
        bulk, whole = _span(views, views.area // 100), _span(views, strays=0)
        if whole <= BLANK_SPAN or (bulk < BLANK_SPAN and whole <= RIPPLE):
            return {"blank": f"is entirely {_colour(views)}"}
        if _span(views, _strays(views)) <= INVISIBLE_SPAN:
            return _flat(views)
    if noise.has_plain_layout(views):
        return {}
    if found := _grain(views):
        return found
    if noise.is_mosaic(views):
        return _flat(views) if _moment(views, 2) < FAINT**2 else NOISE
    return _grain(Views(views.image.reduce(2))) if noise.has_wide_blotches(views) else {}


def _grain(views: Views) -> dict[str, str]:
    if noise.has_layout(views) or _has_marks(views):
        return {}
    variance = _moment(views, 2)
    kurtosis = _moment(views, 4) / (variance + noise.VARIANCE_FLOOR) ** 2
    if kurtosis > SPECKS or (variance > CODEC_PATTERN**2 and noise.repeats(views)):
        return {}
    if variance < FAINT**2:
        return _flat(views)
    return {} if noise.is_texture(views) else NOISE


def _flat(views: Views) -> dict[str, str]:
    return {"flat": f"is nearly flat: {_colour(views)} with only faint grain"}


def _colour(views: Views) -> str:
    mean = np.rint(_mean(views)).astype(np.uint8)
    if mean.max() <= 4:
        return "black"
    return "white" if mean.min() >= 251 else f"one colour (#{mean.tobytes().hex()})"


def _mean(views: Views) -> NDArray[np.float64]:
    return np.asarray((views.histogram * LEVELS).sum(1, keepdims=True) / views.area)


def _moment(views: Views, power: int) -> float:
    """A central moment of the channel that varies most."""
    deviations = LEVELS - _mean(views)
    channel = (views.histogram * deviations**2).sum(1).argmax()
    return float((views.histogram * deviations**power)[channel].sum() / views.area)


def _strays(views: Views) -> int:
    """A stuck pixel or two does not make a large frame a picture."""
    return min(2, views.area // 100_000)


def _span(views: Views, strays: int) -> int:
    """The widest channel's range of levels, leaving out `strays` pixels at each end."""
    below = views.histogram.cumsum(1)
    return int(((below >= views.area - strays).argmax(1) - (below > strays).argmax(1)).max())


def _has_marks(views: Views) -> bool:
    """Whether a few pixels stand far out of the grain, as a small logo, a line or stars do."""
    return _span(views, _strays(views)) > 3 * _span(views, views.area // 100) + RIPPLE
