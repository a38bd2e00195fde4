"""`comfyjudge prompt`."""

import sys
from argparse import Namespace
from pathlib import Path

from ..core.errors import InputError
from ..core.text import one_line
from ..prompts.embedded import read_prompt
from ..settings.table import Settings
from .console import Commands, Exit


def declare(commands: Commands) -> None:
    command = commands.add(prompt, "show the prompt that a file was generated from")
    command.add_argument("file", type=Path, metavar="FILE")


def prompt(arguments: Namespace, _: Settings) -> Exit:
    try:
        found = read_prompt(arguments.file)
    except InputError as error:
        print(f"comfyjudge: {one_line(str(error))}", file=sys.stderr)
        return Exit.COULD_NOT_JUDGE
    rows = [("source", found.source)]
    rows += [("positive", text) for text in found.positive]
    rows += [("negative", text) for text in found.negative if text.strip()]
    for label, text in rows:
        print(f"{label:<10}" + f"\n{'':<10}".join(map(one_line, text.strip().splitlines())))
    return Exit.GOOD
