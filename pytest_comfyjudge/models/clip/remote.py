"""The encoder in another interpreter: one long-lived child, spoken to over pipes."""

import contextlib
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from ...core.errors import JudgeError
from ...core.text import one_line
from . import wire
from .spec import ModelSpec
from .trouble import MAX_CAUSE, explained

CHILD = Path(__file__).parent / "runtime" / "child.py"
REMEDY = "set venv_python to a Python that has torch and open_clip_torch"
# Long enough for the longest prompt on a slow CPU. Only a child that hangs gets this far.
REPLY_SECONDS = 900.0
START_SECONDS = 120.0


class RemoteEncoder:
    """Stands in for `runtime.encoder.Encoder`. Like it, it serves one thread at a time."""

    def __init__(self, python: Path, device: str) -> None:
        self.notices: list[str] = []
        self._python = python
        self._device = device
        self._spec: ModelSpec | None = None
        self._death: str | None = None
        self._start()

    def load(self, spec: ModelSpec) -> None:
        self._call("load", spec)
        self._spec = spec

    def embed_images(
        self, crops: NDArray[np.uint8], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        vectors, was_exact = self._call("embed_images", crops, exact)
        return vectors, was_exact

    def embed_text(self, text: str) -> NDArray[np.float32]:
        return cast("NDArray[np.float32]", self._call("embed_text", text))

    def fold_head(self, path: str) -> NDArray[np.float64]:
        return cast("NDArray[np.float64]", self._call("fold_head", path))

    def describe(self) -> str:
        return f"{self._call('describe')}, in {self._python}"

    def _start(self) -> None:
        with explained(f"cannot run venv_python {self._python}", REMEDY):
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
        try:
            self._call("start", self._device, seconds=START_SECONDS)
        except JudgeError:
            self._stop()
            raise
        if self._spec:
            self._call("load", self._spec)

    def _call(self, method: str, *arguments: Any, seconds: float | None = None) -> Any:
        if self._death:
            raise JudgeError(self._death)
        if not self._stop.alive:
            self._start()
        assert self._process.stdin and self._process.stdout  # noqa: PT018
        watchdog = threading.Timer(seconds or REPLY_SECONDS, self._give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            wire.send(self._process.stdin, {"method": method, "arguments": arguments})
            reply = wire.receive(self._process.stdout)
        except (EOFError, OSError):
            self._death = self._death or self._cause_of_death()
            self._stop()
            raise JudgeError(self._death) from None
        except BaseException:
            # After a test's timeout, the reply still to come would answer the next request.
            self._stop()
            raise
        finally:
            watchdog.cancel()
        if "error" in reply:
            raise JudgeError(f"venv_python {self._python}: {reply['error']}")
        self.notices = reply["notices"]
        return reply["result"]

    def _give_up(self) -> None:
        self._death = f"venv_python {self._python} stopped answering; {REMEDY}"
        self._process.kill()

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        code = self._process.returncode
        how = f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
        cause = f" ({one_line(last_words, MAX_CAUSE)})" if last_words else ""
        return f"venv_python {self._python} {how}{cause}; {REMEDY}, with enough free memory"


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout, log):
        if stream:
            with contextlib.suppress(OSError):
                stream.close()
