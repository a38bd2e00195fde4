"""Where tests run: hold the processes that they start to the run's limits, and count their calls.

With no cap and no marker, this sets one variable and does nothing else.
"""

import contextlib
import json
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Generator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pytest

from ..core.errors import SettingError
from ..judges.roster import Roster
from ..pipeline import session
from ..pipeline.mailbox import POLL_SECONDS, Mailbox
from ..pipeline.parent import TERMS_FILE, VARIABLE, Parent, Terms
from ..pipeline.spending import serve
from ..settings.table import CRITIC, DEFAULTS, OPTIONS, Settings, from_environment
from . import options
from .recorder import Recorder

_open: list["Children"] = []


class Children:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._run = recorder, recorder.context.settings
        self._mailbox = Mailbox(_temporary_folder() / f"comfyjudge-{uuid.uuid4().hex}")
        self._collecting, self._over = threading.Lock(), threading.Event()
        self._poller: threading.Thread | None = None
        self._outer = os.environ.get(VARIABLE)
        self._inherited = DEFAULTS
        """What a child reads from its own variables, which a test may change for it."""
        with contextlib.suppress(SettingError):  # Nobody has checked a remote worker's variables.
            self._inherited = from_environment()
        self._settings, self._terms = self._run, self._terms_of(self._run)
        self._announce(to_older_children=False)
        _open.append(self)
        recorder.config.add_cleanup(self._close)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._follow(options.marked(item, self._run))
        try:
            return (yield)
        finally:
            self._collect()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._follow(options.marked(item, self._run))  # A fixture may have added a marker.

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        self._over.set()
        self._collect()
        return (yield)

    def after_fork(self) -> None:
        """In the child, where the other threads are gone and their locks would stay held."""
        self._recorder.lock = threading.RLock()
        session.forked[self._recorder] = Parent(str(self._mailbox.folder), asdict(self._terms))

    def _follow(self, settings: Settings) -> None:
        if settings is self._settings or self._recorder in session.forked:
            return
        before, self._settings, self._terms = self._terms, settings, self._terms_of(settings)
        if self._terms != before:
            self._announce(to_older_children=True)

    def _terms_of(self, settings: Settings) -> Terms:
        critic = [o for o in OPTIONS.values() if o.topic == CRITIC]
        passed = {o.name: settings[o] for o in critic if settings[o] != self._inherited[o]}
        # A child that is no fork has none of the user's own judges.
        panel = [name for name in settings.panel if _is_built_in(name)]
        if panel and settings.panel != self._inherited.panel:
            passed["panel"] = panel
        return Terms(settings.skip_llm, settings.max_llm_calls, passed)

    def _announce(self, *, to_older_children: bool) -> None:
        terms, capped = asdict(self._terms), self._terms.max_llm_calls is not None
        os.environ[VARIABLE] = json.dumps([str(self._mailbox.folder), terms])
        if capped or to_older_children:
            with contextlib.suppress(OSError):  # A child that finds no file does not spend.
                self._mailbox.write(TERMS_FILE, terms)
        if capped and not self._poller:
            self._poller = threading.Thread(target=self._poll, name="comfyjudge", daemon=True)
            self._poller.start()

    def _poll(self) -> None:
        while not self._over.wait(POLL_SECONDS):
            self._collect()

    def _collect(self) -> None:
        if self._recorder not in session.forked:
            with self._collecting:
                self._mailbox.collect(partial(serve, self._recorder.budget))

    def _close(self) -> None:
        _open.remove(self)
        if self._recorder in session.forked:
            return
        self._over.set()
        with self._collecting:
            shutil.rmtree(self._mailbox.folder, ignore_errors=True)
        os.environ.pop(VARIABLE, None)
        if self._outer is not None:
            os.environ[VARIABLE] = self._outer


def _temporary_folder() -> Path:
    try:
        return Path(tempfile.gettempdir())
    except OSError:  # A run that judges nothing must not fail for want of one.
        return Path.cwd()


def _is_built_in(name: str) -> bool:
    try:
        Roster().validate_names(DEFAULTS.updated({"panel": name}))
    except SettingError:
        return False
    return True


def _after_fork() -> None:
    for each in _open:
        each.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
