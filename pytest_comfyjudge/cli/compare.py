"""`comfyjudge compare`."""

import json
import os
from argparse import Namespace
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ..core.errors import CouldNotJudge
from ..pipeline.jobs import Job
from ..reports.outputs import disown_earlier_files, write_files
from ..results.provenance import provenance
from ..results.records import Record
from ..results.tally import Line
from ..settings.table import Settings
from .command import Command, declare_prompts
from .console import JUDGING, Commands, Exit, complain, say, show
from .progress import listing

if TYPE_CHECKING:
    from ..comparison.ranking import Leaderboard
    from ..comparison.versus import Comparison


def declare(commands: Commands) -> None:
    settings = [*JUDGING, "tolerance", "json", "csv", "html", "markdown", "label"]
    purpose = "tell whether new images are better than old ones, or rank three or more sets"
    command = commands.add(compare, purpose, settings)
    command.add_argument("old", metavar="OLD", help="a folder, or a results file from --json")
    command.add_argument("new", metavar="NEW", nargs="+", help="the same, after your change")
    declare_prompts(command)
    command.add_argument(
        "--shared-only", action="store_true", help="accept that a side lacks some of the images"
    )


def compare(arguments: Namespace, settings: Settings) -> Exit:
    """Exit with 1 for `worse`, and with 3 for `unclear` or if something was lost."""
    sides = [arguments.old, *arguments.new]
    try:
        found = _compared(sides, arguments, settings)
    except CouldNotJudge as error:
        complain(str(error))
        disown_earlier_files(settings, str(error))
        return Exit.COULD_NOT_JUDGE
    from ..comparison.exports import as_csv, as_markdown
    from ..comparison.page import as_html

    result = {"format": 1, **provenance(settings), **found.to_dict()}
    makers = {
        "json": lambda: json.dumps(result, indent=2, allow_nan=False) + "\n",
        "csv": lambda: as_csv(found),
        "markdown": lambda: as_markdown(found, settings),
        "html": lambda: as_html(found, settings),
    }
    written = write_files(settings, makers)
    say(found.text(arguments.verbose), settings)
    show([Line(""), *written] if written else [], settings)
    if any(line.tone == "bad" for line in written):
        return Exit.USAGE
    failures = {"worse": Exit.BAD, "unclear": Exit.COULD_NOT_JUDGE}
    if result.get("outcome") in failures and not settings.report_only:
        return failures[result["outcome"]]
    return Exit.GOOD if found.ok and not found.could_not_judge else Exit.COULD_NOT_JUDGE


def _compared(
    sides: list[str], arguments: Namespace, settings: Settings
) -> "Comparison | Leaderboard":
    def judge(jobs: list[Job]) -> list[Record]:
        looking.close()
        Command(settings).protect(jobs)
        # Without thumbnails: the page may show few of the pictures, and reads those again.
        return Command(settings.without(Settings.html)).judge(jobs)

    with ExitStack() as looking:
        if any(map(os.path.isdir, sides)):
            looking.enter_context(listing())
        from ..comparison.sides import compare_paths  # It loads SciPy, which takes a moment too.

        return compare_paths(
            sides, arguments.prompt, settings, judge, arguments.prompts, arguments.shared_only
        )
