"""What the commands share: flags from the settings, coloured lines, and exit codes."""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cache
from typing import TextIO

from ..core.text import inert, one_line
from ..reports.outputs import requested
from ..results.tally import Line
from ..settings.kinds import STDOUT
from ..settings.option import flag
from ..settings.table import COMFYUI, FIRST, OPTIONS, Settings

_COLOURS = {"good": "32", "warning": "33", "bad": "1;31"}
SERVING = [name for name, option in OPTIONS.items() if option.topic == COMFYUI]
_ELSEWHERE = {"tolerance", *SERVING}

JUDGING = [n for n, option in OPTIONS.items() if option.scope == "call" and n not in _ELSEWHERE]
"""The settings that shape a verdict."""
REPORTING = [
    name for name, option in OPTIONS.items() if option.scope == "run" and name not in _ELSEWHERE
]


class Exit(IntEnum):
    """The exit codes."""

    GOOD = 0
    BAD = 1
    USAGE = 2
    COULD_NOT_JUDGE = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class Commands:
    """The subcommands of a parser."""

    def __init__(self, root: ArgumentParser) -> None:
        self._commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        self,
        action: Callable[[Namespace, Settings], Exit],
        purpose: str,
        settings: Iterable[str] = (),
    ) -> ArgumentParser:
        """A command named after its function, with a flag for each of `settings`."""
        name = action.__name__.replace("_", "-")
        command: ArgumentParser = self._commands.add_parser(
            name,
            usage="%(prog)s [options] ...",
            help=purpose,
            description=purpose,
            allow_abbrev=False,
        )
        command.set_defaults(action=action)
        heading = cache(command.add_argument_group)
        for name in sorted(settings, key=lambda name: name not in FIRST):
            group = heading("main settings" if name in FIRST else OPTIONS[name].topic)
            group.add_argument(flag(name, "--"), **OPTIONS[name].argument())
        return command


def width() -> int:
    """The terminal's, in columns."""
    return shutil.get_terminal_size().columns


def stream(settings: Settings) -> TextIO:
    """Where text for people goes. Standard output may be taken by `--json -`."""
    return sys.stderr if STDOUT in requested(settings).values() else sys.stdout


def say(text: str, settings: Settings) -> None:
    """Print text that a CI server will not take for a command."""
    print(inert(text), file=stream(settings))


def complain(text: str) -> None:
    """Print an error on one line."""
    print(inert(f"comfyjudge: {one_line(text)}"), file=sys.stderr)


def show(lines: Iterable[Line], settings: Settings) -> None:
    """Print lines, in colour if the output is a terminal."""
    coloured = stream(settings).isatty() and not os.environ.get("NO_COLOR")
    for text, tone in lines:
        colour = coloured and _COLOURS.get(tone)
        say(f"\x1b[{colour}m{text}\x1b[0m" if colour else text, settings)
