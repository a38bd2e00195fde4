"""The statistics of a comparison: a judge's scores, and the count of broken images.

Every test here is monotonic: lowering a new score can never improve the outcome. Student's t is
not, because one large fall widens its interval. So it gives the interval that is shown, and a
sign-flip permutation test gives the outcome.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

from ..core.perceptual_hash import ALIKE, distances
from .pairing import ImagePair

Outcome = Literal["better", "worse", "same", "unclear"]
Floats = NDArray[np.float64]

FALSE_CALLS = 0.03
"""The chance that the main test calls any judge better or worse where nothing differs."""
FALSE_PASSES = 0.025
"""The chance that a judge is called the same although it fell by more than its tolerance."""
FALSE_BREAKAGE = 0.01
"""The significance level of the sign test on broken images."""
FEWEST_PROMPTS = 4
"""With fewer prompts, the test is over the pairs and says nothing about other prompts."""
FEWEST_SEEDS = 3
"""The pairs that a prompt needs on average for a large change in only some prompts to count."""
UNANIMOUS = 6
"""If at least this many pairs all move one way, that is a change, however small."""
NEGLIGIBLE = 0.2
"""The share of a judge's tolerance that another device or precision can account for."""
LARGE = 3
"""A change of more than this many tolerances counts on weaker evidence."""
EXACT_UP_TO = 12
"""The permutation test tries every subset of this many values, and samples subsets of more."""
MOST_VALUES = 512
"""More changes than this are added up into this many, which bounds the test's memory."""


class Scores(NamedTuple):
    """One judge's scores of one pair. `group` is the prompt, or the pair if it has none."""

    group: Hashable
    old: float
    new: float


@dataclass(frozen=True)
class MeanChange:
    """One judge's result. `old` and `new` are means over the prompts' own means."""

    outcome: Outcome
    old: float
    new: float
    interval: tuple[float, float] | None
    """Student's interval for `difference`. None with too few values."""
    tolerance: float
    pairs: int
    prompts: int
    prompts_tried_only: bool
    """The outcome allows for other seeds, and says nothing about other prompts."""
    disputed: bool
    """Of those prompts, some got better and some worse."""
    more_prompts: int
    """About how many more prompts would settle an unclear outcome. Otherwise 0."""

    @property
    def difference(self) -> float:
        return self.new - self.old

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "difference": self.difference}


def estimate(
    scores: Iterable[Scores], tolerance: float, tests: int, unanimous: str | None = None
) -> MeanChange:
    """Test one judge's paired scores: over the prompts, or where they cannot tell, over the pairs.

    Args:
        scores: One entry for each pair.
        tolerance: The largest fall of the mean that still counts as the same.
        tests: How many tests share the chance of a false call.
        unanimous: The way that every pair moved by all judges together, if they all did.
    """
    groups: dict[Hashable, list[Scores]] = defaultdict(list)
    for each in scores:
        groups[each.group].append(each)
    old = fmean(fmean(each.old for each in group) for group in groups.values())
    new = fmean(fmean(each.new for each in group) for group in groups.values())
    changes = [[each.new - each.old for each in group] for group in groups.values()]
    means, pairs = np.array([*map(fmean, changes)]), np.concatenate(changes)
    miss, few = FALSE_CALLS / tests, len(means) < FEWEST_PROMPTS
    outcome: Outcome = "unclear"
    tried_only = few
    # A rise is tested as a fall of the negated changes.
    ways: dict[Outcome, int] = {"worse": 1, "better": -1}
    for way, sign in ways.items():
        steady = (sign * means).max() <= tolerance
        moved = sign * (new - old) < -NEGLIGIBLE * tolerance
        values = sign * (pairs if few else means)
        if moved and (steady or not few) and _fell(values, tolerance, miss / 2, unanimous == way):
            outcome = way
            break
        seeded = steady and len(pairs) >= FEWEST_SEEDS * len(means)
        if moved and seeded and p_value(sign * pairs + LARGE * tolerance) <= miss / 2:
            outcome, tried_only = way, True
            break
    if outcome == "unclear" and _held(pairs if few else means, tolerance):
        outcome = "unclear" if few and means.min() < -tolerance else "same"
    over_seeds = tried_only and (interval(changes, miss) or interval([pairs], miss, FEWEST_SEEDS))
    return MeanChange(
        outcome,
        old,
        new,
        over_seeds or interval([means], miss),
        tolerance,
        len(pairs),
        len(means),
        bool(over_seeds),
        bool(few and means.max() > tolerance and means.min() < -tolerance),
        _more_prompts(means, tolerance, miss / 2) if outcome == "unclear" else 0,
    )


def p_value(changes: Floats) -> float:
    """The sign-flip test's chance of a sum this low, if each change could as well be its opposite.

    That is the share of subsets whose sum is not negative, so lowering a change never raises it.
    """
    sums = np.sort(np.bincount(np.arange(len(changes)) % MOST_VALUES, changes))
    return float(np.mean(_subsets(len(sums)) @ sums.astype(np.float32) >= 0))


