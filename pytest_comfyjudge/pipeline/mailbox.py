"""Calls from child processes to the pytest process that started them, as files in one folder.

A socket would have to be opened in every run, in case some child wanted it. The folder is only
a name until somebody writes to it.
"""

import contextlib
import json
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.files import write_atomically

POLL_SECONDS = 0.02
ANSWER_SECONDS = 30.0


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, name: str, value: object) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self.folder / name, json.dumps(value).encode())

    def read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())

    def post(self, call: list[Any], *, wait: bool) -> Any:
        """With `wait`, the answer. Raises OSError."""
        stem = f"{time.time_ns()}-{uuid.uuid4().hex}"
        self.write(f"{stem}.call", [call, wait])
        if not wait:
            return None
        answer, deadline = self.folder / f"{stem}.answer", time.monotonic() + ANSWER_SECONDS
        while not answer.exists():
            if time.monotonic() > deadline or not self.folder.exists():
                raise TimeoutError("it does not answer")
            time.sleep(POLL_SECONDS)
        value = self.read(answer.name)
        with contextlib.suppress(OSError):
            answer.unlink()
        return value

    def collect(self, serve: Callable[[list[Any]], Any]) -> None:
        """Serve the waiting calls, oldest first. One thread at a time may do so."""
        with contextlib.suppress(OSError):
            for path in sorted(self.folder.glob("*.call")):
                call, wait = self.read(path.name)
                path.unlink()
                answer = serve(call)
                if wait:
                    self.write(f"{path.stem}.answer", answer)
