"""On the controller: gather the records, then gate the run and write its reports."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import pytest

from ..core.text import one_line, redact
from ..reports import outputs
from ..results.records import Record
from ..results.tally import Line, Tally
from . import processes
from .approvals import FAILURES
from .options import Context, is_dry_run, unread_settings
from .recorder import REPORT_ATTRIBUTE
from .tracking import Tracking

_COLOURS: dict[str, dict[str, bool]] = {
    "plain": {},
    "good": {"green": True},
    "warning": {"yellow": True},
    "bad": {"red": True, "bold": True},
}
MOST_NAMED = 5


class Collector:
    """The plugin that ends the run. There is one, on the controller."""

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
        config, settings, usage = self._config, self._context.settings, self._context.ledger.usage
        if is_dry_run(config.option):
            return
        if exitstatus == pytest.ExitCode.USAGE_ERROR:
            outputs.disown_earlier_files(
                settings, "pytest stopped with a usage error", create=False
            )
            return
        tally = Tally(self._rows.all(), usage, settings, folder=config.rootpath)
        asked = tally.gate or outputs.requested(settings) or self._tracking
        if not (tally.records or usage.llm_calls or asked):
            return
        if unread := unread_settings(config):
            tally.remarks.append(Line(unread, "warning"))
        if self._tracking:
            interrupted = exitstatus == pytest.ExitCode.INTERRUPTED
            tally.remarks += self._tracking.finish(tally.records, interrupted)
        tally.remarks += config.stash.get(FAILURES, [])
        failures = tally.problems  # Those that follow are in pytest's own results already.
        tally.remarks += self._other_failures(tally, session)
        tally.passed = session.exitstatus == 0 and not failures
        if not outputs.write_outputs(tally):
            failures.append("a report could not be written")
        if failures and session.exitstatus == 0:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._add_to_junit(tally, failures)
        self._tally = tally

    def _other_failures(self, tally: Tally, session: pytest.Session) -> Iterator[Line]:
        """What makes the run red though no verdict does, such as a plain `assert` in a test."""
        tests = self._rows.failed_otherwise()
        tally.failed_tests = len(tests)
        for test, why in sorted(tests.items())[:MOST_NAMED]:
            yield Line(f"Not an image's verdict: {test} failed with {why}", "bad")
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            yield Line(f"INCOMPLETE: pytest ended with exit code {session.exitstatus:d}", "bad")
        elif session.shouldfail:
            yield Line(f"INCOMPLETE: {session.shouldfail}", "bad")

    def _add_to_junit(self, tally: Tally, failures: list[str]) -> None:
        """Directly to the XML writer, as `record_testsuite_property` is lost under xdist."""
        plugins = self._config.pluginmanager.get_plugins()
        for writer in (cast(Any, p) for p in plugins if hasattr(type(p), "add_global_property")):
            from ..reports import junit

            for name, value in junit.suite_properties(tally):
                writer.add_global_property(name, value)
            if failures:  # A CI server shows a red run as green unless some case has failed.
                text, test = "\n".join(map(one_line, failures)), "comfyjudge::gate"
                report = partial(pytest.TestReport, test, ("comfyjudge", None, test), {})
                writer.pytest_runtest_logreport(report("failed", text, "call"))
                writer.pytest_runtest_logreport(report("passed", None, "teardown"))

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
        self._failures: dict[str, str] = {}
        """For each test that failed, the first line of its error."""

    def take(self, report: pytest.TestReport) -> None:
        """Note one phase's outcome, and move its records here."""
        worker = getattr(report, "worker_id", None)
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = (crash.message if crash else report.longreprtext).partition("\n")[0]
            self._failures.setdefault(report.nodeid, one_line(redact(message), 200))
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

    def failed_otherwise(self) -> dict[str, str]:
        """The failed tests that no failing image accounts for, each with its error."""
        ours = ("pytest_comfyjudge.BadImage", "pytest_comfyjudge.CouldNotJudge")
        explained = {
            test
            for (test, _), attempt in self._attempts.items()
            if any(record.failing and record.counted for record in attempt.carried)
        }
        return {
            test: why
            for test, why in self._failures.items()
            if test not in explained and not why.startswith(ours)
        }

    def carried_by(self, report: pytest.TestReport) -> list[Record]:
        """The records that were made while this report's test ran."""
        attempt = self._attempts.get((report.nodeid, getattr(report, "worker_id", None)))
        return attempt.carried if attempt else []

    def all(self) -> list[Record]:
        """Sorted by test. A fixture that judged the same images on two workers counts once."""
        distinct = {
            (key[:2], *((r.slot, r.pixels, r.outcome) for r in records)): records
            for key, records in self._shared.items()
        }
        groups, failed = [*distinct.values()], self.failed_otherwise()
        for (test, _), attempt in self._attempts.items():
            note = (f"its test failed: {failed[test]}",) if test in failed else ()
            groups.append([replace(r, notes=(*r.notes, *note)) if note else r for r in attempt.own])
        return sorted((r for group in groups for r in group), key=lambda r: r.test or "")
