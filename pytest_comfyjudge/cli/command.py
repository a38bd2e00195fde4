"""A command's run: judging files and folders, and how it ends."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path

from ..core.text import listed, one_line
from ..inputs.source import Source
from ..panel import Panel
from ..pipeline.jobs import Job, find_jobs, with_sheet
from ..pipeline.ledger import WHOLE_RUN, Ledger
from ..reports.failure import describe
from ..reports.outputs import write_outputs
from ..reports.summary import summary
from ..results.records import Record
from ..results.tally import Line, Tally
from ..run import Run
from ..settings.overwrites import refuse_overwrites
from ..settings.table import Settings
from .console import Exit, say, show, width
from .progress import listing, with_progress

MOST_EXPLAINED = 5


def declare_prompts(command: ArgumentParser) -> None:
    """Add `--prompt`, `--prompts` and `--verbose`."""
    given = command.add_mutually_exclusive_group()
    given.add_argument("--prompt", metavar="TEXT", help="default: the one in or beside each file")
    given.add_argument(
        "--prompts", metavar="FILE", type=Path, help="a CSV or JSON Lines file of prompts"
    )
    command.add_argument("-v", "--verbose", action="store_true", help="list every image")


class Command(Run):
    """One command or MCP call. It keeps the records, and turns them into reports."""

    def __init__(
        self, settings: Settings, verbose: bool = False, ledger: Ledger | None = None
    ) -> None:
        """Commands that share a `ledger` share the limit on critic calls."""
        super().__init__(WHOLE_RUN if ledger else None, ledger)
        self._settings, self.verbose = settings, verbose
        self.panel = Panel(run=self)
        self.records: list[Record] = []
        """Every verdict so far, from `panel` or from `judge`."""
        self.remarks: list[Line] = []

    def settings(self) -> Settings:
        return self._settings

    def cache_dir(self) -> Path:
        return user_cache_path("comfyjudge", appauthor=False)

    def submit(
        self,
        records: list[Record],
        sources: Sequence[Source],
        settings: Settings,
        name: str | None,
        asserted: bool,
    ) -> list[Record]:
        self.records += records
        return records

    def jobs(self, arguments: Namespace) -> list[Job]:
        """The jobs for the `paths` argument, with their prompts. Raises InputError."""
        with listing():
            jobs = find_jobs(arguments.paths, arguments.prompt, folder_sheets=not arguments.prompts)
        (jobs,), unlisted = with_sheet([jobs], arguments.prompts)
        for title, names in unlisted.items():
            self.warn(title, names)
        return jobs

    def judge(self, jobs: Sequence[Job]) -> list[Record]:
        """Judge them with a progress bar, and keep the records."""
        self.protect(jobs)
        records = list(with_progress(self.panel.records(jobs, self._settings), len(jobs)))
        self.records += records
        return records

    def protect(self, jobs: Sequence[Job]) -> None:
        """Refuse a report that would overwrite one of these, or the prompt beside it."""
        files = [job.source.path for job in jobs if job.source.path and job.source.path.name]
        refuse_overwrites(self._settings, [*files, *(file.with_suffix(".txt") for file in files)])

    def warn(self, title: str, names: Sequence[str]) -> None:
        """Add a warning that lists `names`, if there are any."""
        if names:
            text = listed(title, names, None) if self.verbose else listed(title, names)
            self.remarks.append(Line(one_line(text), "warning"))

    def tally(self) -> Tally:
        """The run so far, for `report`."""
        return Tally(self.records, self.ledger.usage, self._settings, "--", self.remarks)

    def report(self, tally: Tally, *, bad: bool, missed: bool = False) -> Exit:
        """Write the files, then the text, so that a closed pipe costs no file.

        `bad` gives exit code 1 unless `fail_under` decides, and `missed` does so even then.
        """
        failed = (missed or (bad and not tally.gate)) and not self._settings.report_only
        code = Exit.BAD if failed or tally.gate_failed else Exit.GOOD
        if tally.totals["could_not_judge"]:
            code = Exit.COULD_NOT_JUDGE
        tally.passed = code == Exit.GOOD
        written = write_outputs(tally)
        if not tally.ranked:
            # Where failed judges left no verdict, the summary gives their cause, once.
            failing = [r for r in tally.records if r.counted and r.failing]
            explained = [record for record in failing if record.ok or not record.failures]
            for record in explained[: None if self.verbose else MOST_EXPLAINED]:
                say(describe(record) + "\n", self._settings)
        show(summary(tally, width(), self.verbose), self._settings)
        return code if written else Exit.USAGE
