"""On the controller, the one writer of approved pictures: what it stored, and what is stale."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

import pytest

from ..core.files import write_atomically
from ..core.text import count, nearby, one_line
from ..results.approved import FOLDER, stem_of
from .recorder import RECORDER

REPORT_ATTRIBUTE = "comfyjudge_approved"
MOST_STALE = 10


class Call(TypedDict):
    """One `assert_looks_like`, as it travels on a test's report. Paths start at the root folder."""

    good: bool
    used: list[str]
    updates: list[tuple[str, str, str | None]]
    """Each file, its content in base64, and how it changed."""
    tests: dict[str, list[str]]
    """For the folders of test files that were collected whole, the stems of all their tests."""


class ApprovedFiles:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._used: set[Path] = set()
        self._tests: dict[Path, list[str]] = {}
        self._passed: set[str] = set()
        self._troubled: set[str] = set()
        self._stored: dict[Path, str] = {}
        self._failures: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Reports stay in memory until the run ends, and this may hold whole pictures.
        calls: list[Call] = json.loads(vars(report).pop(REPORT_ATTRIBUTE, "[]"))
        for call in calls:
            self._used.update(map(self._path, call["used"]))
            self._tests |= {self._path(folder): stems for folder, stems in call["tests"].items()}
            for name, content, change in call["updates"]:
                self._store(self._path(name), base64.b64decode(content), change)
        if not (report.passed and all(call["good"] for call in calls)):
            self._troubled.add(report.nodeid)
        elif report.when == "teardown":
            self._passed.add(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._failures and session.exitstatus == 0:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._used and (lines := [*self._approval(), *self._staleness()]):
            terminalreporter.write_sep("=", "approved pictures", red=bool(self._failures))
            for line in lines:
                terminalreporter.write_line(one_line(line))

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

    def _approval(self) -> Iterator[str]:
        yield from self._failures
        if self._config.stash[RECORDER].context.settings.approve:
            kept = sum(path.exists() for path in self._used - self._stored.keys())
            yield f"Approved {count(len(self._stored), 'picture')}; {kept:,} left unchanged"
            yield from (f"- {self._stored[path]}" for path in sorted(self._stored))

    def _staleness(self) -> Iterator[str]:
        if stale := sorted(self._stale()):
            shown = stale if self._config.get_verbosity() > 0 else stale[:MOST_STALE]
            yield f"No test uses {count(len(stale), 'picture')}, which can be deleted"
            yield from (f"- stale: {nearby(path)}" for path in shown)
            if len(stale) > len(shown):
                yield f"- and {len(stale) - len(shown):,} more; -v lists all"

    def _stale(self) -> Iterator[Path]:
        """Only where that is certain: the test's file or the test is gone, or it passed without."""
        finished = set()
        for test in self._passed - self._troubled:
            file = Path(test.partition("::")[0])
            finished.add((self._path(str(file.parent / FOLDER / file.stem)), stem_of(test)))
        for root in {
            path.parent.parent for path in self._used if path.parent.parent.name == FOLDER
        }:
            for path in set(root.glob("*/*.png")) - self._used:
                folder, stem = path.parent, path.name.partition(".")[0]
                # A shared fixture is no test, and may not have been needed.
                gone = stem not in self._tests.get(folder, [stem]) and not stem.startswith(
                    "fixture-"
                )
                no_file = not (root.parent / f"{folder.name}.py").exists()
                if gone or no_file or (folder, stem) in finished:
                    yield path
