"""What a comparison and a leaderboard both tell, and its text for a terminal."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.text import count, one_line
from ..results.records import Record

WIDTH = 80
MOST_LISTED = 5
TRIED = ", for the prompts tried"


@dataclass(frozen=True, repr=False)
class Account:
    """Its first line alone tells the story."""

    unjudged: Sequence[Record]
    notes: Sequence[str]
    losses: Sequence[str]
    """What was to be compared and was not: an image, its partner, or a judge's score."""

    @property
    def ok(self) -> bool:
        """False when something was lost on the way."""
        return not self.losses

    @property
    def headline(self) -> str:
        raise NotImplementedError

    @property
    def legend(self) -> str:
        raise NotImplementedError

    def table(self) -> list[tuple[str, ...]]:
        """With its titles first, unless it is empty."""
        raise NotImplementedError

    def remarks(self) -> Iterator[str]:
        return iter(self.notes)

    def lists(self) -> dict[str, list[str]]:
        """By title. Some may be empty."""
        return {"Could not judge": [*map(why_unjudged, self.unjudged)]}

    def _highlights(self) -> Mapping[str, list[str]]:
        """The lists that a page shows as pictures instead."""
        return {}

    def __str__(self) -> str:
        return self.text()

    def text(self, verbose: bool = False) -> str:
        """The summary for a terminal. `verbose` cuts no list short."""
        most, table = None if verbose else MOST_LISTED, self.table()
        lists = {f"{title} ({len(lines):,})": lines for title, lines in self.lists().items()}
        blocks = [
            [self.headline],
            _aligned(table) + _wrap(self.legend) if table else [],
            [line for remark in self.remarks() for line in _wrap(remark)],
            *(_listed(*each, most) for each in {**self._highlights(), **lists}.items()),
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "ok": self.ok,
            "losses": list(self.losses),
            "could_not_judge": [{"image": r.name, "error": r.error} for r in self.unjudged],
            "notes": list(self.notes),
        }


def unjudged_loss(unjudged: Sequence[Record]) -> list[str]:
    return [f"{count(len(unjudged), 'image')} got no verdict"] if unjudged else []


def why_unjudged(record: Record) -> str:
    cause = (record.error or record.summary).removeprefix(f"{record.name}: ")
    return f"{record.test or ''} {record.name}: {cause}".lstrip()


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _listed(title: str, lines: Sequence[str], most: int | None) -> list[str]:
    shown = [f"  {one_line(line, 500)}" for line in lines[:most]]
    if more := len(lines) - len(shown):
        shown.append(f"  and {more:,} more (-v lists all)")
    return [f"{title}:", *shown] if lines else []


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(one_line(text, 1000), WIDTH)
