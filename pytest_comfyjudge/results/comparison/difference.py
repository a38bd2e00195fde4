"""One judge's paired difference, with the images of a prompt counted as one observation."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from scipy.special import stdtrit

Outcome = Literal["better", "worse", "same", "unclear"]

FALSE_CALLS = 0.03
"""The chance that any judge's interval misses. The promise is 5%, and Student's t overshoots its
level by up to half on scores that take few values."""
FEWEST_PROMPTS = 4
"""Of three prompts, all move by the same whole step too often by chance."""
NEGLIGIBLE = 0.2
"""The share of a judge's tolerance that another device or precision can account for."""


class Scores(NamedTuple):
    group: Hashable
    old: float
    new: float


@dataclass(frozen=True)
class Difference:
    old: float
    new: float
    """The mean over prompts, each with the mean of its images. So is `old`."""
    interval: tuple[float, float] | None
    """For `difference`. None with too few prompts."""
    tolerance: float
    pairs: int
    prompts: int

    @property
    def difference(self) -> float:
        return self.new - self.old

    @property
    def negligible(self) -> bool:
        return abs(self.difference) <= NEGLIGIBLE * self.tolerance

    @property
    def outcome(self) -> Outcome:
        if self.interval is None:
            return "unclear"
        low, high = self.interval
        if (low > 0 or high < 0) and not self.negligible:
            return "better" if low > 0 else "worse"
        return "same" if -self.tolerance <= low and high <= self.tolerance else "unclear"


def difference(scores: Iterable[Scores], tolerance: float, judges: int) -> Difference:
    """`judges` is how many are compared at once. They share the chance of a false call."""
    groups: dict[Hashable, list[Scores]] = defaultdict(list)
    for each in scores:
        groups[each.group].append(each)
    old = [fmean(each.old for each in group) for group in groups.values()]
    new = [fmean(each.new for each in group) for group in groups.values()]
    interval = None
    if len(groups) >= FEWEST_PROMPTS:
        changes = [after - before for before, after in zip(old, new, strict=True)]
        t = float(stdtrit(len(groups) - 1, 1 - FALSE_CALLS / judges / 2))
        middle, half = fmean(changes), t * stdev(changes) / math.sqrt(len(groups))
        interval = (middle - half, middle + half)
    pairs = sum(map(len, groups.values()))
    return Difference(fmean(old), fmean(new), interval, tolerance, pairs, len(groups))
