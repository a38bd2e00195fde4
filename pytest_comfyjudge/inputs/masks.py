"""Masks as ComfyUI and paint programs hand them over, as grey pictures with the edit in white."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ..core.errors import InputError
from . import arrays
from .pixels import Frame
from .source import Source, Video
from .splitting import split

PLACEHOLDER_SIZE = (64, 64)
"""ComfyUI's LoadImage gives an empty mask of this size to a picture without transparency."""
_BLACK = 12
_COLOUR, _COLOURED_SHARE = 40, 0.01


def split_masks(masks: object) -> list[Source]:
    return split(_with_channels(masks))


def to_mask(frame: Frame, label: str) -> Image.Image:
    """Transparent is the edit, as in ComfyUI's LoadImage. Without transparency, white is."""
    if frame.nonfinite:
        raise InputError(f"{label}: it holds NaN or Inf")
    if frame.rgba:
        return ImageOps.invert(frame.rgba.getchannel("A"))
    channels = np.array(frame.image.split())
    if np.mean(np.ptp(channels, axis=0) > _COLOUR) > _COLOURED_SHARE:
        raise InputError(
            f"{label}: it is in colour and has no transparency; "
            "pass a grey picture, or one that is transparent where the edit belongs"
        )
    grey = frame.image.convert("L")
    # Whole numbers of 0 and 1, such as `(x > 0).astype("uint8")` gives.
    return grey.point(lambda level: 255 * level) if channels.max() == 1 else grey


def is_empty(mask: Image.Image) -> bool:
    return not any(mask.histogram()[_BLACK:])


def _with_channels(value: Any) -> object:
    """A MASK tensor is [B,H,W], which as an image would be ambiguous."""
    if isinstance(value, Video):
        return Video(_with_channels(value.frames))
    if isinstance(value, list | tuple):
        return [_with_channels(each) for each in value]
    if arrays.is_array(value) and len(value.shape) == 3 and value.shape[-1] not in (1, 3, 4):
        return [value[index] for index in range(value.shape[0])]
    return value
