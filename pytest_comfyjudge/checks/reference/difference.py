"""How an aligned image differs from its reference, in pixel statistics."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from .alignment import AlignedPair
from .grids import Grid, Region, local, regions, resized

WINDOW = 1 / 14
"""The side of the square over which differences are averaged, as a share of the picture's."""
_EDGE_SHARE = 0.01
_FAINT_EDGE = 2.0
"""Added to both edge strengths, so that grain on a smooth picture cannot give a large ratio."""
_NEARLY_GREY = 6.0
"""Added in the same way to both saturations, and to both contrasts."""
_COLOURED_GRAIN = 3.0
"""The colour that grain can give a grey picture."""


class Difference:
    """Statistics over the `kept` cells, or over all of them. Figures are levels from 0 to 255."""

    def __init__(self, pair: AlignedPair, kept: NDArray[np.bool_] | None = None) -> None:
        self.pair = pair
        self.ours, self.theirs = pair.cells
        self.kept = np.ones(self.ours.shape[:2], bool) if kept is None else kept
        self._radius = max(1, int(WINDOW * self.kept.size**0.5 / 2))

    @cached_property
    def cells(self) -> Grid:
        """How far a cell lies outside the colours around it in the other picture.

        A detail that has only moved by one cell therefore counts as no difference.
        """
        apart = np.maximum(_outside(self.ours, self.theirs), _outside(self.theirs, self.ours))
        levels: Grid = apart.max(axis=2).clip(0) * self.kept
        return levels

    @cached_property
    def windowed(self) -> Grid:
        return self.averaged(self.cells, self._radius)

    @property
    def worst(self) -> float:
        return float(self.windowed.max())

    @cached_property
    def overall(self) -> float:
        """The mean difference in colour."""
        signed = (self.ours - self.theirs) * self.kept[..., None]
        return float(np.abs(local(signed, self._radius, "mean")).max(axis=2)[self.kept].mean())

    @cached_property
    def gain(self) -> float:
        """The image's brightness as a multiple of the reference's."""
        ours, theirs = (np.square(cells[self.kept]).mean() for cells in (self.ours, self.theirs))
        return float(np.sqrt((ours + 64) / (theirs + 64)))  # The 64 ignores grain on black.

    @cached_property
    def colourfulness(self) -> tuple[Grid, Grid]:
        """How far each cell is from grey, in the image and in the reference."""
        ours, theirs = (each.max(axis=2) - each.min(axis=2) for each in self.pair.cells)
        return ours, theirs

    @property
    def saturation(self) -> float:
        """The image's as a multiple of the reference's."""
        means = (max(each[self.kept].mean(), _COLOURED_GRAIN) for each in self.colourfulness)
        ours, theirs = (mean + _NEARLY_GREY for mean in means)
        return float(ours / theirs)

    @cached_property
    def fading(self) -> Grid:
        """Around each cell, by what factor the image has less colour than the reference."""
        ours, theirs = (self.averaged(each, 2 * self._radius) for each in self.colourfulness)
        return (theirs + 2 * _NEARLY_GREY) / (ours + 2 * _NEARLY_GREY)

    @property
    def contrast(self) -> float:
        """The spread of the image's tones as a multiple of the reference's."""
        tones = (self.averaged(each.mean(axis=2), self._radius) for each in self.pair.cells)
        ours, theirs = (each[self.kept].std() + _NEARLY_GREY for each in tones)
        return float(ours / theirs)

    @property
    def cast(self) -> float:
        """How far the mean colour has moved, brightness aside."""
        return float(np.ptp((self.ours - self.theirs)[self.kept].mean(axis=0)))

    @property
    def sharpness(self) -> float:
        """The strength of the image's strongest edges as a multiple of the reference's."""
        (ours, _), (theirs, _) = self._fine
        return (ours + _FAINT_EDGE) / (theirs + _FAINT_EDGE)

    @cached_property
    def softening(self) -> Grid:
        """Around each cell, by what factor the image's edges are weaker than the reference's."""
        ours, theirs = (
            self.averaged(resized(_edges(each), self.pair.grid), self._radius) + _FAINT_EDGE
            for each in (self.pair.image, self.pair.reference)
        )
        return theirs / ours

    @property
    def noise(self) -> float:
        """The deviation of the noise that the image has and the reference has not."""
        (_, ours), (_, theirs) = self._fine
        return float(np.sqrt(max(0.0, ours**2 - theirs**2)))

    def averaged(self, levels: Grid, radius: int) -> Grid:
        """The local mean over kept cells. It is scaled down where under half are kept."""
        share = local(self.kept.astype(np.float32), radius, "mean")
        mean: Grid = local(levels * self.kept, radius, "mean") / np.maximum(share, 0.5)
        return mean * self.kept

    def regions(self, level: float) -> list[Region]:
        """Where the local difference is above `level`."""
        # The large window blurs the outline of a region, so a small one trims it again.
        cells = (self.windowed > level) & (self.averaged(self.cells, 1) > level)
        return regions(
            cells if cells.any() else self.windowed == self.windowed.max(), self.windowed
        )

    @cached_property
    def _fine(self) -> list[tuple[float, float]]:
        kept = resized(self.kept, self.pair.image.size) > 0.5
        return [_edges_and_noise(each, kept) for each in (self.pair.image, self.pair.reference)]


def _outside(cells: Grid, others: Grid) -> Any:
    return np.maximum(cells - local(others, 1, "max"), local(others, 1, "min") - cells)


def _softened(image: Image.Image, radius: int) -> NDArray[np.int16]:
    return np.asarray(image.convert("L").filter(ImageFilter.BoxBlur(radius)), np.int16)


def _edges(image: Image.Image) -> NDArray[np.int16]:
    return abs(_softened(image, 1) - _softened(image, 3))


def _edges_and_noise(image: Image.Image, kept: NDArray[np.bool_]) -> tuple[float, float]:
    sharp, soft, softer = (_softened(image, radius)[kept] for radius in (0, 1, 3))
    edges = np.abs(soft - softer)
    strongest = max(1, int(_EDGE_SHARE * edges.size))
    # For Gaussian noise, the deviation is 1.33 times this mean.
    noise = 1.33 * float(np.abs(sharp - soft).mean())
    return float(np.partition(edges, -strongest)[-strongest:].mean()), noise
