"""How the command line speaks: coloured lines, and exit codes."""

import os
import sys
from collections.abc import Iterable
from enum import IntEnum

from ..results.run import Line

_COLOURS = {"good": "32", "warning": "33", "bad": "1;31"}


class Exit(IntEnum):
    GOOD = 0
    BAD = 1
    USAGE = 2
    COULD_NOT_JUDGE = 3
    INTERRUPTED = 130


def show(lines: Iterable[Line]) -> None:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for text, tone in lines:
        print(f"\x1b[{_COLOURS[tone]}m{text}\x1b[0m" if coloured and tone in _COLOURS else text)
