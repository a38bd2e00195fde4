"""A picture in a few bytes, for telling near duplicates from different pictures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL import Image

SIDE = 8
NEAR = 0.01
"""Two pictures within this distance are near duplicates."""


def thumbprint(image: "Image.Image") -> str:
    """The mean colours of an RGB image's 8x8 tiles, in hex."""
    from PIL.Image import Resampling

    return image.resize((SIDE, SIDE), Resampling.BOX, reducing_gap=2.0).tobytes().hex()


def directions(thumbprints: Sequence[str]) -> "NDArray[np.float64]":
    """A unit row for each, blind to exposure. One minus two rows' product is their distance."""
    import numpy as np

    tiles = np.array([list(bytes.fromhex(each)) for each in thumbprints], float)
    tiles -= tiles.mean(axis=1, keepdims=True)
    # The extra column gives a flat picture a direction, and keeps faint noise from making one.
    rows = np.column_stack([tiles, np.full(len(tiles), 2.0 * SIDE)])
    unit: NDArray[np.float64] = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit


def distance(first: str, second: str) -> float:
    """From 0 for the same picture, through about 1 for unrelated ones, to 2 for a negative."""
    a, b = directions([first, second])
    return max(0.0, 1 - float(a @ b))
