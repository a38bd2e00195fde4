"""`assert_looks_like` where tests run. It reads approved pictures, and never writes one."""

import base64
import json
import os
import shlex
import threading
from collections import Counter, defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest

from ..core.errors import SettingError
from ..core.text import nearby
from ..results.approved import Approved, file_part, folder_of, stem_of
from ..settings.option import flag
from ..settings.table import Settings
from .approved_files import REPORT_ATTRIBUTE, ApprovedFiles, Call
from .recorder import RECORDER, Owner, Recorder


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    if recorder := config.stash.get(RECORDER, None):
        approvals = Approvals(config, recorder)
        config.pluginmanager.register(approvals, "comfyjudge-approvals")
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(ApprovedFiles(config), "comfyjudge-approved-files")


class Approvals:
    def __init__(self, config: pytest.Config, recorder: Recorder) -> None:
        self._config, self._recorder = config, recorder
        self._lock = threading.Lock()
        self._numbers: dict[str, tuple[Owner, Counter[str | None]]] = {}
        self._pending: list[Call] = []
        self._collected: list[tuple[Path, str]] = []
        # These collect only a part of a file, so a test that is missing may still exist.
        self._partial = config.getoption("lf", False) or any("::" in a for a in config.args)
        self._described: set[Path] = set()

    def approved(self, name: str | None, settings: Settings) -> Approved:
        __tracebackhide__ = True
        owner = self._recorder.owner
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

        call = Call(
            good=good,
            used=[sent(path) for path in approved.used],
            updates=[
                (sent(path), base64.b64encode(png).decode(), change)
                for path, png, change in approved.updates * good
            ],
            tests={},
        )
        with self._lock:
            root = approved.folder.parent
            if not self._partial and root not in self._described:
                self._described.add(root)
                tests = defaultdict(list)
                for path, test in self._collected:
                    if path.parent == root.parent:
                        tests[sent(root / path.stem)].append(stem_of(test))
                call["tests"] = tests
            self._pending.append(call)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append((item.path, item.nodeid))  # Before anything deselects it.

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._partial |= (
            not report.passed and "::" in report.nodeid
        )  # A class, of a file's several.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        with self._lock:
            calls, self._pending = self._pending, []
        if calls:
            setattr(report, REPORT_ATTRIBUTE, json.dumps(calls))
        return report
