"""What a caller hands over, or names on the command line, as one job for each image."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from ..core.case import PASSED_IN
from ..core.errors import InputError
from ..core.text import count
from ..inputs.source import Refused, Source
from ..inputs.splitting import find_images, split
from ..metadata.embedded import embedded_prompt
from ..metadata.prompt_sheet import (
    FOLDER_SHEETS,
    PromptSheet,
    read_folder_sheet,
    read_sheet,
    sheet_in,
)
from ..prompts.syntax import check_prompt

Prompts = str | Sequence[str | None] | None

# glibc gives an image's buffers back to the system after each call, and the next call pays about
# 900 page faults for them. Once it has freed a block this large, it keeps them (mallopt(3)).
bytes(16 << 20)


@dataclass(frozen=True)
class Job:
    """One image to judge, with what is known about it before it is read."""

    source: Source
    name: str
    prompt: object = None
    prompt_source: str = PASSED_IN
    origin: Mapping[str, Any] = field(default_factory=dict)
    prompt_optional: bool = False
    """With no prompt, the judges that need none still vote."""
    problem: str | None = None
    """Why there is no image. It gets a row all the same, so that no report looks clean."""
    unlisted_in: str | None = None
    """The prompt sheet that was consulted for it, if that has no prompt for it."""

    @classmethod
    def failed(cls, name: str, problem: str, given: object = None, **origin: Any) -> "Job":
        """A job for an image that is missing or unusable. `given` is what the caller passed."""
        return cls(Refused(given, name, problem), name, origin=origin, problem=problem)


def plan(images: object, prompts: object, name: str | None) -> list[Job]:
    """The jobs of one call in Python. Unusable input gives a failed job, and raises nothing.

    With no `prompts`, a file takes the one that its folder's `metadata.csv` has for it.
    """
    if isinstance(images, Job):
        return [images]
    try:
        jobs = _jobs(images, prompts, name)
        return jobs if prompts is not None else _with_folder_sheets(jobs, {})
    except InputError as error:
        return [Job.failed(name or "image", str(error), images)]


def _jobs(images: object, prompts: object, name: str | None) -> list[Job]:
    sources = split(images)
    each = list(prompts) if isinstance(prompts, list | tuple) else [prompts]
    if len(each) not in (1, len(sources)):
        given = f"{count(len(each), 'prompt')} for {count(len(sources), 'image')}"
        raise InputError(f"{given}; pass one prompt, or one for each image")
    jobs = []
    for index, source in enumerate(sources):
        place = f"[{index}]" if len(sources) > 1 else ""
        label = f"{name}{place}" if name else source.name or f"image{place}"
        jobs.append(Job(source, label, each[index % len(each)]))
    return jobs


def find_jobs(
    paths: Iterable[str | os.PathLike[str]], prompts: Prompts = None, *, folder_sheets: bool = True
) -> list[Job]:
    """A job for each file among these files and folders, once.

    With no `prompts`, and unless `folder_sheets` is off, they come from a folder's `metadata.csv`.
    Each of its rows whose image is missing from a folder in `paths` adds a failed job at the end.

    Raises:
        InputError: A prompt or a sheet cannot be used, or a folder holds no image.
    """
    if isinstance(prompts, str):
        check_prompt(prompts)
    files: dict[Path, tuple[str, Path | None]] = {}
    for given in (os.fspath(path) for path in paths):
        if not given.strip():
            raise InputError("a path is empty; is a variable unset?")
        # Unlike Path, os.path survives a name that is too long.
        folder = Path(given) if os.path.isdir(given) else None  # noqa: PTH112
        found = [str(file) for file in find_images(folder)] if folder else [given]
        if not found:
            raise InputError(f"{given} holds no images")
        files |= {Path(file).absolute(): (file, folder) for file in found}
    roots = dict(files.values())
    jobs = [
        replace(job, name=file, prompt_optional=bool(roots[file]))
        for job, file in zip(_jobs([*roots], prompts, None), roots, strict=True)
    ]
    return _with_folder_sheets(jobs, roots) if folder_sheets and prompts is None else jobs


def with_sheet(
    sides: Sequence[Sequence[Job]], path: Path | None, folders: Sequence[str | None] = ()
) -> tuple[list[list[Job]], dict[str, list[str]]]:
    """Give the jobs of one or more sides their prompts from a CSV or JSON Lines file.

    Args:
        sides: Each side's jobs.
        path: The sheet. None if the jobs have their prompts from their folders' own sheets.
        folders: Each side's folder. An image with no row then takes the prompt of the image that
            has its name on another side.

    Returns:
        The sides, and under a title the names of the images that a sheet has no prompt for. A row
        that has an image on no side adds a failed job to the last side that has any.
    """
    filled = [list(jobs) for jobs in sides]
    if path:
        sheet = read_sheet(path)
        filled = [_prompted([job for job in jobs if not job.problem], sheet) for jobs in sides]
    if len(folders) > 1:
        filled = _shared_between_sides(filled, folders, displace=bool(path))
    if path and any(filled):
        next(filter(None, reversed(filled))).extend(_never_rendered(sheet, sides))
    names = defaultdict(list)
    for job in (job for jobs in filled for job in jobs if job.unlisted_in):
        names[job.unlisted_in].append(job.name)
    titled = {f"{count(len(n), 'image')} with no prompt in {s}": n for s, n in names.items()}
    return filled, titled


def _shared_between_sides(
    sides: Sequence[Sequence[Job]], folders: Sequence[str | None], displace: bool
) -> list[list[Job]]:
    """Only a sheet that the user named may `displace` the prompt that a file carries."""
    pairs = [*zip(sides, folders, strict=True)]
    listed = {
        os.path.relpath(job.name, folder): job
        for jobs, folder in pairs
        for job in jobs
        if job.prompt_source != PASSED_IN
    }

    def shared(job: Job, folder: str | None) -> Job:
        twin = job.prompt_source == PASSED_IN and listed.get(os.path.relpath(job.name, folder))
        if not twin or (not displace and _has_own_prompt(job)):
            return job
        return replace(job, prompt=twin.prompt, prompt_source=twin.prompt_source, unlisted_in=None)

    return [[shared(job, folder) for job in jobs] for jobs, folder in pairs]


def _with_folder_sheets(jobs: Sequence[Job], roots: Mapping[str, Path | None]) -> list[Job]:
    """Use the nearest sheet above each file, up to the folder that `roots` gives for its name."""
    sheet_of, served = cache(sheet_in), defaultdict(list)
    for place, job in enumerate(jobs):
        if (file := job.source.path) and job.source.prompt is None:
            root = roots.get(job.name) or file.parent
            folders = (folder for folder in file.parents if folder.is_relative_to(root))
            if path := next(filter(None, map(sheet_of, folders)), None):
                served[path].append(place)
    for root in filter(None, dict.fromkeys(roots.values())):  # A subfolder may have no image yet.
        for path in (each for name in FOLDER_SHEETS for each in root.rglob(name)):
            hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
            if not hidden and path == sheet_of(path.parent):
                served.setdefault(path, [])
    filled, missing = list(jobs), []
    for path, places in served.items():
        own, sheet = [jobs[place] for place in places], read_folder_sheet(path)
        done = _prompted(own, sheet) if sheet else [replace(j, unlisted_in=path.name) for j in own]
        for place, job in zip(places, done, strict=True):
            filled[place] = job
        if sheet and (not own or any(roots.get(job.name) for job in own)):
            missing += _never_rendered(sheet, [own])
    return filled + missing


def _prompted(jobs: Sequence[Job], sheet: PromptSheet) -> list[Job]:
    rows, name = sheet.pair(map(_file, jobs)).rows, sheet.path.name

    def prompted(job: Job) -> Job:
        if not (row := rows.get(_file(job))):
            return replace(job, unlisted_in=name)
        origin = {} if row.seed is None else {"seed": row.seed}
        return replace(job, prompt=row.prompt, prompt_source=name, origin=origin, unlisted_in=None)

    return [*map(prompted, jobs)]


def _never_rendered(sheet: PromptSheet, sides: Sequence[Sequence[Job]]) -> list[Job]:
    """A failed job for each row with no image.

    A row whose image lies where the other rows' do, and was only not selected, gets none.
    """
    pairings = [sheet.pair(_file(job) for job in jobs if not job.problem) for jobs in sides]
    unused = set.intersection(*(set(pairing.unpaired_rows) for pairing in pairings))
    starts = {
        Path(os.path.normpath(file.joinpath(*[".."] * len(row.file.parts))))
        for pairing in pairings
        for file, row in pairing.rows.items()
    }
    return [
        Job.failed(row.name, f"there is no such image for line {row.line} of {sheet.path.name}")
        for row in sorted(unused)
        if not any(os.path.isfile(start / row.file) for start in starts)  # noqa: PTH113
    ]


def _file(job: Job) -> Path:
    return job.source.path or Path(job.name)


def _has_own_prompt(job: Job) -> bool:
    try:
        return job.prompt is not None or bool(embedded_prompt(job.source))
    except InputError:
        return False
