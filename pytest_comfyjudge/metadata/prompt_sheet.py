"""Prompts listed in a CSV or JSON Lines file, and which of its rows names which image."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..inputs.csv_table import NoHeader, Table, clean, file_text, quote
from ..inputs.errors import file_label
from ..prompts.syntax import check_prompt, is_blank

MAX_ROWS = 1_000_000
FOLDER_SHEETS = ("metadata.csv", "metadata.jsonl")
"""The names under which a folder describes its own images, as on Hugging Face."""

# Column names in lower case, without spaces or punctuation. An earlier one is preferred.
_FILE = (
    *("filename", "filepath", "imagefilename", "imagepath", "imgpath", "path"),
    *("file", "imagefile", "image", "imagename", "img", "name"),
)
_PROMPT = ("prompt", "positiveprompt", "positive", "prompts")
_CAPTION = ("text", "caption", "description")
_EXPECTED = "a file's name and its prompt, such as `file_name,prompt`"
_JSON = re.compile(r"\s*+(\{|\[\s*+[{\]])")
_BETWEEN_OBJECTS = re.compile(r"[\s,\ufeff\x1a]*+")
_FORMULA_GUARD = re.compile(r"""(?:^|(?<=;))'(?=[\s"]*+[-=+@\uff1d\uff0b\uff0d\uff20])""")
_SEED = re.compile(r"(-?\d{1,20}|\d{1,3}(?:[., ']\d{3}){1,6})([.,]0{1,2})?")
_EXPONENT = re.compile(r"(-?\d)(?:[.,](\d+))?[eE]\+?([01]?\d)")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")

Cells = Mapping[str, object]
Parts = tuple[str, ...]


class PromptRow(NamedTuple):
    """One image's entry in a sheet."""

    line: int
    name: str
    prompt: str
    seed: int | None = None

    @property
    def file(self) -> Path:
        """Its name as a path, whichever system it was written on."""
        return Path(self.name.replace("\\", "/"))


@dataclass(frozen=True)
class PairedRows:
    """Which row belongs to which image, and what is left over."""

    rows: dict[Path, PromptRow]
    """By the image's path as it was given."""
    unpaired_rows: list[PromptRow]
    unpaired_images: list[Path]


@dataclass(frozen=True)
class PromptSheet:
    """The rows of a file that have a prompt."""

    path: Path
    rows: tuple[PromptRow, ...]

    def pair(self, images: Iterable[Path]) -> PairedRows:
        """Each image's row. A name that fits several images or prompts is an InputError."""
        try:
            return _pair(self.rows, self._index, list(images))
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    @cached_property
    def _index(self) -> "_RowIndex":
        return _RowIndex(self.rows, self.path.parent)


def sheet_in(folder: Path) -> Path | None:
    """The folder's own `metadata.csv` or `metadata.jsonl`, if it has one."""
    return next(filter(os.path.isfile, (folder / name for name in FOLDER_SHEETS)), None)


