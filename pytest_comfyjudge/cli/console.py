"""What the commands share: flags from the settings, coloured lines, and exit codes."""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import TextIO

from ..results.run import Line
from ..settings.kinds import STDOUT
from ..settings.option import flag
from ..settings.table import COMFYUI, OPTIONS, Settings

_COLOURS = {"good": "32", "warning": "33", "bad": "1;31"}
SERVING = [name for name, option in OPTIONS.items() if option.topic == COMFYUI]
_ELSEWHERE = {"tolerance", *SERVING}

JUDGING = [n for n, option in OPTIONS.items() if option.scope == "call" and n not in _ELSEWHERE]
"""The settings that shape a verdict."""
REPORTING = [
    name for name, option in OPTIONS.items() if option.scope == "run" and name not in _ELSEWHERE
]


class Exit(IntEnum):
    GOOD = 0
    BAD = 1
    USAGE = 2
    COULD_NOT_JUDGE = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class Commands:
    def __init__(self, root: ArgumentParser) -> None:
        self._commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        self,
        action: Callable[[Namespace, Settings], Exit],
        purpose: str,
        settings: Iterable[str] = (),
    ) -> ArgumentParser:
        """A command named after its function, with a flag for each of `settings`."""
        command: ArgumentParser = self._commands.add_parser(
            action.__name__, help=purpose, description=purpose, allow_abbrev=False
        )
        command.set_defaults(action=action)
        group = command.add_argument_group("settings")
        for name in settings:
            group.add_argument(flag(name, "--"), **OPTIONS[name].argument())
        return command


def width() -> int:
    return shutil.get_terminal_size().columns


def stream(settings: Settings) -> TextIO:
    """Where text for people goes. Standard output may be taken by `--json -`."""
    return sys.stderr if STDOUT in (settings.json, settings.csv, settings.html) else sys.stdout


def show(lines: Iterable[Line], settings: Settings) -> None:
    file = stream(settings)
    coloured = file.isatty() and not os.environ.get("NO_COLOR")
    for text, tone in lines:
        colour = coloured and _COLOURS.get(tone)
        print(f"\x1b[{colour}m{text}\x1b[0m" if colour else text, file=file)
