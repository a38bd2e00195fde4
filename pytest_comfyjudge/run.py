"""A run: what gives a panel its settings, its judges and its budget, and takes its records.

A pytest session is a run, and so is a command. Any other run uses the settings and the budget of
the pytest session around it, even from a child process. Outside pytest it reads its project's.
"""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from .core.errors import SettingError
from .core.opinion import Judge
from .judges.contract import Voter
from .pipeline.ledger import WHOLE_RUN, Allowance, Caps, Ledger, SharedLedger
from .results.records import Record
from .settings.project import project_file, project_settings
from .settings.table import OPTIONS, Settings

if TYPE_CHECKING:
    from .inputs.source import Source
    from .results.approved import Approved

VARIABLE = "COMFYJUDGE_RUN"
"""For child processes, as JSON: the ledger's file, their key in it, and their first terms."""


class Run:
    _active: ClassVar[list["Run"]] = []
    """A stack, since a test may start pytest. It is no context variable, as tests use threads."""

    def __init__(self, account: str | None = None, ledger: Ledger | None = None) -> None:
        """`max_llm_calls` counts the requests of `account`: by default, this run's own."""
        self._account, self._ledger = account or uuid.uuid4().hex, ledger or Ledger()

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        """Make this the run that the module-level functions report to and other runs obey."""
        Run._active.append(self)
        try:
            yield
        finally:
            Run._active.remove(self)

    @staticmethod
    def current() -> "Run":
        return Run._active[-1] if Run._active else Run.of_the_functions()

    @staticmethod
    @cache
    def of_the_functions() -> "Run":
        """All calls of `judge_image` and its relatives in a process share one budget."""
        return Run(WHOLE_RUN)

    @property
    def host(self) -> "Run | None":
        """The run whose settings and money this one uses."""
        return Run._active[-1] if Run._active else Parent.of_this_process()

    @property
    def ledger(self) -> Ledger:
        return host.ledger if (host := self.host) else self._ledger

    def settings(self) -> Settings:
        if host := self.host:
            return host.settings()
        return project_settings().with_environment(os.environ)

    def project(self) -> Path | None:
        """The settings file that `settings` was read from."""
        return host.project() if (host := self.host) else project_file()

    def test_files(self) -> Sequence[Path]:
        """The running test's file, whose project has a say in uploading the images it makes."""
        return host.test_files() if (host := self.host) else ()

    def has_a_cap(self, settings: Settings) -> bool:
        """Whether `max_llm_calls` is set for the outermost run, and not only for a part of it."""
        host = self.host
        return host.has_a_cap(host.settings()) if host else settings.max_llm_calls is not None

    def judges(self) -> Sequence[Judge | Voter]:
        """The project's own."""
        return host.judges() if (host := self.host) else ()

    def client(self) -> Any:
        """The project's own SDK client for the critic, or None."""
        return host.client() if (host := self.host) else None

    def cache_dir(self) -> Path | None:
        """Where results are cached, unless the settings say."""
        return None

    def allowance(self, settings: Settings) -> Allowance:
        return Allowance(self.ledger, self._caps(settings), self.has_a_cap(settings))

    def submit(
        self,
        records: list[Record],
        sources: Sequence["Source"],
        settings: Settings,
        name: str | None,
        asserted: bool,
    ) -> list[Record]:
        """Take in one call's records, and give them back with what the run knows of them."""
        return records

    def approved(self, name: str | None, settings: Settings) -> "Approved":
        """The approved pictures for a call of `assert_looks_like`."""
        raise SettingError(
            "assert_looks_like needs a running pytest test; "
            'elsewhere use assert_good_image(img, reference=path, panel="screen")'
        )

    def reviewed(self, approved: "Approved", good: bool) -> None:
        """That call has ended."""

    def _caps(self, settings: Settings) -> Caps:
        outer = host._caps(host.settings()) if (host := self.host) else {}
        caps = (outer.get(self._account), settings.max_llm_calls)
        return {**outer, self._account: min((c for c in caps if c is not None), default=None)}


class Parent(Run):
    """A pytest run, as a process that it started sees it."""

    def __init__(self, ledger: str, family: str, terms: dict[str, Any]) -> None:
        # A run that has a cap writes its ledger at once.
        shared = SharedLedger(Path(ledger), exists=terms.get("max_llm_calls") is not None)
        super().__init__(WHOLE_RUN, shared)
        self._family, self._first_terms = family, terms

    @classmethod
    def of_this_process(cls) -> "Parent | None":
        return cls(*json.loads(given)) if (given := os.environ.get(VARIABLE)) else None

    @property
    def host(self) -> None:
        return None

    def settings(self) -> Settings:
        return self.over(project_settings())

    def has_a_cap(self, settings: Settings) -> bool:
        return bool(self._terms().get("run_has_a_cap", settings.max_llm_calls is not None))

    def project(self) -> Path | None:
        """The pytest run's. The project that this process runs in may be another one."""
        file = self._terms().get("project")
        return Path(file) if file else None

    def test_files(self) -> Sequence[Path]:
        return [*map(Path, self._terms().get("test_files", ()))]

    def over(self, project: Settings) -> Settings:
        """A project's settings, under this process's variables and the run's terms."""
        inherited = project.updated(self._terms().get("under", {}))
        return self.bind(inherited.with_environment(os.environ))

    def bind(self, settings: Settings) -> Settings:
        return settings.updated(
            {name: value for name, value in self._terms().items() if name in OPTIONS}
        )

    def _terms(self) -> dict[str, Any]:
        """A pool may outlive the test that started it, and must follow the markers of the next."""
        with contextlib.suppress(OSError):
            return self.ledger.read().terms.get(self._family, self._first_terms)
        return self._first_terms
