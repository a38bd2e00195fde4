"""Images that a person has labelled, with what each judge made of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..core.errors import InputError
from ..judges.contract import Check, Scale
from ..judges.custom import describe
from ..results.records import Record

MAX_ROWS = 200_000
MAX_JUDGES = 16


def scale_of(judge: str, casts_vote: bool) -> Scale:
    """Built-in judges with a threshold setting cast no vote, so one that does is the user's."""
    about = describe(judge)
    own = isinstance(about, Check) or (casts_vote and about.scale.threshold)
    return Scale() if own else about.scale


def highest(scale: Scale) -> int:
    """The round number that a judge's scores stay within: 1 or 10."""
    return int(10 ** max(0, math.ceil(math.log10(scale.top))))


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
    measures = {judge: record.measure(judge) for judge in record.voters}
    casting = [judge for judge in record.voters if not record.about(judge).scale.threshold]
    return Row(
        good,
        record.prompt or "",
        {judge: value for judge, value in measures.items() if value is not None},
        {judge: record.votes[judge] == "good" for judge in casting},
    )
