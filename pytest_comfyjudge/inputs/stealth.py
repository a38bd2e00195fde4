"""Text hidden in the lowest bit of the pixels, as NovelAI and A1111's stealth extension write it.

The bits run down each column in turn: a signature, the length in bits, then the text. They are
in the alpha channel, or in red, green and blue together.
"""

import numpy as np
from PIL import Image

from .png import inflate

PROBE_ROWS = 8
_SIGNATURES = {
    "A": (b"stealth_pnginfo", b"stealth_pngcomp"),
    "RGB": (b"stealth_rgbinfo", b"stealth_rgbcomp"),
}
_HEADER_BYTES = 19


def may_hide_text(top: Image.Image) -> bool:
    """From the image's first rows alone, which hold the first letters of a signature."""
    return any(_bytes(top, bands, len(bands)) == b"stealth"[: len(bands)] for bands in _places(top))


def hidden_text(image: Image.Image) -> str:
    for bands in _places(image):
        header = _bytes(image, bands, _HEADER_BYTES)
        signature, length = header[:-4], int.from_bytes(header[-4:]) // 8
        if signature in _SIGNATURES[bands]:
            data = _bytes(image, bands, _HEADER_BYTES + length)[_HEADER_BYTES:]
            if len(data) == length:
                data = inflate(data) if signature.endswith(b"comp") else data
                return data.decode("utf-8", "replace")
    return ""


def _places(image: Image.Image) -> tuple[str, ...]:
    return {"RGBA": ("A", "RGB"), "RGB": ("RGB",)}.get(image.mode, ())


def _bytes(image: Image.Image, bands: str, count: int) -> bytes:
    """The first bytes, or as many as the image holds."""
    columns = min(image.width, 8 * count // (image.height * len(bands)) + 1)
    pixels = np.asarray(image.crop((0, 0, columns, image.height))).swapaxes(0, 1)
    values = pixels[..., 3] if bands == "A" else pixels[..., :3]
    return np.packbits(values.ravel()[: 8 * count] & 1).tobytes()
