"""Which squares of a picture the model sees, and their pixels."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Box = tuple[float, float, float, float]

# A strip too long for this many squares is cut into this many equal pieces, which are squeezed.
MAX_CROPS = 16


def boxes(size: tuple[int, int], crop: str) -> list[Box]:
    """The (left, top, right, bottom) of each crop, as shares of the width and the height."""
    width, height = size
    share = min(size) / max(size)
    if crop == "center" or width == height:
        starts = [(1 - share) / 2]
    else:
        count = min(math.ceil(max(size) / min(size)), MAX_CROPS)
        share = max(share, 1 / count)
        starts = [(1 - share) * index / (count - 1) for index in range(count)]
    spans = [(start, min(start + share, 1.0)) for start in starts]
    if width >= height:
        return [(start, 0.0, end, 1.0) for start, end in spans]
    return [(0.0, start, 1.0, end) for start, end in spans]


def hidden_share(size: tuple[int, int]) -> float:
    """The share of the picture that the centre crop leaves out."""
    return 1 - min(size) / max(size)


def cut(image: Image.Image, crop: str, side: int, resample: Image.Resampling) -> NDArray[np.uint8]:
    """The pixels of each of `boxes`, as [crops, side, side, 3]."""
    width, height = image.size
    regions = boxes(image.size, crop)
    if len(regions) == 1 and max(image.size) <= MAX_CROPS * min(image.size):
        squares = [_stock_centre(image, side, resample)]
    else:
        squares = [
            image.resize((side, side), resample, (x0 * width, y0 * height, x1 * width, y1 * height))
            for x0, y0, x1, y1 in regions
        ]
    return np.stack([np.asarray(square) for square in squares])


def _stock_centre(image: Image.Image, side: int, resample: Image.Resampling) -> Image.Image:
    """Resize everything, then crop, rounding as torchvision does: published scores rest on it."""
    width, height = (int(side * length / min(image.size)) for length in image.size)
    left, top = round((width - side) / 2), round((height - side) / 2)
    return image.resize((width, height), resample).crop((left, top, left + side, top + side))
