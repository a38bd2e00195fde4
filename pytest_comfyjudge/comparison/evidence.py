"""The statistics: of a judge's scores, of broken images, and of a prompt's variety."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

from ..core.perceptual_hash import ALIKE, distances, near_copies
from ..results.records import Record
from .pairing import ImagePair

Outcome = Literal["better", "worse", "same", "unclear"]

FALSE_CALLS = 0.03
"""The chance that any judge's interval misses. The promise is 5%, and Student's t overshoots its
level by up to half on scores that take few values."""
FEWEST_PROMPTS = 4
"""Of three prompts, all move by the same whole step too often by chance."""
NEGLIGIBLE = 0.2
"""The share of a judge's tolerance that another device or precision can account for."""
GROSS = 3
"""In tolerances: a fall that counts although too few of the prompts share it."""
FEWEST_SEEDS = 3
"""For each prompt, if such a fall is to count. With no interval at all, so many pairs will do."""
FALSE_BREAKAGE = 0.01
"""The sign test's part of the 5% that is promised. Being exact, it seldom uses all of it."""
MOST_IMAGES = 200
"""Of one prompt. Every two of them are compared."""
SHRUNK = 0.2
"""A spread that falls to this share of the old one is one picture, with small changes."""


class Scores(NamedTuple):
    group: Hashable
    old: float
    new: float


@dataclass(frozen=True)
class MeanChange:
    """Of new minus old, with its interval."""

    old: float
    new: float
    """The mean over prompts, each with the mean of its images. So is `old`."""
    interval: tuple[float, float] | None
    """For `difference`. None with too few prompts."""
    tolerance: float
    pairs: int
    prompts: int
    prompts_tried_only: bool = False
    """The interval allows for other seeds, and says nothing of other prompts."""
    disputed: bool = False
    """Of those prompts, some got better and some worse."""

    @property
    def difference(self) -> float:
        return self.new - self.old

    @property
    def negligible(self) -> bool:
        return abs(self.difference) <= NEGLIGIBLE * self.tolerance

    @property
    def outcome(self) -> Outcome:
        if self.interval is None or self.disputed:
            return "unclear"
        low, high = self.interval
        if (low > 0 or high < 0) and not self.negligible:
            return "better" if low > 0 else "worse"
        return "same" if -self.tolerance <= low <= high <= self.tolerance else "unclear"


def estimate(scores: Iterable[Scores], tolerance: float, tests: int) -> MeanChange:
    """Over prompts; or, where they cannot tell, over seeds. `tests` share the chance of a miss."""
    groups: dict[Hashable, list[Scores]] = defaultdict(list)
    for each in scores:
        groups[each.group].append(each)
    old = fmean(fmean(each.old for each in group) for group in groups.values())
    new = fmean(fmean(each.new for each in group) for group in groups.values())
    changes = [[each.new - each.old for each in group] for group in groups.values()]
    means, every = [*map(fmean, changes)], [change for group in changes for change in group]
    miss = FALSE_CALLS / tests
    found = MeanChange(old, new, interval([means], miss), tolerance, len(every), len(groups))
    over_seeds = interval(changes, miss)
    narrow = over_seeds or interval([every], miss, FEWEST_SEEDS)
    if found.outcome != "unclear" or not narrow:
        return found
    rose, fell = max(means) > tolerance, min(means) < -tolerance
    gross = narrow[1] < -GROSS * tolerance and not rose
    if found.interval:
        holds = gross and len(every) >= FEWEST_SEEDS * len(groups)
    else:
        holds = gross or over_seeds is not None
    tried = replace(found, interval=narrow, prompts_tried_only=True, disputed=rose and fell)
    return tried if holds else found


def interval(
    samples: Sequence[Sequence[float]], miss: float, fewest: int = FEWEST_PROMPTS
) -> tuple[float, float] | None:
    """Student's, for the mean of the samples' means. None if there are too few values."""
    freedom = sum(len(sample) - 1 for sample in samples)
    if freedom < fewest - 1:
        return None
    means = [fmean(sample) for sample in samples]
    squares = sum((x - m) ** 2 for sample, m in zip(samples, means, strict=True) for x in sample)
    error = math.sqrt(squares / freedom * sum(1 / len(each) for each in samples)) / len(samples)
    half = float(stdtrit(freedom, 1 - miss / 2)) * error
    return fmean(means) - half, fmean(means) + half


class Breakage(NamedTuple):
    """The images that the screen found broken on one side only."""

    broke: list[ImagePair]
    mended: list[ImagePair]
    outcome: Outcome


def breakage(pairs: Sequence[ImagePair]) -> Breakage:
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
    if reseeded and not repeated and chance > FALSE_BREAKAGE:
        return Breakage(broke, mended, "unclear")
    return Breakage(broke, mended, "worse" if more is broke else "better")


def _alike(pair: ImagePair) -> bool:
    old, new = pair.old.record, pair.new.record
    if old.thumbprint and new.thumbprint:
        return bool(distances(old.thumbprint, [new.thumbprint])[0] <= ALIKE)
    return old.pixels is not None and old.pixels == new.pixels


class Spread(NamedTuple):
    pictures: int
    """Near copies count once."""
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


def varieties(pairs: Sequence[ImagePair]) -> list[Variety]:
    """For each prompt with several pairs. Broken images are left out: black ones are all alike."""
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
    if exact or not all(record.thumbprint for record in records):
        return Spread(len({record.pixels for record in records}), None)
    prints = [record.thumbprint or "" for record in records]
    different: list[str] = []
    for each in prints:
        different += [] if near_copies(each, different) else [each]
    apart = [distances(each, prints[:n]) for n, each in enumerate(prints)]
    return Spread(len(different), float(np.concatenate(apart).mean()))
