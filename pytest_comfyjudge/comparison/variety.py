"""Whether the pictures of one prompt have become alike, as after mode collapse."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.perceptual_hash import distances, near_copies
from ..results.records import Record
from .pairing import ImagePair

MOST_IMAGES = 200
"""The images of one prompt that are used. Every two of them are compared."""
SHRUNK = 0.2
"""If the mean distance falls to this share of the old one, they are one picture with changes."""


class Spread(NamedTuple):
    pictures: int
    """How many different pictures there are. Near copies count once."""
    distance: float | None
    """The mean distance between two perceptual hashes. None for old results, which have none."""


class Variety(NamedTuple):
    """How much one prompt's pictures differ from each other, on each side."""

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


def varieties(pairs: Sequence[ImagePair]) -> list[Variety]:
    """Measure each prompt that has several pairs. Broken images are left out: they are alike."""
    groups: dict[str | None, list[ImagePair]] = defaultdict(list)
    for pair in pairs:
        if all(item.record.pixels and not item.breakage for item in pair):
            groups[pair.prompt].append(pair)
    found = []
    for prompt, group in groups.items():
        if len(sample := group[:MOST_IMAGES]) > 1:
            old, new = ([item.record for item in side] for side in zip(*sample, strict=True))
            exact = not all(record.thumbprint for record in old + new)
            found.append(Variety(prompt, len(sample), spread(old, exact), spread(new, exact)))
    return found


def spread(records: Sequence[Record], exact: bool = False) -> Spread:
    """Count the different pictures: by their perceptual hashes, or if `exact` by their pixels."""
    if exact or not all(record.thumbprint for record in records):
        return Spread(len({record.pixels for record in records}), None)
    hashes = [record.thumbprint or "" for record in records]
    different: list[str] = []
    for each in hashes:
        different += [] if near_copies(each, different) else [each]
    apart = [distances(each, hashes[:n]) for n, each in enumerate(hashes)]
    return Spread(len(different), float(np.concatenate(apart).mean()))


def describe(prompts: Sequence[Variety]) -> str:
    """The old and the new variety of these prompts together, in a line."""
    sides = [each.old for each in prompts], [each.new for each in prompts]
    old, new = (sum(spread.pictures for spread in side) for side in sides)
    text = f"{old:,} -> {new:,} different pictures of {sum(each.images for each in prompts):,}"
    known = [[s.distance for s in side if s.distance is not None] for side in sides]
    if not all(known):
        return text
    return text + ", mean distance {:.2f} -> {:.2f}".format(*map(np.mean, known))
