"""`comfyjudge check`."""

from argparse import Namespace

from ..settings.table import Settings
from .console import JUDGING, REPORTING, Commands, Exit
from .sweep import Command, declare_prompts


def declare(commands: Commands) -> None:
    command = commands.add(check, "judge files and folders", JUDGING + REPORTING)
    command.add_argument("paths", nargs="+", metavar="PATH", help="an image, a clip or a folder")
    declare_prompts(command)


def check(arguments: Namespace, settings: Settings) -> Exit:
    command = Command(settings, arguments.verbose)
    records = command.judge(command.jobs(arguments))
    return command.report(command.tally(), bad=not all(records))
