"""The kinds of value that a setting takes, as typed in a shell, an ini file or Python.

A parser raises ValueError with what it wanted, worded to follow "must be".
"""

import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..inputs.limits import MAX_PROMPT_CHARACTERS, SUFFIXES

MOST_STRINGS, MOST_CHARACTERS = 100, 500
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FIRST_PICTOGRAPH = "\u2190"
"""Before it lie the degree, copyright and trademark signs, which count as punctuation."""


@dataclass(frozen=True)
class Kind:
    parse: Callable[[Any, Path | None], Any]
    """Takes the value, and the folder that a relative path starts from."""
    metavar: str
    ini_type: Literal["bool", "float", "int", "linelist", "string"] = "string"


def _switch(value: object, _: Path | None) -> bool:
    word = str(value).strip().lower()
    if word not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("true or false")
    return word in ("1", "true", "yes", "on")


def _within(value: Any, low: float, high: float, wanted: str) -> float:
    try:
        parsed = float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(wanted) from None
    if isinstance(value, bool) or not (math.isfinite(parsed) and low <= parsed <= high):
        raise ValueError(wanted)
    return parsed


def number(low: float, high: float) -> Kind:
    wanted = f"a number from {low:g} to {high:,.0f}"
    return Kind(lambda value, _: _within(value, low, high, wanted), "NUMBER", "float")


def integer(low: int, high: float = math.inf) -> Kind:
    wanted = f"a whole number from {low} " + ("up" if high == math.inf else f"to {high}")

    def parse(value: object, _: Path | None) -> int:
        parsed = _within(value, low, high, wanted)
        if not parsed.is_integer():
            raise ValueError(wanted)
        return int(parsed)

    return Kind(parse, "N", "int")


def _percent(value: object, _: Path | None) -> float:
    return _within(str(value).strip().removesuffix("%"), 0, 100, "a percentage from 0 to 100")


def choice(*choices: str) -> Kind:
    def parse(value: object, _: Path | None) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return word

    return Kind(parse, "{" + ",".join(choices) + "}")


def _texts(value: object, wanted: str) -> list[str]:
    texts = sorted(value, key=str) if isinstance(value, set | frozenset) else value
    texts = [texts] if isinstance(texts, str) else texts
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise ValueError(wanted)
    return list(texts)


def names(*choices: str) -> Kind:
    wanted = f"names among {', '.join(choices)}" if choices else "names, separated by commas"

    def parse(value: object, _: Path | None) -> tuple[str, ...]:
        found = re.findall(r"[^,\s]+", ",".join(_texts(value, wanted)).lower())
        if choices and not set(found) <= set(choices):
            raise ValueError(wanted)
        return tuple(dict.fromkeys(found))

    return Kind(parse, "NAMES", "linelist")


def _statements(value: object, _: Path | None) -> tuple[str, ...]:
    wanted = f"statements that are not empty, of at most {MAX_PROMPT_CHARACTERS:,} characters"
    texts = _texts(re.split(r"\s*\n", value.strip()) if isinstance(value, str) else value, wanted)
    if not all(text.strip() for text in texts) or sum(map(len, texts)) > MAX_PROMPT_CHARACTERS:
        raise ValueError(wanted)
    return tuple(dict.fromkeys(text.strip() for text in texts))


def _phrase(value: object, folder: Path | None) -> str:
    return ", ".join(_statements(value, folder))


def _functions(value: object, _: Path | None) -> tuple[Any, ...]:
    functions = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(callable(each) and not isinstance(each, type) for each in functions):
        raise ValueError("functions that take a Sample, passed in Python")
    return functions


def _lettering(value: object, folder: Path | None) -> tuple[str, ...]:
    wanted = (
        f"at most {MOST_STRINGS} strings of up to {MOST_CHARACTERS} characters, "
        "each with a letter or a digit and without emoji"
    )
    try:
        strings = _statements(value, folder)
    except ValueError:
        raise ValueError(wanted) from None
    if len(strings) > MOST_STRINGS or not all(map(_is_readable, strings)):
        raise ValueError(wanted)
    return strings


