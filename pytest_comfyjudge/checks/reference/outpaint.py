"""Whether the border that an outpaint adds was filled."""

import numpy as np
from PIL import Image

from .changes import Change
from .grids import bounds, patch_grid, shrunk

SIDE = 128
MARKED = 0.9
"""Of the mask's brightest value. Below it lies the feathering, which is part of the picture."""
FEATHER = 4
"""The cells of the border into which the picture may be blended."""
FLAT_LEVELS, FLAT_PERCENTILE = 3, 98
"""A border is one flat colour if nearly all its cells are within this many levels of it."""
PLAIN_LEVELS, PLAIN_PERCENTILE = 6, 90
"""A flat border is right where the picture beside it has that colour too, as on a product shot."""


def is_outpaint(mask: Image.Image) -> bool:
    """Whether the mask keeps just one rectangle. One around a product keeps its outline."""
    marks = shrunk(mask, patch_grid(mask.size, SIDE))
    kept = marks <= MARKED * marks.max()
    rectangle = np.outer(kept.any(axis=1), kept.any(axis=0))
    return bool(kept.sum() > 0.95 * rectangle.sum() and not rectangle.all())


def unfilled_border(image: Image.Image, mask: Image.Image) -> Change | None:
    """Find the sides that the mask covers from end to end, and that came back as one colour."""
    size = patch_grid(image.size, SIDE)
    cells, marks = shrunk(image, size), shrunk(mask, size)
    marked, unfilled = marks > MARKED * marks.max(), {}
    for turns, side in enumerate(("top", "right", "bottom", "left")):
        # Each side in its turn is brought to the top.
        rows, kept = np.rot90(cells, turns), ~np.rot90(marked, turns)
        depth = int(kept.any(axis=1).argmax())
        if not depth:
            continue
        border = rows[: max(depth - FEATHER, (depth + 1) // 2)]
        colour = np.median(border, axis=(0, 1))
        spread = np.percentile(abs(border - colour).max(axis=2), FLAT_PERCENTILE)
        # A blurred mask reaches out into the border, so the picture begins at its half level.
        picture = np.rot90(marks <= (marks.min() + marks.max()) / 2, turns)
        start = int(picture.any(axis=1).argmax())
        near = slice(start, start + 2)
        differences = abs(rows[near][picture[near]] - colour).max(axis=1)
        beside = np.percentile(differences, PLAIN_PERCENTILE)
        if spread <= FLAT_LEVELS and beside > PLAIN_LEVELS:
            area = np.zeros_like(marked)
            np.rot90(area, turns)[:depth] = True
            unfilled[side] = bounds(area), colour, spread
    if not unfilled:
        return None
    regions, colours, spreads = zip(*unfilled.values(), strict=True)
    name = (
        "black"
        if colours[0].max() < 16
        else f"one flat colour (#{bytes(map(int, colours[0])).hex()})"
    )
    sides = " and ".join(", ".join(unfilled).rsplit(", ", 1))
    description = f"the border was not filled: it is {name} at the {sides}"
    measure = f"it varies by {max(spreads):.0f} levels of 255, and needs more than {FLAT_LEVELS}"
    return Change("unfilled", description, measure, regions)
