"""Images that a person has labelled: two folders of them, or a CSV file as anyone may save it."""

import base64
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ..core.errors import InputError
from ..core.perceptual_hash import ALIKE, distances, perceptual_hash
from ..inputs.csv_table import Table, clean, file_text, quote
from ..inputs.splitting import split
from ..judges.contract import Check, Scale, Voter
from ..pipeline.custom import describe
from ..pipeline.registry import BUILT_IN
from ..results.records import Record

MAX_ROWS = 200_000
MAX_JUDGES = 16
GOOD = ("good", "g", "yes", "y", "true", "pass", "1", "1.0", "1,0")
BAD = ("bad", "b", "no", "n", "false", "fail", "0", "0.0", "0,0")
LABELS = dict.fromkeys(GOOD, True) | dict.fromkeys(BAD, False)
EMPTY = frozenset(["", "-", "na", "n/a", "#n/a", "nan", "none", "null", "skipped", "failed"])
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
NOT_JUDGES = ("label", "prompt", "image", "file", "thumbnail", "checksum")
VOTE = "_vote"
SCORE = "_score"
_A_JUDGE = f"a judge's column, such as `label,{next(iter(BUILT_IN))}`"

T = TypeVar("T")


def scale_of(judge: str, casts_vote: bool) -> Scale:
    """The scale of a CSV's judge.

    A built-in judge with a threshold has no vote column, so one that has is the user's own.
    """
    about = describe(judge)
    own = isinstance(about, Check) or (casts_vote and about.scale.threshold)
    return Scale() if own else about.scale


def highest(scale: Scale) -> int:
    """The round number that a judge's scores stay within: 1 or 10."""
    return int(10 ** max(0, math.ceil(math.log10(scale.top))))


@dataclass(frozen=True)
class Row:
    good: bool
    prompt: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)
    votes: Mapping[str, bool] = field(default_factory=dict)
    """True for good. It holds only the judges that have no threshold setting."""


@dataclass(frozen=True)
class Labelled:
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    """What was left out while reading."""

    def __post_init__(self) -> None:
        if len(self.rows) > MAX_ROWS:
            raise InputError(f"calibration takes at most {MAX_ROWS:,} images; use a sample")


class Mark(NamedTuple):
    """One row of a CSV, for `learn`."""

    name: str
    file: Path | None
    """None if it was not found."""
    liked: bool | None
    prompt: str
    thumbnail: bytes
    """The JPEG that the report put in the CSV, if any."""

    def picture(self) -> Path | bytes:
        """The file, unless it has gone or a later run drew another picture there."""
        with suppress(InputError):
            if self.file and self.thumbnail:
                marked, now = (
                    [perceptual_hash(frame.image) for frame in split(each)[0].frames()]
                    for each in (self.thumbnail, self.file)
                )
                return self.file if distances(marked[0], now).min() <= ALIKE else self.thumbnail
        return self.file or self.thumbnail


def from_records(good: Sequence[Record], bad: Sequence[Record]) -> Labelled:
    """Label judged images by the folder that they came from."""
    return Labelled([_row(r, True) for r in good] + [_row(r, False) for r in bad])


def _row(record: Record, good: bool) -> Row:
    measures = {judge: record.measure(judge) for judge in record.voters}
    casting = [judge for judge in record.voters if not record.about(judge).scale.threshold]
    return Row(
        good,
        record.prompt or "",
        {judge: value for judge, value in measures.items() if value is not None},
        {judge: record.votes[judge] == "good" for judge in casting},
    )


def read_scores(path: str | os.PathLike[str]) -> Labelled:
    """Read the columns `label`, `prompt`, a score for each judge, and `JUDGE_vote`.

    Raises:
        InputError: The file cannot be used. The message names the line and the fix.
    """
    # Prompts are only compared with each other, so those in a legacy code page still work.
    with file_text(path) as text:
        return _read(Table(text, ["label"], _name, f"`label` and {_A_JUDGE}", MAX_ROWS))


def read_marks(path: Path) -> list[Mark]:
    """Read the columns `label`, `prompt`, `thumbnail`, and `file` or `image`. Raises InputError."""
    with file_text(path) as text:
        sheet = Table(text, ["label"], _name, "`image` and `label`", MAX_ROWS)
        if not sheet.names.keys() & {"file", "image"}:
            raise InputError(f"line {sheet.header_line} has no `image` column to name the pictures")
        rows = ({name: cells[at] for name, at in sheet.names.items()} for _, cells in sheet.lines)
        labels = sheet.column("label", _label)
        return [_mark(*each, path.parent) for each in zip(rows, labels, strict=True)]


def _mark(row: Mapping[str, str], liked: bool | None, folder: Path) -> Mark:
    file, image, prompt = (row.get(name, "") for name in ("file", "image", "prompt"))
    try:
        thumbnail = base64.b64decode(row.get("thumbnail", ""))
    except ValueError:
        thumbnail = b""
    return Mark(
        clean(image or file), _located([file, image], folder), liked, clean(prompt), thumbnail
    )


