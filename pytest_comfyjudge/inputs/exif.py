"""EXIF tags, read by Pillow as far as they are whole."""

import io
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image

from .quiet import no_warnings
from .streams import Strict, Unusable


class Metered(Strict):
    """Tags may overlap, so without a budget Pillow could copy a small block thousands of times."""

    def __init__(self, raw: Any, budget: int) -> None:
        super().__init__(raw, 2**16)
        self._budget = budget

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._budget -= len(data)
        if self._budget < 0:
            raise Unusable("the file is damaged: its parts overlap")
        return data


def exif_tags(data: object, wanted: Collection[int]) -> dict[int, object]:
    """From the main and the Exif directory."""
    tags: dict[int, object] = {}
    if isinstance(data, bytes) and data:
        # Pillow has no one exception for damage, and no damage here may cost the picture.
        with suppress(Exception), no_warnings():
            data = data.removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0")
            exif = Image.Exif()
            exif.load_from_fp(Metered(io.BytesIO(data), 2 * len(data)))
            tags |= {tag: exif[tag] for tag in wanted if tag in exif}
            tags |= {t: v for t, v in exif.get_ifd(ExifTags.IFD.Exif).items() if t in wanted}
    return tags
