"""Find the thresholds with the best balanced accuracy, and cross-validate that."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..judges.contract import Scale
from .labels import highest
from .measures import Flags, Floats, Ints

FOLDS = 5
REPEATS = 10
STEPS = 1000


def threshold_at(scale: Scale, step: int) -> float:
    """The candidates are printable values, so the threshold shown is the one evaluated."""
    return step * highest(scale) / STEPS


def steps_cleared(scale: Scale, scores: Floats) -> Ints:
    """How many candidate thresholds each score reaches: it passes step `s` if that is over `s`."""
    return np.searchsorted([threshold_at(scale, s) for s in range(STEPS + 1)], scores, "right")


@dataclass(frozen=True)
class Problem:
    good: Flags
    cleared: Ints
    """`steps_cleared`, with a column for each threshold."""
    outcomes: Flags
    """Whether an image passes, by the thresholds that it reaches: bit `n` is the `n`th one."""

    @classmethod
    def alone(cls, good: Flags, cleared: Ints) -> "Problem":
        return cls(good, cleared[:, None], np.broadcast_to([False, True], (len(good), 2)))

    def only(self, rows: Flags) -> "Problem":
        return Problem(self.good[rows], self.cleared[rows], self.outcomes[rows])

    def decide(self, reached: Flags) -> Flags:
        bits = reached @ (1 << np.arange(reached.shape[1]))
        passed: Flags = self.outcomes[np.arange(len(reached)), bits]
        return passed

    def passes(self, steps: Sequence[int]) -> Flags:
        return self.decide(self.cleared > np.array(steps))

    def best(self) -> list[int]:
        """Exact for one or two thresholds. More are improved in pairs, from each one's own best."""
        count = self.cleared.shape[1]
        if count == 1:
            outcomes = np.repeat(self.outcomes, 2, axis=1).T
            return self._best_pair(self.cleared[:, 0], np.zeros(len(self.good), int), outcomes)[:1]
        if count == 2:
            return self._improved([0, 0], [0, 1])
        steps = [Problem.alone(self.good, column).best()[0] for column in self.cleared.T]
        while True:
            before = self._weights() @ self.passes(steps)
            for pair in itertools.combinations(range(count), 2):
                steps = self._improved(steps, list(pair))
            if self._weights() @ self.passes(steps) <= before:
                return steps

    def _weights(self) -> Ints:
        """Whole numbers keep ties exact. Each class weighs the same in total."""
        return np.where(self.good, max(1, (~self.good).sum()), -max(1, self.good.sum()))

    def _improved(self, steps: Sequence[int], pair: list[int]) -> list[int]:
        """With the best two steps for `pair`, while the others stay."""
        moved, outcomes = np.array(steps), []
        reached = self.cleared > moved
        for both in itertools.product([False, True], repeat=2):
            reached[:, pair] = both
            outcomes.append(self.decide(reached))
        first, second = self.cleared.T[pair]
        moved[pair] = self._best_pair(first, second, np.array(outcomes))
        return [int(step) for step in moved]

    def _best_pair(self, first: Ints, second: Ints, outcomes: Flags) -> list[int]:
        """Try every pair of steps at once, through running sums over a table of the images."""
        (steps_a, rank_a), (steps_b, rank_b) = _cuts(first), _cuts(second)
        neither, only_b, only_a, both = outcomes * self._weights()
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
        return [int(steps_a[a]), int(steps_b[b])]

    def cross_validate(self, groups: Ints) -> Floats:
        """How often each image passes thresholds that were fitted without its group."""
        passed = np.zeros(len(groups))
        for folds in deal(self.good, groups, REPEATS):
            for fold in np.unique(folds):
                held = folds == fold
                passed[held] += self.only(held).passes(self.only(~held).best())
        return passed / REPEATS


def deal(good: Flags, groups: Ints, repeats: int) -> Iterator[Ints]:
    """Each image's fold, for each repeat. A group stays together."""
    _, groups = np.unique(groups, return_inverse=True)
    share_good = np.bincount(groups, good) / np.bincount(groups)
    # RandomState's stream is frozen, so the figures do not move with numpy's version.
    random = np.random.RandomState(0)
    for _ in range(repeats):
        # Dealing the groups out in order of their labels keeps both labels in every fold.
        order = np.lexsort((random.permutation(len(share_good)), share_good))
        yield (np.argsort(order) % FOLDS)[groups]


def _cuts(cleared: Ints) -> tuple[Ints, Ints]:
    """The step midway across each gap between scores, and how many of those each image passes."""
    edges = np.union1d(np.flatnonzero(np.bincount(cleared)), [0, STEPS + 1])
    steps = (edges[:-1] + edges[1:]) // 2
    return steps, np.searchsorted(steps, np.arange(STEPS + 2))[cleared]
