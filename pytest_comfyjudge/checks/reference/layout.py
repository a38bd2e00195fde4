"""Whether two pictures have their edges and colours in the same places, whatever their sizes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import fft, ndimage

from ...core.opinion import Advice
from .grids import patch_grid, shrunk

SIDE = 128
"""Pictures are compared at about this many cells each way."""
SLACK = 2
"""The cells by which one picture may be shifted against the other."""
CLEAR_AGREEMENT = 0.15
"""Unrelated pictures stay under about 0.1."""
CLEARLY_BETTER = 1.15
COLOUR_SIDE = 24
MOST_COLOUR_DIFFERENCE = 32


class Agreement(NamedTuple):
    """How well the edges of two pictures line up."""

    correlation: float
    """1 for the same picture, and near 0 for an unrelated one."""
    chance: float
    """The standard deviation of the correlation when the two are shifted at random."""


def line_up(image: Image.Image, reference: Image.Image) -> tuple[Image.Image, Image.Image]:
    """Both at the size for comparing, with the reference framed as the image most likely has it.

    Where their shapes differ, ComfyUI crops a reference around its centre and diffusers
    stretches it.
    """
    size, method = patch_grid(image.size, SIDE), Image.Resampling.LANCZOS
    small = image.resize(size, method)
    framings = ImageOps.fit(reference, size, method), reference.resize(size, method)
    return small, max(framings, key=lambda framed: edge_agreement(small, framed))


def edge_agreement(image: Image.Image, reference: Image.Image) -> Agreement:
    """Compare two pictures that `line_up` returned. Colour, polarity and style do not count."""
    ours, theirs = _edge_directions(image), _edge_directions(reference)
    by_shift = fft.ifft2(fft.fft2(ours) * fft.fft2(theirs).conj()).real
    by_shift /= np.sqrt((abs(ours) ** 2).sum() * (abs(theirs) ** 2).sum()) + 1e-6
    near = np.arange(-SLACK, SLACK + 1)
    return Agreement(float(by_shift[np.ix_(near, near)].max()), float(by_shift.std()))


def mirroring(image: Image.Image, reference: Image.Image, correlation: float) -> Advice | None:
    """Say so if a flipped image agrees clearly better than the `correlation` of the image itself.

    A nearly symmetrical subject agrees with its own mirror image too well for a limit to catch it.
    """
    for way, flip in (("left to right", ImageOps.mirror), ("upside down", ImageOps.flip)):
        flipped = edge_agreement(flip(image), reference).correlation
        if flipped > max(CLEAR_AGREEMENT, CLEARLY_BETTER * correlation):
            reason = (
                f"it is mirrored {way}: its edges agree with the reference's by "
                f"{correlation:.2f}, and by {flipped:.2f} when it is flipped"
            )
            suggestion = "look for a step that flips the input or the result"
            return Advice("reframed", reason, suggestion, seed_can_help=False)
    return None


def other_picture(
    image: Image.Image, reference: Image.Image, least: float, details: dict[str, Any]
) -> str | None:
    """Say why two pictures from `line_up` are not the same one, and put the figures in `details`.

    `least` is the lowest agreement of their edges that is accepted.
    """
    agreement = edge_agreement(image, reference).correlation
    colours = colour_difference(image, reference)
    details |= {"agreement": round(agreement, 3), "colour_difference": round(colours, 1)}
    if agreement < least:
        return f"their edges agree by {agreement:.2f}, and need {least:g}"
    if colours > MOST_COLOUR_DIFFERENCE:
        limit = MOST_COLOUR_DIFFERENCE
        return f"their colours differ by {colours:.0f} levels of 255, and the limit is {limit}"
    return None


def colour_difference(image: Image.Image, reference: Image.Image) -> float:
    """The mean difference between two pictures seen from afar, in levels of 255."""
    size = patch_grid(image.size, COLOUR_SIDE)
    return float(abs(shrunk(image, size) - shrunk(reference, size)).max(axis=2).mean())


def _edge_directions(image: Image.Image) -> NDArray[np.complex64]:
    """The structure tensor, as one complex number for each cell.

    Squaring a gradient doubles its angle, so a step, its negative and both sides of a drawn line
    all point the same way.
    """
    levels = np.asarray(image, np.float32)
    across = ndimage.gaussian_filter(levels, (0.8, 0.8, 0), order=(0, 1, 0))
    down = ndimage.gaussian_filter(levels, (0.8, 0.8, 0), order=(1, 0, 0))
    field = ndimage.gaussian_filter(((across + 1j * down) ** 2).sum(axis=2), 1)
    # A faint edge counts nearly as much as a strong one, unless stronger ones surround it.
    strength = abs(field)
    field /= strength + ndimage.gaussian_filter(strength, SIDE / 24) + strength.mean() / 10 + 1
    # Any two landscapes are full of level lines, so a region's common direction is taken out.
    local: NDArray[np.complex64] = field - ndimage.gaussian_filter(field, SIDE / 12)
    return local
