"""`comfyjudge check`."""

from argparse import Namespace

from ..reports.failure import describe
from ..reports.outputs import write_outputs
from ..reports.summary import summary
from ..reports.table import MOST_ROWS
from ..results.run import Run
from ..settings.table import Settings
from .console import JUDGING, REPORTING, Commands, Exit, show, stream, width
from .sweep import Sweep, declare_prompts, find_jobs

MOST_EXPLAINED = 5


def declare(commands: Commands) -> None:
    command = commands.add(check, "judge files and folders", JUDGING + REPORTING)
    command.add_argument("paths", nargs="+", metavar="PATH", help="an image, a clip or a folder")
    declare_prompts(command)


def check(arguments: Namespace, settings: Settings) -> Exit:
    sweep = Sweep(settings)
    jobs = find_jobs(arguments.paths, arguments.prompt)
    run = sweep.run_of(sweep.over(sweep.prompted(jobs, arguments.prompts, arguments.verbose)))
    return report(run, None if arguments.verbose else MOST_ROWS, bad=bool(run.totals["bad"]))


def report(run: Run, most_rows: int | None, *, bad: bool) -> Exit:
    """Write the files, then the text, so that a closed pipe costs no file."""
    written = write_outputs(run)
    if not run.ranked:
        # Where failed judges left no verdict, the summary gives their cause, once.
        failing = [r for r in run.records if r.failing and (r.ok or not r.failures)]
        for record in failing[: most_rows and MOST_EXPLAINED]:
            print(describe(record), end="\n\n", file=stream(run.settings))
    show(summary(run, width(), most_rows), run.settings)
    if not written:
        return Exit.USAGE
    if run.totals["could_not_judge"]:
        return Exit.COULD_NOT_JUDGE
    if run.gate:
        return Exit.BAD if run.gate_failed else Exit.GOOD
    return Exit.BAD if bad and not run.settings.report_only else Exit.GOOD
