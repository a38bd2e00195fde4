"""A user's CSV or TSV file, as people type it and spreadsheets save it."""

import csv
import io
import itertools
import os
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ..core.errors import InputError

MAX_BYTES = 200_000_000
MAX_TITLE_ROWS = 50

T = TypeVar("T")
Line = tuple[int, list[str]]


class NoHeader(InputError):
    """The file is text, and has none of the columns that were looked for."""


@contextmanager
def file_text(path: str | os.PathLike[str]) -> Iterator[str]:
    """The file's text. An InputError raised inside the block gets the file's name.

    Bytes that are not UTF-8 become lone surrogates, which matter only in a column that is used.
    """
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is over {MAX_BYTES // 10**6} MB; use a sample of the rows")
        yield content.decode("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


class Table:
    """The cells under the header, by column name.

    The header is the first row with one of the `keys` among other cells. `name_of` turns a header's
    cell into a column's name, and `expected` describes the header to a user who has none.
    """

    def __init__(
        self,
        text: str,
        keys: Collection[str],
        name_of: Callable[[str], str],
        expected: str,
        max_rows: int,
    ) -> None:
        lines, (self.header_line, header) = _find_header(text, keys, name_of, expected)
        titles = [name_of(cell) for cell in header]
        self.names: dict[str, int] = {}
        for index, name in enumerate(titles):
            if name and self.names.setdefault(name, index) != index:
                raise InputError(
                    f"line {self.header_line} has the column {quote(name)} twice; keep one"
                )
        self.lines: list[Line] = []
        key = next(index for name, index in self.names.items() if name in keys)
        for number, cells in lines:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"line {number} has {len(cells)} cells and the header has {len(header)}; "
                    "put quotes around a prompt or a number that contains the separator"
                )
            cells += [""] * (len(header) - len(cells))
            # Downloads joined into one file repeat the header.
            if name_of(cells[key]) == titles[key]:
                if [name_of(cell) for cell in cells[: len(titles)]] != titles:
                    raise InputError(f"line {number} is another header; use one set of columns")
            elif any(map(clean, cells)):
                self.lines.append((number, cells))
            if len(self.lines) > max_rows:
                raise InputError(f"it has more than {max_rows:,} rows; use a sample of them")

    def column(self, name: str, parse: Callable[[str], T]) -> list[T]:
        """`parse` gets each cell cleaned, and refuses one with a ValueError that gives the fix."""
        index, values = self.names[name], []
        for number, cells in self.lines:
            try:
                values.append(parse(clean(cells[index])))
            except ValueError as fix:
                value = quote(cells[index])
                raise InputError(f"line {number}: {quote(name)} is {value}; {fix}") from None
        return values


def clean(cell: str) -> str:
    """Without stray spaces, or the apostrophe that stops a spreadsheet from running a formula."""
    words = unicodedata.normalize("NFC", cell).strip("\ufeff\u200b\x1a").split()
    return " ".join(words).removeprefix("'")


def quote(text: str) -> str:
    return repr(text if len(text) <= 30 else text[:27] + "...")


def _find_header(
    text: str, keys: Collection[str], name_of: Callable[[str], str], expected: str
) -> tuple[Iterator[Line], Line]:
    """The separator is the one that makes a key a cell of its own, highest up in the file."""
    found = []
    for separator in ",;\t|":
        lines = _lines(text, separator)
        try:
            for number, cells in itertools.islice(lines, MAX_TITLE_ROWS):
                if len(cells) > 1 and any(name_of(c) in keys and "\0" not in c for c in cells):
                    found.append((lines, (number, cells)))
                    break
        except InputError:
            continue
    if not found:
        raise (InputError if "\0" in text else NoHeader)(  # UTF-16 may hide a header.
            f"found no header with {expected}; add one, and save the file as CSV UTF-8"
        )
    return min(found, key=lambda candidate: candidate[1][0])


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
