"""What the run hands to other processes: to xdist's workers, and to those that tests start.

A worker needs no shared disk. All that it gets travels as JSON text, because a value that execnet
cannot send aborts the whole run.
"""

import contextlib
import json
import os
import uuid
from collections.abc import Callable, Generator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from ..core.errors import SettingError
from ..pipeline.ledger import Ledger, LedgerState
from ..pipeline.selection import PANEL_NAMES
from ..run import VARIABLE
from ..settings.project import project_file
from ..settings.table import CRITIC, DEFAULTS, OPTIONS, Settings, from_environment
from .options import Context, Layers, marked

_CONTEXT, _CHANNEL = "comfyjudge", "comfyjudge_ledger"


def send(node: Any, context: Context) -> None:
    """Give a worker the run's settings, and a channel to the one ledger."""
    channel = node.gateway.newchannel()

    def receive(message: str) -> None:
        entry, *arguments = json.loads(message)
        try:
            reply = {"answer": context.ledger.enter(getattr(LedgerState, entry), *arguments)}
        except OSError as error:
            reply = {"error": str(error)}
        channel.send(json.dumps(reply))

    channel.setcallback(receive)
    node.workerinput[_CHANNEL] = channel
    node.workerinput[_CONTEXT] = json.dumps(
        [asdict(context.layers), context.baseline, context.ledger_file]
    )


def received(config: pytest.Config) -> Context | None:
    """None anywhere but on a worker."""
    given = getattr(config, "workerinput", {})
    if _CONTEXT not in given:
        return None
    layers, baseline, file = json.loads(given[_CONTEXT])
    return Context(Layers(**layers), baseline, _ControllersLedger(given.pop(_CHANNEL)), file)


class _ControllersLedger(Ledger):
    def __init__(self, channel: Any) -> None:
        super().__init__()
        self._channel = channel

    def enter(self, entry: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            self._channel.send(json.dumps([entry.__name__, *arguments]))
            reply = json.loads(self._channel.receive())
        if "error" in reply:
            raise OSError(reply["error"])
        return reply["answer"]


def _project_of(folder: Path) -> Path | None:
    try:
        return project_file(folder)
    except SettingError:
        return folder


class Children:
    """Passes the run's limits on the critic to the processes that tests start. See `run.Parent`.

    With no cap and no marker, this sets one variable and does nothing else.
    """

    def __init__(self, config: pytest.Config, context: Context) -> None:
        self._context, self._family = context, uuid.uuid4().hex
        self._outer, self._project = os.environ.get(VARIABLE), config.inipath
        self._inherited = DEFAULTS
        """What a child reads from its own variables, which a test may change for it."""
        with contextlib.suppress(SettingError):  # Nobody has checked a remote worker's variables.
            self._inherited = from_environment()
        self._terms = self._unmarked_terms = self._terms_of(context.settings)
        self._in_another_project = cache(lambda folder: _project_of(folder) != config.inipath)
        self._announce(in_the_ledger=context.settings.max_llm_calls is not None)
        config.add_cleanup(self._close)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._follow(item)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._follow(item)  # A fixture may have added a marker.

    def _follow(self, item: pytest.Item) -> None:
        settings = marked(item, self._context.settings)
        unmarked = settings is self._context.settings
        terms = self._unmarked_terms if unmarked else self._terms_of(settings)
        if self._in_another_project(item.path.parent):  # That project may forbid uploads.
            terms = terms | {"test_files": [str(item.path)]}
        if terms != self._terms:
            self._terms = terms
            self._announce(in_the_ledger=True)

    def _terms_of(self, settings: Settings) -> dict[str, Any]:
        """The settings that say whether, where and how often the critic is asked.

        Those that came from variables go in `under`: the child's own variables override them.
        """
        # A spawned child does not have the user's own judges.
        panel = [name for name in settings.panel if name in PANEL_NAMES]
        values = {o: settings[o] for o in OPTIONS.values() if o.topic == CRITIC}
        terms: dict[str, Any] = {"under": {}, "project": self._project and str(self._project)}
        for option, value in (values | {Settings.panel: panel or None}).items():
            if settings[option] != self._inherited[option]:
                terms[option.name] = value
            elif settings[option] != option.default:
                terms["under"][option.name] = value
        no_critic = settings.skip_llm or bool(settings.panel and not panel)
        terms["run_has_a_cap"] = self._context.settings.max_llm_calls is not None
        return terms | {"skip_llm": no_critic or None, "max_llm_calls": settings.max_llm_calls}

    def _announce(self, *, in_the_ledger: bool) -> None:
        os.environ[VARIABLE] = json.dumps([self._context.ledger_file, self._family, self._terms])
        if in_the_ledger:
            with contextlib.suppress(OSError):  # A child that finds no file does not spend.
                self._context.ledger.enter(LedgerState.bind, self._family, self._terms)

    def _close(self) -> None:
        os.environ.pop(VARIABLE, None)
        if self._outer is not None:
            os.environ[VARIABLE] = self._outer
