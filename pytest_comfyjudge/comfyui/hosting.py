"""`comfyui_dir`: a ComfyUI checkout, started when a job first needs it and stopped with the run."""

import atexit
import json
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
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from ..core.errors import WorkflowError
from ..core.text import one_line, redact
from ..settings.servers import Address
from ..settings.table import Settings

START_SECONDS = 600.0
LOG_LINES = 30

_LOG_BYTES = 1_000_000
_LOOPBACK = "127.0.0.1"
_PYTHONS = (
    *(
        f"{place}{venv}/{python}"
        for place in ("", "../")
        for venv in (".venv", "venv")
        for python in ("bin/python", "Scripts/python.exe")
    ),
    "../python_embeded/python.exe",
)
_DECLARES_NODES = re.compile(r"\b(NODE_CLASS_MAPPINGS|comfy_entrypoint)\b")
_IMPORTS_COMFYUI = re.compile(r"^\s*(from|import)\s+(comfy|comfy_api|folder_paths)\b", re.M)
_NO_GPU = re.compile(r"torch.cuda.__init__\.py.*_lazy_init|Torch not compiled with CUDA")


class Launch(NamedTuple):
    """What to start. Plain data, so that an xdist worker can ask the controller for it."""

    checkout: str
    python: str
    arguments: str


class Hosting(Protocol):
    def url(self, launch: Launch, patience: float) -> str:
        """Of the server, once it is ready. Raises WorkflowError if it never was, or has died."""


runs: list[Hosting] = []
"""The last one serves. pytest puts its run here; any other program is one run."""
_choosing = threading.Lock()


@contextmanager
def hosted(settings: Settings) -> Iterator[Address]:
    """The server of `comfyui_dir`. If a job fails because it died, the error tells how."""
    checkout = settings.comfyui_dir or Path()
    python = settings.comfyui_python or python_of(checkout) or sys.executable
    launch = Launch(str(checkout), str(python), settings.comfyui_args)
    patience = min(settings.queue_timeout, START_SECONDS)
    with _choosing:
        if not runs:
            runs.append(servers := Servers(find_node_pack(Path.cwd())))
            atexit.register(servers.stop)
        run = runs[-1]
    url = run.url(launch, patience)
    try:
        yield Address(url)
    except WorkflowError:
        run.url(launch, patience)
        raise


def is_checkout(folder: Path) -> bool:
    return os.path.isfile(folder / "main.py")  # noqa: PTH113


def python_of(checkout: Path) -> Path | None:
    """Where a manual install, comfy-cli and the portable build keep it."""
    places = (Path(os.path.normpath(checkout / place)) for place in _PYTHONS)
    return next(filter(os.path.isfile, places), None)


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
    """The outermost one at or above `start`, within its repository."""
    found = None
    for folder in (start, *start.parents):
        if is_node_pack(folder):
            found = folder
        if os.path.exists(folder / ".git"):  # noqa: PTH110
            break
    return found


