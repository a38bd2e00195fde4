"""Read back the JSON results that a run wrote."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from ...core.errors import InputError
from ...core.thumbprint import PATTERN
from ...judges.custom import describe
from ..records import Record

MAX_BYTES = 500_000_000


class _Finding(BaseModel):
    message: str
    hard: bool
    allowed: bool


class _Detail(BaseModel):
    findings: list[_Finding] = []


class _Row(BaseModel, strict=True):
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


def read_results(path: Path) -> list[Record]:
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
        _Row.model_validate(row)
        _Detail.model_validate(row["details"].get("screen", {}))
        record = Record.from_json(row)
        details = {judge: record.details[judge] for judge in record.answers}
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"result {number:,} is damaged at `{place}`: {first['msg']}") from None
    except (KeyError, TypeError):
        raise InputError(f"result {number:,} is damaged: a part of it is missing") from None
    if "custom" in row:
        return record
    # The first release did not list a user's judges. Of those with a threshold's name, only they
    # give a verdict in their details.
    own = [
        j for j, detail in details.items() if "verdict" in detail and describe(j).scale.threshold
    ]
    return replace(record, custom=tuple(own))
