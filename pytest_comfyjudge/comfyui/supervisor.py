"""A script that runs a server, and outlives its caller just long enough to clear it away.

    python supervisor.py FOLDER COMMAND...

A caller that is killed runs no cleanup of its own, but its end of our standard input closes. That,
or any byte, ends the server and all that it started, and removes FOLDER. A server that ends by
itself ends us too, with its status.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading

_LINGER_SECONDS = 10


def supervise(folder: str, command: list[str]) -> int:
    try:
        server = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, start_new_session=True
        )
    except OSError as error:
        print(f"{command[0]} cannot be run: {error.strerror}")
        shutil.rmtree(folder, ignore_errors=True)
        return 127

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        _end(server.pid)

    signal.signal(signal.SIGTERM, lambda *_: _end(server.pid))
    threading.Thread(target=watch, daemon=True).start()
    status = server.wait()
    _end(server.pid)
    shutil.rmtree(folder, ignore_errors=True)
    return status if status >= 0 else 128 - status


def _end(leader: int) -> None:
    """Kill it and its children. ComfyUI has no clean shutdown, and its files are deleted anyway."""
    if sys.platform == "win32":
        tree = ["taskkill", "/T", "/F", "/PID", str(leader)]
        subprocess.run(tree, capture_output=True, timeout=_LINGER_SECONDS)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1], sys.argv[2:]))
