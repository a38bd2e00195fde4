"""Engines in another interpreter: one long-lived child, spoken to over pipes."""

import contextlib
import functools
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from ..core.errors import JudgeError
from ..core.text import one_line
from . import wire
from .errors import MAX_CAUSE, explained

CHILD = Path(__file__).parent / "engines" / "child.py"
REMEDY = "set venv_python to a Python that has torch, transformers and open_clip_torch"
# Long enough for the longest prompt on a slow CPU. Only a child that hangs gets this far.
REPLY_SECONDS = 900.0
START_SECONDS = 120.0


class RemoteHost:
    """Stands in for `engines.host.Host`. The child starts at the first call."""

    def __init__(self, python: Path) -> None:
        self._python = python
        self._lock = threading.Lock()
        self._running = False
        self._death: str | None = None

    def call(
        self, engine: dict[str, Any], method: str, arguments: Sequence[Any]
    ) -> tuple[Any, list[str]]:
        with self._lock:
            if self._death:
                raise JudgeError(self._death)
            if not self._running:
                self._start()
            request = {"engine": engine, "method": method, "arguments": arguments}
            reply = self._exchange(request, REPLY_SECONDS)
        if "error" in reply:
            raise JudgeError(f"venv_python {self._python}: {reply['error']}")
        result, notices = reply["answer"]
        return f"{result}, in {self._python}" if method == "describe" else result, notices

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
        self._exchange(None, START_SECONDS)
        self._running = True

    def _exchange(self, request: dict[str, Any] | None, seconds: float) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout  # noqa: PT018
        watchdog = threading.Timer(seconds, self._give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            if request:
                wire.send(self._process.stdin, request)
            return wire.receive(self._process.stdout)
        except (EOFError, OSError):
            self._death = self._death or self._cause_of_death()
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
