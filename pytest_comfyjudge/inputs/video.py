"""Marking frames as one clip."""

import math
from dataclasses import dataclass, field
from numbers import Real

from ..core.errors import InputError


@dataclass(frozen=True, eq=False)
class Video:
    """Frames that are judged as one clip instead of as a batch.

    `frames` is a list of images, an array or a tensor. With `fps`, a failure gives the frame's
    time beside its number.
    """

    frames: object = field(repr=False)
    fps: float | None = None

    def __post_init__(self) -> None:
        fps: object = self.fps
        if fps is not None and not (isinstance(fps, Real) and 0 < float(fps) < math.inf):
            raise InputError(f"fps must be a number above 0, not {fps!r}")
