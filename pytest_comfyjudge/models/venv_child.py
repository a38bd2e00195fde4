"""The script that `venv_python` runs: it loads engines and answers its parent over pipes."""

import os
import queue
import signal
import sys
import threading
import types
from pathlib import Path
from typing import IO, Any


def main() -> None:
    requests, replies = _take_pipes()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    _make_package_importable()
    from pytest_comfyjudge.core.errors import JudgeError
    from pytest_comfyjudge.models import runners

    inbox: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def listen() -> None:
        # The pipe closes however the parent ends, and this thread notices even in mid-batch.
        try:
            while True:
                inbox.put(runners.receive(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    runner = runners.InProcessRunner()
    runners.send(replies, {"started": True})
    while True:
        request = inbox.get()
        try:
            with runner.use(request["config"]) as engine:
                method = getattr(engine, request["method"])
                result = method(*request["arguments"], **request["options"])
            runners.send(replies, {"answer": [result, engine.notices]})
        except JudgeError as error:
            runners.send(replies, {"error": str(error)})


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes off stdin and stdout, where any library might read or print."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def _make_package_importable() -> None:
    """Expose our folder alone: the parent's other packages are built for another interpreter."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    package = types.ModuleType("pytest_comfyjudge")
    package.__path__ = [str(here.parent)]
    sys.modules[package.__name__] = package


if __name__ == "__main__":
    main()
