"""Agreement with people, as text: a value and its 95% interval, over groups of images."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr

from pytest_comfyjudge.calibration import measures

from .samples import Example

RESAMPLES = 1000


def spearman(scores: Sequence[float], examples: Sequence[Example]) -> str:
    """The interval is a bootstrap over groups."""
    pairs, groups = np.array([scores, [each.truth for each in examples]]).T, _groups(examples)
    members = [pairs[groups == group] for group in np.unique(groups)]
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    again = [spearmanr(np.concatenate([members[i] for i in draw])).statistic for draw in draws]
    return _shown((spearmanr(pairs).statistic, *np.nanpercentile(again, [2.5, 97.5])))


def auc(scores: Sequence[float], examples: Sequence[Example]) -> str:
    return _shown(measures.auc(np.array(scores), _good(examples), _groups(examples)))


def rates(passed: Sequence[bool], examples: Sequence[Example]) -> tuple[str, str, str]:
    """Balanced accuracy, the share of good images that pass, and the share of bad ones."""
    found = measures.rates(np.array(passed, float), _good(examples), _groups(examples))
    failing, low, high = found.false_failures
    return (
        _shown(found.balanced_accuracy),
        _shown((1 - failing, 1 - high, 1 - low), ".0%"),
        _shown(found.false_passes, ".0%"),
    )


def _shown(estimate: Sequence[float], style: str = ".2f") -> str:
    value, low, high = (format(number, style) for number in estimate)
    return f"{value} ({low} to {high})"


def _good(examples: Sequence[Example]) -> NDArray[np.bool_]:
    return np.array([each.truth for each in examples], bool)


def _groups(examples: Sequence[Example]) -> NDArray[np.int64]:
    return np.unique([each.group for each in examples], return_inverse=True)[1]
