"""PyAV's frames to ours. For a video, this can easily cost more than decoding does."""

import struct
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image, _imaging

from .frame import Frame
from .pixels import to_frame

# By the turning part of the display matrix. `frame.rotation` takes a mirror for half a turn.
_UPRIGHT: dict[tuple[int, ...], Image.Transpose] = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}


class Converter:
    """For the frames of one video."""

    def __init__(self, first: VideoFrame) -> None:
        self._turn = _turn(first)
        # Kept, because setting one up costs more than converting a frame.
        self._to_rgba, self._to_small = VideoReformatter(), VideoReformatter()

    def frame(self, picture: VideoFrame, time: float | None) -> Frame:
        alpha = picture.format.has_palette or any(c.is_alpha for c in picture.format.components)
        plane: Any = self._to_rgba.reformat(picture, format="rgba", threads=1).planes[0]
        # Pillow keeps RGB in four bytes too, but `frombuffer` would copy it all the same.
        layout = ("RGBA" if alpha else "RGB", plane.line_size, 1)
        mapped = _imaging.map_buffer(plane, (plane.width, plane.height), "raw", 0, layout)
        image = Image.Image()._new(mapped)
        if alpha or self._turn is not None:
            image = image if self._turn is None else image.transpose(self._turn)
            return replace(to_frame(image, take=True), time=time)
        return Frame(image, time=time, shrunk=partial(self._shrunk, picture))

    def _shrunk(self, picture: VideoFrame, width: int, height: int) -> NDArray[np.uint8]:
        small: Any = self._to_small.reformat(
            picture, width, height, "gbrp", interpolation="AREA", threads=1
        )
        green, blue, red = (
            np.frombuffer(plane, np.uint8).reshape(height, -1)[:, :width] for plane in small.planes
        )
        return np.array([red, green, blue])


def _turn(picture: VideoFrame) -> Image.Transpose | None:
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return _UPRIGHT.get(tuple(round(value / (max(abs(a), abs(b)) or 1)) for value in (a, b, c, d)))
