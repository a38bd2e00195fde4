"""Prompts listed in a CSV or JSON Lines file, a row for each image."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..inputs.table import Table, clean, file_text, quote
from .pairing import Pairing, Row, pair
from .syntax import check_prompt, is_blank

MAX_ROWS = 1_000_000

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


@dataclass(frozen=True)
class Sheet:
    path: Path
    rows: tuple[Row, ...]

    def pair(self, images: Iterable[Path]) -> Pairing:
        """Each image's row. A name that fits several images or prompts is an InputError."""
        try:
            return pair(self.rows, list(images), self.path.parent)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None


def read_sheet(path: str | os.PathLike[str]) -> Sheet:
    """Read a table with a column for the file, one for the prompt, and perhaps `seed`."""
    with file_text(path) as text:
        is_json = _JSON.match(text) or Path(path).suffix.lower() in (".json", ".jsonl")
        records = _objects(text) if is_json else _table(text)
        rows = tuple(row for line, cells in records if (row := _row(line, cells)))
        if not rows:
            raise InputError("no row has a prompt")
    return Sheet(Path(path), rows)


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


def _row(line: int, cells: Cells) -> Row | None:
    """None without a prompt, so that the row's image counts as having found no partner."""
    name, prompt = (_text(line, column, cells[column]) for column in _columns(line, cells))
    if is_blank(prompt):
        return None
    try:
        prompt = check_prompt(prompt)
    except InputError as error:
        raise InputError(f"line {line}: {error}") from None
    return Row(line, name.strip('"'), prompt, _seed(clean(str(cells.get("seed")))))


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
