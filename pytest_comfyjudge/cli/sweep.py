"""Judging files and folders."""

import os
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path

from platformdirs import user_cache_path

from ..core.errors import InputError
from ..core.text import count, one_line
from ..inputs.sources import find_images, split
from ..panel import RunPanel
from ..pipeline.jobs import Job
from ..pipeline.spending import Spending
from ..prompts.sheet import read_sheet
from ..prompts.syntax import check_prompt
from ..results.result import Result
from ..results.run import Line, Run
from ..settings.overwrites import refuse_overwrites
from ..settings.table import Settings
from .progress import listing, with_progress

MOST_NAMED = 10


def default_cache_dir() -> Path:
    return user_cache_path("comfyjudge", appauthor=False)


def declare_prompts(command: ArgumentParser) -> None:
    given = command.add_mutually_exclusive_group()
    given.add_argument("--prompt", metavar="TEXT", help="default: the one in or beside each file")
    given.add_argument(
        "--prompts",
        metavar="FILE",
        type=Path,
        help="a CSV or JSON Lines file with each one's prompt",
    )
    command.add_argument("-v", "--verbose", action="store_true", help="list every image")


def find_jobs(paths: Iterable[str], prompt: str | None) -> list[Job]:
    """Each file once. Raises InputError for an unusable prompt or a folder with no image."""
    with listing():
        return _jobs(paths, prompt)


def _jobs(paths: Iterable[str], prompt: str | None) -> list[Job]:
    prompt = prompt if prompt is None else check_prompt(prompt)
    jobs: dict[str, Job] = {}
    for given in paths:
        if not given.strip():
            raise InputError("a path is empty; is a variable unset?")
        folder = os.path.isdir(given)  # noqa: PTH112  Unlike Path, it survives too long a name.
        files = [str(file) for file in find_images(Path(given))] if folder else [given]
        if not files:
            raise InputError(f"{given} holds no images")
        for file, source in zip(files, split(files), strict=True):
            jobs[str(Path(file).absolute())] = Job(source, file, prompt, prompt_optional=folder)
    return list(jobs.values())


def named(what: str, names: Sequence[str], verbose: bool) -> list[Line]:
    """A warning that lists things, if there are any."""
    shown = names if verbose else names[:MOST_NAMED]
    more = f", and {len(names) - len(shown):,} more (-v lists all)" * (len(shown) < len(names))
    return [Line(one_line(f"{what}: {', '.join(shown)}{more}"), "warning")] if names else []


class Sweep(RunPanel):
    def __init__(self, settings: Settings) -> None:
        self.spending = Spending()
        self.remarks: list[Line] = []
        super().__init__(lambda: settings, self.spending)

    def _default_cache_dir(self) -> Path:
        return default_cache_dir()

    def prompted(self, jobs: list[Job], sheet: Path | None, verbose: bool) -> list[Job]:
        """With the prompts of `--prompts`. What finds no partner gets a remark."""
        if sheet is None:
            return jobs
        refuse_overwrites(self.settings, [sheet])
        pairing = read_sheet(sheet).pair([Path(job.name) for job in jobs])
        rows = [f"{row.name} (line {row.line})" for row in pairing.unpaired_rows]
        files = [str(path) for path in pairing.unpaired_images]
        self.remarks += named(
            f"{count(len(rows), 'row')} of {sheet.name} with no image", rows, verbose
        )
        self.remarks += named(
            f"{count(len(files), 'image')} with no row in {sheet.name}", files, verbose
        )
        found = ((job, pairing.rows.get(Path(job.name))) for job in jobs)
        return [job.with_row(row, sheet.name) if row else job for job, row in found]

    def over(self, jobs: Sequence[Job]) -> list[Result]:
        files = [job.source.path for job in jobs if job.source.path and job.source.path.name]
        refuse_overwrites(self.settings, [*files, *(file.with_suffix(".txt") for file in files)])
        return list(with_progress(self._results(jobs, self.settings), len(jobs)))

    def run_of(self, results: Iterable[Result], *, ranked: bool = False) -> Run:
        records = [result.record for result in results]
        return Run(records, self.spending.usage, self.settings, "--", [*self.remarks], ranked)
