"""How an installed ComfyUI is started, and where it keeps its input files.

That covers a plain checkout, comfy-cli, the portable build and Comfy Desktop.
"""

import filecmp
import json
import os
import re
import shlex
import shutil
import sys
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..settings.table import Settings

_PYTHONS = (
    *(
        f"{place}{venv}/{python}"
        for place in ("", "../")
        for venv in (".venv", "venv")
        for python in ("bin/python", "Scripts/python.exe")
    ),
    "../python_embeded/python.exe",
)
_DESKTOP_NAMES = ("Comfy Desktop", "comfyui-desktop-2")
_FILE_NAME = re.compile(r"(?:(?:\./)?input[/\\])?(.*?)(?: \[(input|output)\])?")
"""As in `masks/cat.png [input]`. Some packs take a path from ComfyUI's own folder instead."""


class Launch(NamedTuple):
    """What to start. It is plain data, so that an xdist worker can ask the controller for it."""

    checkout: str
    python: str
    base: str
    """The folder that holds its `custom_nodes`, `input` and `output`."""
    shared_inputs: str
    """Comfy Desktop's folder of input files. Otherwise it is empty."""
    arguments: str
    """Quoted as for a POSIX shell, on every system."""


def launch_for(settings: Settings) -> Launch:
    """How to start `comfyui_dir`. Raises ValueError if `comfyui_args` has an open quote."""
    given = settings.comfyui_dir or Path()
    # The portable build and Comfy Desktop have the checkout inside the folder that users know.
    checkout = next(filter(is_checkout, (given, given / "ComfyUI")), given)
    desktop, model_paths = _desktop_install(checkout)
    arguments = [word for file in model_paths for word in ("--extra-model-paths-config", file)]
    if migrated := desktop.get("adoptedBaseDir"):
        arguments += ["--base-directory", migrated]
    arguments += split_arguments(settings.comfyui_args, windows=os.name == "nt")
    bases = re.findall(r"--base-directory[\n=](.+)", "\n".join(arguments))
    python = settings.comfyui_python or desktop.get("adoptedPythonPath") or python_of(checkout)
    return Launch(
        str(checkout),
        str(python or sys.executable),
        bases[-1] if bases else str(checkout),
        str(desktop.get("inputDir") or ""),
        shlex.join(arguments),
    )


def split_arguments(text: str, windows: bool) -> list[str]:
    """As the system's shell would. On Windows a backslash and an apostrophe are plain letters."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if windows:
        words.escape, words.quotes = "", '"'
    return list(words)


def is_checkout(folder: Path) -> bool:
    return os.path.isfile(folder / "main.py")  # noqa: PTH113


def python_of(checkout: Path) -> Path | None:
    """The Python of a venv in or beside the checkout, or that of the portable build."""
    places = (Path(os.path.normpath(checkout / place)) for place in _PYTHONS)
    return next(filter(os.path.isfile, places), None)


def _desktop_install(checkout: Path) -> tuple[dict[str, Any], list[str]]:
    """Comfy Desktop's record of this checkout, and the files that say where its models are.

    Both are empty if the checkout is not Desktop's.
    """
    from platformdirs import user_config_path, user_data_path

    folders = [
        place(name, appauthor=False, roaming=True)
        for place in (user_data_path, user_config_path)
        for name in _DESKTOP_NAMES
    ]
    places = (checkout.resolve(), checkout.resolve().parent)
    records = (each for folder in folders for each in _json(folder / "installations.json", list))
    ours = (each for each in records if Path(each.get("installPath") or "/").resolve() in places)
    installs = next((p for p in places[0].parents if p.name == "ComfyUI-Installs"), None)
    record: dict[str, Any] = next(ours, {})
    if not (record or installs):
        return {}, []
    names = [f"instance-model-paths/{record.get('id')}.yaml"]
    names += ["shared_model_paths.yaml"] * (record.get("useSharedModels") is not False)
    if record.get("useSharedInput") is not False:
        chosen = (_json(folder / "settings.json", dict).get("inputDir") for folder in folders)
        usual = installs and installs.with_name("ComfyUI-Shared") / "input"
        record["inputDir"] = next(filter(None, chosen), usual)
    files = dict.fromkeys(str(folder / name) for folder in folders for name in names)
    return record, list(filter(os.path.isfile, files))


def _json(path: Path, kind: type) -> Any:
    """An empty `kind` if the file is missing or holds something else."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), kind):
            return content
    return kind()


def copy_named_inputs(launch: Launch, folder: Path, texts: Iterable[str]) -> None:
    """Copy each input file or folder that one of the texts names to the server's own `folder`.

    A link would not do: ComfyUI refuses one that leaves its folder, and a node that saves over its
    input would write through it. A copy that an earlier job changed is restored.
    """
    for line in {line.strip() for text in texts for line in text.splitlines()}:
        name, kind = _FILE_NAME.fullmatch(line).groups("input")  # type: ignore[union-attr]
        path = Path(name)
        if not path.parts or path.anchor or ".." in path.parts:
            continue
        homes: Sequence[Path] = [Path(launch.base, kind)]
        if kind == "input" and launch.shared_inputs:
            homes = [Path(launch.shared_inputs), *homes]
        source = next(filter(os.path.exists, (home / path for home in homes)), None)
        if source and source.is_dir():
            shutil.copytree(source, folder / kind / path, copy_function=_copy, dirs_exist_ok=True)
        elif source:
            (folder / kind / path).parent.mkdir(parents=True, exist_ok=True)
            _copy(source, folder / kind / path)


def _copy(source: str | Path, target: str | Path) -> None:
    """In one step, since another worker's job may be reading the target."""
    if not (Path(target).exists() and filecmp.cmp(source, target)):
        Path(shutil.copy2(source, Path(target).with_name(f".{uuid.uuid4().hex}"))).replace(target)
