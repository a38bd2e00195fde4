"""The sides of a comparison, read or judged: folders, results files, or images."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from ..api import quiet_panel
from ..core.errors import CouldNotJudge, InputError
from ..core.perceptual_hash import PATTERN
from ..core.text import listed
from ..pipeline.jobs import Job, Prompts, find_jobs, plan, with_sheet
from ..prompts.syntax import check_prompt
from ..results.migrations import upgraded_record
from ..results.records import Record
from ..settings.table import Settings
from .pairing import Item, items
from .ranking import Leaderboard, rank_items
from .versus import Comparison, compare_items

MAX_BYTES = 500_000_000

SheetPath = str | os.PathLike[str] | None
JudgeJobs = Callable[[list[Job]], Iterable[Record]]


def compare(
    old: object,
    new: object,
    prompt: Prompts = None,
    *,
    prompts: SheetPath = None,
    shared_only: bool = False,
    **settings: Any,
) -> Comparison:
    """Whether `new` is better than `old`. Each is a folder, a results file, or images.

    `prompts` is a CSV or JSON Lines file. Raises CouldNotJudge if an image, its partner or a vote
    was lost, unless the rest already show that `new` is worse. `shared_only` excuses the partners.
    """
    __tracebackhide__ = True
    chosen, judge = _judging(settings)
    (before, after), notes = read_sides([old, new], prompt, prompts, judge)
    found = compare_items(before, after, chosen.tolerance, notes, shared_only)
    if found.could_not_judge:
        raise CouldNotJudge(found.text())
    return found


def leaderboard(
    sides: Mapping[str, object] | Sequence[str | os.PathLike[str]],
    prompt: Prompts = None,
    *,
    prompts: SheetPath = None,
    shared_only: bool = False,
    **settings: Any,
) -> Leaderboard:
    """Rank paths, or by name whatever `compare` takes. Raises CouldNotJudge as that does."""
    __tracebackhide__ = True
    named, (chosen, judge) = by_name(sides), _judging(settings)
    read, notes = read_sides([*named.values()], prompt, prompts, judge)
    found = rank_items(dict(zip(named, read, strict=True)), chosen.weights, notes, shared_only)
    if found.could_not_judge:
        raise CouldNotJudge(found.text())
    return found


def compare_paths(
    paths: Sequence[str],
    prompt: Prompts,
    settings: Settings,
    judge: JudgeJobs,
    sheet: SheetPath = None,
    shared_only: bool = False,
) -> Comparison | Leaderboard:
    """For a front end. Two paths are old and new, and more are ranked. It may not be `ok`."""
    names = None if len(paths) == 2 else by_name(paths)
    read, notes = read_sides(paths, prompt, sheet, judge)
    if names:
        return rank_items(dict(zip(names, read, strict=True)), settings.weights, notes, shared_only)
    return compare_items(read[0], read[1], settings.tolerance, notes, shared_only)


def by_name(sides: Mapping[str, object] | Sequence[str | os.PathLike[str]]) -> dict[str, object]:
    named = dict[str, object](sides if isinstance(sides, Mapping) else {str(s): s for s in sides})
    if isinstance(sides, str) or len(named) < max(2, len(sides)):
        raise InputError("a leaderboard takes a list of sides, at least two and each once")
    return named


def _judging(keywords: dict[str, Any]) -> tuple[Settings, JudgeJobs]:
    __tracebackhide__ = True
    panel = quiet_panel(keywords.pop("client", None))
    chosen = panel.settings_for(keywords).without(Settings.html)
    return chosen, lambda jobs: panel.records(jobs, chosen)


def read_sides(
    sides: Sequence[object], prompt: Prompts, sheet: SheetPath, judge: JudgeJobs
) -> tuple[list[list[Item]], list[str]]:
    """Each side's images, and notes on the sheet.

    All are read before any is judged, so that a slip costs no time, and are judged in one call, so
    that the bill is known before the first paid request.
    """
    if isinstance(prompt, str):
        check_prompt(prompt)
    paths = [_path(given) for given in sides]
    folders = [str(path) if path and os.path.isdir(path) else None for path in paths]  # noqa: PTH112
    stored = [_read_results(p) if p and not f else [] for p, f in zip(paths, folders, strict=True)]
    if all(stored) and (prompt or sheet):
        raise InputError("a results file holds its own prompts; give prompts only with folders")
    jobs = [
        [] if records else _jobs(given, folder, prompt)
        for given, folder, records in zip(sides, folders, stored, strict=True)
    ]
    notes: list[str] = []
    if sheet:
        jobs, strays = with_sheet(jobs, Path(sheet), folders)
        notes = [listed(title, names) for title, names in strays.items()]
    judged = iter([*judge([job for side in jobs for job in side])] if any(jobs) else [])
    read = zip(stored, jobs, folders, strict=True)
    return [items(old or [*islice(judged, len(new))], folder) for old, new, folder in read], notes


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


def _read_results(path: Path) -> list[Record]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"it is over {MAX_BYTES // 10**6} MB")
        return _records(json.loads(text))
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
