"""The `comfyjudge` command. Each module's `declare` adds its commands."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ..core.errors import InputError, SettingError
from ..core.text import one_line
from ..judges.roster import Roster
from ..settings.option import flag
from ..settings.table import OPTIONS, from_environment
from . import calibrate, check, compare, health, prompt, rank, run
from .console import Commands, Exit


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="comfyjudge",
        description="Tell a good generated image from a bad one.",
        epilog="Exit codes: 0 all good, 1 a bad verdict, 2 usage, 3 could not judge.",
    )
    root.add_argument("--version", action="version", version=version("pytest-comfyjudge"))
    commands = Commands(root)
    for module in (check, rank, compare, run, prompt, calibrate, health):
        module.declare(commands)
    return root


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A prompt may be in any script.
    arguments = parser().parse_args(argv)
    try:
        given = {name: value for name, value in vars(arguments).items() if name in OPTIONS}
        settings = from_environment().updated(given, lambda name: flag(name, "--"))
        Roster().validate(settings)
        code: int = arguments.action(arguments, settings)
        sys.stdout.flush()
        return code
    except (SettingError, InputError) as error:
        print(f"comfyjudge: {one_line(str(error))}", file=sys.stderr)
        return Exit.USAGE
    except MemoryError:
        print("comfyjudge: there is not enough free memory", file=sys.stderr)
        return Exit.COULD_NOT_JUDGE
    except BrokenPipeError:
        # As after `| head`. Python flushes once more on its way out, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.BROKEN_PIPE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
