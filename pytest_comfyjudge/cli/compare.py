"""`comfyjudge compare`."""

import json
import os
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import CouldNotJudge
from ..pipeline.jobs import Job
from ..reports.outputs import disown_earlier_files, write_files
from ..results.records import Record
from ..results.tally import Line
from ..settings.overwrites import refuse_overwrites
from ..settings.table import Settings
from .console import JUDGING, Commands, Exit, complain, say, show
from .progress import listing
from .sweep import Command, declare_prompts

if TYPE_CHECKING:
    from ..results.comparison import Comparison


def declare(commands: Commands) -> None:
    settings = [*JUDGING, "tolerance", "json", "csv", "html"]
    command = commands.add(compare, "tell whether new images are better than old ones", settings)
    command.add_argument("old", metavar="OLD", help="a folder, or a results file from --json")
    command.add_argument("new", metavar="NEW", help="the same, after your change")
    declare_prompts(command)


def compare(arguments: Namespace, settings: Settings) -> Exit:
    old, new, sheet = arguments.old, arguments.new, arguments.prompts
    refuse_overwrites(settings, [Path(each) for each in (old, new, sheet) if each])
    try:
        found = _comparison(arguments, settings)
    except CouldNotJudge as error:
        complain(str(error))
        disown_earlier_files(settings, str(error))
        return Exit.COULD_NOT_JUDGE
    from ..reports.comparison import comparison_csv, comparison_html

    makers = {
        "json": lambda: json.dumps(found.to_dict(), indent=2, allow_nan=False) + "\n",
        "csv": lambda: comparison_csv(found),
        "html": lambda: comparison_html(found, [Path(old).parent, Path(new).parent], settings.html),
    }
    written = write_files(settings, makers)
    say(found.text(arguments.verbose), settings)
    show([Line(""), *written] if written else [], settings)
    if any(line.tone == "bad" for line in written):
        return Exit.USAGE
    if found.outcome == "worse" and not settings.report_only:
        return Exit.BAD
    return Exit.COULD_NOT_JUDGE if found.unjudged else Exit.GOOD


def _comparison(arguments: Namespace, settings: Settings) -> "Comparison":
    def judge(jobs: list[Job]) -> list[Record]:
        files = [Path(job.name) for job in jobs]
        refuse_overwrites(settings, [*files, *(file.with_suffix(".txt") for file in files)])
        looking.close()
        # The page shows few of the pictures, and reads those again.
        return Command(settings.without(Settings.html)).judge(jobs)

    old, new = arguments.old, arguments.new
    with ExitStack() as looking:
        if any(map(os.path.isdir, (old, new))):
            looking.enter_context(listing())
        from ..comparing import compare_sets  # It loads SciPy, which takes a moment too.

        return compare_sets(old, new, arguments.prompt, arguments.prompts, settings, judge)
