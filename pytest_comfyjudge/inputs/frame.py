"""The one form that every input is brought to."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image


@dataclass(frozen=True)
class Frame:
    """One picture, with the facts that turning it into plain pixels would erase."""

    image: Image.Image
    """8-bit sRGB, upright, composited on white, without metadata. Never the caller's object."""
    nonfinite: float = 0.0
    """The share of values that were NaN or Inf."""
    transparent: bool = False
    """Whether every pixel was fully transparent."""
    time: float | None = None
    """Seconds from a video's first frame. None for a still or an animation."""
    rgba: Image.Image | None = None
    """The picture before it was composited, if any of it is transparent."""
    shrunk: Callable[[int, int], NDArray[np.uint8]] | None = field(default=None, compare=False)
    """A quicker way than Pillow's to the image averaged down to a size, with channels first."""
