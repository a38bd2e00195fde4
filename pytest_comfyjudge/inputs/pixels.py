"""A Pillow image in any mode to a Frame."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import ExifTags, Image, ImageCms

from .exif import exif_tags
from .frame import Frame
from .levels import to_levels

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
        white = Image.new("RGB", colour.size, "white")
        white.paste(colour, mask=alpha)
        colour = white
    turn = _UPRIGHT.get(exif_tags(image.info.get("exif"), [_ORIENTATION]).get(_ORIENTATION))
    if turn is not None:
        colour, rgba = colour.transpose(turn), rgba and rgba.transpose(turn)
    if colour is image:
        # A plain image, which does not keep the file and its decoder alive.
        colour = Image.new("RGB", image.size, None)
        colour.im = image.im if take else image.im.copy()
    colour.info = {}
    return Frame(colour, nonfinite, transparent, rgba=rgba)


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
    """None where the pixels are best left alone."""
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
