"""The `comfyjudge` command: its arguments, its settings and its exit code.

Each module's `declare` adds its commands.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import InputError, SettingError, WouldOverwrite
from ..metadata.prompt_sheet import sheet_in
from ..pipeline.selection import validate
from ..reports import outputs
from ..run import Parent
from ..settings.option import flag
from ..settings.project import project_settings
from ..settings.table import DEFAULTS, OPTIONS, Settings
from . import calibrate, compare, health, install_nodes, judge_files, learn, render
from .console import JUDGING, SERVING, Commands, Exit, complain


def parser() -> argparse.ArgumentParser:
    """The parser of every command."""
    root = argparse.ArgumentParser(
        prog="comfyjudge",
        description="Tell a good generated image from a bad one.",
        epilog="Exit codes: 0 all good, 1 a bad verdict, 2 usage, 3 could not judge.",
    )
    root.add_argument("--version", action="version", version=version("pytest-comfyjudge"))
    commands = Commands(root)
    for module in (judge_files, compare, render, learn, calibrate, health, install_nodes):
        module.declare(commands)
    commands.add(mcp, "serve agents, on standard input and output", JUDGING + SERVING)
    return root


def mcp(arguments: argparse.Namespace, settings: Settings) -> Exit:
    """Serve MCP on standard input and output."""
    if not find_spec("mcp"):
        raise SettingError("the server needs the mcp package; install this one's extra [mcp]")
    from .mcp_server import serve

    serve(partial(_settings, arguments))
    return Exit.GOOD


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code. `argv` is by default the process's arguments.

    Example:
        main(["check", "output", "--panel", "screen"])
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A prompt may be in any script.
    try:
        return _perform(_parse(argv))
    except (SettingError, InputError) as error:
        complain(str(error))
        return Exit.USAGE
    except MemoryError:
        complain("there is not enough free memory")
        return Exit.COULD_NOT_JUDGE
    except BrokenPipeError:
        # As after `| head`. Python flushes once more on its way out, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.BROKEN_PIPE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    try:
        return parser().parse_args(argv)
    except SystemExit as ending:
        if ending.code:  # The line is wrong, but it may still say which reports were wanted.
            lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
            for name in outputs.FORMATS:
                lenient.add_argument(_as_flag(name), nargs="?")
            named, rest = lenient.parse_known_args(argv)
            inputs = [Path(word.rpartition("=")[2]) for word in rest]
            why = "the command line could not be read"
            outputs.disown_earlier_files(_reports(named), why, inputs, create=False)
        raise


def _reports(arguments: argparse.Namespace) -> Settings:
    """Settings with only the reports that the flags ask for, whatever else is wrong."""
    settings = DEFAULTS
    for name in outputs.FORMATS:
        with suppress(SettingError):
            settings = settings.updated({name: vars(arguments).get(name)})
    return settings


def _perform(arguments: argparse.Namespace) -> int:
    paths, settings = _paths(arguments), _reports(arguments)
    try:
        # A variable may name a report that this command does not write.
        settings = outputs.only(_settings(arguments), vars(arguments))
        outputs.begin(settings, paths)
        # These commands judge nothing, so `require` and `veto` may name a conftest.py's judge.
        idle = arguments.command in ("prompt", "fetch", "doctor", "install-nodes")
        validate(settings.without(Settings.require, Settings.veto) if idle else settings)
        code: int = arguments.action(arguments, settings)
    except BrokenPipeError:
        raise
    except BaseException as error:
        why, refused = str(error) or "it was interrupted", isinstance(error, WouldOverwrite)
        outputs.disown_earlier_files(settings, why, paths, create=not refused)
        raise
    sys.stdout.flush()
    return code


def _as_flag(name: str) -> str:
    return flag(name, "--")


def _settings(arguments: argparse.Namespace) -> Settings:
    """In rising priority: the project, variables, a pytest run that started this, and flags."""
    project, parent = project_settings(), Parent.of_this_process()
    settings = parent.over(project) if parent else project.with_environment(os.environ)
    if arguments.action is learn.learn:  # The project may name the file that this is to write.
        settings = DEFAULTS.updated({o.name: settings[o] for o in learn.SETTINGS})
    flags = {name: value for name, value in vars(arguments).items() if name in OPTIONS}
    return settings.updated(flags, _as_flag)


def _paths(arguments: argparse.Namespace) -> list[Path]:
    """The command's inputs: the existing paths among its arguments, and their prompt sheets."""
    given = [value for name, value in vars(arguments).items() if name not in OPTIONS]
    words = [each for value in given for each in (value if isinstance(value, list) else [value])]
    words += [file for _, file in vars(arguments).get("upload", ())]
    paths = [Path(w) for w in words if isinstance(w, str | Path) and os.path.exists(w)]  # noqa: PTH110
    unprompted = not (vars(arguments).get("prompt") or vars(arguments).get("prompts"))
    folders = {path if path.is_dir() else path.parent for path in paths if unprompted}
    return [*paths, *filter(None, map(sheet_in, folders))]
