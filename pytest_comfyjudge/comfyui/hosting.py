"""`comfyui_dir`: a ComfyUI checkout, started when a job first needs it and stopped with the run."""

import atexit
import json
import logging
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from ..core.errors import WorkflowError
from ..core.text import one_line, redact
from ..settings.servers import Address
from ..settings.table import Settings
from .installs import Launch, copy_named_inputs, is_checkout, launch_for

logger = logging.getLogger(__name__)

START_SECONDS = 600.0
LOG_LINES = 30

_LOG_BYTES = 1_000_000
_LOOPBACK = "127.0.0.1"
_DECLARES_NODES = re.compile(r"\b(NODE_CLASS_MAPPINGS|comfy_entrypoint)\b")
_IMPORTS_COMFYUI = re.compile(r"^\s*(from|import)\s+(comfy|comfy_api|folder_paths)\b", re.M)
_NO_GPU = re.compile(r"torch.cuda.__init__\.py.*_lazy_init|Torch not compiled with CUDA")


class Hosting(Protocol):
    def ready(self, launch: Launch, timeout: float) -> tuple[str, str]:
        """The server's address and its folder. Raises WorkflowError if it is not running."""


runs: list[Hosting] = []
"""Who starts servers; the last entry is used. pytest adds its own, and others get one on need."""
_choosing = threading.Lock()


@contextmanager
def hosted(settings: Settings, texts: Iterable[str] = ()) -> Iterator[Address]:
    """The server of `comfyui_dir`, with the input files that these texts of a graph name.

    If a job fails because the server died, the error says how it died.
    """
    timeout = min(settings.queue_timeout, START_SECONDS)
    with _choosing:
        if not runs:
            runs.append(servers := Servers(find_node_pack(Path.cwd())))
            atexit.register(servers.stop)
        run = runs[-1]
    try:
        url, folder = run.ready(launch := launch_for(settings), timeout)
        copy_named_inputs(launch, Path(folder), texts)
    except (OSError, ValueError) as error:
        raise WorkflowError(f"ComfyUI cannot be set up: {one_line(str(error))}") from None
    try:
        yield Address(url)
    except WorkflowError:
        run.ready(launch, timeout)
        raise


def is_node_pack(folder: Path) -> bool:
    if not os.path.isfile(folder / "__init__.py"):  # noqa: PTH113
        return False
    source = _text(folder / "__init__.py")
    starred = re.findall(r"^\s*from \.([\w.]+) import \*", source, re.M)
    behind = [
        folder / (name.replace(".", "/") + end)
        for name in starred
        for end in (".py", "/__init__.py")
    ]
    return bool(
        any(map(_DECLARES_NODES.search, (source, *map(_text, behind))))
        or _IMPORTS_COMFYUI.search(source)
        or folder.parent.name == "custom_nodes"
        or "[tool.comfy]" in _text(folder / "pyproject.toml")
    )


def find_node_pack(start: Path) -> Path | None:
    """The outermost node pack at or above `start`, within its repository."""
    found = None
    for folder in (start, *start.parents):
        if is_node_pack(folder):
            found = folder
        if os.path.exists(folder / ".git"):  # noqa: PTH110
            break
    return found


class Servers:
    """The servers of one run. One that failed is not restarted: each test gets the same error."""

    def __init__(self, pack: Path | None) -> None:
        self._pack = pack
        self._starting = threading.Lock()
        self._servers: dict[Launch, _Server] = {}
        self._failures: dict[Launch, str] = {}
        self._stopped = False

    def ready(self, launch: Launch, timeout: float) -> tuple[str, str]:
        with self._starting:
            if launch not in self._failures:
                try:
                    server = self._started(launch, timeout)
                    return server.url, str(server.folder)
                except WorkflowError as error:
                    self._failures[launch] = str(error)
                    if failed := self._servers.pop(launch, None):
                        failed.stop()
            raise WorkflowError(self._failures[launch]) from None

    def stop(self) -> None:
        # This does not take the lock, so that Ctrl-C need not wait for a server to start.
        self._stopped = True
        while self._servers:
            self._servers.popitem()[1].stop()

    def _started(self, launch: Launch, timeout: float) -> "_Server":
        server = self._servers.get(launch) or self._start(launch)
        if not server.wait(timeout) and not server.was_ready and _NO_GPU.search(server.log()):
            # We cannot ask ComfyUI's own torch for a GPU. With none, it crashes as it starts.
            logger.info("ComfyUI found no GPU, and is started again with --cpu")
            server.stop()
            server = self._start(launch, "--cpu")
            server.wait(timeout)
        server.check(timeout)
        return server

    def _start(self, launch: Launch, *more: str) -> "_Server":
        if self._stopped:
            raise WorkflowError("the run is over")
        if not is_checkout(Path(launch.checkout)):
            raise WorkflowError(f"comfyui_dir is no ComfyUI: {launch.checkout} has no main.py")
        try:
            self._servers[launch] = _Server(launch, self._pack, more)
        except OSError as error:
            raise WorkflowError(f"ComfyUI cannot be started: {one_line(str(error))}") from None
        return self._servers[launch]


