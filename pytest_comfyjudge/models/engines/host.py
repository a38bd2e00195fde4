"""Loads engines and passes calls to them. Imports torch only at the first call."""

import importlib
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..errors import explained

if TYPE_CHECKING:
    from .engine import Engine

INSTALL_REMEDY = (
    "install torch, transformers and open_clip_torch, or set venv_python to a Python that has them"
)
RUN_REMEDY = "free some memory, or try device=cpu and precision=fp32"


class Host:
    """Safe under threads, and raises only JudgeError."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._engines: dict[int, Engine] = {}

    def call(
        self, engine: dict[str, Any], method: str, arguments: Sequence[Any]
    ) -> tuple[Any, list[str]]:
        """The result and the engine's notices.

        Every call says how to make its engine, so a child that was restarted needs no catching up.
        """
        with self._lock:
            if engine["key"] not in self._engines:
                self._engines[engine["key"]] = _load(engine)
            loaded = self._engines[engine["key"]]
            with explained(f"{loaded.name} could not run", RUN_REMEDY), loaded.quiet():
                return getattr(loaded, method)(*arguments), list(loaded.notices)


def _load(engine: dict[str, Any]) -> "Engine":
    spec = engine["spec"]
    with explained(f"cannot import what {spec['name']} needs", INSTALL_REMEDY):
        from . import hardware, isolation

        module, _, name = engine["name"].rpartition(".")
        with isolation.no_side_effects():
            kind = getattr(importlib.import_module(f".{module}", __package__), name)
            made: Engine = kind(engine["device"], spec)
    with (
        explained(f"cannot load {spec['name']} from {spec['path']}", spec["remedy"]),
        isolation.own_settings(hardware.CPU),
        made.quiet(),
    ):
        made.load()
    return made
