"""The base class of every model: its files, its fingerprint, its state and its engine."""

import hashlib
import itertools
import json
import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from ..core.errors import JudgeError
from . import hub, runners
from .failures import Once, explained
from .hub import Repo

if TYPE_CHECKING:
    from .engine import Engine

E = TypeVar("E", bound="Engine")

ModelSource = str | Path | None
"""A name on the model hub, a local path, or None for the default."""

# The files that decide a model's output. A README or a generation config does not.
FINGERPRINTED = ("*.safetensors", "config.json", "preprocessor_config.json", "tokenizer.json")

log = logging.getLogger(__name__)

_shared: dict[tuple[type, ModelSource, str, Path | None], Any] = {}
_numbers = itertools.count()

if hasattr(os, "register_at_fork"):
    # A forked process loads its own: these may hold a lock, or the parent's pipes to venv_python.
    os.register_at_fork(after_in_child=_shared.clear)
    os.register_at_fork(after_in_child=runners.subprocess_runner.cache_clear)


def release_gpu_memory() -> None:
    """Move every loaded model off its GPU. Each returns there at its next use."""
    for model in list(_shared.values()):
        model.release()


class Handle(ABC, Generic[E]):
    """A model that reads nothing until it is used. Its methods may raise JudgeError.

    A subclass names its engine, and calls the engine's forward pass inside `loaded`:

        class Dino(PretrainedHandle["DinoEngine"]):
            engine_class = "dino_engine:DinoEngine"

            def embed(self, pixels):
                with self.loaded() as engine:
                    return engine.embed(pixels)
    """

    name: str
    remedy: str
    """What to do about files that cannot be used."""
    engine_class: ClassVar[str]
    """As "module:Class" in this package. It is a string because importing it imports torch."""

    def __init__(self, source: ModelSource, device: str, venv_python: Path | None) -> None:
        self.notices: list[str] = []
        self._device = device
        self._runner = (
            runners.subprocess_runner(venv_python) if venv_python else runners.InProcessRunner()
        )
        self._where = f", in {venv_python}" if venv_python else ""
        self._number = next(_numbers)
        self._description = ""  # Empty until the engine has loaded.
        self._path_once = Once[Path]()
        self._fingerprint_once = Once[str]()
        self._engine_once = Once[runners.EngineConfig]()

    @classmethod
    def shared(cls, source: ModelSource, device: str, venv_python: Path | None) -> Self:
        """The one instance that all judges of this process share for these settings."""
        if isinstance(source, Path) or (source and Path(source).expanduser().exists()):
            source = hub.absolute(Path(source))
        arguments = source, device, hub.absolute(venv_python) if venv_python else None
        key = (cls, *arguments)
        model: Self = _shared.get(key) or _shared.setdefault(key, cls(*arguments))
        return model

    @contextmanager
    def loaded(self) -> Iterator[E]:
        """Lend the engine to this thread, loading it at the first use.

        Under `venv_python` it is a proxy, so pass and return only numpy arrays and JSON's types.
        """
        with self._runner.use(self._engine_once.get(self._load)) as engine:
            yield engine
            self.notices = list(engine.notices)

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
            with self.loaded() as engine:
                return True, f"{self.name} at {self.fetch()}; {engine.describe()}{self._where}"
        except JudgeError as error:
            return False, str(error)

    def batch_size(self) -> int:
        """How many images its device takes at once."""
        with self.loaded() as engine:
            return engine.batch_size()

    def release(self) -> None:
        """Free its GPU memory. Does nothing if it was never loaded."""
        if self._description:
            # A venv_python that has died holds no memory.
            with suppress(JudgeError), self.loaded() as engine:
                engine.release()

    @abstractmethod
    def _needs_download(self) -> bool: ...

    @abstractmethod
    def _find(self) -> Path: ...

    @abstractmethod
    def _facts(self) -> Any:
        """What the fingerprint is a hash of."""

    def _engine_class(self) -> str:
        return self.engine_class

    def _spec(self) -> dict[str, Any]:
        """What the engine is told besides `name`, `path`, `remedy` and `converted`."""
        return {}

    def _hash(self) -> str:
        with self._reading():
            facts = self._facts()
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]

    def _load(self) -> runners.EngineConfig:
        with self._reading():
            spec: dict[str, Any] = {
                "name": self.name,
                "path": str(self.fetch()),
                "remedy": self.remedy,
            }
            spec |= {"converted": self._converted_folder()} | self._spec()
        config = runners.EngineConfig(
            key=self._number, engine_class=self._engine_class(), device=self._device, spec=spec
        )
        start = time.monotonic()
        with self._runner.use(config) as engine:
            self._description = engine.describe() + self._where
        seconds = time.monotonic() - start
        log.info(
            "loaded %s from %s in %.1f s; %s", self.name, spec["path"], seconds, self._description
        )
        return config

    def _converted_folder(self) -> str | None:
        """Where to store its weights in the fast type. A small model converts them in memory."""
        files = [self.fetch(), *self.fetch().glob("*.safetensors")]
        large = sum(file.stat().st_size for file in files) >= hub.LARGE_BYTES
        return str(hub.models_dir() / "converted" / self.fingerprint()) if large else None

    def _reading(self) -> AbstractContextManager[None]:
        return explained(f"cannot read {self.fetch()}", self.remedy)


class PretrainedHandle(Handle[E]):
    """A model in the format of transformers, from the hub or a folder."""

    repos: ClassVar[tuple[Repo, ...]]
    """The repositories that are pinned. The first is the default."""
    setting: ClassVar[str]
    """The setting that names another."""
    version: ClassVar[int] = 1
    """Raise this when the same input would get another output: it invalidates cached scores."""

    def __init__(self, source: ModelSource, device: str, venv_python: Path | None) -> None:
        super().__init__(source, device, venv_python)
        self._source: Path | Repo
        if isinstance(source, Path):
            self._source = source
        else:
            pinned = (repo for repo in self.repos if source in (None, repo.name))
            self._source = next(pinned, None) or Repo(str(source))
        self.name = self._source.name
        self.remedy = (
            f"delete the folder if it is a download, or set {self.setting} to a model like "
            f"{self.repos[0].name}"
        )

    def read_json(self, name: str) -> Any:
        """The content of one of the model's JSON files, such as "config.json"."""
        with explained(f"cannot read {self.fetch() / name}", self.remedy):
            return json.loads((self.fetch() / name).read_bytes())

    def weights_hash(self) -> str:
        """The SHA-256 of each of its weight files, joined by spaces."""
        with self._reading():
            return " ".join(map(hub.content_hash, sorted(self.fetch().glob("*.safetensors"))))

    def _needs_download(self) -> bool:
        with explained(f"cannot find {self.name}", self._download_remedy):
            return isinstance(self._source, Repo) and not self._source.cached()

    def _find(self) -> Path:
        folder = self._source
        if isinstance(folder, Repo):
            with explained(f"cannot download {self.name}", self._download_remedy):
                folder = folder.fetch()
        for pattern in ("config.json", "*.safetensors"):
            if not any(folder.glob(pattern)):
                raise JudgeError(f"there is no {pattern} in {folder}; {self.remedy}")
        return folder

    def _facts(self) -> Any:
        paths = (path for pattern in FINGERPRINTED for path in self.fetch().glob(pattern))
        return [{path.name: hub.content_hash(path) for path in paths}, self.version]

    @property
    def _download_remedy(self) -> str:
        return (
            "run `comfyjudge fetch` where the model hub can be reached, "
            f"or set {self.setting} to a folder that holds the model"
        )
