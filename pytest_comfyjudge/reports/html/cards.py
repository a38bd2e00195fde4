"""What a card shows of one record."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any

from ...core.case import PASSED_IN
from ...judges.custom import describe
from ...results.records import Change, Record

STATUSES = ("error", "bad", "drifted", "good", "lost")
"""In the order that cards are shown."""


def full_scale(judge: str) -> float:
    # The value that a verdict's score counts as 10, so the meters of all judges line up.
    return describe(judge).scale.top


def judges_of(records: Sequence[Record]) -> list[str]:
    """Every judge that was asked about at least one image."""
    asked: dict[str, bool] = {}
    for record in records:
        for judge, vote in record.votes.items():
            asked[judge] = asked.get(judge, False) or vote != "skipped"
    return [judge for judge in asked if asked[judge]]


class Row:
    """One judge's line on a card."""

    def __init__(self, record: Record, judge: str) -> None:
        self.judge = judge
        self.vote = record.votes[judge]
        self.voted = self.vote in ("good", "bad")
        self.detail: dict[str, Any] = record.details.get(judge, {})
        self.value = _finite(record.measure(judge)) if self.voted else None
        self.threshold = _finite(self.detail.get("threshold"))
        self.change: Change | None = record.baseline.get(judge)

    def along(self, number: float) -> str:
        """A number's place on the meter."""
        return f"{min(max(number / full_scale(self.judge), 0), 1):.1%}"


class Card:
    def __init__(self, record: Record, index: int, judges: Sequence[str]) -> None:
        self.record, self.index = record, index
        self.all_rows = [Row(record, judge) for judge in record.votes]
        asked = any(row.vote != "skipped" for row in self.all_rows)
        self.rows = {row.judge: row for row in self.all_rows if asked and row.judge in judges}
        self.status = record.status if record.counted else "lost"
        self.urgency = STATUSES.index(self.status), _finite(record.score) or 0

    @property
    def split(self) -> bool:
        """Whether the judges disagree."""
        return {"good", "bad"} <= set(self.record.votes.values())

    @property
    def asides(self) -> list[str]:
        source, notes = self.record.prompt_source, self.record.notes
        if not (source and self.record.prompt):
            return list(notes)
        return ["prompt passed in" if source == PASSED_IN else f"prompt from {source}", *notes]

    @property
    def key(self) -> str:
        """Names the picture, so that its mark outlasts a rerun and passes to no other picture."""
        record = self.record
        picture = record.pixels or record.preview or record.name
        facts = [record.test, record.slot, record.prompt, picture]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:20]

    @property
    def facts(self) -> str:
        """What the script sorts by and writes to the CSV. Scores keep every digit."""
        rows = self.rows.values()
        changes = [
            (change["new"] - change["old"]) / full_scale(judge)
            for judge, change in self.record.baseline.items()
            if change["new"] is not None
        ]
        return json.dumps(
            {
                "index": self.index,
                "score": _finite(self.record.score) if self.record.voters else None,
                "change": _finite(min(changes, default=None)),
                "judges": [[row.judge, row.value, row.vote] for row in rows if row.voted],
            },
            separators=(",", ":"),
        )

    @property
    def crops(self) -> list[tuple[float, ...]]:
        """Each part that CLIP saw, as x, y, width and height in pixels."""
        if not self.record.preview:
            return []
        width, height = self.record.preview["size"]
        return [
            tuple(round(x, 1) for x in (a * width, b * height, (c - a) * width, (d - b) * height))
            for a, b, c, d in self.record.preview["seen"]
        ]


def _finite(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None