class Servers:
    """Those of one run. One that failed is not started again: each test gets the same error."""

    def __init__(self, pack: Path | None) -> None:
        self._pack = pack
        self._starting = threading.Lock()
        self._servers: dict[Launch, _Server] = {}
        self._failures: dict[Launch, str] = {}
        self._stopped = False

    def url(self, launch: Launch, patience: float) -> str:
        with self._starting:
            if launch not in self._failures:
                try:
                    return self._ready(launch, patience).url
                except WorkflowError as error:
                    self._failures[launch] = str(error)
                    if server := self._servers.pop(launch, None):
                        server.stop()
            raise WorkflowError(self._failures[launch]) from None

    def stop(self) -> None:
        # Without the lock, so that an interrupt need not wait for a start.
        self._stopped = True
        while self._servers:
            self._servers.popitem()[1].stop()

    def _ready(self, launch: Launch, patience: float) -> "_Server":
        server = self._servers.get(launch) or self._start(launch)
        if not server.wait(patience) and not server.was_ready and _NO_GPU.search(server.log()):
            # Only ComfyUI's own torch can tell that there is no GPU, and it tells by crashing.
            server.stop()
            server = self._start(launch, "--cpu")
            server.wait(patience)
        server.check(patience)
        return server

    def _start(self, launch: Launch, *more: str) -> "_Server":
        if self._stopped:
            raise WorkflowError("the run is over")
        if not is_checkout(Path(launch.checkout)):
            raise WorkflowError(f"comfyui_dir is no ComfyUI: {launch.checkout} has no main.py")
        try:
            self._servers[launch] = _Server(launch, self._pack, more)
        except (OSError, ValueError) as error:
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
        folder = Path(tempfile.mkdtemp(prefix="comfyjudge-"))
        try:
            self._loaded_from = pack and _place_of(pack, checkout, folder)
            command = [
                *(launch.python, "-B", "-u", str(checkout / "main.py")),
                *_own_folders(checkout, folder),
                *shlex.split(launch.arguments, posix=os.name != "nt"),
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

    def wait(self, patience: float) -> bool:
        """Until it answers or ends. Whether it is still there."""
        deadline = time.monotonic() + patience
        while (
            not self.was_ready and self._supervisor.poll() is None and time.monotonic() < deadline
        ):
            if self._answers():
                self.was_ready = True
                self._check_pack()
            else:
                time.sleep(0.05)
        if self.was_ready and not self._listens():
            with suppress(subprocess.TimeoutExpired):  # Its supervisor is still clearing up.
                self._supervisor.wait(5)
        return self._supervisor.poll() is None

    def check(self, patience: float) -> None:
        if (status := self._supervisor.poll()) is not None:
            when = "during the run" if self.was_ready else "as it started"
            killed = " (killed, as when memory runs out)" if status == 137 else ""
            raise self._failure(f"ended {when}, with status {status}{killed}", self.log())
        if not self.was_ready:
            raise self._failure(f"was not ready after {patience:g} s", self.log())

    def stop(self) -> None:
        # A byte, since a forked child of ours may hold the pipe open.
        with suppress(subprocess.TimeoutExpired, ValueError):
            self._supervisor.communicate(b".", timeout=30)
        self._log.close()

    def log(self) -> str:
        with suppress(ValueError):  # Closed by an interrupt, in another thread.
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_BYTES))
            return re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", self._log.read().decode(errors="replace"))
        return ""

    def _answers(self) -> bool:
        from http.client import HTTPConnection, HTTPException  # It is slow to import.

        with (
            suppress(OSError, HTTPException),
            closing(HTTPConnection(_LOOPBACK, self._port, timeout=5)) as connection,
        ):
            connection.request("GET", "/system_stats")
            # It listens only once it has loaded, and a pack that adds a login answers 401.
            return bool(connection.getresponse().status)
        return False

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
    """The arguments that send all writing to `folder`. The checkout's inputs are linked in."""
    arguments = []
    for name in ("input", "output", "temp", "user"):
        (folder / name).mkdir()
        arguments += [f"--{name}-directory", str(folder / name)]
    for parent, _, names in os.walk(checkout / "input", followlinks=True):
        mirror = folder / Path(parent).relative_to(checkout)
        mirror.mkdir(exist_ok=True)
        for name in names:
            _link(mirror / name, Path(parent, name))
    if "--database-url" in _text(checkout / "comfy" / "cli_args.py"):  # Older ones have none.
        arguments += ["--database-url", f"sqlite:///{folder / 'user' / 'comfyui.db'}"]
    if (packs := folder / "custom_nodes").exists():
        # These load after the checkout's own, so the project wins over an installed copy of it.
        paths = {"comfyjudge": {"custom_nodes": str(packs)}}
        (folder / "paths.yaml").write_text(json.dumps(paths, ensure_ascii=False), "utf-8")
        arguments += ["--extra-model-paths-config", str(folder / "paths.yaml")]
    return arguments


def _place_of(pack: Path, checkout: Path, folder: Path) -> Path:
    """Where ComfyUI finds the pack: among its own if it is one of them, or else by a new link."""
    for installed in (checkout / "custom_nodes").glob("*"):
        if installed.resolve() == pack.resolve() and installed.suffix != ".disabled":
            return installed
    link = folder / "custom_nodes" / pack.name.removesuffix(".disabled")
    link.parent.mkdir()
    _link(link, pack)
    return link


def _link(link: Path, target: Path) -> None:
    try:
        link.symlink_to(target, target.is_dir())
    except OSError:  # Windows lets few users make links.
        if target.is_dir():
            shutil.copytree(target, link, ignore=shutil.ignore_patterns(".*", "venv", "ComfyUI"))
        else:
            shutil.copyfile(target, link)


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""
