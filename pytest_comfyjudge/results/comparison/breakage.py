"""Images that the screen found broken on one side only."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import bdtr

from ...core import thumbprint
from .difference import Outcome
from .pairing import Pair

FALSE_CALLS = 0.01
"""The sign test's part of the 5% that is promised. Being exact, it seldom uses all of it."""


class Breakage(NamedTuple):
    broke: list[Pair]
    mended: list[Pair]
    outcome: Outcome


def breakage(pairs: Sequence[Pair]) -> Breakage:
    broke = [pair for pair in pairs if pair.new.breakage and not pair.old.breakage]
    mended = [pair for pair in pairs if pair.old.breakage and not pair.new.breakage]
    fewer, more = sorted((broke, mended), key=len)
    if len(fewer) == len(more):
        return Breakage(broke, mended, "same")
    # Any generator fails now and then. But where a render was repeated, a change is no accident.
    intact = [pair for pair in pairs if not (pair.old.breakage or pair.new.breakage)]
    repeated = len(more) == len(pairs) or 2 * sum(map(_alike, intact)) > len(intact)
    reseeded = not all(pair.old.seed and pair.old.seed == pair.new.seed for pair in more)
    chance = 2 * bdtr(len(fewer), len(fewer) + len(more), 0.5)
    if reseeded and not repeated and chance > FALSE_CALLS:
        return Breakage(broke, mended, "unclear")
    return Breakage(broke, mended, "worse" if more is broke else "better")


def _alike(pair: Pair) -> bool:
    old, new = pair.old.record, pair.new.record
    if old.thumbprint and new.thumbprint:
        return bool(thumbprint.distances(old.thumbprint, [new.thumbprint])[0] <= thumbprint.ALIKE)
    return old.pixels is not None and old.pixels == new.pixels
