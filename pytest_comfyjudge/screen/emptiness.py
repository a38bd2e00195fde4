"""Frames that show nothing: one colour, faint grain or noise."""

import numpy as np
from numpy.typing import NDArray

from . import mosaic, noise
from .picture import Picture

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


def find(picture: Picture) -> dict[str, str]:
    # The spread and the layout rule out almost every real picture, and cost the least.
    if picture.coarse.std((1, 2)).max() <= INVISIBLE_SPAN / 2:
        bulk, whole = _span(picture, picture.area // 100), _span(picture, strays=0)
        if whole <= BLANK_SPAN or (bulk < BLANK_SPAN and whole <= RIPPLE):
            return {"blank": f"is entirely {_colour(picture)}"}
        if _span(picture, _strays(picture)) <= INVISIBLE_SPAN:
            return _flat(picture)
    if noise.has_plain_layout(picture):
        return {}
    if found := _grain(picture):
        return found
    if mosaic.is_noise(picture):
        return _flat(picture) if _moment(picture, 2) < FAINT**2 else NOISE
    return _grain(Picture(picture.image.reduce(2))) if noise.has_wide_blotches(picture) else {}


def _grain(picture: Picture) -> dict[str, str]:
    if noise.has_layout(picture) or _has_marks(picture):
        return {}
    variance = _moment(picture, 2)
    kurtosis = _moment(picture, 4) / (variance + noise.VARIANCE_FLOOR) ** 2
    if kurtosis > SPECKS or (variance > CODEC_PATTERN**2 and noise.repeats(picture)):
        return {}
    if variance < FAINT**2:
        return _flat(picture)
    return {} if noise.is_texture(picture) else NOISE


def _flat(picture: Picture) -> dict[str, str]:
    return {"flat": f"is nearly flat: {_colour(picture)} with only faint grain"}


def _colour(picture: Picture) -> str:
    mean = np.rint(_mean(picture)).astype(np.uint8)
    if mean.max() <= 4:
        return "black"
    return "white" if mean.min() >= 251 else f"one colour (#{mean.tobytes().hex()})"


def _mean(picture: Picture) -> NDArray[np.float64]:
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
    return _span(picture, _strays(picture)) > 3 * _span(picture, picture.area // 100) + RIPPLE
