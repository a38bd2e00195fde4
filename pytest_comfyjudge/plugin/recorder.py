"""Where tests run: know whose image is being judged, and put the records on the test's reports."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pytest

from ..core.errors import SettingError
from ..results.records import Record
from ..settings.table import Settings
from . import options
from .fixture_names import FixtureNames

if TYPE_CHECKING:
    from ..panel import Panel

REPORT_ATTRIBUTE = "comfyjudge"
_TEST_ID = pytest.StashKey[str]()
_ATTEMPT = pytest.StashKey[int]()


@dataclass
class Owner:
    """A test, or a fixture that outlives one.

    Such a fixture runs once on each worker, during whichever test comes first. Filing its images
    under its own name keeps rows and baselines the same however the tests are spread.
    """

    id: str
    node: pytest.Item | pytest.Collector | None
    shared: bool
    former_id: str | None = None
    calls: Counter[str | None] = field(default_factory=Counter)
    saved: int = 0


class Recorder:
    def __init__(
        self,
        config: pytest.Config,
        context: options.Context,
        make_panel: Callable[["Recorder"], "Panel"],
    ) -> None:
        self._make_panel = make_panel
        self.config, self.context, self.budget = config, context, context.budget
        self.lock = threading.RLock()
        self.phase = "collection"
        self.deferred: list[Exception] = []
        """Baseline failures of images that nobody asserted on. They fail the test as it ends."""
        self._owners = [Owner("<collection>", None, shared=True)]
        self._pending: list[dict[str, Any]] = []
        self._fixture_names = FixtureNames()
        self._panel: Panel | None = None
        self._first_environment = options.environment()

    @property
    def owner(self) -> Owner:
        return self._owners[-1]

    def settings(self) -> Settings:
        """The run's settings, with the marker, and any variable that a test has changed."""
        now, first = options.environment(), self._first_environment
        changed = {
            name: now.get(name, "") for name in now | first if now.get(name) != first.get(name)
        }
        layers = self.context.layers
        settings = (
            layers.resolve(layers.environment | changed) if changed else self.context.settings
        )
        return options.marked(self.owner.node, settings)

    def uncaptured(self) -> AbstractContextManager[object]:
        capture = self.config.pluginmanager.get_plugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else nullcontext()

    def panel(self) -> "Panel":
        """The panel whose verdicts reach the vote table."""
        with self.lock:
            self._panel = self._panel or self._make_panel(self)
            return self._panel

    def add(self, record: Record, owner: Owner) -> None:
        with self.lock:
            self._pending.append({"record": record.to_json(), "shared": owner.shared})

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            self._owners = [Owner(f"{collector.nodeid}::<import>", None, shared=True)]

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        item.stash[_TEST_ID] = item.nodeid  # xdist's loadgroup changes the id later.

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            if item.get_closest_marker("judge"):
                try:
                    options.check_judges(self.config, options.marked(item, self.context.settings))
                except SettingError as error:
                    raise pytest.UsageError(f"comfyjudge: {item.nodeid}: {error}") from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        item.stash[_ATTEMPT] = item.stash.get(_ATTEMPT, 0) + 1
        self._owners = [Owner(item.stash.get(_TEST_ID, item.nodeid), item, shared=False)]
        self.phase = "setup"
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        yield from self._then_raise_deferred("call")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        yield from self._then_raise_deferred("teardown")

    def _then_raise_deferred(self, phase: str) -> Generator[None, None, None]:
        __tracebackhide__ = True
        self.phase = phase
        try:
            yield
        except (pytest.skip.Exception, pytest.xfail.Exception):
            if not self.deferred:
                raise
        finally:
            deferred, self.deferred = self.deferred, []
        if deferred:
            raise type(deferred[0])("\n".join(map(str, deferred)))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: Any
    ) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if request.scope == "function":
            return (yield)
        running = self._owners[0].node
        test = running if isinstance(running, pytest.Item) else None
        name, former = self._fixture_names.of(fixturedef, request, test)
        owner = Owner(name, request.node, shared=True, former_id=former if former != name else None)
        # Finalizers run last in, first out, so these two bracket the fixture's own teardown.
        request.addfinalizer(lambda: self._leave(owner))
        self._owners.append(owner)
        try:
            return (yield)
        finally:
            self._leave(owner)
            request.addfinalizer(lambda: self._owners.append(owner))

    def _leave(self, owner: Owner) -> None:
        self._owners = [other for other in self._owners if other is not owner]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        with self.lock:
            rows, self._pending = self._pending, []
        attempt = item.stash.get(_ATTEMPT, 1)
        if rows or attempt > 1:
            # One ASCII string: a value that execnet cannot send would abort the run.
            setattr(report, REPORT_ATTRIBUTE, json.dumps({"attempt": attempt, "rows": rows}))
        return report


RECORDER = pytest.StashKey[Recorder]()
