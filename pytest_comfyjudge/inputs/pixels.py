"""Converting Pillow images in any mode, and arrays of any type, to 8-bit sRGB frames."""

import io
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms

from .errors import Unusable, no_warnings

_ORIENTATION = ExifTags.Base.Orientation
_UPRIGHT: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Resampling and an unclamped VAE ring a little past 0..1, and further only at a few edges.
_SLIGHT = 0.125
_RARE = 0.5
_RARE_SHARE = 0.02


@dataclass(frozen=True)
class Frame:
    """One picture, with what is lost in converting it to 8-bit RGB."""

    image: Image.Image
    """8-bit sRGB, upright, on a plain background, without metadata. Never the caller's object."""
    nonfinite: float = 0.0
    """The share of values that were NaN or Inf."""
    transparent: bool = False
    """Whether every pixel was fully transparent."""
    has_alpha: bool = False
    """Whether the input had an alpha channel or a transparent colour, even if it is all opaque."""
    filtered: bool = False
    """Whether the pipeline's safety checker flagged it."""
    time: float | None = None
    """Seconds from a video's first frame. None for a still or an animation."""
    duration: float | None = None
    """Seconds for which an animation shows it. Encoders merge repeated frames into a long one."""
    rgba: Image.Image | None = None
    """The picture before it was composited, if any of it is transparent."""
    shrunk: Callable[[int, int], NDArray[np.uint8]] | None = field(default=None, compare=False)
    """A quicker way than Pillow's to the image averaged down to a size, with channels first."""


def to_frame(image: Image.Image, *, take: bool = False, nonfinite: float = 0.0) -> Frame:
    """The loaded image is only read. With `take`, the Frame may share its memory."""
    if image.mode == "F" or image.mode.startswith("I"):
        colour, alpha, nonfinite = _deep_grey(image)
    else:
        colour, alpha = _colour_and_alpha(image)
    colour = _in_srgb(colour, image.info.get("icc_profile"))
    transparent, rgba = False, None
    if alpha is not None and (extremes := alpha.getextrema()) != (255, 255):
        transparent = extremes == (0, 0)
        rgba = Image.merge("RGBA", (*colour.split(), alpha))
        ground = Image.new("RGB", colour.size, _background(colour, alpha))
        colour = Image.composite(colour, ground, alpha)
    shown = image.info.get("duration")
    duration = shown / 1000 if isinstance(shown, int | float) and shown > 0 else None
    turn = _UPRIGHT.get(exif_tags(image.info.get("exif"), [_ORIENTATION]).get(_ORIENTATION))
    if turn is not None:
        colour, rgba = colour.transpose(turn), rgba and rgba.transpose(turn)
    if colour is image:
        # A plain image, which does not keep the file and its decoder alive.
        colour = Image.new("RGB", image.size, None)
        colour.im = image.im if take else image.im.copy()
    colour.info = {}
    return Frame(colour, nonfinite, transparent, alpha is not None, duration=duration, rgba=rgba)


def _background(colour: Image.Image, alpha: Image.Image) -> str:
    """White, unless what is visible is nearly all white itself and would vanish on it."""
    levels = colour.convert("L").histogram(alpha.point(lambda level: 255 * (level >= 32)))
    return "#303030" if sum(levels[225:]) > 0.9 * sum(levels) else "white"


def _deep_grey(image: Image.Image) -> tuple[Image.Image, Image.Image | None, float]:
    """Pillow's own conversion would clip these modes: 16-bit grey to white, floats to black."""
    values = np.asarray(image)
    levels, nonfinite = to_levels(values)
    key = image.info.get("transparency")
    alpha = Image.fromarray(values != key).convert("L") if isinstance(key, int) else None
    return Image.fromarray(levels), alpha, nonfinite