def _is_readable(text: str) -> bool:
    """No reader reports a pictograph, so a string with one would pass without it."""
    pictographs = (c for c in text if c >= _FIRST_PICTOGRAPH and unicodedata.category(c) == "So")
    worded = re.search(r"[^\W_]|[$€£¥%&#@+]", unicodedata.normalize("NFKC", text))
    return len(text) <= MOST_CHARACTERS and bool(worded) and not any(pictographs)


def _per_judge(value: object, _: Path | None) -> dict[str, float]:
    wanted = "numbers from 0 up by judge, such as aesthetic=2,clip=0.5"
    if not isinstance(value, Mapping):
        pairs = re.split(r"[,\n]", ",".join(_texts(value, wanted)))
        value = dict(pair.partition("=")[::2] for pair in pairs if pair.strip())
    return {
        str(name).strip().lower(): _within(amount, 0, 1e12, wanted)
        for name, amount in value.items()
    }


def _text(value: object, _: Path | None) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("a name that is not empty")
    return value.strip()


def _path(value: object, folder: Path | None) -> Path:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise ValueError("a path")
    try:
        path = Path(value).expanduser()
    except RuntimeError:
        raise ValueError("a path whose home folder exists") from None
    # Not resolve(): a venv's python is a symlink, and its target is outside the venv.
    return ((folder or Path()) / path).absolute()


def _folder(value: object, folder: Path | None) -> Path:
    return _path(value.removeprefix("local-dir:") if isinstance(value, str) else value, folder)


def _model_source(value: object, folder: Path | None) -> str | Path:
    try:
        path = _folder(value, folder)
    except ValueError:
        raise ValueError("a folder, or a name on the model hub such as owner/model") from None
    # Unlike Path, os.path survives a name that is too long.
    is_name = isinstance(value, str) and _HUB_NAME.fullmatch(value) and not os.path.exists(path)  # noqa: PTH110
    return str(value) if is_name else path


def _pictures(value: object, folder: Path | None) -> object:
    """Anything that can be judged. It is read only when an image is checked against it."""
    if isinstance(value, str | os.PathLike):
        return _path(value, folder)
    # A marker's generator must serve more than one call. A file object is an iterator too.
    if isinstance(value, list | Iterator) and not hasattr(value, "read"):
        return [_pictures(each, folder) for each in value]
    return value


def _output(value: object, folder: Path | None) -> Path:
    path = _path(value, folder)
    if os.path.isdir(path):  # noqa: PTH112  Unlike Path, it survives a name that is too long.
        raise ValueError("a file rather than a folder")
    # `--json out/*.png`, with the flag taken for a switch, would overwrite the first render.
    if path.name.lower().endswith((*SUFFIXES, ".py", ".workflow.json")):
        raise ValueError("followed by the name of a file to write, which is no image or test")
    return path


def _report(value: object, folder: Path | None) -> Path:
    return STDOUT if str(value) == "-" else _output(value, folder)


STDOUT = Path("-")
"""Any other path in the settings is absolute."""
SWITCH = Kind(_switch, "", "bool")
PERCENT = Kind(_percent, "PERCENT", "float")
TEXT = Kind(_text, "NAME")
PHRASE = Kind(_phrase, "TEXT")
FUNCTIONS = Kind(_functions, "")
STATEMENTS = Kind(_statements, "STATEMENT", "linelist")
PER_JUDGE = Kind(_per_judge, "JUDGE=NUMBER,...", "linelist")
FILE = Kind(_path, "FILE")
FOLDER = Kind(_folder, "DIR")
MODEL_SOURCE = Kind(_model_source, "NAME_OR_DIR")
REFERENCES = Kind(_pictures, "PATH", "linelist")
MASKS = Kind(_pictures, "PATH")
LETTERING = Kind(_lettering, "STRING", "linelist")
OUTPUT = Kind(_output, "FILE")
REPORT = Kind(_report, "FILE")