def _located(names: Sequence[str], folder: Path) -> Path | None:
    """Each name may be a `file:` URL, or a path from the current folder or from the CSV's."""
    for name in (each for given in names for each in (given, clean(given))):
        path = url2pathname(urlsplit(name).path) if name.startswith("file:") else name
        for start in (Path(), folder):
            if os.path.isfile(start / path.replace("\\", "/")):  # noqa: PTH113
                return start / path.replace("\\", "/")
    return None


def _read(sheet: Table) -> Labelled:
    notes = []
    marks = sheet.column("label", _label)
    # Dropped before their scores are read: a row of totals has no label.
    sheet.lines = [line for line, mark in zip(sheet.lines, marks, strict=True) if mark is not None]
    labels = [mark for mark in marks if mark is not None]
    if not labels:
        raise InputError("no row has a label; write good or bad in the `label` column")
    score_columns, vote_columns = _judges(sheet)
    votes = {judge: sheet.column(name, _vote) for judge, name in vote_columns.items()}
    scores, ignored = {}, []
    for judge, name in score_columns.items():
        try:
            scores[judge] = sheet.column(name, _score_of(scale_of(judge, judge in votes)))
        except InputError:
            if judge in votes or isinstance(BUILT_IN.get(judge), Voter):
                raise
            ignored.append(quote(name))
    if not scores and not votes:
        raise InputError(f"line {sheet.header_line} names no judge; add {_A_JUDGE}")
    if len(scores.keys() | votes.keys()) > MAX_JUDGES:
        raise InputError(f"it has scores of more than {MAX_JUDGES} judges; delete some columns")
    if ignored:
        notes.append(f"Not scores from 0 to 10, so ignored: {', '.join(ignored)}.")
    if unlabelled := marks.count(None):
        notes.append(f"Rows with no label, left out: {unlabelled:,}.")
    prompts = sheet.column("prompt", str) if "prompt" in sheet.names else [""] * len(labels)
    rows = [
        Row(mark, prompts[i], _filled(scores, i), _filled(votes, i))
        for i, mark in enumerate(labels)
    ]
    return Labelled(rows, notes)


def _judges(sheet: Table) -> tuple[dict[str, str], dict[str, str]]:
    """For each judge, the column with its scores, and the one with its votes."""
    names = [name for name in sheet.names if name not in NOT_JUDGES]
    votes = {name.removesuffix(VOTE): name for name in names if name.endswith(VOTE)}
    if paired := {judge: judge + SCORE for judge in votes if judge + SCORE in names}:
        # The layout of `--csv`, which has both columns for every judge and check.
        scores = {j: name for j, name in paired.items() if not isinstance(describe(j), Check)}
        return scores, {j: votes[j] for j in scores if not describe(j).scale.threshold}
    scores = {name: name for name in names if not name.endswith(VOTE)}
    for judge in scores.keys() & BUILT_IN.keys() - votes.keys():
        verdicts = not {"good", "bad"}.isdisjoint(sheet.column(judge, str.lower))
        if verdicts and not describe(judge).scale.threshold:
            votes[judge] = scores.pop(judge)
    return scores, votes


def _name(cell: str) -> str:
    return re.sub(r"[ -]vote$", VOTE, clean(cell).lower())


def _label(cell: str) -> bool | None:
    # `failed` may well mean bad here, so it is refused where a vote would count as not cast.
    return None if cell.lower() in EMPTY - {"failed"} else _verdict(cell)


def _vote(cell: str) -> bool | None:
    return None if cell.lower() in EMPTY else _verdict(cell)


def _verdict(cell: str) -> bool:
    if cell.lower() not in LABELS:
        raise ValueError("write good or bad, or leave it empty")
    return LABELS[cell.lower()]


def _score_of(scale: Scale) -> Callable[[str], float | None]:
    most = highest(scale)
    least = -1 if most == 1 else 0  # A cosine can be negative.
    # A linear head is unclamped, so an odd image can score a little outside.
    slack = most // 2 if scale.threshold else 0
    fix = f"write a number from {least} to {most}, or leave it empty"
    if scale.threshold:
        fix += "; for a judge of your own by this name, add its `_vote` column"

    def parse(cell: str) -> float | None:
        cell = cell.lower()
        if cell in EMPTY:
            return None
        # No score reaches 1,000, so a comma can only be the decimal mark.
        cell = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        if most == 1 and cell.endswith("%"):
            cell = cell[:-1].rstrip() + "e-2"
        value = float(cell) if NUMBER.fullmatch(cell) else math.nan
        if not least - slack <= value <= most + slack:
            raise ValueError(fix)
        return value

    return parse


def _filled(columns: dict[str, list[T | None]], index: int) -> dict[str, T]:
    return {name: value for name, cells in columns.items() if (value := cells[index]) is not None}
