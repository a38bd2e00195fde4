"""A perceptual hash, for telling a picture's near copies from different pictures.

A near copy was saved again, resized, exposed a little differently or trimmed at its edges. A
picture that differs in one place, as by a headline or a shape, is another picture.
"""

import base64
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Levels = NDArray[np.float32]

TILES, CELLS = 8, 48
"""Along each side: of the colours, and of the grey detail."""
_HEX, _BASE64 = 6 * TILES**2, CELLS**2 * 4 // 3
PATTERN = f"^([0-9a-f]{{{_HEX}}}([0-9A-Za-z+/]{{{_BASE64}}})?)?$"
"""Stored results may have the tiles alone."""
ALIKE = 0.01
"""Within this distance, two pictures have one layout."""

_WORTH_A_LOOK = 0.2
"""The distance that trimming the edges can cause."""
_SLACK, _OF_SLOPE, _OF_TONE = 2.5, 0.06, 0.6
"""How far a cell may stray: in levels of 255, plus shares of the slope there and of a new tone."""
_OF_GRAIN, _MOST_GRAIN = 10, 4
"""Where all cells stray a little, one may stray so many times their mean, up to so many slacks."""
_SPECK = 4
"""So many cells may stray further."""
_TINT, _EXPOSURE = 10.0, 48.0
"""How far a tile's colour and its brightness may stray, in levels."""
_MOST_CONTRAST = 0.3
"""The most that a new tone may add or take. More could fade a headline into its ground."""
_REFRAMED = 0.17
"""The share of the change that another framing must explain."""
_MARGIN = 3
"""The cells at each edge that may have been trimmed."""
_INNER = np.s_[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
_Y, _X = np.mgrid[-1 : 1 : CELLS * 1j, -1 : 1 : CELLS * 1j].astype(np.float32)


def perceptual_hash(image: Image.Image) -> str:
    """An RGB image's tiles in hex, and then its cells in base 64."""
    small = image.resize((CELLS, CELLS), Image.Resampling.BILINEAR, reducing_gap=4.0)
    tiles, cells = small.reduce(CELLS // TILES), small.convert("L")
    return tiles.tobytes().hex() + base64.b64encode(cells.tobytes()).decode()


def near_copies(own: str, others: Sequence[str]) -> list[int]:
    """The places in `others` of its near copies. An empty hash has none, and is none."""
    known = [place for place, other in enumerate(others) if other]
    if not own or not known:
        return []
    apart = distances(own, [others[place] for place in known])
    found, detailed = [], []
    for index in np.flatnonzero(apart <= _WORTH_A_LOOK):
        if min(len(own), len(others[known[index]])) > _HEX:
            detailed.append(known[index])
        elif apart[index] <= ALIKE:
            found.append(known[index])
    if detailed:
        same = _same_detail(own, [others[place] for place in detailed])
        found += [place for place, yes in zip(detailed, same, strict=True) if yes]
    return sorted(found)


def distances(own: str, others: Sequence[str]) -> Levels:
    """Between layouts: 0 for the same, about 1 for unrelated ones, and 2 for a negative."""
    rows = np.frombuffer(b"".join(map(_direction, [own, *others])), np.float32)
    rows = rows.reshape(len(others) + 1, -1)
    apart: Levels = (1 - rows[1:] @ rows[0]).clip(min=0)
    return apart


@lru_cache(2**15)
def _direction(own: str) -> bytes:
    """A unit vector, blind to exposure."""
    tiles = _tiles(own).ravel()
    # The extra value gives a flat picture a direction, and keeps faint noise from making one.
    row = np.append(tiles - tiles.mean(), np.float32(2 * TILES))
    return bytes((row / np.linalg.norm(row)).data)


def _tiles(own: str) -> Levels:
    levels = np.frombuffer(bytes.fromhex(own[:_HEX]), np.uint8)
    return levels.reshape(-1, 3).astype(np.float32)


@lru_cache(2**13)
def _cells(own: str) -> NDArray[np.uint8]:
    return np.frombuffer(base64.b64decode(own[_HEX:]), np.uint8).reshape(CELLS, CELLS)


def _same_detail(own: str, others: Sequence[str]) -> list[bool]:
    mine, theirs = _cells(own).astype(np.float32), np.stack([*map(_cells, others)])
    strays, framings = _fitted(mine, theirs)
    # A fit holds for a shift of well under a cell. A larger one is made, and fitted again.
    for n in np.flatnonzero((strays > _SPECK) & (np.abs(framings).max(axis=1) > 0.15)):
        for _ in range(4):
            (strays[n],), (step,) = _fitted(mine, theirs[n : n + 1], framings[n])
            framings[n] += step
            if strays[n] <= _SPECK or np.abs(step).max() < 0.05:
                break
    return [
        bool(stray <= _SPECK and shift <= _MARGIN and _same_colours(own, other, shift))
        for other, stray, shift in zip(others, strays, np.abs(framings).max(axis=1), strict=True)
    ]


def _fitted(
    mine: Levels, theirs: NDArray[np.uint8], framing: Levels | None = None
) -> tuple[NDArray[np.intp], Levels]:
    """For each, the cells that no change of framing, sharpness and tone explains, and that change.

    A framing is a shift and a stretch across, and then both downwards, in cells at the edge.
    """
    of_slope = np.full_like(mine, _OF_SLOPE)
    if framing is not None:
        mine, (x, wider, y, taller) = _shifted(mine, framing), framing
        of_slope *= 1 + np.hypot(x + wider * _X, y + taller * _Y).clip(max=1.5)  # It blurs.
    around = np.stack([np.roll(mine, by, axis) - mine for axis in (1, 0) for by in (-1, 1)])
    across, down = (around[0] - around[1]) / 2, (around[2] - around[3]) / 2
    tone = mine - mine.mean()
    terms = [across, across * _X, down, down * _Y, around.sum(axis=0)]
    terms += [tone, tone**2 / 128, np.full_like(mine, 128)]
    basis = np.stack(terms)[_INNER].reshape(len(terms), -1)
    change = (theirs - mine)[_INNER].reshape(len(theirs), -1)
    # The ridge keeps a term at zero where the picture says nothing about it.
    ridge = 100 * np.eye(len(terms), dtype=np.float32)
    weights = change @ np.linalg.solve(basis @ basis.T + ridge, basis).T
    if framing is None:  # After a move, the tone also makes up for the blur.
        weights[np.abs(weights[:, 5:7]).max(axis=1) > _MOST_CONTRAST, 5:] = 0
    slack = _SLACK + (of_slope * np.abs(around).max(axis=0))[_INNER].ravel()
    slack = slack + _OF_TONE * np.abs(weights[:, 5:] @ basis[5:]).clip(max=20)
    strayed = np.abs(change - weights @ basis) / slack
    grain = (_OF_GRAIN * strayed.clip(max=1).mean(axis=1, keepdims=True)).clip(1, _MOST_GRAIN)
    # A change in one place suggests a framing too, but one that explains little of it.
    reframed = (weights[:, :4] @ basis[:4]).var(axis=1) > _REFRAMED * change.var(axis=1)
    steps = weights[:, :4] * reframed[:, None] if framing is None else weights[:, :4]
    return (strayed > grain).sum(axis=1), steps


def _shifted(cells: Levels, framing: Levels) -> Levels:
    x, wider, y, taller = framing.tolist()
    terms = (1 + 2 * wider / CELLS, 0, x - wider, 0, 1 + 2 * taller / CELLS, y - taller)
    image = Image.fromarray(cells)
    moved = image.transform(image.size, Image.Transform.AFFINE, terms, Image.Resampling.BICUBIC)
    return np.asarray(moved)


def _same_colours(first: str, second: str, shift: float) -> bool:
    """A shift carries colour from one tile into the next."""
    a, b = _tiles(first), _tiles(second)
    grey, brighter = a.mean(axis=1, keepdims=True), (b - a).mean(axis=1, keepdims=True)
    carried = shift * TILES / CELLS
    tint = _TINT + 0.2 * np.abs(a - grey) + carried * np.ptp(a - grey, axis=0)
    exposure = _EXPOSURE + carried * np.ptp(grey)
    return bool((np.abs(b - a - brighter) <= tint).all() and np.abs(brighter).max() <= exposure)
