"""Read labels and scores from a CSV file, as the report writes it or a spreadsheet saves it."""

import csv
import io
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from ..core.errors import InputError
from .labelled import MAX_JUDGES, MAX_ROWS, SETTINGS, Labelled, Row, scale_of

MAX_BYTES = 200_000_000
MAX_TITLE_ROWS = 50

GOOD = ("good", "g", "yes", "y", "true", "pass", "1", "1.0", "1,0")
BAD = ("bad", "b", "no", "n", "false", "fail", "0", "0.0", "0,0")
LABELS = dict.fromkeys(GOOD, True) | dict.fromkeys(BAD, False)
EMPTY = frozenset(["", "-", "na", "n/a", "#n/a", "nan", "none", "null", "skipped", "failed"])
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
VOTE = "_vote"

T = TypeVar("T")
Line = tuple[int, list[str]]


def read_scores(path: str | os.PathLike[str]) -> Labelled:
    """Read the columns `label`, `prompt`, a score per judge and `JUDGE_vote`."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is over {MAX_BYTES // 10**6} MB; use a sample of the rows")
        # Prompts are only compared with each other, so those in a legacy code page still work.
        return _read(content.decode("utf-8-sig", "surrogateescape"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read(text: str) -> Labelled:
    sheet = _Sheet(text)
    notes = []
    marks = sheet.column("label", _label)
    # Dropped before their scores are read: a row of totals has no label.
    sheet.lines = [line for line, mark in zip(sheet.lines, marks, strict=True) if mark is not None]
    labels = [mark for mark in marks if mark is not None]
    if not labels:
        raise InputError("no row has a label; write good or bad in the `label` column")
    votes = {
        name.removesuffix(VOTE): sheet.column(name, _vote)
        for name in sheet.names
        if name.endswith(VOTE) and name.removesuffix(VOTE) not in SETTINGS
    }
    scores, ignored = {}, []
    for name in sheet.names:
        if name in ("label", "prompt", "image") or name.removesuffix(VOTE) in votes.keys() - {name}:
            continue
        if name == "llm" and name not in votes and sheet.holds_verdicts(name):
            votes[name] = sheet.column(name, _vote)
            continue
        try:
            scores[name] = sheet.column(name, _score_of(name))
        except InputError:
            if name in (*SETTINGS, "llm", *votes):
                raise
            ignored.append(_quote(name))
    if not scores and not votes:
        raise InputError(
            f"line {sheet.header_line} names no judge; add a column such as aesthetic or clip"
        )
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


class _Sheet:
    """The cells under the header, by column name."""

    def __init__(self, text: str) -> None:
        lines, (self.header_line, header) = _find_header(text)
        titles = [_name(cell) for cell in header]
        self.names: dict[str, int] = {}
        for index, name in enumerate(titles):
            if name and self.names.setdefault(name, index) != index:
                raise InputError(
                    f"line {self.header_line} has the column {_quote(name)} twice; keep one"
                )
        self.lines: list[Line] = []
        label = self.names["label"]
        for number, cells in lines:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"line {number} has {len(cells)} cells and the header has {len(header)}; "
                    "put quotes around a prompt or a number that contains the separator"
                )
            cells += [""] * (len(header) - len(cells))
            # Downloads joined into one file repeat the header.
            if _name(cells[label]) == "label":
                if [_name(cell) for cell in cells[: len(titles)]] != titles:
                    raise InputError(f"line {number} is another header; use one set of columns")
            elif any(map(_clean, cells)):
                self.lines.append((number, cells))
            if len(self.lines) > MAX_ROWS:
                raise InputError(f"it has more than {MAX_ROWS:,} rows; use a sample of them")

    def column(self, name: str, parse: Callable[[str], T]) -> list[T]:
        index, values = self.names[name], []
        for number, cells in self.lines:
            try:
                values.append(parse(_clean(cells[index])))
            except ValueError as fix:
                value = _quote(cells[index])
                raise InputError(f"line {number}: {_quote(name)} is {value}; {fix}") from None
        return values

    def holds_verdicts(self, name: str) -> bool:
        return not {"good", "bad"}.isdisjoint(self.column(name, str.lower))


def _find_header(text: str) -> tuple[Iterator[Line], Line]:
    """The separator is the one that makes `label` a cell of its own, among others."""
    for separator in ",;\t|":
        lines = _lines(text, separator)
        try:
            for number, cells in itertools.islice(lines, MAX_TITLE_ROWS):
                if len(cells) > 1 and "label" in map(_name, cells):
                    return lines, (number, cells)
        except InputError:
            continue
    raise InputError(
        "found no header with `label` and a judge's column, such as `label,clip`; "
        "add one, and save the file as CSV UTF-8"
    )


def _lines(text: str, separator: str) -> Iterator[Line]:
    # Strict, because a quote that is never closed would swallow the rows after it.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start} is not valid CSV ({error}); check its quotes") from None


def _clean(cell: str) -> str:
    """Without stray spaces, or the apostrophe that stops a spreadsheet from running a formula."""
    return " ".join(cell.strip("\ufeff\u200b\x1a").split()).removeprefix("'")


def _name(cell: str) -> str:
    return re.sub(r"[ -]vote$", VOTE, _clean(cell).lower())


def _quote(text: str) -> str:
    return repr(text if len(text) <= 30 else text[:27] + "...")


def _label(cell: str) -> bool | None:
    # `failed` may well mean bad here, so it is refused where a vote would count as not cast.
    return None if cell.lower() in EMPTY - {"failed"} else _verdict(cell)


def _vote(cell: str) -> bool | None:
    return None if cell.lower() in EMPTY else _verdict(cell)


def _verdict(cell: str) -> bool:
    if cell.lower() not in LABELS:
        raise ValueError("write good or bad, or leave it empty")
    return LABELS[cell.lower()]


def _score_of(judge: str) -> Callable[[str], float | None]:
    lowest, highest, _ = scale_of(judge)
    # The aesthetic head is linear and unclamped, so an odd image can score a little outside.
    slack = 5 if judge == "aesthetic" else 0

    def parse(cell: str) -> float | None:
        cell = cell.lower()
        if cell in EMPTY:
            return None
        # No score reaches 1,000, so a comma can only be the decimal mark.
        cell = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        if judge == "clip" and cell.endswith("%"):
            cell = cell[:-1].rstrip() + "e-2"
        value = float(cell) if NUMBER.fullmatch(cell) else math.nan
        if not lowest - slack <= value <= highest + slack:
            raise ValueError(f"write a number from {lowest} to {highest}, or leave it empty")
        return value

    return parse


def _filled(columns: dict[str, list[T | None]], index: int) -> dict[str, T]:
    return {name: value for name, cells in columns.items() if (value := cells[index]) is not None}
