"""Aligning an image with its reference, and finding whether it was zoomed, turned or shifted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from .grids import Grid, resized, shrunk

LONGEST_SIDE = 2048
CELLS = 128
"""Cells on the longer side. Averaging into cells hides grain, JPEG ringing and VAE errors."""
SMALLEST_CELL = 4
SHAPE_TOLERANCE = 0.015
LATENT_STRIDES = (8, 16)
SHIFT_SHARE, SHIFT_PIXELS = 0.01, 4
"""A shift within either of these limits is undone, and does not count as a difference."""
MOST_ZOOM, MOST_DEGREES = 0.01, 0.5
_CLEAR_PEAK = 0.2
_FITTED_SIDES = (32, 64, 128, 256)
_MOST_RESIDUAL = 0.7
"""A fitted motion is accepted if undoing it leaves at most this share of the difference."""
_LEAST_DISPLACEMENT = 0.002
"""A zoom or a turn must have moved the picture's edges by this share of its longer side."""

Box = tuple[int, int, int, int]


class ShapeMismatch(Exception):
    """The aspect ratios differ too much for the two pictures to be aligned."""


@dataclass(frozen=True)
class AlignedPair:
    """An image and its reference, at one size and with a small shift undone."""

    image: Image.Image
    reference: Image.Image
    box: Box
    """The part of the original reference that is compared."""
    size: tuple[int, int]
    """The size that the image had before it was aligned."""
    moved: tuple[int, int] = (0, 0)
    """A shift that is past the limit, rightwards and downwards, in the pixels of `image`."""

    @classmethod
    def of(cls, image: Image.Image, reference: Image.Image) -> "AlignedPair":
        boxes = _boxes(image.size, reference.size)
        pairs = [pair for box in boxes for pair in _alignments(image, reference, box)]
        if not pairs:
            shapes = (f"{picture.width}x{picture.height}" for picture in (image, reference))
            raise ShapeMismatch("the shape changed: its size is {}, not {}".format(*shapes))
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


def _alignments(image: Image.Image, reference: Image.Image, box: Box) -> Iterator[AlignedPair]:
    whole, reference = image.size, reference.crop(box)
    size = min(image.size, reference.size)
    scale = min(1.0, LONGEST_SIDE / max(size))
    size = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    image, reference = (p.resize(size, Image.Resampling.LANCZOS) for p in (image, reference))
    right, down, peak = _shift(image, reference)
    if max(abs(right), abs(down)) > max(SHIFT_PIXELS, SHIFT_SHARE * max(size)):
        clear = peak > _CLEAR_PEAK and _explains(image, reference, right, down)
        yield AlignedPair(image, reference, box, whole, (right, down) if clear else (0, 0))
        return
    # On a blurred picture the shift may be a wrong guess, so the pair is also tried without it.
    yield AlignedPair(image, reference, box, whole)
    if right or down:
        # The strip that the shift uncovers has nothing to be compared with.
        back = reference.copy()
        back.paste(image, (-right, -down))
        yield AlignedPair(back, reference, box, whole)


def _explains(image: Image.Image, reference: Image.Image, right: int, down: int) -> bool:
    """Whether undoing the shift removes most of the difference. If not, the peak was chance."""
    left, top = max(right, 0), max(down, 0)
    box = left, top, image.width + min(right, 0), image.height + min(down, 0)
    undone, as_it_is = (
        np.asarray(ImageChops.difference(image, each).crop(box)).mean()
        for each in (ImageChops.offset(reference, right, down), reference)
    )
    return bool(undone < as_it_is / 2)