@lru_cache(4)
def _subsets(size: int) -> NDArray[np.float32]:
    """A row of 0s and 1s for each subset. The first is the empty one."""
    rows = np.arange(2 ** min(size, EXACT_UP_TO))[:, None]
    if size <= EXACT_UP_TO:
        return (rows >> np.arange(size) & 1).astype(np.float32)
    # RandomState's stream is frozen, so the outcome does not depend on numpy's version.
    drawn = np.random.RandomState(0).randint(0, 2, (len(rows), size), np.int8)
    return (drawn * (rows > 0)).astype(np.float32)


def _fell(changes: Floats, tolerance: float, level: float, unanimous: bool) -> bool:
    """Whether the changes show a fall.

    The test cannot reach `level` with only a few values. So it is also a fall if all of them fell,
    either far or together with the other judges, or if nearly all fell far.
    """
    large, size = LARGE * tolerance, len(changes)
    # Among many falls, a value that did not move at all is no evidence either way.
    enough = max(FEWEST_PROMPTS, min(size, UNANIMOUS))
    all_fell = changes.max() <= 0 and np.count_nonzero(changes) >= enough
    # Among four or five values, one broken image would drag the mean down by itself.
    typical = changes.mean() if size >= UNANIMOUS else np.median(changes)
    return bool(
        p_value(changes) <= level
        or (all_fell and (unanimous or typical < -large))
        or (size >= FEWEST_SEEDS and p_value(changes + large) <= max(1 / 32, 2.0**-size))
    )


def _held(changes: Floats, tolerance: float) -> bool:
    """A non-inferiority test: whether a fall of more than the tolerance is ruled out."""
    level = max(FALSE_PASSES, 2.0 ** -len(changes))
    return len(changes) >= FEWEST_PROMPTS and p_value(-changes - tolerance - 1e-9) <= level


def _more_prompts(means: Floats, tolerance: float, level: float) -> int:
    """How many more prompts would settle it, if they behave as these did."""
    mean, spread = float(means.mean()), float(means.std())
    # Each way to settle it: the distance from the mean to a limit, and the test's level.
    ways = [(mean + tolerance, FALSE_PASSES)] * (mean >= -tolerance)
    ways += [(abs(mean), level)] * (abs(mean) > NEGLIGIBLE * tolerance)
    needed = min(
        max(ndtri(alpha) ** 2 * (1 + (spread / max(gap, 1e-6)) ** 2), -math.log2(alpha))
        for gap, alpha in ways
    )
    if means.min() >= -tolerance or (means.max() < 0 and mean < -LARGE * tolerance):
        needed = FEWEST_PROMPTS
    return max(math.ceil(needed) - len(means), 1)


def interval(
    samples: Sequence[Sequence[float] | Floats], miss: float, fewest: int = FEWEST_PROMPTS
) -> tuple[float, float] | None:
    """Student's interval for the mean of the samples' means. None if there are too few values."""
    freedom = sum(len(sample) - 1 for sample in samples)
    if freedom < fewest - 1:
        return None
    means = [fmean(sample) for sample in samples]
    squares = sum((x - m) ** 2 for sample, m in zip(samples, means, strict=True) for x in sample)
    error = math.sqrt(squares / freedom * sum(1 / len(each) for each in samples)) / len(samples)
    half = float(stdtrit(freedom, 1 - miss / 2)) * error
    return fmean(means) - half, fmean(means) + half


class Breakage(NamedTuple):
    """The pairs in which the screen found only one image broken, and what they show."""

    broke: list[ImagePair]
    mended: list[ImagePair]
    outcome: Outcome
    more_prompts: int = 0


def breakage(pairs: Sequence[ImagePair]) -> Breakage:
    """Compare the sides' broken images.

    Any generator fails now and then, so between different seeds it takes a sign test. Where the
    renders were repeated, with the same seed or mostly the same pictures, one image is enough.
    """
    broke = [pair for pair in pairs if pair.new.breakage and not pair.old.breakage]
    mended = [pair for pair in pairs if pair.old.breakage and not pair.new.breakage]
    fewer, more = sorted((broke, mended), key=len)
    excess, differing = len(more) - len(fewer), len(more) + len(fewer)
    if excess and (
        sum(bool(old.seed) and old.seed == new.seed for old, new in more) > len(fewer)
        or _repeated(pairs, len(more))
        or 2 * bdtr(len(fewer), differing, 0.5) <= FALSE_BREAKAGE
    ):
        return Breakage(broke, mended, "worse" if more is broke else "better")
    if len(broke) <= len(mended):
        return Breakage(broke, mended, "same")
    growth = (ndtri(FALSE_BREAKAGE / 2) ** 2 + 2) * differing / excess**2 - 1
    prompts = len({pair.prompt or pair.new for pair in pairs})
    return Breakage(broke, mended, "unclear", max(math.ceil(growth * prompts), 1))


def _repeated(pairs: Sequence[ImagePair], changed: int) -> bool:
    """Whether most pairs are among the `changed` ones, or show the same picture twice."""
    alike = sum(_alike(pair) for pair in pairs if not (pair.old.breakage or pair.new.breakage))
    return 2 * (alike + changed) > len(pairs)


def _alike(pair: ImagePair) -> bool:
    old, new = pair.old.record, pair.new.record
    if old.thumbprint and new.thumbprint:
        return bool(distances(old.thumbprint, [new.thumbprint])[0] <= ALIKE)
    return old.pixels is not None and old.pixels == new.pixels
