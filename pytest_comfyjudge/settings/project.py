"""A project's settings outside pytest, from the file that pytest would read."""

import argparse
import os
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import SettingError
from .option import flag, ini_key
from .table import COMFYUI, DEFAULTS, OPTIONS, Settings

# In pytest's order, each with its section. The first four count even without one.
_SECTIONS = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_CRITIC_SETTINGS = ("panel", "skip_llm", "max_llm_calls", "llm_server")


def project_settings() -> Settings:
    """Those of the current folder's project. The gates and reports of its suite are left out."""
    file, keys = next(config_files(Path.cwd()), (Path.cwd(), {}))
    applied = [name for name, o in OPTIONS.items() if o.scope == "call" or o.topic == COMFYUI]
    return _read(file, keys, applied)


def project_file(folder: Path | None = None) -> Path | None:
    """The settings file that pytest would read from this folder, or from the current one."""
    return next((file for file, _ in config_files(folder or Path.cwd())), None)


def critic_settings(folder: Path, own: Path | None) -> dict[Path, Settings]:
    """What each project around `folder` says about the critic, besides the run's `own`.

    The projects above that one count too, unless it has chosen a panel or a server itself.
    Nothing else is read: a folder of pictures is not trusted to name a server or a program.
    """
    found: dict[Path, Settings] = {}
    for file, keys in config_files(folder):
        settings = _read(file, keys, _CRITIC_SETTINGS)
        if not own or file.resolve() != own.resolve():
            found[file] = settings
        elif settings.panel or settings.llm_server:
            break
    return found


def _read(path: Path, keys: Mapping[str, Any], names: Sequence[str]) -> Settings:
    """The `judge_` keys, under the flags in `addopts`."""
    settings = DEFAULTS
    own = {name: keys.get(ini_key(name)) for name in names}
    for layer in (own, _flags(keys.get("addopts", ""), names, path)):
        settings = settings.updated(layer, partial(_spelled, path), path.parent)
    return settings


def config_files(start: Path) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """Each file with pytest's settings from `start` upwards, with its keys. pytest reads one."""
    for folder in (start, *start.parents):
        for name in _SECTIONS:
            path = folder / name
            if os.access(path, os.R_OK) and path.is_file() and (keys := _keys(path)) is not None:
                yield path, keys


def _keys(path: Path) -> Mapping[str, Any] | None:
    import iniconfig

    try:
        if path.suffix == ".toml":
            keys: Any = tomllib.loads(path.read_text("utf-8-sig"))
            for table in _SECTIONS[path.name].split("."):
                keys = keys and keys.get(table)
            keys = keys.get("ini_options", keys) if keys else None
        else:
            ini = iniconfig.IniConfig(path, path.read_text("utf-8-sig"))
            keys = ini.sections.get(_SECTIONS[path.name])
    except (ValueError, iniconfig.ParseError) as error:
        raise SettingError(f"the settings in {path} cannot be read: {error}") from None
    return {} if keys is None and "pytest" in path.name else keys


def _flags(flags: Any, names: Iterable[str], path: Path) -> dict[str, object]:
    if "--judge-" not in str(flags):
        return {}
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in names:
        parser.add_argument(flag(name), dest=name, **OPTIONS[name].argument())
    try:
        found, _ = parser.parse_known_args(shlex.split(flags) if isinstance(flags, str) else flags)
    except (ValueError, argparse.ArgumentError) as error:
        raise SettingError(f"addopts in {path} cannot be read: {error}") from None
    return vars(found)


def _spelled(path: Path, name: str) -> str:
    return f"{ini_key(name)} in {path}"
