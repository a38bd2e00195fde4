"""Compare an old set of images with a new one."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .api import _quiet_panel
from .core.errors import CouldNotJudge, InputError
from .core.text import count
from .inputs.sources import find_images
from .panel import Prompts
from .pipeline.jobs import Job, plan
from .prompts.sheet import read_sheet
from .prompts.syntax import check_prompt
from .results.comparison import Comparison, compare_records, read_results
from .results.comparison.pairing import items
from .results.result import Result
from .settings.table import Settings

MOST_NAMED = 10


def compare(
    old: object,
    new: object,
    prompt: Prompts = None,
    *,
    prompts: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Comparison:
    """Whether `new` is better than `old`. Each is a folder, a results file, or images.

    `prompts` is a CSV or JSON Lines file. Raises CouldNotJudge if an image got no verdict, unless
    the others already show that `new` is worse.
    """
    __tracebackhide__ = True
    panel = _quiet_panel(settings.pop("client", None))
    chosen = panel._settings(settings).without(Settings.html)
    found = compare_sets(old, new, prompt, prompts, chosen, lambda j: panel._results(j, chosen))
    if found.unjudged and found.outcome != "worse":
        raise CouldNotJudge(found.text())
    return found


def compare_sets(
    old: object,
    new: object,
    prompt: Prompts,
    sheet: str | os.PathLike[str] | None,
    settings: Settings,
    judge: Callable[[list[Job]], Iterable[Result]],
) -> Comparison:
    """Both sets are read before either is judged, so that a slip costs no time."""
    paths = [_path(given) for given in (old, new)]
    folders = [str(path) if path and os.path.isdir(path) else None for path in paths]  # noqa: PTH112
    stored = [read_results(p) if p and not f else [] for p, f in zip(paths, folders, strict=True)]
    if all(stored) and (prompt or sheet):
        raise InputError("a results file holds its own prompts; give prompts only with folders")
    jobs = [
        [] if records else _jobs(given, folder, prompt)
        for given, folder, records in zip((old, new), folders, stored, strict=True)
    ]
    notes: list[str] = []
    if sheet:
        jobs, notes = _with_sheet(jobs, folders, Path(sheet))
    judged = [result.record for result in judge(jobs[0] + jobs[1])] if any(jobs) else []
    before, after = stored[0] or judged[: len(jobs[0])], stored[1] or judged[len(jobs[0]) :]
    sides = items(before, folders[0]), items(after, folders[1])
    return compare_records(*sides, settings.tolerance, notes)


def _path(given: object) -> Path | None:
    if not isinstance(given, str | os.PathLike):
        return None
    if not str(given).strip():
        raise InputError("a path is empty; is a variable unset?")
    return Path(given)


def _jobs(given: object, folder: str | None, prompt: Prompts) -> list[Job]:
    if isinstance(prompt, str):
        check_prompt(prompt)
    files = None if folder is None else find_images(Path(folder))
    if files == []:
        raise InputError(f"{folder} holds no images")
    jobs = [replace(job, prompt_optional=True) for job in plan(files or given, prompt, None)]
    if files is None:
        return jobs
    return [replace(job, name=str(file)) for job, file in zip(jobs, files, strict=True)]


def _with_sheet(
    sides: Sequence[list[Job]], folders: Sequence[str | None], path: Path
) -> tuple[list[list[Job]], list[str]]:
    """An image with no row of its own takes the prompt of its namesake in the other folder."""
    sheet = read_sheet(path)
    pairings = [sheet.pair([Path(job.name) for job in jobs]) for jobs in sides]
    shared = {
        os.path.relpath(file, folder): row._replace(seed=None)
        for pairing, folder in zip(pairings, folders, strict=True)
        for file, row in pairing.rows.items()
    }
    filled: list[list[Job]] = [[], []]
    bare = []
    for jobs, folder, pairing, done in zip(sides, folders, pairings, filled, strict=True):
        for job in jobs:
            row = pairing.rows.get(Path(job.name)) or shared.get(os.path.relpath(job.name, folder))
            done.append(job.with_row(row, path.name) if row else job)
            bare += [job.name] * (row is None)
    unused = set(pairings[0].unpaired_rows).intersection(pairings[1].unpaired_rows)
    rows = [f"{row.name} (line {row.line})" for row in sorted(unused)]
    lists = {
        f"{count(len(rows), 'row')} of {path.name} with no image": rows,
        f"{count(len(bare), 'image')} with no row in {path.name}": bare,
    }
    return filled, [
        f"{title}: {', '.join(names[:MOST_NAMED])}{', ...' * (len(names) > MOST_NAMED)}"
        for title, names in lists.items()
        if names
    ]
