"""xdist's workers, forked from a process that has imported the libraries already.

A worker is still a process of its own, with the variables and the folder of its controller, and
imports this package afresh. It starts in a fraction of the time.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile

import psutil
import pytest

# Each is imported ahead once the tests themselves have needed it.
SLOW = ("numpy", "PIL.Image", "requests", "scipy.ndimage", "anthropic", "openai")


@pytest.fixture(scope="session")
def warm_workers():
    """For as long as the session lasts. Elsewhere than on Linux, workers start as usual."""
    from execnet import gateway_io

    if sys.platform != "linux":
        yield
        return
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

    class Worker(gateway_io.Popen2IO):
        def __init__(self, arguments, execmodel):
            (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
            modules = [name for name in SLOW if name in sys.modules]
            request = [arguments[-1], dict(os.environ), os.getcwd(), modules]  # noqa: PTH109
            socket.send_fds(ours, [json.dumps(request).encode()], [its_input, its_output, 2])
            os.close(its_input), os.close(its_output)
            self._process = psutil.Process(int(ours.recv(32)))
            super().__init__(os.fdopen(to_it, "wb"), os.fdopen(from_it, "rb"), execmodel)

        def wait(self):
            return self._process.wait()

        def kill(self):
            with contextlib.suppress(psutil.NoSuchProcess):
                self._process.kill()

    command = [sys.executable, "-u", "-P", __file__]
    with subprocess.Popen(command, stdin=theirs), ours, pytest.MonkeyPatch.context() as patch:
        theirs.close()
        patch.setattr(gateway_io, "Popen2IOMaster", Worker)
        yield


def serve(requests):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # No zombies.
    while True:
        request, streams, _, _ = socket.recv_fds(requests, 2**20, 3)
        if not request:
            return
        code, environment, folder, modules = json.loads(request)
        for name in modules:
            importlib.import_module(name)
        if anyio := sys.modules.get("anyio"):  # The SDKs import it, and it has a pytest plugin.
            anyio.__doc__ = "PYTEST_DONT_REWRITE"
        gc.freeze()  # Or each worker's collections would copy every page.
        if not (pid := os.fork()):
            requests.detach()
            become_worker(code, environment, folder, streams)
        for stream in streams:
            os.close(stream)
        requests.send(str(pid).encode())


def become_worker(code, environment, folder, streams):
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir = None
        os.chdir(folder)
        sys.path[:0] = ["", *filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))]
        exec(code, {})
        atexit._run_exitfuncs()
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=0))
