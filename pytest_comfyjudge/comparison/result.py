"""What a comparison and a leaderboard have in common, and their text for a terminal."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from ..core.text import count, one_line
from ..judges.contract import Scale
from ..reports.html.document import describe
from ..results.records import Record
from .scales import Sides

WIDTH = 80
MOST_LISTED = 5
TRIED = ", for the prompts tried"
NOT_SCORED = "no judge scored them; use a panel other than screen"


class Side(BaseModel):
    """Where a side's images came from. Only a results file has more than a path."""

    path: str | None = None
    label: str | None = None
    time: str | None = None
    commit: str | None = None
    version: str | None = None

    @property
    def run(self) -> str:
        """The run that judged it, such as `nightly, 2027-01-02 15:04 UTC, commit 3ee5a18`."""
        return describe(self.model_dump())


@dataclass(frozen=True, repr=False)
class Result:
    """The base of `Comparison` and `Leaderboard`."""

    unjudged: Sequence[Record]
    notes: Sequence[str]
    losses: Sequence[str]
    """What was to be compared and was not: an image, its partner, or a judge's score."""
    scales: Mapping[str, Scale]
    sides: Mapping[str, Side] = field(default_factory=dict, kw_only=True)
    """By `old` and `new`, or by a leaderboard's names."""

    @property
    def ok(self) -> bool:
        """False when something was lost on the way."""
        return not self.losses

    @property
    def runs(self) -> list[str]:
        """A line for each side that is a results file, on the run that wrote it."""
        stored = {name: side for name, side in self.sides.items() if side.run}
        return [f"{n}: {s.run}" + f" ({s.path})" * (s.path != n) for n, s in stored.items()]

    @property
    def headline(self) -> str:
        raise NotImplementedError

    @property
    def legend(self) -> str:
        raise NotImplementedError

    def table(self) -> list[tuple[str, ...]]:
        """The rows of the table, with its titles first. Empty if there is nothing to show."""
        raise NotImplementedError

    def remarks(self) -> Iterator[str]:
        """The sentences that follow the table."""
        raise NotImplementedError

    def lists(self) -> dict[str, list[str]]:
        """Lists of images, by their titles. Some may be empty."""
        return {"Could not judge": [*map(why_unjudged, self.unjudged)]}

    def text_lists(self) -> Mapping[str, list[str]]:
        """`lists`, and those that a page shows as pictures instead."""
        return self.lists()

    def __str__(self) -> str:
        return self.text()

    def text(self, verbose: bool = False) -> str:
        """The summary for a terminal. With `verbose`, no list is cut short."""
        most, table = None if verbose else MOST_LISTED, self.table()
        blocks = [
            [self.headline, *map(one_line, self.runs)],
            _aligned(table) + _wrap(self.legend) if table else [],
            [line for remark in self.remarks() for line in _wrap(remark)],
            *(_listed(*each, most) for each in self.text_lists().items()),
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "sides": {name: side.model_dump() for name, side in self.sides.items()},
            "ok": self.ok,
            "losses": list(self.losses),
            "could_not_judge": [{"image": r.name, "error": r.error} for r in self.unjudged],
            "notes": list(self.notes),
        }


def unjudged_loss(sides: Sides) -> list[str]:
    """A line for each side that has images without a verdict."""
    lost = {name: sum(not item.record.ok for item in items) for name, items in sides.items()}
    return [f"{count(n, 'image')} got no verdict in {name}" for name, n in lost.items() if n]


def why_unjudged(record: Record) -> str:
    cause = (record.error or record.summary).removeprefix(f"{record.name}: ")
    return f"{record.test or ''} {record.name}: {cause}".lstrip()


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _listed(title: str, lines: Sequence[str], most: int | None) -> list[str]:
    shown = [f"  {one_line(line, 500)}" for line in lines[:most]]
    if more := len(lines) - len(shown):
        shown.append(f"  and {more:,} more (-v lists all)")
    return [f"{title} ({len(lines):,}):", *shown] if lines else []


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(one_line(text, 1000), WIDTH)
