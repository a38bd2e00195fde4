"""What the commands that measure the checks share: their arguments, and a table of shares."""

import argparse
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from pytest_comfyjudge import Panel
from pytest_comfyjudge.core.findings import FINDINGS


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    data = os.environ.get("COMFYJUDGE_TEST_DATA")
    made.add_argument("--data", type=Path, default=data, required=not data)
    made.add_argument("--cache", type=Path, default=Path(".cache/accuracy"))
    made.add_argument(
        "--choosing", action="store_true", help="use the half that limits may be chosen on"
    )
    return made


def checks_alone(cache: Path) -> Panel:
    """The screen is off, so that it takes no credit for a picture that it finds broken."""
    return Panel(panel="screen", allow=FINDINGS, cache_dir=cache)


class Tally:
    def __init__(self) -> None:
        self._rows: dict[str, dict[object, list[bool]]] = defaultdict(lambda: defaultdict(list))

    def add(self, row: str, picture: object, right: bool) -> None:
        self._rows[row][picture].append(right)

    def show(self) -> None:
        for row, pictures in self._rows.items():
            right = [each for cases in pictures.values() for each in cases]
            low, high = wilson(np.mean(right), len(pictures))
            share = f"{np.mean(right):.1%} ({low:.1%} to {high:.1%})"
            print(f"{row:<44}{sum(right):>5} of {len(right):<6}{share}, {len(pictures)} pictures")


def wilson(share: float, size: int) -> tuple[float, float]:
    """The 95% interval. Cases made from one picture are not independent, so `size` counts those."""
    low, high = binomtest(round(share * size), size).proportion_ci(method="wilson")
    return low, high
