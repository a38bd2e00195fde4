"""What a caller hands over, or names on the command line, as one job for each image."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..core.case import PASSED_IN
from ..core.errors import InputError
from ..core.text import count
from ..inputs.source import Refused, Source
from ..inputs.splitting import find_images, split
from ..metadata.prompt_sheet import read_sheet
from ..prompts.syntax import check_prompt

Prompts = str | Sequence[str | None] | None


@dataclass(frozen=True)
class Job:
    source: Source
    name: str
    prompt: object = None
    prompt_source: str = PASSED_IN
    origin: Mapping[str, Any] = field(default_factory=dict)
    prompt_optional: bool = False
    """With no prompt, the judges that need none still vote."""
    problem: str | None = None
    """Why there is no image. It gets a row all the same, so that no report looks clean."""

    @classmethod
    def failed(cls, name: str, problem: str, given: object = None, **origin: Any) -> "Job":
        return cls(Refused(given, name, problem), name, origin=origin, problem=problem)


def plan(images: object, prompts: object, name: str | None) -> list[Job]:
    """`images` may be a job already."""
    if isinstance(images, Job):
        return [images]
    try:
        sources = split(images)
    except InputError as error:
        return [Job.failed(name or "image", str(error), images)]
    each = list(prompts) if isinstance(prompts, list | tuple) else [prompts]
    if len(each) not in (1, len(sources)):
        given = f"{count(len(each), 'prompt')} for {count(len(sources), 'image')}"
        why = f"{given}; pass one prompt, or one for each image"
        return [Job.failed(name or "image", why, images)]
    jobs = []
    for index, source in enumerate(sources):
        place = f"[{index}]" if len(sources) > 1 else ""
        label = f"{name}{place}" if name else source.name or f"image{place}"
        jobs.append(Job(source, label, each[index % len(each)]))
    return jobs


def find_jobs(paths: Iterable[str | os.PathLike[str]], prompts: Prompts = None) -> list[Job]:
    """Each file once. Raises InputError for an unusable prompt or a folder with no image."""
    if isinstance(prompts, str):
        check_prompt(prompts)
    files: dict[Path, tuple[str, bool]] = {}
    for given in (os.fspath(path) for path in paths):
        if not given.strip():
            raise InputError("a path is empty; is a variable unset?")
        folder = os.path.isdir(given)  # noqa: PTH112  Unlike Path, it survives too long a name.
        found = [str(file) for file in find_images(Path(given))] if folder else [given]
        if not found:
            raise InputError(f"{given} holds no images")
        files |= {Path(file).absolute(): (file, folder) for file in found}
    jobs = plan([file for file, _ in files.values()], prompts, None)
    if problem := jobs[0].problem:
        raise InputError(problem)
    return [
        replace(job, name=file, prompt_optional=in_folder)
        for job, (file, in_folder) in zip(jobs, files.values(), strict=True)
    ]


def with_sheet(
    sides: Sequence[Sequence[Job]], path: Path, folders: Sequence[str | None] = ()
) -> tuple[list[list[Job]], dict[str, list[str]]]:
    """The jobs with the prompts of a CSV or JSON Lines file, and by title what found no partner.

    Where each side has a folder, an image with no row takes the prompt of its namesake in another.
    """
    sheet = read_sheet(path)
    pairings = [sheet.pair([Path(job.name) for job in jobs]) for jobs in sides]
    shared = {
        os.path.relpath(file, folder): row._replace(seed=None)
        for pairing, folder in zip(pairings, folders, strict=False)
        for file, row in pairing.rows.items()
    }
    filled: list[list[Job]] = [[] for _ in sides]
    bare = []
    for side, (jobs, pairing) in enumerate(zip(sides, pairings, strict=True)):
        for job in jobs:
            row = pairing.rows.get(Path(job.name))
            if row is None and folders:
                row = shared.get(os.path.relpath(job.name, folders[side]))
            if row is None:
                bare.append(job.name)
            else:
                origin = {} if row.seed is None else {"seed": row.seed}
                job = replace(job, prompt=row.prompt, prompt_source=path.name, origin=origin)
            filled[side].append(job)
    unused = set.intersection(*(set(pairing.unpaired_rows) for pairing in pairings))
    rows = [f"{row.name} (line {row.line})" for row in sorted(unused, key=lambda row: row.line)]
    strays = {
        f"{count(len(rows), 'row')} of {path.name} with no image": rows,
        f"{count(len(bare), 'image')} with no row in {path.name}": bare,
    }
    return filled, {title: names for title, names in strays.items() if names}
