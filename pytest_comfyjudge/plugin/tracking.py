"""The baseline over a whole run: which entries are new or stale, and writing the update."""

from collections.abc import Iterator

import pytest

from ..core.errors import InputError
from ..core.text import count, nearby
from ..results import baseline
from ..results.records import Record
from ..results.run import Line
from ..settings.option import flag
from .options import Context

MOST_LISTED = 10
_GONE = "comfyjudge_gone"
_UPDATE = flag("update_baseline")


class Census:
    """Where tests are collected: find the baseline's tests that their files no longer hold."""

    def __init__(self, config: pytest.Config, context: Context) -> None:
        self._config, self._entries = config, context.baseline
        self._collected: set[str] = set()
        self._incomplete: set[str] = set()
        """Files of which some part failed or skipped while it was collected."""

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.add(item.nodeid)  # Before -k, -m or any plugin deselects it.

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._incomplete.add(_file(report.nodeid))

    def gone(self) -> list[str]:
        config = self._config
        if config.getoption("lf", False) or any("::" in argument for argument in config.args):
            return []  # These collect only a part of a file.
        files = {_file(test) for test in self._collected} - self._incomplete
        missing = self._entries.keys() - self._collected
        return [test for test in missing if _file(test) in files and not _is_fixture(test)]

    def pytest_sessionfinish(self) -> None:
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[_GONE] = self.gone()


class Tracking(Census):
    """On the controller. An entry is stale only when that is certain, whichever tests ran."""

    def __init__(self, config: pytest.Config, context: Context) -> None:
        super().__init__(config, context)
        self._settings = context.settings
        self._passed: set[str] = set()
        self._not_passed: set[str] = set()
        self._failed: set[str] = set()
        self._gone: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed.add(report.nodeid)
        if not report.passed:
            self._not_passed.add(report.nodeid)
        elif report.when == "teardown":
            self._passed.add(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        self._gone.update(getattr(node, "workeroutput", {}).get(_GONE, ()))

    def finish(self, records: list[Record], interrupted: bool) -> Iterator[Line]:
        settings, new = self._settings, baseline.new_keys(records, self._entries)
        certain = not interrupted and not self._other_rootdir()
        stale = baseline.stale_keys(records, self._entries, self._finished()) if certain else []

        if settings.baseline and settings.update_baseline:
            try:
                written = baseline.update(
                    settings.baseline, records, stale * settings.prune_baseline
                )
            except (OSError, InputError) as error:
                yield Line(f"FAILED to update the baseline: {error}", "bad")
                return
            yield Line(
                f"Baseline updated for {count(written, 'image')}: {nearby(settings.baseline)}",
                "good",
            )
            yield from self._listed(new, "added", "")
        else:
            yield from self._outcome(records)
            yield from self._listed(new, "new", f"; {_UPDATE} adds them")
        if settings.prune_baseline:
            yield from self._listed(stale, "stale, removed", "")
        else:
            yield from self._listed(
                stale, "stale", f"; updating with {flag('prune_baseline')} removes them"
            )

    def _outcome(self, records: list[Record]) -> Iterator[Line]:
        compared = sum(bool(record.baseline) for record in records)
        drifted = [record for record in records if record.drifted]
        yield Line(f"Baseline: {count(compared, 'image')} compared, {len(drifted):,} drifted")
        if self._other_rootdir():
            yield Line(
                "FAILED: the baseline names these tests by other paths. Run from the rootdir that "
                f"wrote it, not {self._config.rootpath}, or run with {_UPDATE}",
                "bad",
            )
        elif records and not compared:
            yield Line(
                "FAILED: no image was compared with the baseline, which holds none of these tests "
                f"and judges; run with {_UPDATE}",
                "bad",
            )
        # A shared fixture is no test, and a test can catch its failure or expect to fail.
        if hidden := [r for r in drifted if not r.report_only and r.test not in self._failed]:
            tests = ", ".join(list(dict.fromkeys(str(r.test) for r in hidden))[:MOST_LISTED])
            yield Line(f"FAILED: {count(len(hidden), 'image')} drifted in {tests}", "bad")
        for test in baseline.mixed_up(records, self._entries):
            yield Line(
                f"FAILED: several fixtures share the entry {test}; {_UPDATE} gives each its own",
                "bad",
            )

    def _finished(self) -> set[str]:
        """The tests that passed, or that no longer exist."""
        root = self._config.rootpath
        deleted = {t for t in self._entries if "::" in t and not (root / _file(t)).exists()}
        return (self._passed - self._not_passed) | deleted | self._gone | set(self.gone())

    def _other_rootdir(self) -> bool:
        """Whether a file that ran is in the baseline only under a longer or shorter path."""
        stored = {_file(test) for test in self._entries}
        ran = {_file(test) for test in self._passed | self._not_passed} - stored
        lost = [file for file in stored if not (self._config.rootpath / file).exists()]
        return any(a.endswith(f"/{b}") or b.endswith(f"/{a}") for a in ran for b in lost)

    def _listed(self, keys: list[baseline.Key], state: str, remedy: str) -> Iterator[Line]:
        if keys:
            shown = keys if self._config.get_verbosity() > 0 else keys[:MOST_LISTED]
            yield Line(f"Baseline entries {state}: {len(keys):,}{remedy}", "warning")
            yield from (Line(f"- {state}: {test} {slot}") for test, slot in shown)
            if len(keys) > len(shown):
                yield Line(f"- and {len(keys) - len(shown):,} more; -v lists all")


def _file(test: str) -> str:
    return test.partition("::")[0]


def _is_fixture(test: str) -> bool:
    return test.endswith(">")
