"""The shape of one judge's scores."""

import bisect
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .cards import Row

MOST_BINS = 28
MOST_LINES = 4


@dataclass(frozen=True)
class Bin:
    title: str
    good: int
    bad: int


@dataclass(frozen=True)
class Histogram:
    judge: str
    bins: list[Bin]
    ticks: list[tuple[float, str]]
    """Labels, each with its place from 0 to 100. So are `thresholds`."""
    thresholds: list[tuple[float, str]]
    more_thresholds: int
    median: str
    good: int
    total: int

    @property
    def tallest(self) -> int:
        return max(each.good + each.bad for each in self.bins)


def histogram(rows: Sequence[Row]) -> Histogram | None:
    """Bars are coloured by the votes cast, since thresholds can differ between images."""
    scored = [(row.value, row.vote) for row in rows if row.value is not None]
    if not scored:
        return None
    scale = rows[0].scale
    values = [value for value, _ in scored]
    used = Counter(r.threshold for r in rows if r.value is not None and r.threshold is not None)
    lines = sorted(threshold for threshold, _ in used.most_common(MOST_LINES))
    low, high = min(values + lines), max(values + lines)
    whole = scale.top > 1 and all(value.is_integer() for value in values)
    width = _round_up(max(high - low, scale.top / 5) / (MOST_BINS - 5), 1 if whole else 0)
    margin = max(2, (12 - math.ceil((high - low) / width)) // 2)
    first, last = math.floor(low / width) - margin, math.floor(high / width) + margin + 1
    if low >= 0:
        first = max(first, 0)
    if high <= scale.top:
        last = min(last, math.floor(scale.top / width) + 1)
    # Rounded edges put a score that equals the threshold on its right side.
    edges = [round(step * width, 9) for step in range(first, last + 1)]
    counts = Counter((bisect.bisect_right(edges, value) - 1, vote) for value, vote in scored)

    def place(value: float) -> float:
        return round(100 * (value - edges[0]) / (edges[-1] - edges[0]), 2)

    span = _round_up((edges[-1] - edges[0]) / 6, width)
    # Whole scores with no line to stand against are labelled under the middle of their bars.
    shift = width / 2 if whole and width == 1 and not lines else 0
    return Histogram(
        rows[0].judge,
        [
            Bin(f"{edges[i]:g} to under {edges[i + 1]:g}", counts[i, "good"], counts[i, "bad"])
            for i in range(len(edges) - 1)
        ],
        [
            (place(edge + shift), f"{edge:g}")
            for edge in edges[:-1]
            if round(edge / span, 6).is_integer()
        ],
        [(place(line), f"{line:g}") for line in lines],
        len(used) - len(lines),
        scale.figure(statistics.median(values)),
        sum(vote == "good" for _, vote in scored),
        len(scored),
    )


def _round_up(size: float, least: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on, at any power of ten."""
    size = max(size, least)
    power = 10.0 ** math.floor(math.log10(size))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= size * 0.999)
