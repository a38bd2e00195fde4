"""The reduced views of a frame that the checks share."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.float32]
Levels = NDArray[np.uint8]

THUMBNAIL_SIDE = 256
MOST_CELLS = 512


def levels(image: Image.Image) -> Levels:
    """Channels first, because numpy is slow along a last axis of three."""
    return np.array([np.asarray(band) for band in image.split()])


def planes(image: Image.Image) -> Pixels:
    return levels(image).astype(np.float32)


def centred(values: Pixels) -> Pixels:
    """Each channel less its mean."""
    means: Pixels = values.mean((-2, -1), keepdims=True)
    return values - means


def blocks(values: Pixels, side: int) -> Pixels:
    """The mean of each whole square of a plane."""
    rows, columns = values.shape[0] // side, values.shape[1] // side
    squares = values[: rows * side, : columns * side].reshape(rows, side, columns, side)
    means: Pixels = squares.mean(1).mean(2)
    return means


class Picture:
    def __init__(self, image: Image.Image) -> None:
        self.image = image if image.mode == "RGB" else image.convert("RGB")
        self.area = image.width * image.height

    @cached_property
    def _reduced(self) -> Image.Image:
        across, down = (max(1, round(side / THUMBNAIL_SIDE)) for side in self.image.size)
        return self.image.reduce((across, down))

    @cached_property
    def thumbnail(self) -> Levels:
        """The whole picture, averaged down to about THUMBNAIL_SIDE each way."""
        return levels(self._reduced)

    @cached_property
    def coarse(self) -> Pixels:
        """A quarter of the thumbnail each way, which averages out grain and a codec's errors."""
        return planes(self._reduced.reduce(4))

    @cached_property
    def histogram(self) -> NDArray[np.int64]:
        """How many pixels have each level, for each channel."""
        return np.array(self.image.histogram(), dtype=np.int64).reshape(3, 256)

    def cells(self, side: int) -> Pixels:
        """The mean colour of each whole cell. In a huge picture the cells are made larger."""
        width, height = self.image.size
        across, down = max(side, width // MOST_CELLS), max(side, height // MOST_CELLS)
        whole = (0, 0, width - width % across, height - height % down)
        return planes(self.image.reduce((across, down), whole))

    def centre(self, side: int) -> Image.Image:
        """The middle of the picture at full resolution."""
        width, height = (min(side, length) for length in self.image.size)
        left, top = (self.image.width - width) // 2, (self.image.height - height) // 2
        return self.image.crop((left, top, left + width, top + height))
