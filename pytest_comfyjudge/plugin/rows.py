"""The records on the test reports, reduced to those of a serial run without reruns."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

import pytest

from ..results.records import Record
from .recorder import REPORT_ATTRIBUTE


@dataclass
class _Attempt:
    number: int = 0
    own: list[Record] = field(default_factory=list)
    carried: list[Record] = field(default_factory=list)
    """Its own records, and those of shared fixtures that ran during it."""


class Rows:
    def __init__(self) -> None:
        self._attempts: dict[tuple[str, object], _Attempt] = {}
        self._shared: dict[tuple[object, ...], list[Record]] = {}

    def take(self, report: pytest.TestReport) -> None:
        worker = getattr(report, "worker_id", None)
        if report.when == "???" and report.outcome == "rerun":  # type: ignore[comparison-overlap]
            # The worker crashed, and another will start the test afresh.
            self._attempts = {k: v for k, v in self._attempts.items() if k[0] != report.nodeid}
        payload = getattr(report, REPORT_ATTRIBUTE, None)
        if not payload:
            return
        content = json.loads(payload)
        attempt = self._attempts.setdefault((report.nodeid, worker), _Attempt())
        if content["attempt"] > attempt.number:
            attempt = self._attempts[report.nodeid, worker] = _Attempt(content["attempt"])

        shared: dict[tuple[object, ...], list[Record]] = defaultdict(list)
        for row in content["rows"]:
            record = Record.from_json(row["record"])
            attempt.carried.append(record)
            if row["shared"]:
                shared[record.test, record.phase == "teardown", report.nodeid, worker].append(
                    record
                )
            else:
                attempt.own.append(record)
        self._shared.update(shared)  # A fixture that a rerun sets up again replaces its rows.
        if content["rows"]:
            # Reports stay in memory until the run ends, and these would hold every thumbnail twice.
            setattr(report, REPORT_ATTRIBUTE, None)

    def carried_by(self, report: pytest.TestReport) -> list[Record]:
        attempt = self._attempts.get((report.nodeid, getattr(report, "worker_id", None)))
        return attempt.carried if attempt else []

    def all(self) -> list[Record]:
        """Sorted by test. A fixture that judged the same images on two workers counts once."""
        distinct = {
            (key[:2], *((r.slot, r.pixels, r.outcome) for r in records)): records
            for key, records in self._shared.items()
        }
        groups = [*distinct.values(), *(attempt.own for attempt in self._attempts.values())]
        return sorted((r for group in groups for r in group), key=lambda r: r.test or "")
