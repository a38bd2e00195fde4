"""Compare an old set of images with a new one."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from .api import quiet_panel
from .core.errors import CouldNotJudge, InputError
from .core.text import listed
from .pipeline.jobs import Job, Prompts, find_jobs, plan, with_sheet
from .prompts.syntax import check_prompt
from .results.comparison import Comparison, compare_records, read_results
from .results.comparison.pairing import items
from .results.records import Record
from .settings.table import Settings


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
    panel = quiet_panel(settings.pop("client", None))
    chosen = panel.settings_for(settings).without(Settings.html)
    found = compare_sets(old, new, prompt, prompts, chosen, lambda j: panel.records(j, chosen))
    if found.unjudged and found.outcome != "worse":
        raise CouldNotJudge(found.text())
    return found


def compare_sets(
    old: object,
    new: object,
    prompt: Prompts,
    sheet: str | os.PathLike[str] | None,
    settings: Settings,
    judge: Callable[[list[Job]], Iterable[Record]],
) -> Comparison:
    """Both sets are read before either is judged, so that a slip costs no time."""
    if isinstance(prompt, str):
        check_prompt(prompt)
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
        jobs, strays = with_sheet(jobs, Path(sheet), folders)
        notes = [listed(title, names) for title, names in strays.items()]
    judged = list(judge(jobs[0] + jobs[1])) if any(jobs) else []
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
    jobs = find_jobs([folder], prompt) if folder else plan(given, prompt, None)
    if problem := jobs[0].problem:
        raise InputError(problem)
    return [replace(job, prompt_optional=True) for job in jobs]
