"""`assert_looks_like` over a run. Tests read approved pictures, and only the controller writes."""

import base64
import json
import os
import re
import shlex
import threading
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, TypedDict

import pytest

from ..core.errors import SettingError
from ..core.files import write_atomically
from ..core.text import count, inert, nearby, one_line
from ..results.approved import FOLDER, Approved, file_part, folder_of, stem_of
from ..results.tally import Line
from ..settings.option import flag
from ..settings.table import Settings
from .inventory import Inventory, file_of
from .recorder import RECORDER, Owner, Recorder

_ON_REPORT = "comfyjudge_approved"
FAILURES = pytest.StashKey[list[Line]]()
"""What the approved pictures fail the run for. The collector reports it."""


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    if recorder := config.stash.get(RECORDER, None):
        recorder.approvals = Approvals(config, recorder)
        config.pluginmanager.register(recorder.approvals, "comfyjudge-approvals")
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(ApprovedFiles(config), "comfyjudge-approved-files")


class _Review(TypedDict):
    """One `assert_looks_like`, as it travels on a test's report. Paths start at the root folder."""

    good: bool
    used: list[str]
    updates: list[tuple[str, str, str | None]]
    """Each file, its content in base64, and how it changed."""


class Approvals:
    """In the process that runs tests: finds the approved pictures for each call."""

    def __init__(self, config: pytest.Config, recorder: Recorder) -> None:
        self._config, self._recorder, self._inventory = config, recorder, Inventory.of(config)
        self._lock = threading.Lock()
        self._numbers: dict[str, tuple[Owner, Counter[str | None]]] = {}
        self._pending: list[_Review] = []

    def approved(self, name: str | None, settings: Settings) -> Approved:
        __tracebackhide__ = True
        owner, self._inventory.wanted = self._recorder.owner, True
        if owner.node is None:
            raise SettingError("assert_looks_like works only inside a test or a fixture")
        with self._lock:
            earlier, numbers = self._numbers.get(owner.id, (None, Counter()))
            if earlier is not owner:  # A rerun starts counting afresh.
                numbers = Counter()
                self._numbers[owner.id] = owner, numbers
            numbers[name] += 1
            number = numbers[name]
        stem = stem_of(owner.id) + (f".{file_part(name)}" if name else "")
        test = str(nearby(owner.node.path))
        if not owner.shared:
            test += "::" + owner.id.partition("::")[2]
        return Approved(
            folder_of(owner.node.path),
            stem + f".call={number}" * (number > 1),
            settings,
            shlex.join(["pytest", flag("approve"), test]),
        )

    def reviewed(self, approved: Approved, good: bool) -> None:
        def sent(path: Path) -> str:
            return Path(os.path.relpath(path, self._config.rootpath)).as_posix()

        updates = [
            (sent(path), base64.b64encode(png).decode(), change)
            for path, png, change in approved.updates * good
        ]
        review = _Review(good=good, used=[*map(sent, approved.used)], updates=updates)
        with self._lock:
            self._pending.append(review)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        with self._lock:
            reviews, self._pending = self._pending, []
        if reviews:
            setattr(report, _ON_REPORT, json.dumps(reviews))
        return report


class ApprovedFiles:
    """On the controller: what was stored, and what is stale."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._inventory = config, Inventory.of(config)
        self._settings = config.stash[RECORDER].context.settings
        self._used: set[Path] = set()
        self._unlike: set[str] = set()
        """The tests with a call that failed, which need not have failed the test."""
        self._stored: dict[Path, str] = {}
        self._stale: list[Path] = []
        self._failures: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Reports stay in memory until the run ends, and this may hold whole pictures.
        reviews: list[_Review] = json.loads(vars(report).pop(_ON_REPORT, "[]"))
        for review in reviews:
            self._used.update(map(self._path, review["used"]))
            for name, content, change in review["updates"]:
                self._store(self._path(name), base64.b64decode(content), change)
            if not review["good"]:
                self._unlike.add(self._inventory.test_of(report))

    @pytest.hookimpl(tryfirst=True)  # Registered after the collector, so it runs before it.
    def pytest_sessionfinish(self) -> None:
        self._stale = sorted(self._unused()) if self._used else []
        lost = [*filter(self._is_lost, self._stale)]
        if lost and not (self._settings.approve or self._settings.report_only):
            self._failures.append(
                f"FAILED: a test made fewer calls than were approved, and left out "
                f"{nearby(lost[0])}{f' and {len(lost) - 1:,} more' * bool(lost[1:])}. "
                "If that is meant, delete what is stale"
            )
        self._config.stash[FAILURES] = [Line(text, "bad") for text in self._failures]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._used and (lines := [*self._lines()]):
            terminalreporter.write_sep("=", "approved pictures")
            for line in lines:
                terminalreporter.write_line(inert(one_line(line)))

    def _path(self, name: str) -> Path:
        return (self._config.rootpath / name).resolve()

    def _store(self, path: Path, content: bytes, change: str | None) -> None:
        try:
            write_atomically(path, content, durable=True)
        except OSError as error:
            self._failures.append(f"FAILED to store {nearby(path)}: {error.strerror}")
        else:
            line = f"changed: {nearby(path)} ({change})" if change else f"new: {nearby(path)}"
            self._stored.setdefault(path, line)

    def _lines(self) -> Iterator[str]:
        if self._settings.approve:
            kept = sum(path.exists() for path in self._used - self._stored.keys())
            yield f"Approved {count(len(self._stored), 'picture')}; {kept:,} left unchanged"
            yield from (f"- {self._stored[path]}" for path in sorted(self._stored))
        if self._stale:
            yield f"No test uses {count(len(self._stale), 'picture')}, which can be deleted"
            yield from self._inventory.listed([f"stale: {nearby(path)}" for path in self._stale])

    def _unused(self) -> Iterator[Path]:
        """The pictures whose test or file is gone, or whose test passed without using them."""

        def folder(file: str) -> Path:
            return folder_of(self._config.rootpath / file).resolve()

        tests = {
            folder(f): {*map(stem_of, ids)} for f, ids in self._inventory.tests_by_file().items()
        }
        finished = {(folder(file_of(t)), stem_of(t)) for t in self._inventory.passed - self._unlike}
        roots = {path.parent.parent for path in self._used if path.parent.parent.name == FOLDER}
        for root in roots:
            for path in set(root.glob("*/*.png")) - self._used:
                stem = path.name.partition(".")[0]
                is_test = not stem.startswith("fixture-")  # A fixture may not have been needed.
                gone = is_test and stem not in tests.get(path.parent, [stem])
                no_file = not (root.parent / f"{path.parent.name}.py").exists()
                if gone or no_file or (path.parent, stem) in finished:
                    yield path

    def _is_lost(self, unused: Path) -> bool:
        """Whether a test made fewer calls under a name than were approved.

        A name that was not used at all is not lost: it may be meant for another machine.
        """
        return unused.with_name(re.sub(r"\.call=\d+", "", unused.name)) in self._used
