"""On the controller: gather the records, then gate the run and write its reports."""

import json
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, cast

import pytest

from ..results.records import Record
from ..results.tally import Line, Tally
from . import processes
from .options import Context, unread_settings
from .recorder import REPORT_ATTRIBUTE
from .tracking import Tracking

_COLOURS: dict[str, dict[str, bool]] = {
    "plain": {},
    "good": {"green": True},
    "warning": {"yellow": True},
    "bad": {"red": True, "bold": True},
}
_DRY_RUNS = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "cacheshow",
)


class Collector:
    def __init__(self, config: pytest.Config, context: Context, tracking: Tracking | None) -> None:
        self._config, self._context, self._tracking = config, context, tracking
        self._rows = Rows()
        self._tally: Tally | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        processes.send(node, self._context)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._rows.take(report)
        # JUnit reads a test's properties and output from its teardown report alone.
        records = self._rows.carried_by(report) if report.when == "teardown" else []
        if records and self._config.getoption("xmlpath", None):
            from ..reports import junit

            if not self._context.settings.no_junit_properties:
                report.user_properties = [*report.user_properties, *junit.case_properties(records)]
            if markers := [marker for marker in map(junit.attachment, records) if marker]:
                report.sections.append(
                    ("Captured stdout comfyjudge", "\n".join(["", *markers, ""]))
                )

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        settings, usage = self._context.settings, self._context.ledger.usage
        tally = Tally(self._rows.all(), usage, settings)
        asked = tally.gate or settings.json or settings.csv or settings.html or self._tracking
        dry = any(self._config.getoption(name, False) for name in _DRY_RUNS)
        if dry or exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        if not (tally.records or usage.llm_calls or asked):
            return
        from ..reports.outputs import write_outputs

        if unread := unread_settings(self._config):
            tally.remarks.append(Line(unread, "warning"))
        if self._tracking:
            tally.remarks += self._tracking.finish(
                tally.records, exitstatus == pytest.ExitCode.INTERRUPTED
            )
        tracked = all(line.tone != "bad" for line in tally.remarks)
        self._describe_suite(tally)
        written = write_outputs(tally)
        if (tally.gate_failed or not tracked or not written) and session.exitstatus == 0:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._tally = tally

    def _describe_suite(self, tally: Tally) -> None:
        """`record_testsuite_property` is lost under xdist, so this goes to the XML writer."""
        from ..reports import junit

        for plugin in self._config.pluginmanager.get_plugins():
            if hasattr(type(plugin), "add_global_property"):
                for name, value in junit.suite_properties(tally):
                    cast(Any, plugin).add_global_property(name, value)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        yield  # After pytest's own summary, so that a run ends on the vote table.
        if self._tally:
            from ..reports.summary import summary

            width = self._config.get_terminal_writer().fullwidth
            verbose = self._config.get_verbosity() > 0
            terminalreporter.write_sep("=", "comfyjudge")
            for text, tone in summary(self._tally, width, verbose):
                terminalreporter.write_line(text, **_COLOURS[tone])


@dataclass
class _Attempt:
    number: int = 0
    own: list[Record] = field(default_factory=list)
    carried: list[Record] = field(default_factory=list)
    """Its own records, and those of shared fixtures that ran during it."""


class Rows:
    """The records on the test reports, reduced to those of a serial run without reruns."""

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
