"""Counting how often something happens, with a 95% interval."""

from collections import defaultdict

import numpy as np

from pytest_comfyjudge.calibration.measures import rates


class Tally:
    def __init__(self) -> None:
        self._rows: dict[str, list[tuple[bool, str]]] = defaultdict(list)

    def add(self, row: str, happened: bool, group: str) -> None:
        """Cases of one group, such as a prompt, are not independent."""
        self._rows[row].append((happened, group))

    def print(self) -> None:
        for row, cases in self._rows.items():
            happened, groups = map(np.array, zip(*cases, strict=True))
            numbers = np.unique(groups, return_inverse=True)[1]
            # `rates` takes two classes, so it is given the cases twice.
            good = np.repeat([False, True], len(cases))
            share = rates(np.tile(happened, 2) * 1.0, good, np.tile(numbers, 2)).false_passes
            print(
                f"  {row:42}{happened.sum():5} of {len(cases):<5}"
                f"{share.value:7.1%} ({share.low:.1%} to {share.high:.1%})"
            )
