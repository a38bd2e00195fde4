"""The sides of a comparison, read or judged: folders, results files, or images."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from ..core.errors import InputError
from ..core.perceptual_hash import PATTERN
from ..core.text import listed
from ..pipeline.jobs import Job, Prompts, find_jobs, plan, with_sheet
from ..prompts.syntax import check_prompt
from ..results.migrations import upgraded_record
from ..results.records import Record
from .pairing import Item, items
from .result import Side

MAX_BYTES = 500_000_000

SheetPath = str | os.PathLike[str] | None
JudgeJobs = Callable[[list[Job]], Iterable[Record]]


def read_sides(
    given: Sequence[object], prompt: Prompts, sheet: SheetPath, judge: JudgeJobs, shared_only: bool
) -> tuple[list[list[Item]], list[Side], list[str]]:
    """Each side's judged images, where each came from, and notes on the prompt sheets.

    Every side is read before any is judged, so that a mistake costs no time. They are then judged
    in one call, so that the whole cost is known before the first paid request.
    """
    if isinstance(prompt, str):
        check_prompt(prompt)
    paths = [*map(_path, given)]
    folders = [path if path and os.path.isdir(path) else None for path in paths]  # noqa: PTH112
    stored = [
        _read_results(path) if path and not folder else ([], Side(path=path))
        for path, folder in zip(paths, folders, strict=True)
    ]
    if all(records for records, _ in stored) and (prompt or sheet):
        raise InputError("a results file holds its own prompts; give prompts only with folders")
    jobs = [
        [] if records else _jobs(images, folder, prompt, sheet)
        for images, folder, (records, _) in zip(given, folders, stored, strict=True)
    ]
    jobs, unlisted = with_sheet(jobs, Path(sheet) if sheet else None, folders)
    # The only failed jobs by now are a sheet's rows that have no image.
    jobs = [[job for job in side if not (shared_only and job.problem)] for side in jobs]
    judged = iter([*judge([*chain(*jobs)])] if any(jobs) else [])
    read = [
        items(records or [*islice(judged, len(side))], folder)
        for (records, _), side, folder in zip(stored, jobs, folders, strict=True)
    ]
    return read, [side for _, side in stored], [listed(*each) for each in unlisted.items()]


def _path(given: object) -> str | None:
    if not isinstance(given, str | os.PathLike):
        return None
    if not str(given).strip():
        raise InputError("a path is empty; is a variable unset?")
    return str(given)


def _jobs(given: object, folder: str | None, prompt: Prompts, sheet: SheetPath) -> list[Job]:
    jobs = (
        find_jobs([folder], prompt, folder_sheets=not sheet)
        if folder
        else plan(given, prompt, None)
    )
    if problem := jobs[0].problem:
        raise InputError(problem)
    return [replace(job, prompt_optional=True) for job in jobs]


class _StoredFinding(BaseModel):
    message: str
    hard: bool
    allowed: bool


class _StoredScreen(BaseModel):
    findings: list[_StoredFinding] = []


class _StoredResult(BaseModel, strict=True):
    """What a comparison reads of a result."""

    image: str
    prompt: str | None = None
    ok: bool
    error: str | None
    votes: dict[str, str]
    checks: dict[str, str] = {}
    details: dict[str, dict[str, Any]]
    origin: dict[str, Any] = {}
    test: str | None = None
    slot: str | None = None
    pixels: str | None = None
    content: str | None = None
    thumbprint: Annotated[str, Field(pattern=PATTERN)] | None = None


def _read_results(path: str) -> tuple[list[Record], Side]:
    try:
        with Path(path).open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"it is over {MAX_BYTES // 10**6} MB")
        content = json.loads(text)
        return _records(content), Side.model_validate({**content, "path": path})
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is neither a folder nor a results file written by --json ({error})"
        ) from None


def _records(content: Any) -> list[Record]:
    if not isinstance(content, dict) or not isinstance(content.get("results"), list):
        raise InputError("it has no `results`; give a file written by --json or --judge-json")
    if content.get("format") != 1:
        raise InputError(f"it has format {content.get('format')!r:.20}, and only 1 can be read")
    if not content["results"]:
        raise InputError("it holds no images")
    return [_record(row, number) for number, row in enumerate(content["results"], 1)]


def _record(row: Any, number: int) -> Record:
    try:
        _StoredResult.model_validate(row)
        _StoredScreen.model_validate(row["details"].get("screen", {}))
        record = upgraded_record(row)
        _ = [record.details[judge] for judge in record.answers]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"result {number:,} is damaged at `{place}`: {first['msg']}") from None
    except (KeyError, TypeError):
        raise InputError(f"result {number:,} is damaged: a part of it is missing") from None
    return record
