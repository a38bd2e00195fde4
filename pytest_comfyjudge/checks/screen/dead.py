"""Bands and tiles of one colour that cut into the picture, in any number and arrangement.

A plain backdrop is one colour too. What tells them apart is the border: a dead area ends in
straight, sharp, upright or level edges, with a picture on the other side.
"""

import numpy as np
from numpy.typing import NDArray

from ...core.findings import Finding
from .views import Levels, Mask, Views, is_rectangle, place

Distances = NDArray[np.int16]
"""How many levels each pixel is from one colour."""

DEAD_SHARE = 0.05
# How far a codec moves the levels of a plain area: inside it, near an edge, and at worst.
SAME, SIMILAR, RINGING = 2, 6, 24
# In pixels of the thumbnail: the shortest edge of a tile, and the thinnest band that is no gutter.
SHORTEST_EDGE = 16
THINNEST = 8
# The most of the picture beside a dead area that may have the area's colour.
BLENDING = 0.4
MOST_TILES = 8


def find(views: Views) -> Finding | None:
    thumbnail = views.thumbnail
    for colour in _plain_colours(thumbnail):
        distance = abs(thumbnail - np.array(list(colour), np.int16)[:, None, None]).max(0)
        area = _rectangles(distance)
        share = np.count_nonzero(area) / area.size
        if share >= DEAD_SHARE and not _is_mat(area, distance) and _cuts_in(area, distance):
            shape = "a rectangle" if is_rectangle(area) else "rectangles"
            what = f"{share:.0%} of it is {shape} of #{colour.hex()}"
            phrase = f"has a dead area {place(area)}: {what}"
            hard, black = not _is_design(area, colour), max(colour) <= SIMILAR
            return Finding("dead", phrase, hard=hard, black=black)
    return None


def _plain_colours(thumbnail: Levels) -> list[bytes]:
    """Those that fill enough of the picture, commonest first. The first may be just the sky."""
    red, green, blue = thumbnail[:, ::2, ::2].astype(np.int32)
    packed = red << 16 | green << 8 | blue
    corner = packed[:-1, :-1]
    flat = corner[(corner == packed[1:, :-1]) & (corner == packed[:-1, 1:])]
    colours, counts = np.unique(flat, return_counts=True)
    commonest = (n for n in np.argsort(-counts)[:3] if counts[n] >= DEAD_SHARE / 2 * corner.size)
    return [int(colours[n]).to_bytes(3) for n in commonest]


def _rectangles(distance: Distances) -> Mask:
    """Divide the picture along the colour's straight edges, and keep the pieces that it fills."""
    level, upright = _straight_edges(distance), _straight_edges(distance.T.copy())
    # The top of a round shape is straight for a moment. Even a small tile has far more edge.
    if np.count_nonzero(level) + np.count_nonzero(upright) < 2 * SHORTEST_EDGE:
        return np.zeros(distance.shape, bool)
    rows, columns = (np.flatnonzero(np.append(True, edges.any(1))) for edges in (level, upright))
    heights, widths = np.diff(rows, append=len(distance)), np.diff(columns, append=len(distance.T))
    filled = np.add.reduceat(np.add.reduceat(distance <= RINGING, columns, 1, np.int32), rows, 0)
    plain = np.add.reduceat(np.add.reduceat(distance <= SAME, columns, 1, np.int32), rows, 0)
    sizes, thin = np.outer(heights, widths), np.minimum.outer(heights, widths) < THINNEST
    pieces = (filled >= 0.95 * sizes) & (thin | (plain >= 0.7 * sizes))
    area = pieces.repeat(heights, 0).repeat(widths, 1)
    return _grown(_shrunk(area, THINNEST // 2), THINNEST // 2)


def _cuts_in(area: Mask, distance: Distances) -> bool:
    """Whether the area is empty, ends sharply on every side, and has a picture beside it."""
    interior = distance[_shrunk(area, THINNEST // 2)]
    if interior.max() > RINGING or (interior <= SAME).mean() < 0.9:
        return False
    # More of the colour elsewhere means a backdrop, above all around an irregular shape.
    regular = is_rectangle(area) or _is_tiled(area)
    if area.sum() < (0.7 if regular else 0.9) * np.count_nonzero(distance <= SAME):
        return False
    for turns in range(4):
        inside, similar = np.rot90(area, turns), np.rot90(distance <= SIMILAR, turns)
        beside = similar[3:][inside[:-3] & ~inside[3:]]
        if beside.size and beside.mean() > BLENDING:
            return False
    # Lettering on a bar leaves notches that are too narrow to be part of a picture.
    reach = SHORTEST_EDGE // 2
    if (~area & ~_grown(_shrunk(~area, reach), reach)).sum() > reach * SHORTEST_EDGE:
        return False
    # A bar drawn on a plain ground also leaves rectangles.
    rest = distance[~_grown(area, 3)]
    return bool(rest.size >= 0.01 * area.size and rest.std() > SAME)


def _is_mat(area: Mask, distance: Distances) -> bool:
    """Whether the colour is a letterbox, a border, or the ground of a collage."""
    if area.all():
        return True
    similar = distance <= RINGING
    if not any(min(view[0].mean(), view[-1].mean()) >= 0.9 for view in (similar, similar.T)):
        return False
    # Dead tiles can line two opposite sides too, but they lie on an even grid.
    centred = is_rectangle(~area) and (area == area[::-1, ::-1]).mean() > 0.95
    return bool(centred or not _is_tiled(area))


def _is_design(area: Mask, colour: bytes) -> bool:
    """Whether it is a coloured shape, a white card, wide gutters or the ground around insets.

    What a pipeline leaves unpainted is black, grey or white.
    """
    mirrored = [(area & np.flip(area, axis)).sum() > 0.85 * area.sum() for axis in (0, 1)]
    inside = area[1:-1, 1:-1].sum() == area.sum()
    white = min(colour) > 255 - RINGING
    if max(colour) - min(colour) > RINGING or (white and (inside or all(mirrored))):
        return True
    return any(mirrored) and not (is_rectangle(area) or _is_tiled(area))


def _is_tiled(area: Mask) -> bool:
    """Whether every edge lies on a grid of equal tiles."""

    def has_even_rows(mask: Mask) -> bool:
        edges = np.flatnonzero((mask[1:] != mask[:-1]).any(1)) + 1
        heights = (len(mask) / count for count in range(2, MOST_TILES + 1))
        return any((abs(edges - np.rint(edges / each) * each) <= 1.5).all() for each in heights)

    return has_even_rows(area) and has_even_rows(area.T)


def _straight_edges(distance: Distances) -> Mask:
    """Where a long, level edge of the colour runs between a row and the next."""
    above, below = distance[:-1], distance[1:]
    # Relative, so that a codec's ringing beside a strong edge does not hide it.
    votes = (abs(above - below) > SIMILAR + np.minimum(above, below)).view(np.uint8)
    for doubling in range(SHORTEST_EDGE.bit_length() - 1):
        votes = votes[:, 2**doubling :] + votes[:, : -(2**doubling)]
    return votes >= SHORTEST_EDGE - 2


def _shrunk(mask: Mask, reach: int) -> Mask:
    return ~_grown(~np.pad(mask, 1), reach)[1:-1, 1:-1]


def _grown(mask: Mask, reach: int) -> Mask:
    for _ in range(reach):
        taller = mask.copy()
        taller[1:] |= mask[:-1]
        taller[:-1] |= mask[1:]
        mask = taller.copy()
        mask[:, 1:] |= taller[:, :-1]
        mask[:, :-1] |= taller[:, 1:]
    return mask
