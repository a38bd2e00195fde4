"""Frames that show nothing: one colour, faint grain or noise. And parts that are noise."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...core.findings import Finding
from . import noise
from .views import Mask, Views, blocks, place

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
NOISE = Finding("noise", "is random noise, with no picture in it")

# A part that is noise is looked for among this many tiles each way.
TILES = 16
# Its least share of the picture, and the least mean difference in levels between its pixels.
PART_SHARE = 0.08
PART_LEVELS = 8.0


def find(views: Views) -> Finding | None:
    # The spread and the layout rule out almost every real picture, and cost the least.
    if views.coarse.std((1, 2)).max() <= INVISIBLE_SPAN / 2:
        bulk, whole = _span(views, views.area // 100), _span(views, strays=0)
        if whole <= BLANK_SPAN or (bulk < BLANK_SPAN and whole <= RIPPLE):
            return _plain("blank", "is entirely {}", views)
        if _span(views, _strays(views)) <= INVISIBLE_SPAN:
            return _flat(views)
    if noise.has_plain_layout(views):
        return None
    if found := _grain(views):
        return found
    if noise.is_mosaic(views):
        return _flat(views) if _moment(views, 2) < FAINT**2 else NOISE
    return _grain(Views(views.image.reduce(2))) if noise.has_wide_blotches(views) else None


def _grain(views: Views) -> Finding | None:
    if noise.has_layout(views) or _has_marks(views):
        return None
    variance = _moment(views, 2)
    kurtosis = _moment(views, 4) / (variance + noise.VARIANCE_FLOOR) ** 2
    if kurtosis > SPECKS or (variance > CODEC_PATTERN**2 and noise.repeats(views)):
        return None
    if variance < FAINT**2:
        return _flat(views)
    return None if noise.is_texture(views) else NOISE


def _flat(views: Views) -> Finding:
    return _plain("flat", "is nearly flat: {} with only faint grain", views)


def _plain(name: str, phrase: str, views: Views) -> Finding:
    colour = _colour(views)
    return Finding(name, phrase.format(colour), black=colour == "black")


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


def noisy_part(views: Views) -> Finding | None:
    """A part that looks like noise from afar, and is noise when it is looked at alone."""
    side = min(views.thumbnail.shape[1:]) // TILES
    if side < 4:
        return None
    for tiles in _suspects(views, side):
        # Noise all over is for `find` to tell from a texture.
        if not PART_SHARE <= tiles.mean() <= 0.85:
            continue
        padded = np.pad(tiles, 1, "edge")
        area = sliding_window_view(padded, (3, 3)).sum((2, 3)) + tiles >= 6
        top, left, bottom, right = _largest_rectangle(area)
        if (bottom - top) * (right - left) < 0.6 * PART_SHARE * area.size:
            continue
        # Without the outer tiles' outer parts, which may reach into the picture.
        inset = np.minimum(1, np.array([right - left, bottom - top]) / 6)
        scale = np.array(views.image.size) * side / views.thumbnail.shape[:0:-1]
        x0, y0 = ((np.array([left, top]) + inset) * scale).astype(int).tolist()
        x1, y1 = ((np.array([right, bottom]) - inset) * scale).astype(int).tolist()
        part = views.image.crop((x0, y0, min(x1, x0 + 1024), min(y1, y0 + 1024)))
        if noise.is_unnatural(Views(part)):
            share = 5 * round(20 * area.mean())
            return Finding("noise", f"is random noise {place(area)}, in about {share}% of it")
    return None


def _suspects(views: Views, side: int) -> Iterator[Mask]:
    """The tiles that are busy in every hue; then the most busy tiles that are all alike."""
    red, green, blue = views.thumbnail.astype(np.int16)
    axes = np.array([red + green + blue, red - blue, 2 * green - red - blue])
    across, down = (blocks(abs(axes - np.roll(axes, 3, axis)), side) for axis in (2, 1))
    light, warmth, tint = np.minimum(across, down)
    yield np.minimum(warmth, tint / 1.7) >= PART_LEVELS
    busy = light >= 3 * PART_LEVELS
    if busy.mean() < PART_SHARE:
        return
    activity, colours = light[busy] / 3, blocks(views.thumbnail, side)[:, busy]
    seeds = slice(None, None, 1 + len(activity) // 48)
    alike = abs(activity[seeds, None] - activity) < 0.3 * activity[seeds, None]
    alike &= abs(colours[:, seeds, None] - colours[:, None]).max(0) < 0.7 * activity[seeds, None]
    busy[busy.copy()] = alike[alike.sum(1).argmax()]
    yield busy


def _largest_rectangle(area: Mask) -> tuple[int, int, int, int]:
    """Top, left, bottom and right of the rectangle that the area best fills."""
    gains = np.pad(np.where(area, 1, -4).cumsum(0).cumsum(1), ((1, 0), (1, 0))).astype(np.int32)
    bands = gains[None] - gains[:, None]
    totals = bands - np.minimum.accumulate(bands, 2)
    totals[np.tril_indices(len(gains))] = 0
    top, bottom, right = map(int, np.unravel_index(totals.argmax(), totals.shape))
    return top, int(bands[top, bottom, : right + 1].argmin()), bottom, right
