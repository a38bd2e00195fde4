"""Find the one or two thresholds with the best balanced accuracy, and cross-validate that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .labelled import scale_of
from .measures import Flags, Floats, Ints

FOLDS = 5
REPEATS = 10
STEPS = 1000


def threshold_at(judge: str, step: int) -> float:
    """The candidates are the printable values, so the threshold shown is the one evaluated."""
    return step / float(10 ** scale_of(judge).decimals)


def steps_cleared(judge: str, scores: Floats) -> Ints:
    """How many candidate thresholds each score reaches: it passes step `s` if that is over `s`."""
    return np.searchsorted([threshold_at(judge, s) for s in range(STEPS + 1)], scores, "right")


@dataclass(frozen=True)
class Problem:
    good: Flags
    first: Ints
    second: Ints
    """`steps_cleared` for the two thresholds; zeros for one that plays no part."""
    outcomes: Flags
    """Whether an image passes, by image, first threshold reached, second threshold reached."""

    def only(self, rows: Flags) -> "Problem":
        return Problem(self.good[rows], self.first[rows], self.second[rows], self.outcomes[rows])

    def decide(self, first: Flags, second: Flags) -> Flags:
        by_second = np.where(first[:, None], self.outcomes[:, 1], self.outcomes[:, 0])
        return np.where(second, by_second[:, 1], by_second[:, 0])

    def passes(self, steps: Sequence[int]) -> Flags:
        return self.decide(self.first > steps[0], self.second > steps[1])

    def best(self) -> tuple[int, int]:
        """Try every pair of steps at once, through running sums over a table of the images."""
        (steps_a, rank_a), (steps_b, rank_b) = _cuts(self.first), _cuts(self.second)
        # Whole-number weights keep ties exact. Each class weighs the same in total.
        weight = np.where(self.good, max(1, (~self.good).sum()), -max(1, self.good.sum()))
        neither, only_b, only_a, both = self.outcomes.reshape(-1, 4).T * weight
        shape = (len(steps_a) + 1, len(steps_b) + 1)
        table = np.zeros(shape[0] * shape[1])
        # Passing a threshold alone is entered as passing it with every step of the other.
        for a, b, gain in (
            (rank_a, len(steps_b), only_a - neither),
            (len(steps_a), rank_b, only_b - neither),
            (rank_a, rank_b, both - only_a - only_b + neither),
        ):
            table += np.bincount(np.asarray(a * shape[1] + b), gain, len(table))
        gains = table.reshape(shape)[::-1, ::-1].cumsum(0).cumsum(1)[::-1, ::-1][1:, 1:]
        ties = np.argwhere(gains == gains.max())
        a, b = ties[(len(ties) - 1) // 2]
        return int(steps_a[a]), int(steps_b[b])

    def cross_validate(self, groups: Ints) -> Floats:
        """How often each image passes thresholds that were fitted without its group."""
        _, groups = np.unique(groups, return_inverse=True)
        share_good = np.bincount(groups, self.good) / np.bincount(groups)
        # RandomState's stream is frozen, so the figures do not move with numpy's version.
        random = np.random.RandomState(0)
        passed = np.zeros(len(groups))
        for _ in range(REPEATS):
            # Dealing the groups out in order of their labels keeps both labels in every fold.
            order = np.lexsort((random.permutation(len(share_good)), share_good))
            folds = (np.argsort(order) % FOLDS)[groups]
            for fold in np.unique(folds):
                held = folds == fold
                passed[held] += self.only(held).passes(self.only(~held).best())
        return passed / REPEATS


def _cuts(cleared: Ints) -> tuple[Ints, Ints]:
    """The step midway across each gap between scores, and how many of those each image passes."""
    edges = np.union1d(np.flatnonzero(np.bincount(cleared)), [0, STEPS + 1])
    steps = (edges[:-1] + edges[1:]) // 2
    return steps, np.searchsorted(steps, np.arange(STEPS + 2))[cleared]
