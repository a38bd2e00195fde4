"""A run's tests and shared fixtures: their names, which exist, and which ran to their end.

The baseline and the approved pictures both tell used entries from stale ones by it. Every answer
is certain, whichever tests were selected and however they were spread over workers.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import pytest

from ..results.migrations import former_fixture_name

MOST_LISTED = 10
_NAME = "comfyjudge-inventory"


class Inventory:
    """Workers note what they collect, and send it to the controller, where it is asked for."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.wanted = False
        """Set by whoever will ask, so that a worker sends what it collected."""
        self.ran: set[str] = set()
        self.failed: set[str] = set()
        self.passed: set[str] = set()
        """The tests whose last attempt passed in every phase."""
        self._not_passed: set[str] = set()
        self._collected: defaultdict[str, set[str]] = defaultdict(set)
        self._incomplete: set[str] = set()
        """Files of which some part failed or skipped while it was collected."""

    @classmethod
    def of(cls, config: pytest.Config) -> "Inventory":
        """The run's one inventory. Ask for it before collection begins."""
        if not config.pluginmanager.has_plugin(_NAME):
            config.pluginmanager.register(cls(config), _NAME)
        return cast("Inventory", config.pluginmanager.get_plugin(_NAME))

    def tests_by_file(self) -> dict[str, set[str]]:
        """The test ids of each file that was collected whole."""
        config = self._config
        if config.getoption("lf", False) or any("::" in argument for argument in config.args):
            return {}  # These collect only a part of a file.
        return {f: tests for f, tests in self._collected.items() if f not in self._incomplete}

    def listed(self, items: Sequence[str]) -> Iterator[str]:
        """A line for each item. Without -v, only the first ones are shown."""
        shown = items if self._config.get_verbosity() > 0 else items[:MOST_LISTED]
        yield from (f"- {item}" for item in shown)
        if len(items) > len(shown):
            yield f"- and {len(items) - len(shown):,} more; -v lists all"

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected[file_of(item.nodeid)].add(item.nodeid)  # Before anything deselects it.

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._incomplete.add(file_of(report.nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = self.test_of(report)
        self.ran.add(test)
        if report.when == "setup":
            self._not_passed.discard(test)
        if report.failed:
            self.failed.add(test)
        if not report.passed:
            self._not_passed.add(test)
            self.passed.discard(test)
        elif report.when == "teardown" and test not in self._not_passed:
            self.passed.add(test)

    def test_of(self, report: pytest.TestReport) -> str:
        """Its id as it was collected. xdist's loadgroup appends the group to it."""
        test, grouped = report.nodeid, self._config.getoption("dist", None) == "loadgroup"
        if grouped and test.rfind("@") > max(test.rfind("]"), test.find("::")):
            return test.rpartition("@")[0]
        return test

    def pytest_sessionfinish(self) -> None:
        if self.wanted and hasattr(self._config, "workeroutput"):
            self._config.workeroutput[_NAME] = json.dumps(self.tests_by_file(), default=list)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        for file, tests in json.loads(getattr(node, "workeroutput", {}).get(_NAME, "{}")).items():
            self._collected[file].update(tests)


def file_of(test: str) -> str:
    """The file in a test's id."""
    return test.partition("::")[0]


@dataclass(frozen=True)
class _Label:
    """One value of a parametrised fixture."""

    value: str
    """The parameter itself if it is a string or a number, and otherwise its index."""
    declared_by: str = ""
    """The test or class that parametrises the fixture indirectly, if any."""

    def __str__(self) -> str:
        return f"{self.value} of {self.declared_by}" if self.declared_by else self.value


class FixtureNames:
    """Unique names for fixture instances, whatever the order or selection of the tests."""

    def __init__(self) -> None:
        self._labels: dict[str, dict[str, _Label]] = {}
        """For each fixture, the parameters of it and of all that it depends on."""

    def of(
        self, fixturedef: pytest.FixtureDef[Any], request: Any, test: pytest.Item | None
    ) -> tuple[str, str]:
        """Its name, and the shorter one that it may have in a stored baseline."""
        fixture, scope = fixturedef.argname, request.node.nodeid
        labels = self._labels[fixture] = {
            name: label
            for needed in fixturedef.argnames
            for name, label in self._labels.get(needed, {}).items()
        }
        if hasattr(request, "param"):
            labels[fixture] = _label(fixturedef, request, test)

        defined = "" if fixturedef.baseid == "." else fixturedef.baseid
        place = scope or defined  # The session's own id is empty.
        home = "" if defined == place else f" from {defined or '.'}"
        instance = f"[{'-'.join(map(str, labels.values()))}]" if labels else ""
        return (
            f"{place}::<fixture {fixture}{instance}{home}>".removeprefix("::"),
            former_fixture_name(scope, fixture, [each.value for each in labels.values()]),
        )


def _label(fixturedef: pytest.FixtureDef[Any], request: Any, test: pytest.Item | None) -> _Label:
    if isinstance(request.param, str | int | float):
        return _Label(str(request.param))
    index = str(request.param_index)
    if test is None or any(request.param is each for each in fixturedef.params or ()):
        return _Label(index)
    # An index means nothing without its list, and each indirect parametrisation has its own.
    declared_by = test.nodeid
    for node, mark in test.iter_markers_with_node("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs["argnames"]
        listed = names.replace(",", " ").split() if isinstance(names, str) else names
        if fixturedef.argname in listed:
            declared_by = node.nodeid
            break
    return _Label(index, declared_by.partition("[")[0])
