"""Images that a person has labelled, with what each judge made of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.errors import InputError
from ..results.records import Record

MAX_ROWS = 200_000
MAX_JUDGES = 16


class Scale(NamedTuple):
    lowest: int
    highest: int
    decimals: int
    """How finely thresholds are tried and printed."""


SETTINGS = {"aesthetic": "judge_threshold", "clip": "judge_clip_threshold"}
"""The judges that have a threshold setting. Every other judge casts its own vote."""


def scale_of(judge: str) -> Scale:
    return Scale(-1, 1, 3) if judge == "clip" else Scale(0, 10, 2)


@dataclass(frozen=True)
class Row:
    good: bool
    prompt: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)
    votes: Mapping[str, bool] = field(default_factory=dict)
    """True for good. Only of the judges that have no threshold setting."""


@dataclass(frozen=True)
class Labelled:
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    """What was left out on the way in."""

    def __post_init__(self) -> None:
        if len(self.rows) > MAX_ROWS:
            raise InputError(f"calibration takes at most {MAX_ROWS:,} images; use a sample")


def from_records(good: Sequence[Record], bad: Sequence[Record]) -> Labelled:
    """Label judged images by the pile that they came from."""
    return Labelled([_row(r, True) for r in good] + [_row(r, False) for r in bad])


def _row(record: Record, good: bool) -> Row:
    cast = {judge: vote for judge, vote in record.votes.items() if vote in ("good", "bad")}
    measures = {judge: record.measure(judge) for judge in cast}
    return Row(
        good,
        record.prompt or "",
        {judge: x for judge, x in measures.items() if x is not None and math.isfinite(x)},
        {judge: vote == "good" for judge, vote in cast.items() if judge not in SETTINGS},
    )
