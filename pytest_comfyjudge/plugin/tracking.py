"""The baseline over a whole run: which entries are new, lost or stale, and writing the update."""

import json
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ..core.errors import InputError
from ..core.text import count, nearby
from ..results import baseline
from ..results.baseline import PRUNE, UPDATE, Key
from ..results.records import Record
from ..results.tally import Line
from .inventory import MOST_LISTED, Inventory, file_of
from .options import Context
from .recorder import RECORDER

_SENT = "comfyjudge_tracking"


class Tracking:
    """An entry is lost if its test passed without that image, and stale if the test is gone."""

    def __init__(self, config: pytest.Config, context: Context) -> None:
        self._config, self._entries, self._settings = config, context.baseline, context.settings
        self._inventory = Inventory.of(config)
        self._inventory.wanted = True
        self._fixtures: set[str] = set()
        """The shared fixtures that were set up."""
        self._report_only: set[str] = set()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(self, request: Any) -> Generator[None, object, object]:
        __tracebackhide__ = True
        value = yield
        if request.scope != "function":
            self._fixtures.add(self._note_owner())
        return value

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self._note_owner()

    def _note_owner(self) -> str:
        recorder = self._config.stash[RECORDER]
        name = recorder.owner.id
        if name in self._entries and recorder.settings().report_only:
            self._report_only.add(name)
        return name

    def pytest_sessionfinish(self) -> None:
        if hasattr(self._config, "workeroutput"):
            sent = [[*self._fixtures], [*self._report_only]]
            self._config.workeroutput[_SENT] = json.dumps(sent)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        fixtures, report_only = json.loads(getattr(node, "workeroutput", {}).get(_SENT, "[[],[]]"))
        self._fixtures.update(fixtures)
        self._report_only.update(report_only)

    def finish(self, records: list[Record], interrupted: bool) -> Iterator[Line]:
        """Compare or update the baseline, on the controller. A bad line fails the run."""
        unused, finished = [], self._finished(records)
        if not interrupted and not self._other_rootdir():
            renamed = {record.former_test for record in records if record.former_test}
            unused = baseline.unused_keys(records, self._entries, finished | renamed | self._gone())
        if self._settings.update_baseline:
            yield from self._update(records, unused)
            return
        gated = set() if self._settings.report_only else finished - self._report_only
        gated -= {name for r in records if r.report_only for name in (r.test, r.former_test)}
        yield from self._outcome(records)
        if lost := [key for key in unused if key[0] in gated]:
            yield Line(
                f"FAILED: the baseline holds {count(len(lost), 'image')} that a test no longer "
                f"judged. If that is meant, run with {PRUNE}",
                "bad",
            )
            yield from self._entry_lines(lost, "lost")
        yield from self._listed(baseline.new_keys(records, self._entries), "new", f"{UPDATE} adds")
        stale = [key for key in unused if key[0] not in gated]
        yield from self._listed(stale, "stale", f"{PRUNE} removes")

    def _update(self, records: list[Record], unused: list[Key]) -> Iterator[Line]:
        path, pruning = self._settings.baseline, self._settings.prune_baseline
        assert path
        try:
            written = baseline.update(path, records, unused if pruning else None)
        except (OSError, InputError) as error:
            yield Line(f"FAILED to update the baseline: {error}", "bad")
            return
        yield Line(f"Baseline updated for {count(written, 'image')}: {nearby(path)}", "good")
        only_stored, _ = baseline.uncompared(records, self._entries)
        if only_stored:
            yield Line(f"Not updated, as this run has no score: {_counted(only_stored)}", "warning")
        yield from self._listed(baseline.new_keys(records, self._entries), "added")
        if pruning:
            yield from self._listed(unused, "stale, removed")
        else:
            yield from self._listed(unused, "stale", f"{PRUNE} removes")

    def _outcome(self, records: list[Record]) -> Iterator[Line]:
        compared = sum(bool(record.baseline) for record in records)
        drifted = [record for record in records if record.drifted]
        yield Line(f"Baseline: {count(compared, 'image')} compared, {len(drifted):,} drifted")
        if self._other_rootdir():
            yield Line(
                "FAILED: the baseline names these tests by other paths. Run from the rootdir that "
                f"wrote it, not {self._config.rootpath}, or run with {UPDATE}",
                "bad",
            )
        elif records and not compared:
            yield Line(
                "FAILED: no image was compared with the baseline, which holds none of these tests "
                f"and judges; run with {UPDATE}",
                "bad",
            )
        # Drift fails no test if it is a shared fixture's, or if the test caught or expected it.
        if hidden := [
            r for r in drifted if not r.report_only and r.test not in self._inventory.failed
        ]:
            tests = ", ".join(list(dict.fromkeys(str(r.test) for r in hidden))[:MOST_LISTED])
            yield Line(f"FAILED: {count(len(hidden), 'image')} drifted in {tests}", "bad")
        for test in baseline.mixed_up(records, self._entries):
            yield Line(
                f"FAILED: several fixtures share the entry {test}; {UPDATE} gives each its own",
                "bad",
            )
        only_stored, only_new = baseline.uncompared(records, self._entries)
        if only_stored:
            yield Line(f"Not compared, as this run has no score: {_counted(only_stored)}")
        if only_new:
            yield Line(f"Not in the baseline, until {UPDATE}: {_counted(only_new)}")

    def _finished(self, records: list[Record]) -> set[str]:
        """The tests, shared fixtures and imports that ran to their end, so no image is to come."""
        imports = {f"{file_of(test)}::<import>" for test in self._inventory.passed}
        finished = self._inventory.passed | self._fixtures | imports
        unmoved = (r for r in records if r.test in finished and r.test not in self._entries)
        return finished | {record.former_test for record in unmoved if record.former_test}

    def _gone(self) -> set[str]:
        whole, root = self._inventory.tests_by_file(), self._config.rootpath

        def is_gone(test: str) -> bool:
            file, is_fixture = file_of(test), test.endswith(">")
            if file in whole:
                return test not in whole[file] and not is_fixture
            return "::" in test and not (root / file).exists()

        return set(filter(is_gone, self._entries))

    def _other_rootdir(self) -> bool:
        """Whether a file that ran is in the baseline only under a longer or shorter path."""
        stored = set(map(file_of, self._entries))
        ran = set(map(file_of, self._inventory.ran)) - stored
        lost = [file for file in stored if not (self._config.rootpath / file).exists()]
        return any(a.endswith(f"/{b}") or b.endswith(f"/{a}") for a in ran for b in lost)

    def _listed(self, keys: list[Key], state: str, remedy: str = "") -> Iterator[Line]:
        if keys:
            advice = f"; {remedy} them" if remedy else ""
            yield Line(f"Baseline entries {state}: {len(keys):,}{advice}", "warning")
            yield from self._entry_lines(keys, state)

    def _entry_lines(self, keys: list[Key], state: str) -> Iterator[Line]:
        return map(Line, self._inventory.listed([f"{state}: {test} {slot}" for test, slot in keys]))


def _counted(scores: Counter[str]) -> str:
    return ", ".join(f"{judge} ({count(scores[judge], 'image')})" for judge in sorted(scores))
