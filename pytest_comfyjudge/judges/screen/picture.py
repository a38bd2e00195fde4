"""The reduced views of a frame that the checks share."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.float32]

THUMBNAIL_SIDE = 256


def planes(image: Image.Image) -> Pixels:
    """Channels first, because numpy is slow along a last axis of three."""
    return np.array([np.asarray(band) for band in image.split()], dtype=np.float32)


def blocks(values: Pixels, side: int) -> Pixels:
    """The mean of each whole square of the last two axes."""
    *rest, height, width = values.shape
    rows, columns = height // side, width // side
    bands = values[..., : rows * side, : columns * side].reshape(*rest, rows, side, -1).mean(-2)
    means: Pixels = bands.reshape(*rest, rows, columns, side).mean(-1)
    return means


class Picture:
    def __init__(self, image: Image.Image) -> None:
        self.image = image if image.mode == "RGB" else image.convert("RGB")

    @cached_property
    def thumbnail(self) -> Pixels:
        """The whole picture, averaged down to about THUMBNAIL_SIDE each way."""
        across, down = (max(1, round(side / THUMBNAIL_SIDE)) for side in self.image.size)
        return planes(self.image.reduce((across, down)))

    def centre(self, side: int) -> Image.Image:
        """The middle of the picture at full resolution."""
        width, height = (min(side, length) for length in self.image.size)
        left, top = (self.image.width - width) // 2, (self.image.height - height) // 2
        return self.image.crop((left, top, left + width, top + height))
