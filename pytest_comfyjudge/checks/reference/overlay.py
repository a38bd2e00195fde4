"""An image laid over its reference, and whether it was zoomed, turned or shifted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from .grids import Grid, resized, shrunk

LONGEST_SIDE = 2048
CELLS = 128
"""Along the longer side. Averaging into cells removes grain, JPEG's ringing and a VAE's errors."""
SMALLEST_CELL = 4
SHAPE_TOLERANCE = 0.015
LATENT_STRIDES = (8, 16)
SHIFT_SHARE, SHIFT_PIXELS = 0.01, 4
"""A shift within either of these is undone, and is no difference."""
MOST_ZOOM, MOST_DEGREES = 0.01, 0.5
_CLEAR_PEAK = 0.2
_FITTED_SIDES = (32, 64, 128, 256)
_LEFT_BY_FRAMING = 0.7
"""A framing is believed when undoing it leaves at most this share of the difference."""
_LEAST_TRAVEL = 0.002
"""Of the longer side: how far a zoom or a turn must have carried the picture's edges."""

Box = tuple[int, int, int, int]


class OtherShape(Exception):
    """The two cannot be laid over each other."""


@dataclass(frozen=True)
class Overlay:
    image: Image.Image
    reference: Image.Image
    """As large as `image`."""
    box: Box
    """The part of the original reference that is compared."""
    size: tuple[int, int]
    """Of the original image."""
    moved: tuple[int, int] = (0, 0)
    """A shift too large to excuse, rightwards and downwards, in the pixels of `image`."""

    @classmethod
    def of(cls, image: Image.Image, reference: Image.Image) -> "Overlay":
        boxes = _boxes(image.size, reference.size)
        overlays = [overlay for box in boxes for overlay in _alignments(image, reference, box)]
        if not overlays:
            shapes = (f"{picture.width}x{picture.height}" for picture in (image, reference))
            raise OtherShape("the shape changed: its size is {}, not {}".format(*shapes))
        return min(overlays, key=lambda overlay: float(np.abs(np.subtract(*overlay.cells)).mean()))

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


def _alignments(image: Image.Image, reference: Image.Image, box: Box) -> Iterator[Overlay]:
    whole, reference = image.size, reference.crop(box)
    size = min(image.size, reference.size)
    scale = min(1.0, LONGEST_SIDE / max(size))
    size = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    image, reference = (p.resize(size, Image.Resampling.LANCZOS) for p in (image, reference))
    right, down, peak = _shift(image, reference)
    if max(abs(right), abs(down)) > max(SHIFT_PIXELS, SHIFT_SHARE * max(size)):
        clear = peak > _CLEAR_PEAK and _explains(image, reference, right, down)
        yield Overlay(image, reference, box, whole, (right, down) if clear else (0, 0))
        return
    yield Overlay(
        image, reference, box, whole
    )  # On a blurred picture the shift may be a wrong guess.
    if right or down:
        # The strip that the shift uncovers has nothing to be compared with.
        back = reference.copy()
        back.paste(image, (-right, -down))
        yield Overlay(back, reference, box, whole)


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


@dataclass(frozen=True)
class Framing:
    """How the whole of an image has moved against its reference."""

    zoom: tuple[float, float]
    """Across and down, as shares. Both are 0 for none, and less for a wider view."""
    degrees: float
    """Clockwise."""
    shift: tuple[int, int]
    """Of the centre, rightwards and downwards, in the original image's pixels."""


def reframing(overlay: Overlay, kept: NDArray[np.bool_]) -> Framing | None:
    """The affine map that best explains how the `kept` cells differ, if one does."""
    size = np.array(overlay.image.size)
    greys = [each.convert("L") for each in (overlay.image, overlay.reference)]
    # It carries each place in the reference to the image, in longer sides from the centre.
    motion = np.column_stack([np.zeros((2, 2)), np.divide(overlay.moved, size.max())])
    fit = None
    for side in _FITTED_SIDES:  # Coarse to fine, since a step can follow only a pixel or so.
        columns, rows = (size * side / size.max()).round().astype(int).tolist()
        if min(columns, rows) >= 12 and side <= size.max():
            ours, theirs = (shrunk(each, (columns, rows)) for each in greys)
            fit = _AffineFit(ours, theirs, kept)
            for _ in range(3):
                motion = motion + fit.step(motion)
            if side >= 128 and np.abs(motion).max() < _LEAST_TRAVEL:
                return None  # The finest size costs more than all the others.
    if not fit or not fit.is_explained_by(motion):
        return None
    right, down = (motion[:, 2] * max(overlay.size)).round().astype(int).tolist()
    # Where all detail lies in one spot, a zoom would be a guess about the rest.
    (wider, a), (b, taller) = (motion[:, :2] * (fit.travel(motion) > _LEAST_TRAVEL)).tolist()
    return Framing((wider, taller), float(np.degrees((b - a) / 2)), (right, down))


class _AffineFit:
    """Lucas and Kanade's method at one size, blind to exposure and to a part that is new."""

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
        return bool(left < _LEFT_BY_FRAMING * total)

    def travel(self, motion: NDArray[np.float64]) -> float:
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
