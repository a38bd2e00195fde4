"""On the controller: gather the records, then gate the run and write its reports."""

from collections.abc import Generator
from typing import Any, cast

import pytest

from ..pipeline.spending import Spending
from ..results.run import Line, Run
from . import remote
from .options import Context, unread_settings
from .rows import Rows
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
        self._run: Run | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        remote.send(node, self._context)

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
        settings, usage = self._context.settings, cast(Spending, self._context.budget).usage
        run = Run(self._rows.all(), usage, settings)
        asked = run.gate or settings.json or settings.csv or settings.html or self._tracking
        dry = any(self._config.getoption(name, False) for name in _DRY_RUNS)
        if dry or exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        if not (run.records or usage.llm_calls or asked):
            return
        from ..reports.outputs import write_outputs

        if unread := unread_settings(self._config):
            run.remarks.append(Line(unread, "warning"))
        if self._tracking:
            run.remarks += self._tracking.finish(
                run.records, exitstatus == pytest.ExitCode.INTERRUPTED
            )
        tracked = all(line.tone != "bad" for line in run.remarks)
        self._describe_suite(run)
        written = write_outputs(run)
        if (run.gate_failed or not tracked or not written) and session.exitstatus == 0:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._run = run

    def _describe_suite(self, run: Run) -> None:
        """`record_testsuite_property` is lost under xdist, so this goes to the XML writer."""
        from ..reports import junit

        for plugin in self._config.pluginmanager.get_plugins():
            if hasattr(type(plugin), "add_global_property"):
                for name, value in junit.suite_properties(run):
                    cast(Any, plugin).add_global_property(name, value)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        yield  # After pytest's own summary, so that a run ends on the vote table.
        if self._run:
            from ..reports.summary import summary
            from ..reports.table import MOST_ROWS

            width = self._config.get_terminal_writer().fullwidth
            most_rows = None if self._config.get_verbosity() > 0 else MOST_ROWS
            terminalreporter.write_sep("=", "comfyjudge")
            for text, tone in summary(self._run, width, most_rows):
                terminalreporter.write_line(text, **_COLOURS[tone])