def _shift(image: Image.Image, reference: Image.Image) -> tuple[int, int, float]:
    """The shift by phase correlation, and the peak's height, which is 1 for a pure shift."""
    # Without the taper the borders, which never move, would vote for no shift.
    taper = np.outer(np.hanning(image.height), np.hanning(image.width)).astype(np.float32)
    ours, theirs = (np.fft.rfft2(np.asarray(p.convert("L")) * taper) for p in (image, reference))
    cross = ours * theirs.conj()
    peaks = np.fft.irfft2(cross / (np.abs(cross) + 1e-3), taper.shape)
    row, column = divmod(int(peaks.argmax()), image.width)
    right = (column + image.width // 2) % image.width - image.width // 2
    down = (row + image.height // 2) % image.height - image.height // 2
    return right, down, float(peaks.max())


@dataclass(frozen=True)
class Framing:
    """How the whole of an image has moved against its reference."""

    zoom: tuple[float, float]
    """The change of scale across and down. It is 0 for none, and negative for a wider view."""
    degrees: float
    """Clockwise."""
    shift: tuple[int, int]
    """How far the centre moved right and down, in the original image's pixels."""


def reframing(pair: AlignedPair, kept: NDArray[np.bool_]) -> Framing | None:
    """The affine map that best explains how the `kept` cells differ, if one does."""
    size = np.array(pair.image.size)
    greys = [each.convert("L") for each in (pair.image, pair.reference)]
    # It maps the reference onto the image. The origin is the centre, and the longer side is 1.
    motion = np.column_stack([np.zeros((2, 2)), np.divide(pair.moved, size.max())])
    fit = None
    for side in _FITTED_SIDES:  # Coarse to fine, since a step can follow only a pixel or so.
        columns, rows = (size * side / size.max()).round().astype(int).tolist()
        if min(columns, rows) >= 12 and side <= size.max():
            ours, theirs = (shrunk(each, (columns, rows)) for each in greys)
            fit = _AffineFit(ours, theirs, kept)
            for _ in range(3):
                motion = motion + fit.step(motion)
            if side >= 128 and np.abs(motion).max() < _LEAST_DISPLACEMENT:
                return None  # The finest size costs more than all the others.
    if not fit or not fit.is_explained_by(motion):
        return None
    right, down = (motion[:, 2] * max(pair.size)).round().astype(int).tolist()
    # Where all detail lies in one spot, a zoom would be a guess about the rest.
    (wider, a), (b, taller) = (
        motion[:, :2] * (fit.displacement(motion) > _LEAST_DISPLACEMENT)
    ).tolist()
    return Framing((wider, taller), float(np.degrees((b - a) / 2)), (right, down))


class _AffineFit:
    """Lucas-Kanade alignment at one size, robust to exposure and to a changed region."""

    def __init__(self, ours: Grid, theirs: Grid, kept: NDArray[np.bool_]) -> None:
        self._ours, self._theirs = Image.fromarray(ours), theirs.ravel()
        self._centre, self._side = np.array(self._ours.size) / 2, max(ours.shape)
        self._kept = resized(kept, self._ours.size).ravel() > 0.99
        y, x = np.indices(ours.shape).reshape(2, -1) + 0.5 - self._centre[::-1, None]
        self._places = np.array([x / self._side, y / self._side, np.ones_like(x)], np.float32)
        down, across = (each.ravel() * self._side for each in np.gradient(theirs))
        self._detail = (across**2 + down**2) * self._kept
        tones = [self._theirs, self._places[2]]
        self._terms = np.vstack([across * self._places, down * self._places, *tones])

    def step(self, motion: NDArray[np.float64]) -> NDArray[np.float64]:
        error, valid = self._error(motion)
        if not valid.any():
            return np.zeros_like(motion)
        usual = 3 * np.median(np.abs(error[valid])) + 4
        weighted = self._terms * (valid / (1 + (error / usual) ** 2))
        # Not a matrix product: that wakes BLAS threads, which then spin against torch's.
        normal = np.einsum("ap,bp->ab", weighted, self._terms).astype(float)
        # The ridge keeps a term at zero where the picture says nothing about it.
        normal += np.diag([1e-5 * normal[2, 2] + 1e-5 * normal[5, 5] + 1] * 6 + [1, 1])
        return -np.linalg.solve(normal, np.einsum("ap,p->a", weighted, error))[:6].reshape(2, 3)

    def is_explained_by(self, motion: NDArray[np.float64]) -> bool:
        (after, valid), (before, _) = self._error(motion), self._error(0 * motion)
        if valid.sum() <= self._kept.sum() / 2:
            return False
        left, total = (np.abs(each - each[valid].mean())[valid].mean() for each in (after, before))
        return bool(left < _MOST_RESIDUAL * total)

    def displacement(self, motion: NDArray[np.float64]) -> float:
        """How far the edges have moved against each other, as a share of the longer side."""
        moves, shares = motion @ self._places, self._detail / max(self._detail.sum(), 1)
        moves -= (moves * shares).sum(axis=1, keepdims=True)
        return float(np.sqrt((moves**2 * shares).sum()))

    def _error(self, motion: NDArray[np.float64]) -> tuple[Grid, NDArray[np.bool_]]:
        """The image with the motion undone, less the reference; and where both are known."""
        linear = np.eye(2) + motion[:, :2]
        offset = self._centre - linear @ self._centre + motion[:, 2] * self._side
        terms = np.column_stack([linear, offset]).ravel().tolist()
        undone = self._ours.transform(
            self._ours.size, Image.Transform.AFFINE, terms, Image.Resampling.BICUBIC, fillcolor=-999
        )
        levels = np.asarray(undone).ravel()
        valid = self._kept & (levels > -500)
        return (levels - self._theirs) * valid, valid
