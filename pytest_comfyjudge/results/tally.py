"""A finished run, as the reports see it, and the gate on its share of good verdicts."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.text import count
from ..pipeline.ledger import Usage
from ..settings.option import flag
from ..settings.table import Settings
from .provenance import Provenance, provenance
from .records import Record


class Line(NamedTuple):
    """A line of a report. The tone gives its colour."""

    text: str
    tone: Literal["plain", "good", "bad", "warning"] = "plain"


@dataclass
class Tally:
    """All that a report is made from."""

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
    passed: bool = True
    """Whether the run's exit code is 0, unless a report cannot be written."""
    failed_tests: int = 0
    """How many tests failed although none of their images did."""
    folder: Path | None = None
    """The project's, if it is not the current one."""

    @cached_property
    def provenance(self) -> Provenance:
        """The time, commit, version and label, the same in each of the run's reports."""
        return provenance(self.settings, self.folder)

    @property
    def problems(self) -> list[str]:
        """What fails the run, other than a single image."""
        return [line.text for line in (*self.remarks, self.gate) if line and line.tone == "bad"]

    def flag(self, setting: str) -> str:
        """A setting's flag as this front end spells it."""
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
