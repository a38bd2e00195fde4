"""AUC and error rates, with 95% intervals that allow for images sharing a prompt."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    balanced_accuracy: Estimate
    false_passes: Estimate
    """The share of bad images that pass."""
    false_failures: Estimate
    """The share of good images that fail."""


def auc(scores: Floats, good: Flags, groups: Ints) -> Estimate:
    """The chance that a good image outscores a bad one; a tie counts half."""
    wins = np.empty(len(scores))
    wins[good] = _share_below(scores[~good], scores[good])
    wins[~good] = 1 - _share_below(scores[good], scores[~good])
    value = float(wins[good].mean())
    influence = (wins - value) / _class_sizes(good)
    # At chance, independent images give a variance of (1/good + 1/bad) / 12.
    return _estimate(value, influence, groups, 3 * _harmonic(good))


def rates(passed: Floats, good: Flags, groups: Ints) -> Rates:
    """`passed` is 0 or 1 for each image, or its mean over repeated cross-validation."""
    wrong = np.where(good, 1 - passed, passed)
    passes, failures = float(wrong[~good].mean()), float(wrong[good].mean())
    influence = (wrong - np.where(good, failures, passes)) / _class_sizes(good)
    return Rates(
        _estimate(1 - (passes + failures) / 2, influence / 2, groups, 4 * _harmonic(good)),
        _estimate(passes, influence[~good], groups[~good], int((~good).sum())),
        _estimate(failures, influence[good], groups[good], int(good.sum())),
    )


def _share_below(others: Floats, scores: Floats) -> Floats:
    others = np.sort(others)
    below = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return below / (2 * len(others))


def _class_sizes(good: Flags) -> Ints:
    return np.bincount(good, minlength=2)[good.astype(np.int64)]


def _harmonic(good: Flags) -> float:
    return int(good.sum()) * int((~good).sum()) / len(good)


def _estimate(value: float, influence: Floats, groups: Ints, most: float) -> Estimate:
    """Wilson's interval, at the sample size that the spread between prompts implies.

    `most` is that size for independent images. It keeps a small, lucky sample from looking sure.
    """
    totals = np.bincount(groups, influence)[np.bincount(groups) > 0]
    count = len(totals)
    if 0 < value < 1 and count > 1:
        variance = float(totals @ totals) * count / (count - 1)
        size = min(most, value * (1 - value) / variance) if variance else most
        # Few prompts give a rough variance, so Student's t takes the normal's place.
        size *= (stats.norm.ppf(0.975) / stats.t.ppf(0.975, count - 1)) ** 2
    else:
        # With no spread to measure, each prompt counts as one observation.
        size = min(most, count)
    trials = max(round(size), 1)
    low, high = stats.binomtest(round(value * trials), trials).proportion_ci(method="wilson")
    return Estimate(value, min(value, float(low)), max(value, float(high)))
