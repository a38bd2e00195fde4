"""No output may overwrite an input or another output, however its path is spelled."""

import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..core.errors import WouldOverwrite
from .kinds import OUTPUT, REPORT, STDOUT
from .table import OPTIONS, Settings


def refuse_overwrites(
    settings: Settings, inputs: Iterable[Path] = (), others: Mapping[str, Path] | None = None
) -> None:
    """`inputs` and `others` are the files read and written besides those that settings name."""
    paths = {name: settings[option] for name, option in OPTIONS.items()}
    paths = {name: path for name, path in paths.items() if isinstance(path, Path)}
    outputs = {n: paths.pop(n) for n in [*paths] if OPTIONS[n].kind in (OUTPUT, REPORT)}
    writers: dict[object, str] = {}
    for name, path in {**outputs, **(others or {})}.items():
        if (file := _identity(path)) and writers.setdefault(file, name) != name:
            raise WouldOverwrite(
                f"{name} names the same file as {writers[file]}, and would overwrite it: {path}"
            )
    for path in (*paths.values(), *inputs) if writers else ():
        if writer := writers.get(_identity(path)):
            raise WouldOverwrite(f"{writer} would overwrite {path}, which is an input")


def _identity(path: Path) -> object:
    """Equal for the same file, also through links. None for a device such as /dev/null."""
    if path == STDOUT:
        return path
    real = os.path.realpath(path)
    try:
        status = os.stat(real)  # noqa: PTH116
    except OSError:
        return os.path.normcase(real)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
