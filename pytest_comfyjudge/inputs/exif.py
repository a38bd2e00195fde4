"""EXIF tags, read by Pillow as far as they are whole."""

from collections.abc import Collection
from contextlib import suppress

from PIL import ExifTags, Image

from .quiet import no_warnings


def exif_tags(data: object, wanted: Collection[int]) -> dict[int, object]:
    """From the main and the Exif directory."""
    tags: dict[int, object] = {}
    if isinstance(data, bytes) and data:
        # Pillow has no one exception for damage, and no damage here may cost the picture.
        with suppress(Exception), no_warnings():
            exif = Image.Exif()
            exif.load(data)
            tags |= {tag: exif[tag] for tag in wanted if tag in exif}
            tags |= {t: v for t, v in exif.get_ifd(ExifTags.IFD.Exif).items() if t in wanted}
    return tags
