"""The settings of the checks that take a reference."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...settings import kinds
from ...settings.model_source import MODEL_SOURCE
from ...settings.option import Option


def _pictures(value: object, folder: Path | None) -> object:
    """Anything that can be judged. It is read only when an image is checked against it."""
    if isinstance(value, str | os.PathLike):
        return kinds.FILE.parse(value, folder)
    if isinstance(value, list | Iterator):  # A marker's generator must serve more than one call.
        return [_pictures(each, folder) for each in value]
    return value


_TOLERANCE = kinds.number(0.1, 10)

REFERENCE = Option[object](
    "reference",
    None,
    kinds.Kind(_pictures, "PATH", "linelist"),
    "a picture or a folder to compare each image with; may be repeated",
)
KEEP = Option[str | None](
    "keep", None, kinds.choice("look", "subject"), "what must stay as in the reference (look)"
)
MASK = Option[object](
    "mask", None, kinds.Kind(_pictures, "PATH"), "white or transparent where the edit belongs"
)
LOOK_TOLERANCE = Option("look_tolerance", 1.0, _TOLERANCE, "multiplies the limits of keep=look")
MASK_TOLERANCE = Option("mask_tolerance", 1.0, _TOLERANCE, "multiplies the limits outside a mask")
SUBJECT_THRESHOLD = Option(
    "subject_threshold", 0.5, kinds.number(0, 1), "the lowest similarity for keep=subject"
)
DINO_MODEL = Option[str | Path | None](
    "dino_model", None, MODEL_SOURCE, "a DINOv2 model: a hub name or a folder"
)
