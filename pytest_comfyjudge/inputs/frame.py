"""The one form that every input is brought to."""

from dataclasses import dataclass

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
