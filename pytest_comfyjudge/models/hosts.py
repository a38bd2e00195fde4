"""Where engines run: in this process, or in one long-lived child of `venv_python`.

Imports torch only at the first call. The child is spoken to over pipes, in one line of JSON for
each message, and never in pickles.
"""

import base64
import contextlib
import functools
import importlib
import json
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypedDict

import numpy as np

from ..core.errors import JudgeError
from ..core.text import one_line
from .failures import MAX_CAUSE, Rest, explained

if TYPE_CHECKING:
    from .engine import Engine

INSTALL_REMEDY = (
    "install torch, transformers and open_clip_torch, or set venv_python to a Python that has them"
)
RUN_REMEDY = "free some memory, or try device=cpu and precision=fp32"
CHILD = Path(__file__).with_name("venv_child.py")
CHILD_REMEDY = "set venv_python to a Python that has torch, transformers and open_clip_torch"
# Long enough for the longest prompt on a slow CPU. Only a child that hangs gets this far.
REPLY_SECONDS = 900.0
START_SECONDS = 120.0
# Whatever a wrapper script or a start-up hook prints lacks this mark, and is passed over.
MARK = b"@comfyjudge "


class Recipe(TypedDict):
    """How to make an engine. Every call has it, so a restarted child needs no catching up."""

    key: int
    kind: tuple[str, str]
    """Its module and its class."""
    device: str
    spec: dict[str, Any]


class LocalHost:
    """Safe under threads, and raises only JudgeError."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._engines: dict[int, Engine] = {}

    def call(
        self, recipe: Recipe, method: str, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> tuple[Any, list[str]]:
        """The result and the engine's notices."""
        with self._lock:
            if recipe["key"] not in self._engines:
                self._engines[recipe["key"]] = _load(recipe)
            engine = self._engines[recipe["key"]]
            with explained(f"{engine.name} could not run", RUN_REMEDY), engine.quiet():
                return getattr(engine, method)(*arguments, **options), list(engine.notices)


def _load(recipe: Recipe) -> "Engine":
    spec, (module, name) = recipe["spec"], recipe["kind"]
    with explained(f"cannot import what {spec['name']} needs", INSTALL_REMEDY):
        from . import hardware

        with hardware.no_side_effects():
            made: Engine = getattr(importlib.import_module(module), name)(recipe["device"], spec)
    with (
        explained(f"cannot load {spec['name']} from {spec['path']}", spec["remedy"]),
        hardware.own_settings(hardware.CPU),
        made.quiet(),
    ):
        made.load()
    return made


class RemoteHost:
    """Passes calls to a `LocalHost` in the child. That starts at the first call."""

    def __init__(self, python: Path) -> None:
        self._python = python
        self._lock = threading.Lock()
        self._running = False
        self._rest = Rest()
        self._death: str | None = None

    def call(
        self, recipe: Recipe, method: str, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> tuple[Any, list[str]]:
        with self._lock, self._rest.attempt():
            if not self._running:
                self._start()
            request = {
                "recipe": recipe,
                "method": method,
                "arguments": arguments,
                "options": options,
            }
            reply = self._exchange(request, REPLY_SECONDS)
        if "error" in reply:
            raise JudgeError(f"venv_python {self._python}: {reply['error']}")
        result, notices = reply["answer"]
        return f"{result}, in {self._python}" if method == "describe" else result, notices

    def _start(self) -> None:
        self._death = None
        with explained(f"cannot run venv_python {self._python}", CHILD_REMEDY):
            # A file, because a pipe that nobody drains would block a talkative child.
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
            try:
                self._process = subprocess.Popen(
                    [self._python, CHILD],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._log,
                )
            except OSError:
                self._log.close()
                raise
        self._stop = weakref.finalize(self, _stop, self._process, self._log)
        self._exchange(None, START_SECONDS)
        self._running = True

    def _exchange(self, request: dict[str, Any] | None, seconds: float) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout  # noqa: PT018
        watchdog = threading.Timer(seconds, self._give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            if request:
                send(self._process.stdin, request)
            return receive(self._process.stdout)
        except (EOFError, OSError):
            self._death = self._death or self._cause_of_death()
            self._running = False
            self._stop()
            raise JudgeError(self._death) from None
        except BaseException:
            # After a test's timeout, the reply still to come would answer the next request.
            self._running = False
            self._stop()
            raise
        finally:
            watchdog.cancel()

    def _give_up(self) -> None:
        self._death = f"venv_python {self._python} stopped answering; {CHILD_REMEDY}"
        self._process.kill()

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        code = self._process.returncode
        how = f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
        cause = f" ({one_line(last_words, MAX_CAUSE)})" if last_words else ""
        return f"venv_python {self._python} {how}{cause}; {CHILD_REMEDY}, with enough free memory"


@functools.cache
def child(python: Path) -> RemoteHost:
    """One for all models, so that torch is imported once and a GPU holds one context."""
    return RemoteHost(python)


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout, log):
        if stream:
            with contextlib.suppress(OSError):
                stream.close()


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    stream.write(b"\n" + MARK + json.dumps(message, default=_pack).encode() + b"\n")
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any]:
    for line in stream:
        if line.startswith(MARK) and line.endswith(b"\n"):
            message: dict[str, Any] = json.loads(line[len(MARK) :], object_hook=_unpack)
            return message
    raise EOFError


def _pack(array: "np.ndarray[Any, Any]") -> dict[str, Any]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"ndarray": data, "dtype": array.dtype.str, "shape": array.shape}


def _unpack(value: dict[str, Any]) -> Any:
    if "ndarray" not in value:
        return value
    data = bytearray(base64.b64decode(value["ndarray"]))
    return np.frombuffer(data, value["dtype"]).reshape(value["shape"])
