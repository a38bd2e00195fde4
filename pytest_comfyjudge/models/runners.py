"""Where engines run: in this process, or in one long-lived subprocess of `venv_python`.

The subprocess is spoken to over pipes, with one line of JSON for each message. Pickles would tie
the two interpreters to the same versions.
"""

import base64
import contextlib
import functools
import json
import pkgutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypedDict

import numpy as np

from ..core.errors import JudgeError
from ..core.text import one_line
from .failures import MAX_CAUSE, Cooldown, explained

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


class EngineConfig(TypedDict):
    """How to make an engine. Every request carries it, so a restarted subprocess can reload."""

    key: int
    """Tells one handle's engine from another's."""
    engine_class: str
    device: str
    spec: dict[str, Any]


class InProcessRunner:
    """Runs engines in this process, for one thread at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._engines: dict[int, Engine] = {}

    @contextlib.contextmanager
    def use(self, config: EngineConfig) -> Iterator[Any]:
        """Lend the engine, loading it first if need be. Any exception becomes a JudgeError."""
        with self._lock:
            if config["key"] not in self._engines:
                self._engines[config["key"]] = _load(config)
            engine = self._engines[config["key"]]
            with explained(f"{engine.name} could not run", RUN_REMEDY), engine.quiet():
                yield engine


def _load(config: EngineConfig) -> "Engine":
    spec = config["spec"]
    with explained(f"cannot import what {spec['name']} needs", INSTALL_REMEDY):
        from . import hardware

        with hardware.no_side_effects():
            engine_class = pkgutil.resolve_name(f"{__package__}.{config['engine_class']}")
            engine: Engine = engine_class(config["device"], spec)
    with (
        explained(f"cannot load {spec['name']} from {spec['path']}", spec["remedy"]),
        hardware.own_settings(hardware.CPU),
        engine.quiet(),
    ):
        engine.load()
    return engine


class EngineProxy:
    """Stands for an engine in the subprocess: calling a method here calls it there."""

    def __init__(self, runner: "SubprocessRunner", config: EngineConfig) -> None:
        self._runner, self._config = runner, config
        self.notices: list[str] = []

    def __getattr__(self, method: str) -> Any:
        return functools.partial(self._call, method)

    def _call(self, method: str, /, *arguments: Any, **options: Any) -> Any:
        result, self.notices = self._runner.request(
            config=self._config, method=method, arguments=arguments, options=options
        )
        return result


class SubprocessRunner:
    """Runs engines in another interpreter, which is started at the first request."""

    def __init__(self, python: Path) -> None:
        self._python = python
        self._lock = threading.Lock()
        self._running = False
        self._cooldown = Cooldown()
        self._failure: str | None = None

    def use(self, config: EngineConfig) -> contextlib.AbstractContextManager[Any]:
        """Lend a proxy of the engine."""
        return contextlib.nullcontext(EngineProxy(self, config))

    def request(self, **request: Any) -> Any:
        """Send one call to the subprocess. Returns its result and the engine's notices."""
        with self._lock, self._cooldown.attempt():
            if not self._running:
                self._start()
            reply = self._exchange(request, REPLY_SECONDS)
        if "error" in reply:
            raise JudgeError(f"venv_python {self._python}: {reply['error']}")
        return reply["answer"]

    def _start(self) -> None:
        self._failure = None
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
            self._failure = self._failure or self._exit_message()
            self._running = False
            self._stop()
            raise JudgeError(self._failure) from None
        except BaseException:
            # After a test's timeout, the reply still to come would answer the next request.
            self._running = False
            self._stop()
            raise
        finally:
            watchdog.cancel()

    def _give_up(self) -> None:
        self._failure = f"venv_python {self._python} stopped answering; {CHILD_REMEDY}"
        self._process.kill()

    def _exit_message(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        code = self._process.returncode
        how = f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
        cause = f" ({one_line(last_line, MAX_CAUSE)})" if last_line else ""
        return f"venv_python {self._python} {how}{cause}; {CHILD_REMEDY}, with enough free memory"


@functools.cache
def subprocess_runner(python: Path) -> SubprocessRunner:
    """One runner for all models, so that torch is imported once and a GPU has one context."""
    return SubprocessRunner(python)


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout, log):
        if stream:
            with contextlib.suppress(OSError):
                stream.close()


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    """Write one message, which may hold numpy arrays."""
    stream.write(b"\n" + MARK + json.dumps(message, default=_pack).encode() + b"\n")
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any]:
    """Read the next message, skipping other output. Raises EOFError when the pipe closes."""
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
