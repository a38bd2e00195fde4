"""A finished run, as the reports see it, and the gate on its share of good verdicts."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..core.text import count
from ..pipeline.ledger import Usage
from ..settings.option import flag
from ..settings.table import Settings
from .records import Record


class Line(NamedTuple):
    text: str
    tone: Literal["plain", "good", "bad", "warning"] = "plain"


@dataclass
class Tally:
    records: list[Record]
    usage: Usage
    settings: Settings
    flag_prefix: str = "--judge-"
    remarks: list[Line] = field(default_factory=list)
    """What only the caller knows, such as the state of the baseline."""
    ranked: bool = False
    """The records are in order, best first."""
    listed: list[Record] | None = None
    """The records that the table shows, if not all."""

    def flag(self, setting: str) -> str:
        return flag(setting, self.flag_prefix)

    @property
    def totals(self) -> dict[str, int]:
        """Candidates that lost a ranking are left out."""
        outcomes = Counter(record.outcome for record in self.records if record.counted)
        return {
            "images": outcomes.total(),
            "good": outcomes["good"],
            "bad": outcomes["bad"],
            "could_not_judge": outcomes["error"],
        }

    @property
    def gate(self) -> Line | None:
        """The outcome of `fail_under`. An image that could not be judged is not a good one."""
        needed, images, good = self.settings.fail_under, self.totals["images"], self.totals["good"]
        if needed is None:
            return None
        name = f"{self.flag('fail_under')}={needed:g}"
        if images == self.totals["could_not_judge"]:
            return Line(f"FAILED {name}: nothing was judged", "bad")
        # Rounded down, so that a share just short of the limit never reads as the limit.
        percent = math.floor(1000 * good / images) / 10
        share = f"{percent:g}% good ({good:,} of {count(images, 'image')})"
        if 100 * good + 1e-9 < needed * images:
            return Line(f"FAILED {name}: {share}", "bad")
        return Line(f"Passed {name}: {share}", "good")

    @property
    def gate_failed(self) -> bool:
        return self.gate is not None and self.gate.tone == "bad"
