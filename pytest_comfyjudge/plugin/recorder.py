"""In the process that runs tests: attach each record to the report of the test that made it."""

import io
import json
import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pytest

from ..core.errors import InputError, SettingError
from ..core.files import digest, write_atomically
from ..core.opinion import Judge
from ..judges.contract import Voter
from ..pipeline.ledger import WHOLE_RUN
from ..reports.failure import failure
from ..results import baseline
from ..results.records import Record
from ..run import Parent, Run
from ..settings.table import Settings
from . import options
from .inventory import FixtureNames

if TYPE_CHECKING:
    from ..inputs.source import Source
    from ..results.approved import Approved

REPORT_ATTRIBUTE = "comfyjudge"
"""The attribute of a test report that carries its records to `collector.Rows`."""
MOST_SAVED = 20
"""Failing images of one test, so that a failing sweep does not fill the disk."""
_TEST_ID = pytest.StashKey[str]()
_ATTEMPT = pytest.StashKey[int]()


@dataclass
class Owner:
    """What a record belongs to: a test, or a fixture that outlives one.

    Such a fixture runs once on each worker, during whichever test comes first. Filing its images
    under its own name keeps rows and baselines the same however the tests are spread.
    """

    id: str
    node: pytest.Item | pytest.Collector | None
    shared: bool
    former_id: str | None = None
    calls: Counter[str | None] = field(default_factory=Counter)
    saved: int = 0


class ApprovedPictures(Protocol):
    """Where `assert_looks_like` finds its pictures, and reports what became of them."""

    def approved(self, name: str | None, settings: Settings) -> "Approved": ...
    def reviewed(self, approved: "Approved", good: bool) -> None: ...


class Recorder(Run):
    """The pytest session, as the run that panels belong to."""

    approvals: ApprovedPictures

    def __init__(self, config: pytest.Config, context: options.Context) -> None:
        super().__init__(WHOLE_RUN, context.ledger)
        self.config, self.context = config, context
        self.phase = "collection"
        self._lock, self._process = threading.RLock(), os.getpid()
        self._deferred: list[Exception] = []
        """Baseline failures of images that nobody asserted on. They fail the test as it ends."""
        self._owners = [Owner("<collection>", None, shared=True)]
        self._importing: Path | None = None
        self._pending: list[dict[str, Any]] = []
        self._fixture_names = FixtureNames()
        self._first_environment = options.environment()
        # Neither is built until it is needed: a judge may be slow to make, and a client imports
        # the SDK, which skip_llm promises not to do.
        self._judges = cache(lambda: options.custom_judges(config))
        self._client = cache(lambda: config.hook.pytest_comfyjudge_client(config=config))

    @property
    def host(self) -> Parent | None:
        """In a forked process this object is a copy, so the limits come from the parent."""
        return None if os.getpid() == self._process else Parent.of_this_process()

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
        settings = self.context.settings
        if changed:  # As with a keyword, a test's variable cannot raise or remove the run's cap.
            cap = settings.max_llm_calls
            settings = layers.resolve(layers.environment | changed).capped_at(cap)
        settings = options.marked(self.owner.node, settings)
        return host.bind(settings) if (host := self.host) else settings

    def judges(self) -> list[Judge | Voter]:
        return self._judges()

    def client(self) -> Any:
        return self._client()

    def project(self) -> Path | None:
        return self.config.inipath

    def test_files(self) -> Sequence[Path]:
        path = self._owners[0].node.path if self._owners[0].node else self._importing
        return [path] if path else []

    def has_a_cap(self, settings: Settings) -> bool:
        return self.context.settings.max_llm_calls is not None

    def cache_dir(self) -> Path | None:
        return self._cache_dir

    @cached_property
    def _cache_dir(self) -> Path | None:
        if not (store := getattr(self.config, "cache", None)):
            return None
        try:
            return Path(store.mkdir("comfyjudge"))
        except OSError:  # The cache then fails to write, and says so.
            return Path(store._cachedir, "d", "comfyjudge")

    def approved(self, name: str | None, settings: Settings) -> "Approved":
        return self.approvals.approved(name, settings)

    def reviewed(self, approved: "Approved", good: bool) -> None:
        self.approvals.reviewed(approved, good)

    def uncaptured(self) -> AbstractContextManager[object]:
        capture = self.config.pluginmanager.get_plugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else nullcontext()

    def submit(
        self,
        records: list[Record],
        sources: Sequence["Source"],
        settings: Settings,
        name: str | None,
        asserted: bool,
    ) -> list[Record]:
        """File the records under the running test, and compare each with the baseline."""
        if self.host:
            return records
        with self._lock:
            owner = self.owner
            owner.calls[name] += any(record.counted for record in records)
            number = owner.calls[name]
        # File names are no use as keys: ComfyUI numbers its outputs anew in every run.
        slot = f"#{number}" if name is None else name + (f" #{number}" if number > 1 else "")
        filed = [
            replace(
                record,
                test=owner.id,
                former_test=owner.former_id,
                phase=self.phase,
                report_only=settings.report_only,
            )
            for record in records
        ]
        counted = [index for index, record in enumerate(filed) if record.counted]
        held = baseline.hold(
            [filed[index] for index in counted],
            slot,
            self.context.baseline,
            settings.tolerance,
            updating=self.context.settings.update_baseline,
        )
        for index, record in zip(counted, held, strict=True):
            filed[index] = self._saved(record, sources[record.index], owner, settings)
        with self._lock:
            self._pending += ({"record": each.to_json(), "shared": owner.shared} for each in filed)
        drifted = [record for record in filed if record.drifted]
        if not asserted and drifted and (error := failure(drifted, settings)):
            self._deferred.append(error)
        return filed

    def _saved(self, record: Record, source: "Source", owner: Owner, settings: Settings) -> Record:
        """Write a failing image that exists only in memory, so that someone can look at it."""
        if not (record.pixels and record.failing) or source.path or owner.saved >= MOST_SAVED:
            return record
        owner.saved += 1
        # The name is the same in every run, so old failures are overwritten and do not pile up.
        key = f"{owner.id} {record.slot}"
        stem = re.sub(r"[^A-Za-z0-9]+", "-", key.partition("::")[2] or key).strip("-")[:80]
        try:
            path = (settings.failures_dir or self._failures_dir) / f"{stem}-{digest(key)[:8]}.png"
            file = io.BytesIO()
            frame = next(islice(source.frames(), record.frame, None))
            (frame.rgba or frame.image).save(file, "PNG", compress_level=1)
            write_atomically(path, file.getvalue())
        except (OSError, InputError) as error:
            return replace(record, notes=(*record.notes, f"the image could not be saved ({error})"))
        return replace(record, saved_as=str(path))

    @cached_property
    def _failures_dir(self) -> Path:
        folder = self.cache_dir()
        if folder and os.access(folder, os.W_OK):
            return folder / "failures"
        return Path(tempfile.mkdtemp(prefix="comfyjudge-"))

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            self._owners = [Owner(f"{collector.nodeid}::<import>", None, shared=True)]
            self._importing = collector.path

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
            if not self._deferred:
                raise
        finally:
            deferred, self._deferred = self._deferred, []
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
        with self._lock:
            rows, self._pending = self._pending, []
        attempt = item.stash.get(_ATTEMPT, 1)
        if rows or attempt > 1:
            # One ASCII string: a value that execnet cannot send would abort the run.
            setattr(report, REPORT_ATTRIBUTE, json.dumps({"attempt": attempt, "rows": rows}))
        return report


RECORDER = pytest.StashKey[Recorder]()
