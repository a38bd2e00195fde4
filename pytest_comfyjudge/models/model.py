"""What every model offers: its files, its fingerprint, its state, and calls to its engine."""

import hashlib
import itertools
import json
import os
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Self

from ..core.errors import JudgeError
from . import remote, store
from .engines.host import Host
from .errors import explained
from .once import Once

Source = str | Path | None
"""A name on the model hub, a local path, or None for the default."""

_shared: dict[tuple[type, Source, str, Path | None], Any] = {}
_numbers = itertools.count()

if hasattr(os, "register_at_fork"):
    # A forked process loads its own: these may hold a lock, or the parent's pipes to venv_python.
    os.register_at_fork(after_in_child=_shared.clear)
    os.register_at_fork(after_in_child=remote.child.cache_clear)


class Model(ABC):
    """Reads nothing until it is used. Safe under threads; every method may raise JudgeError."""

    engine: ClassVar[str]
    """The class that runs it, by its dotted name under `engines`."""
    remedy: str
    """What to do about files that cannot be used."""
    name: str

    def __init__(self, source: Source, device: str, venv_python: Path | None) -> None:
        self.notices: list[str] = []
        self._device = device
        self._host = remote.child(venv_python) if venv_python else Host()
        self._number = next(_numbers)
        self._path_once = Once[Path]()
        self._fingerprint_once = Once[str]()
        self._engine_once = Once[dict[str, Any]]()

    @classmethod
    def shared(cls, source: Source, device: str, venv_python: Path | None) -> Self:
        """This process's model for these settings, whichever judge asks."""
        if isinstance(source, Path) or (source and Path(source).expanduser().exists()):
            source = store.absolute(Path(source))
        arguments = source, device, store.absolute(venv_python) if venv_python else None
        key = (cls, *arguments)
        model: Self = _shared.get(key) or _shared.setdefault(key, cls(*arguments))
        return model

    def fetch(self) -> Path:
        """Where its weights are, after downloading them if need be."""
        return self._path_once.get(self._find)

    def fingerprint(self) -> str:
        """A short hash of all that decides its output, the same on every machine."""
        return self._fingerprint_once.get(self._hash)

    def state(self) -> tuple[bool, str]:
        """Whether it is ready, and a line that says why. Downloads nothing."""
        try:
            if self._needs_download():
                return False, f"{self.name} is not downloaded; run `comfyjudge fetch`"
            return True, f"{self.name} at {self.fetch()}; {self.run('describe')}"
        except JudgeError as error:
            return False, str(error)

    def batch_size(self) -> int:
        """How many images its device takes at once."""
        return int(self.run("batch_size"))

    def run(self, method: str, *arguments: Any) -> Any:
        """Call a method of its engine. Arrays and JSON's types may go in and come out."""
        result, self.notices = self._host.call(self._engine_once.get(self._load), method, arguments)
        return result

    @abstractmethod
    def _needs_download(self) -> bool: ...

    @abstractmethod
    def _find(self) -> Path: ...

    @abstractmethod
    def _facts(self) -> Any:
        """What the fingerprint is a hash of."""

    def _spec(self) -> dict[str, Any]:
        """What the engine is told besides `name`, `path` and `remedy`."""
        return {}

    def _hash(self) -> str:
        with self._reading():
            facts = self._facts()
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]

    def _load(self) -> dict[str, Any]:
        with self._reading():
            spec = {"name": self.name, "path": str(self.fetch()), "remedy": self.remedy}
            spec |= self._spec()
        engine = {"key": self._number, "name": self.engine, "device": self._device, "spec": spec}
        self._host.call(engine, "describe", ())
        return engine

    def _reading(self) -> AbstractContextManager[None]:
        return explained(f"cannot read {self.fetch()}", self.remedy)
