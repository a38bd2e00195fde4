"""How different the pictures of one prompt are from each other."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import thumbprint
from ..records import Record
from .pairing import Pair

MOST_IMAGES = 200
"""Of one prompt. Every two of them are compared."""
SHRUNK = 0.2
"""A spread that falls to this share of the old one is one picture, with small changes."""


class Spread(NamedTuple):
    pictures: int
    """Near duplicates count once."""
    distance: float | None
    """The mean between two thumbprints. None for results that have none."""


class Variety(NamedTuple):
    prompt: str | None
    images: int
    old: Spread
    new: Spread

    @property
    def collapsed(self) -> bool:
        if self.old.pictures >= 2 * self.new.pictures:
            return True
        before, after = self.old.distance, self.new.distance
        # One distance alone varies too much to tell.
        if before is None or after is None or self.images < 3:
            return False
        return self.old.pictures > 1 and after < SHRUNK * before

    def to_dict(self) -> dict[str, Any]:
        sides = {"old": self.old._asdict(), "new": self.new._asdict()}
        return self._asdict() | sides | {"collapsed": self.collapsed}


def varieties(pairs: Sequence[Pair]) -> list[Variety]:
    """For each prompt with several pairs. Broken images are left out: black ones are all alike."""
    groups: dict[str | None, list[Pair]] = defaultdict(list)
    for pair in pairs:
        if all(item.record.pixels and not item.breakage for item in pair):
            groups[pair.prompt].append(pair)
    found = []
    for prompt, group in groups.items():
        if len(sample := group[:MOST_IMAGES]) > 1:
            old, new = ([item.record for item in side] for side in zip(*sample, strict=True))
            exact = not all(record.thumbprint for record in old + new)
            found.append(Variety(prompt, len(sample), _spread(old, exact), _spread(new, exact)))
    return found


def _spread(records: Sequence[Record], exact: bool) -> Spread:
    if exact:
        return Spread(len({record.pixels for record in records}), None)
    prints = [record.thumbprint or "" for record in records]
    different: list[str] = []
    for each in prints:
        different += [] if thumbprint.near_copies(each, different) else [each]
    apart = [thumbprint.distances(each, prints[:n]) for n, each in enumerate(prints)]
    return Spread(len(different), float(np.concatenate(apart).mean()))