class _Server:
    def __init__(self, launch: Launch, pack: Path | None, more: tuple[str, ...]) -> None:
        self._launch, self._pack = launch, pack
        self.was_ready = False
        checkout = Path(launch.checkout).resolve()
        with socket.create_server((_LOOPBACK, 0)) as free:
            self._port: int = free.getsockname()[1]
        self.url = f"http://{_LOOPBACK}:{self._port}"
        folder = self.folder = Path(tempfile.mkdtemp(prefix="comfyjudge-"))
        logger.info("starting %s on %s, with the Python %s", checkout, self.url, launch.python)
        try:
            self._loaded_from = pack and _place_of(pack, Path(launch.base).resolve(), folder)
            command = [
                *(launch.python, "-B", "-u", str(checkout / "main.py")),
                *_own_folders(checkout, folder),
                *shlex.split(launch.arguments),
                *more,
                *("--listen", _LOOPBACK, "--port", str(self._port)),
            ]
            # Appending, so that reading it here cannot move the place where the server writes.
            self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
            supervisor = Path(__file__).with_name("supervisor.py")
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", str(supervisor), str(folder), *command],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONIOENCODING": "utf-8"},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def wait(self, timeout: float) -> bool:
        """Wait until it listens or exits. Returns whether it is still running."""
        deadline = time.monotonic() + timeout
        while (
            not self.was_ready and self._supervisor.poll() is None and time.monotonic() < deadline
        ):
            if self._listens():  # ComfyUI listens only once it has loaded every node.
                self.was_ready = True
                self._check_pack()
            else:
                time.sleep(0.05)
        if self.was_ready and not self._listens():
            with suppress(subprocess.TimeoutExpired):  # Its supervisor is still clearing up.
                self._supervisor.wait(5)
        return self._supervisor.poll() is None

    def check(self, timeout: float) -> None:
        if (status := self._supervisor.poll()) is not None:
            when = "during the run" if self.was_ready else "as it started"
            killed = " (killed, as when memory runs out)" if status == 137 else ""
            raise self._failure(f"ended {when}, with status {status}{killed}", self.log())
        if not self.was_ready:
            raise self._failure(f"was not ready after {timeout:g} s", self.log())

    def stop(self) -> None:
        # Closing the pipe is not enough, since a forked child of ours may hold it open.
        with suppress(subprocess.TimeoutExpired, ValueError):
            self._supervisor.communicate(b".", timeout=30)
        self._log.close()

    def log(self) -> str:
        with suppress(ValueError):  # Closed by an interrupt, in another thread.
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_BYTES))
            return re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", self._log.read().decode(errors="replace"))
        return ""

    def _listens(self) -> bool:
        with suppress(OSError), socket.create_connection((_LOOPBACK, self._port), timeout=5):
            return True
        return False

    def _check_pack(self) -> None:
        """ComfyUI carries on without a pack that fails, and says so only in its log."""
        if not self._loaded_from:
            return
        place, log = re.escape(str(self._loaded_from)), self.log()
        signs = (
            rf"(Cannot import|Skip) {place} module.*",
            rf"comfy_entrypoint in {place}[: ].*",
            rf"Failed to execute startup-script: {place}\W+prestartup_script.*",
            rf"\((IMPORT|PRESTARTUP) FAILED\): {place}\s*$",
        )
        if found := re.search("|".join(signs), log, re.M):
            raise self._failure(f"could not import the node pack {self._pack}", log[: found.end()])

    def _failure(self, what: str, log: str) -> WorkflowError:
        lines = [line for line in redact(log).splitlines() if line.strip()][-LOG_LINES:]
        # The bar keeps a line from being read as a command to the CI service.
        quoted = [
            f"  | {line[: len(line) - len(line.lstrip(' '))][:8]}{one_line(line, 400)}"
            for line in lines
        ]
        said = f"ComfyUI in {self._launch.checkout} {what}. Its Python is {self._launch.python}"
        if "ModuleNotFoundError" in "".join(lines):
            said += "; install the missing module there, or name another with comfyui_python"
        return WorkflowError("\n".join([said + (". Its log:" if lines else ""), *quoted]))


def _own_folders(checkout: Path, folder: Path) -> list[str]:
    """The arguments that send all of the server's writing to `folder`."""
    arguments = []
    for name in ("input", "output", "temp", "user"):
        (folder / name).mkdir()
        arguments += [f"--{name}-directory", str(folder / name)]
    if "--database-url" in _text(checkout / "comfy" / "cli_args.py"):  # Older ones have none.
        arguments += ["--database-url", f"sqlite:///{folder / 'user' / 'comfyui.db'}"]
    if (packs := folder / "custom_nodes").exists():
        # These load after the checkout's own, so the project wins over an installed copy of it.
        paths = {"comfyjudge": {"custom_nodes": str(packs)}}
        (folder / "paths.yaml").write_text(json.dumps(paths, ensure_ascii=False), "utf-8")
        arguments += ["--extra-model-paths-config", str(folder / "paths.yaml")]
    return arguments


def _place_of(pack: Path, base: Path, folder: Path) -> Path:
    """Where ComfyUI finds the pack: among its own if it is one of them, or else by a new link."""
    for installed in (base / "custom_nodes").glob("*"):
        if installed.resolve() == pack.resolve() and installed.suffix != ".disabled":
            return installed
    link = folder / "custom_nodes" / pack.name.removesuffix(".disabled")
    link.parent.mkdir()
    try:
        link.symlink_to(pack, target_is_directory=True)
    except OSError:  # Windows lets few users make links.
        shutil.copytree(pack, link, ignore=shutil.ignore_patterns(".*", "venv", "ComfyUI"))
    return link


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""
