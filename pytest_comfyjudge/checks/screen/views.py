"""The reduced views of a frame that the checks share."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.float32]
Levels = NDArray[np.uint8]
Mask = NDArray[np.bool_]

THUMBNAIL_SIDE = 256
MOST_CELLS = 512


def levels(image: Image.Image) -> Levels:
    """Channels first, because numpy is slow along a last axis of three."""
    return np.ascontiguousarray(np.atleast_3d(np.asarray(image)).transpose(2, 0, 1))


def planes(image: Image.Image) -> Pixels:
    return levels(image).astype(np.float32)


def centred(values: Pixels) -> Pixels:
    """Each channel less its mean."""
    means: Pixels = values.mean((-2, -1), keepdims=True)
    return values - means


def blocks(values: NDArray[Any], side: int) -> Pixels:
    """The mean of each whole square of the last two axes."""
    height, width = (length - length % side for length in values.shape[-2:])
    rows = values[..., :height, :width].reshape(*values.shape[:-2], -1, side, width)
    # A product, because numpy is slow to sum along a short last axis.
    sums = rows.sum(-2, np.float32).reshape(-1, side) @ np.full(side, side**-2, np.float32)
    means: Pixels = sums.reshape(*values.shape[:-2], height // side, width // side)
    return means


def place(area: Mask) -> str:
    """Where in the picture an area lies, in words."""
    sides = []
    for axis, names in ((1, ("top", "bottom")), (0, ("left", "right"))):
        middle = np.average(np.linspace(0, 1, area.shape[1 - axis]), weights=area.sum(axis))
        sides += [names[0]] if middle < 0.42 else [names[1]] if middle > 0.58 else []
    if sides:
        return f"at the {' '.join(sides)}"
    rows, columns = area.shape
    return "in the middle" if area[rows // 2, columns // 2] else "in several places"


def is_rectangle(mask: Mask) -> bool:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return bool(mask.sum() > 0.97 * (np.ptp(rows) + 1) * (np.ptp(columns) + 1))


class Views:
    def __init__(
        self, image: Image.Image, shrunk: Callable[[int, int], Levels] | None = None
    ) -> None:
        self._shrunk = shrunk
        self.image = image if image.mode == "RGB" else image.convert("RGB")
        self.area = image.width * image.height

    @cached_property
    def thumbnail(self) -> Levels:
        """The whole picture, averaged down to about THUMBNAIL_SIDE each way."""
        across, down = (max(1, round(side / THUMBNAIL_SIDE)) for side in self.image.size)
        if self._shrunk and min(across, down) > 1:
            return self._shrunk(self.image.width // across, self.image.height // down)
        return levels(self.image.reduce((across, down)))

    @cached_property
    def coarse(self) -> Pixels:
        """A quarter of the thumbnail each way, which averages out grain and a codec's errors."""
        return blocks(self.thumbnail, min(4, *self.thumbnail.shape[1:]))

    @cached_property
    def layout(self) -> Pixels:
        """The colour of each of about 16x16 regions."""
        return blocks(self.coarse, min(4, *self.coarse.shape[1:]))

    @cached_property
    def tones(self) -> Pixels:
        """Each channel's levels in order, which motion hardly changes."""
        ordered = np.sort(self.coarse.reshape(3, -1))
        return ordered[:, np.arange(1, 32) * ordered.shape[1] // 32]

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
        return self.image.crop(self.centre_box(side))

    def centre_box(self, side: int) -> tuple[int, int, int, int]:
        width, height = (min(side, length) for length in self.image.size)
        left, top = (self.image.width - width) // 2, (self.image.height - height) // 2
        return left, top, left + width, top + height