def _colour_and_alpha(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The colour as L, RGB or CMYK: the modes that a profile can describe."""
    grey = image.mode in ("1", "L", "LA", "La")
    alpha = None
    if image.has_transparency_data:
        mode = "LA" if image.mode in ("LA", "La") else "RGBA"
        image = image if image.mode == mode else image.convert(mode)
        alpha = image.getchannel("A")
    mode = "L" if grey else "CMYK" if image.mode == "CMYK" else "RGB"
    return image if image.mode == mode else image.convert(mode), alpha


def _in_srgb(image: Image.Image, profile: object) -> Image.Image:
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The conversion to sRGB, or None if the profile is unusable or is sRGB already."""
    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
        )
    except (OSError, ImageCms.PyCMSError):
        # Viewers, too, ignore a profile that is damaged or made for another mode.
        return None
    # The many sRGB profiles differ by rounding, which must not change a score.
    colours = list(product(range(0, 256, 51), repeat=Image.getmodebands(mode)))
    probe = Image.frombytes(mode, (len(colours), 1), np.array(colours, np.uint8).tobytes())
    shift = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"), int)
    return transform if np.abs(shift).max() > 1 else None


def to_levels(values: NDArray[Any]) -> tuple[NDArray[np.uint8], float]:
    """The values as 0..255, and the share of them that were NaN or Inf."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "f":
        return _from_floats(values)
    if kind == "b":
        return values.astype(np.uint8) * np.uint8(255), 0.0
    if kind not in "ui":
        raise Unusable(f"{values.dtype} values are not pixels")
    if kind == "u" and size == 1:
        return values, 0.0
    low, high = int(values.min()), int(values.max())
    if low < 0 or high > 65535:
        raise Unusable(f"the values span {low}..{high}; pass uint8, uint16 or floats in 0..1")
    # The high byte is what Pillow keeps of a 16-bit colour file.
    wide = high > 255 or (kind == "u" and size == 2)
    return (values >> 8 if wide else values).astype(np.uint8), 0.0


def _from_floats(values: NDArray[Any]) -> tuple[NDArray[np.uint8], float]:
    low, high = float(values.min()), float(values.max())
    nonfinite = 0.0
    if np.isfinite(low) and np.isfinite(high):
        _check_range(values, low, high)
    else:
        # A render that blew up has wild values too. It is a bad image, not a bad argument.
        nonfinite = 1 - int(np.count_nonzero(np.isfinite(values))) / values.size
        values = np.nan_to_num(values, nan=0.0, posinf=1.0, neginf=0.0)
    with np.errstate(all="ignore"):
        scaled = np.clip(values, 0, 1).astype(np.float32, copy=False)
        scaled *= 255
        return np.rint(scaled, out=scaled).astype(np.uint8), nonfinite


def _check_range(values: NDArray[Any], low: float, high: float) -> None:
    if low >= -_SLIGHT and high <= 1 + _SLIGHT:
        return
    if low >= -_RARE and high <= 1 + _RARE:
        beyond = np.count_nonzero((values < -_SLIGHT) | (values > 1 + _SLIGHT))
        if beyond <= _RARE_SHARE * values.size:
            return
    if low >= -1 - _RARE and high <= 1 + _RARE and low < -_SLIGHT:
        advice = "this looks like the range -1..1, so pass (x + 1) / 2"
    elif low < -_SLIGHT and high < -low * 4:
        advice = "this looks like a latent or a normalised image, so decode it first"
    elif 2 < high < 300:
        advice = "this looks like the range 0..255, so pass x / 255"
    else:
        advice = "scale or clamp them first"
    raise Unusable(f"the floats span {low:.3g}..{high:.3g}, not 0..1; {advice}")


def exif_tags(data: object, wanted: Collection[int]) -> dict[int, object]:
    """From the main and the Exif directory, as far as they are whole."""
    tags: dict[int, object] = {}
    if isinstance(data, bytes) and data:
        # Pillow has no one exception for damage, and damaged tags must not fail the picture.
        with suppress(Exception), no_warnings():
            exif = Image.Exif()
            exif.load(data)
            tags |= {tag: exif[tag] for tag in wanted if tag in exif}
            tags |= {t: v for t, v in exif.get_ifd(ExifTags.IFD.Exif).items() if t in wanted}
    return tags
