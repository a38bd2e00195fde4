"""An image and its reference, brought to one size and laid over each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageChops

from .grids import Grid, shrunk

LONGEST_SIDE = 2048
CELLS = 128
"""Along the longer side. Averaging into cells removes grain, JPEG's ringing and a VAE's errors."""
SMALLEST_CELL = 4
SHAPE_TOLERANCE = 0.015
LATENT_STRIDES = (8, 16)
SHIFT_SHARE, SHIFT_PIXELS = 0.01, 4
"""A shift within either of these is undone, and is no difference."""
_CLEAR_PEAK = 0.2

Box = tuple[int, int, int, int]


class OtherShape(Exception):
    """The two cannot be laid over each other."""


@dataclass(frozen=True)
class Pair:
    image: Image.Image
    reference: Image.Image
    """As large as `image`."""
    box: Box
    """The part of the original reference that is compared."""
    moved: tuple[int, int] | None = None
    """A shift too large to excuse, rightwards and downwards, in the original image's pixels."""

    @classmethod
    def of(cls, image: Image.Image, reference: Image.Image) -> "Pair":
        boxes = _boxes(image.size, reference.size)
        pairs = [pair for box in boxes for pair in _alignments(image, reference, box)]
        if not pairs:
            shapes = (f"{picture.width}x{picture.height}" for picture in (image, reference))
            raise OtherShape("the shape changed: its size is {}, not {}".format(*shapes))
        return min(pairs, key=lambda pair: float(np.abs(np.subtract(*pair.cells)).mean()))

    @cached_property
    def grid(self) -> tuple[int, int]:
        cell = max(SMALLEST_CELL, max(self.image.size) / CELLS)
        return max(1, round(self.image.width / cell)), max(1, round(self.image.height / cell))

    @cached_property
    def cells(self) -> tuple[Grid, Grid]:
        """The mean colour of each cell, of the image and of the reference."""
        return shrunk(self.image, self.grid), shrunk(self.reference, self.grid)


def _is_latent_size(size: tuple[int, int], source: tuple[int, int]) -> bool:
    """Whether a VAE, which takes whole latent pixels only, makes `size` of `source`."""
    return any(size == tuple(side // n * n for side in source) for n in LATENT_STRIDES)


def _boxes(size: tuple[int, int], source: tuple[int, int]) -> list[Box]:
    """The parts of a reference of size `source` that an image of `size` may show."""
    (width, height), whole = size, (0, 0, *source)
    if size != source and _is_latent_size(size, source):
        # ComfyUI crops around the centre, and diffusers resizes.
        left, top = (source[0] - width) // 2, (source[1] - height) // 2
        return [(left, top, left + width, top + height), whole]
    return [whole] if abs(width * source[1] / (height * source[0]) - 1) <= SHAPE_TOLERANCE else []


def _alignments(image: Image.Image, reference: Image.Image, box: Box) -> Iterator[Pair]:
    width = image.width
    reference = reference.crop(box)
    size = min(image.size, reference.size)
    scale = min(1.0, LONGEST_SIDE / max(size))
    size = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    image, reference = (p.resize(size, Image.Resampling.LANCZOS) for p in (image, reference))
    right, down, peak = _shift(image, reference)
    if max(abs(right), abs(down)) > max(SHIFT_PIXELS, SHIFT_SHARE * max(size)):
        moved = round(right * width / size[0]), round(down * width / size[0])
        clear = peak > _CLEAR_PEAK and _explains(image, reference, right, down)
        yield Pair(image, reference, box, moved if clear else None)
        return
    yield Pair(image, reference, box)  # On a blurred picture the shift may be a wrong guess.
    if right or down:
        # The strip that the shift uncovers has nothing to be compared with.
        back = reference.copy()
        back.paste(image, (-right, -down))
        yield Pair(back, reference, box)


def _explains(image: Image.Image, reference: Image.Image, right: int, down: int) -> bool:
    """Whether undoing the shift removes most of the difference. A peak may be a stray one."""
    left, top = max(right, 0), max(down, 0)
    box = left, top, image.width + min(right, 0), image.height + min(down, 0)
    undone, as_it_is = (
        np.asarray(ImageChops.difference(image, each).crop(box)).mean()
        for each in (ImageChops.offset(reference, right, down), reference)
    )
    return bool(undone < as_it_is / 2)


def _shift(image: Image.Image, reference: Image.Image) -> tuple[int, int, float]:
    """By phase correlation. The peak's height is 1 for a pure shift and near 0 for none."""
    # Without the taper the borders, which never move, would vote for no shift.
    taper = np.outer(np.hanning(image.height), np.hanning(image.width)).astype(np.float32)
    ours, theirs = (np.fft.rfft2(np.asarray(p.convert("L")) * taper) for p in (image, reference))
    cross = ours * theirs.conj()
    peaks = np.fft.irfft2(cross / (np.abs(cross) + 1e-3), taper.shape)
    row, column = divmod(int(peaks.argmax()), image.width)
    right = (column + image.width // 2) % image.width - image.width // 2
    down = (row + image.height // 2) % image.height - image.height // 2
    return right, down, float(peaks.max())
