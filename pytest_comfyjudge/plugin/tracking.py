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


class Census:
    """Where tests are collected: find the baseline's tests that their files no longer hold."""

    def __init__(self, config: pytest.Config, context: Context) -> None:
        self._config, self._entries = config, context.baseline
        self._collected: set[str] = set()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.add(item.nodeid)  # Before -k, -m or any plugin deselects it.

    def gone(self) -> list[str]:
        config = self._config
        if config.getoption("lf", False) or any("::" in argument for argument in config.args):
            return []  # These collect only a part of a file.
        files = {_file(test) for test in self._collected}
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
        self._troubled: set[str] = set()
        self._gone: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._troubled.add(report.nodeid)
        elif report.when == "teardown":
            self._passed.add(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        self._gone.update(getattr(node, "workeroutput", {}).get(_GONE, ()))

    def finish(self, records: list[Record], interrupted: bool) -> Iterator[Line]:
        settings, root = self._settings, self._config.rootpath
        deleted = {t for t in self._entries if "::" in t and not (root / _file(t)).exists()}
        finished = (self._passed - self._troubled) | deleted | self._gone | set(self.gone())
        stale = [] if interrupted else baseline.stale_keys(records, self._entries, finished)
        new = baseline.new_keys(records, self._entries)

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
            compared = sum(bool(record.baseline) for record in records)
            drifted = sum(record.drifted for record in records)
            yield Line(f"Baseline: {count(compared, 'image')} compared, {drifted:,} drifted")
            # Such a drift fails the test that set the fixture up, unless that is xfailed or rerun.
            shared = sum(r.drifted and _is_fixture(r.test or "") for r in records)
            if shared and not settings.report_only:
                yield Line(f"FAILED: {count(shared, 'image')} of shared fixtures drifted", "bad")
            yield from self._listed(new, "new", f"; {flag('update_baseline')} adds them")
        if settings.prune_baseline:
            yield from self._listed(stale, "stale, removed", "")
        else:
            yield from self._listed(
                stale, "stale", f"; updating with {flag('prune_baseline')} removes them"
            )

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
