"""`comfyjudge install-nodes`. It adds one file, and never runs pip in ComfyUI's environment."""

import json
import os
import shlex
import subprocess
from argparse import Namespace
from importlib.metadata import distribution
from pathlib import Path

from ..comfyui.installs import is_checkout, python_of
from ..core.errors import InputError, WouldOverwrite
from ..core.files import write_new
from ..settings.table import Settings
from .console import Commands, Exit, say

_PACKAGE = "pytest-comfyjudge"
_LOADER = b'''\
"""The nodes of pytest-comfyjudge, which must be installed in ComfyUI's own Python."""

from pytest_comfyjudge.nodes import NODE_CLASS_MAPPINGS, NODE_DISPLAY_NAME_MAPPINGS, WEB_DIRECTORY

__all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS", "WEB_DIRECTORY"]
'''
_KEPT = ("torch", "torchvision", "transformers", "numpy")
_PROBE = """
import importlib.metadata as m, importlib.util as u, json
ours = u.find_spec("pytest_comfyjudge")
print(json.dumps([bool(ours), {str(d.name).lower(): d.version for d in m.distributions()}]))
"""


def declare(commands: Commands) -> None:
    purpose = "add ComfyJudgeGate and ComfyJudgeBest to a ComfyUI"
    command = commands.add(install_nodes, purpose, ["comfyui_python"])
    command.add_argument("folder", type=Path, metavar="COMFYUI_DIR")


def install_nodes(arguments: Namespace, settings: Settings) -> Exit:
    home = _home(arguments.folder.expanduser().absolute())
    pack = home / "custom_nodes" / "comfyjudge"
    try:
        written = _write_loader(pack / "__init__.py")
    except OSError as error:
        raise InputError(f"{pack} cannot be written: {error.strerror}") from None
    said = "Added" if written else "Already there:"
    say(f"{said} ComfyJudgeGate and ComfyJudgeBest, in {pack}", settings)

    python = settings.comfyui_python or python_of(home)
    if not python:
        say(f"They load when ComfyUI next starts, if its own Python has {_PACKAGE}.", settings)
    elif command := _what_to_install(python, home):
        say(f"ComfyUI's Python lacks {_PACKAGE}. This adds it, and keeps its torch:", settings)
        say(f"  {command}", settings)
    else:
        say("They load when ComfyUI next starts.", settings)
    return Exit.GOOD


def _home(given: Path) -> Path:
    """The desktop app's folder has no main.py, and the portable build's has ComfyUI inside."""
    for folder in (given, given / "ComfyUI"):
        if os.path.isdir(folder / "custom_nodes") or is_checkout(folder):  # noqa: PTH112
            return folder
    raise InputError(f"{given} is no ComfyUI: it has neither custom_nodes nor main.py")


def _write_loader(path: Path) -> bool:
    if path.is_file() and path.read_bytes().splitlines() == _LOADER.splitlines():
        return False
    pack = path.parent
    if os.path.lexists(pack) and (not pack.is_dir() or any(pack.iterdir())):
        raise WouldOverwrite(f"{pack} holds something else, which was left as it is; move it away")
    return write_new(path, _LOADER)[1]


def _what_to_install(python: Path, home: Path) -> str | None:
    """A pip command that fails rather than change what ComfyUI runs on."""
    try:
        probe = [str(python), "-B", "-c", _PROBE]
        done = subprocess.run(probe, cwd=home, capture_output=True, check=True, timeout=120)
        installed, versions = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        raise InputError(f"{python} does not run; name ComfyUI's with --comfyui-python") from None
    if installed:
        return None
    pins = [f"{name}=={versions[name]}" for name in _KEPT if name in versions]
    words = [str(python), "-m", "pip", "install", _this_copy(), *pins]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _this_copy() -> str:
    """What pip needs to install the same, be it from an index, a folder or a repository."""
    ours = distribution(_PACKAGE)
    origin = json.loads(ours.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return str(origin.get("url") or f"{_PACKAGE}=={ours.version}")