def read_folder_sheet(path: Path) -> PromptSheet | None:
    """Like `read_sheet`, but None if it has no column of prompts. It is read only once."""
    status = path.stat()
    return _read_once(path, path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(16)
def _read_once(path: Path, *_: object) -> PromptSheet | None:
    try:
        return read_sheet(path)
    except NoHeader:
        return None


def read_sheet(path: str | os.PathLike[str]) -> PromptSheet:
    """Read a table with a column for the file, one for the prompt, and perhaps `seed`.

    Raises:
        InputError: The file cannot be read. The message names the line and the fix.
    """
    with file_text(path) as text:
        is_json = _JSON.match(text) or Path(path).suffix.lower() in (".json", ".jsonl")
        records = [*(_objects(text) if is_json else _table(text))]
        if not any(name in cells for _, cells in records for name in (*_PROMPT, *_CAPTION)):
            raise NoHeader(f"no row has a prompt; it needs {_EXPECTED}")
        rows = tuple(row for line, cells in records if (row := _row(line, cells)))
        if not rows:
            raise InputError("no row has a prompt")
    return PromptSheet(Path(path), rows)


def _table(text: str) -> Iterator[tuple[int, Cells]]:
    table = Table(text, (*_PROMPT, *_CAPTION), _name, _EXPECTED, MAX_ROWS)
    _columns(table.header_line, table.names)
    for line, cells in table.lines:
        yield line, {name: _FORMULA_GUARD.sub("", cells[i]) for name, i in table.names.items()}


def _objects(text: str) -> Iterator[tuple[int, Cells]]:
    """JSON Lines, or the same objects in one list."""
    text = text.rstrip()
    if text.lstrip().startswith("["):
        text = text.replace("[", " ", 1).removesuffix("]")
    decoder = json.JSONDecoder(object_pairs_hook=list, strict=False)
    line, counted, end = 1, 0, 0
    for _ in range(MAX_ROWS + 1):
        gap = _BETWEEN_OBJECTS.match(text, end)
        if not gap or (start := gap.end()) == len(text):
            return
        line, counted = line + text.count("\n", counted, start), start
        try:
            pairs, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is too large")
            raise InputError(f"line {line} is not valid JSON ({cause})") from None
        if text[start] != "{":
            raise InputError(f"line {line} is not a JSON object with {_EXPECTED}")
        cells = {_name(key): value for key, value in pairs}
        for key, value in pairs:
            if _name(key) in (*_FILE, *_PROMPT, *_CAPTION) and value != cells[_name(key)]:
                raise InputError(f"line {line} has {quote(key)} twice; keep one")
        yield line, cells
    raise InputError(f"it has more than {MAX_ROWS:,} rows; use a sample of them")


def _name(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _columns(line: int, names: Cells) -> tuple[str, str]:
    files = [name for name in _FILE if name in names]
    prompts = [name for name in _PROMPT if name in names][:1] or [
        name for name in _CAPTION if name in names
    ]
    if not files or not prompts:
        missing = "prompt" if files else "file_name"
        raise InputError(f"line {line} has no `{missing}`; it needs {_EXPECTED}")
    if len(prompts) > 1:
        both = " and ".join(f"`{name}`" for name in prompts)
        raise InputError(f"line {line} has {both}; rename the right one to `prompt`")
    return files[0], prompts[0]


def _row(line: int, cells: Cells) -> PromptRow | None:
    """None without a prompt, so that its image is reported as having none."""
    name, prompt = (_text(line, column, cells[column]) for column in _columns(line, cells))
    if is_blank(prompt):
        return None
    try:
        prompt = check_prompt(prompt)
    except InputError as error:
        raise InputError(f"line {line}: {error}") from None
    return PromptRow(line, name.strip('"'), prompt, _seed(clean(str(cells.get("seed")))))


def _seed(cell: str) -> int | None:
    if plain := _SEED.fullmatch(cell):
        return int(re.sub("[., ']", "", plain[1]))
    # A spreadsheet rounds a long seed to 1.23E+15. That is a seed only if no digit is missing.
    short = _EXPONENT.fullmatch(cell)
    if short and len(decimals := short[2] or "") >= (places := int(short[3])):
        return int(short[1] + decimals[:places])
    return None


def _text(line: int, column: str, value: object) -> str:
    match value:
        case None:
            return ""
        case [str() as text] | (str() as text):
            if _NOT_UTF8.search(text):
                raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8")
            text = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
            return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff\u200b\x1a"))
        case int() if column in _FILE:
            return str(value)
    raise InputError(f"line {line}: `{column}` is {quote(str(value))}; write one text there")


class _Fit(IntEnum):
    """How a row's name fits an image's path, the surest way first."""

    BESIDE_SHEET = 0
    WHOLE = 1
    """It has all of the path below the images' common folder."""
    MOVED = 2
    """The same, under folders that differ, as when the sheet was made on another machine."""
    END = 3
    """It has only the end of that path."""


def _pair(rows: Sequence[PromptRow], index: "_RowIndex", images: Sequence[Path]) -> PairedRows:
    paths = {image: _parts(_absolute(image)) for image in images}
    shared = len(os.path.commonprefix([parts[:-1] for parts in paths.values()]))  # noqa: RUF071
    claims: dict[PromptRow, dict[tuple[int, int], list[Path]]] = defaultdict(
        lambda: defaultdict(list)
    )
    fitting = {}
    for image, parts in paths.items():
        for rank, found in index.fits(parts, len(parts) - shared):
            claims[found[0]][rank].append(image)
            fitting[image] = found
            break
    paired = {}
    for row, by_rank in claims.items():
        best = by_rank[min(by_rank)]
        _check_unambiguous(fitting[best[0]], list({paths[i]: i for i in best}.values()))
        paired.update(dict.fromkeys(best, row))
    used = {row for image in paired for row in fitting[image]}
    return PairedRows(
        {image: paired[image] for image in paths if image in paired},
        [row for row in rows if row not in used],
        [image for image in paths if image not in paired],
    )


class _RowIndex:
    def __init__(self, rows: Sequence[PromptRow], sheet_folder: Path) -> None:
        self._rows: dict[tuple[_Fit, Parts], list[PromptRow]] = defaultdict(list)
        self._folded: dict[tuple[_Fit, Parts], list[PromptRow]] = defaultdict(list)
        for row in rows:
            beside = _absolute(sheet_folder / row.file)
            parts = _parts(row.name)
            keys = [(_Fit.BESIDE_SHEET, _parts(beside)), (_Fit.WHOLE, parts)]
            # A row whose file is where it says does not stand for a namesake in another folder.
            if len(parts) > 1 and not os.path.exists(beside):  # noqa: PTH110
                keys += ((_Fit.MOVED, parts[start:]) for start in range(1, len(parts)))
            for fit, key in keys:
                self._rows[fit, key].append(row)
                self._folded[fit, _fold(key)].append(row)

    def fits(self, path: Parts, own: int) -> Iterator[tuple[tuple[int, int], list[PromptRow]]]:
        """Rows with their rank, the best first. The last `own` parts set the path apart."""
        lengths = range(len(path), 0, -1)
        ways = [
            (_Fit.BESIDE_SHEET, len(path)),
            *((_Fit.WHOLE, length) for length in lengths if length >= own),
            *((_Fit.MOVED, length) for length in lengths if length >= own),
            *((_Fit.END, length) for length in lengths if length < own),
        ]
        stem = (*path[:-1], Path(*path[-1:]).stem)
        for fit, length in ways:
            kind = _Fit.WHOLE if fit is _Fit.END else fit
            for spelling, parts in enumerate((path[-length:], stem[-length:])):
                if found := self._rows.get((kind, parts)):
                    yield (fit, 2 * spelling), found
                # Windows and macOS do not tell upper from lower case.
                if found := self._folded.get((kind, _fold(parts))):
                    yield (fit, 2 * spelling + 1), found


def _check_unambiguous(rows: list[PromptRow], images: list[Path]) -> None:
    first, *others = rows
    if len(images) > 1:
        one, another = (file_label(str(image)) for image in images[:2])
        raise InputError(
            f"line {first.line}: {file_label(first.name)} could be {one} or {another}; "
            "write its path, with folder and extension"
        )
    if rival := next((row for row in others if row.prompt != first.prompt), None):
        raise InputError(
            f"lines {first.line} and {rival.line} give different prompts for "
            f"{file_label(str(images[0]))}; keep one"
        )


def _absolute(path: Path) -> str:
    # Links are not followed: in a Hugging Face download, each file is a link to a nameless blob.
    return os.path.abspath(path)  # noqa: PTH100


def _parts(path: str) -> Parts:
    # macOS stores an accent apart from its letter.
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", path))
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _fold(parts: Parts) -> Parts:
    return tuple(part.casefold() for part in parts)
