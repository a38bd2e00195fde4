"""Which row of a sheet names which image."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..inputs.messages import file_label

Parts = tuple[str, ...]


class Row(NamedTuple):
    line: int
    name: str
    prompt: str
    seed: int | None = None


@dataclass(frozen=True)
class Pairing:
    rows: dict[Path, Row]
    """By the image's path as it was given."""
    unpaired_rows: list[Row]
    unpaired_images: list[Path]


class _Fit(IntEnum):
    """How a row's name fits an image's path, the surest way first."""

    BESIDE_SHEET = 0
    WHOLE = 1
    """It has all of the path below the images' common folder."""
    MOVED = 2
    """The same, under folders that differ, as when the sheet was made on another machine."""
    END = 3
    """It has only the end of that path."""


def pair(rows: Sequence[Row], images: Sequence[Path], sheet_folder: Path) -> Pairing:
    index = _Index(rows, sheet_folder)
    paths = {image: _parts(_absolute(image)) for image in images}
    shared = len(os.path.commonprefix([parts[:-1] for parts in paths.values()]))  # noqa: RUF071
    claims: dict[Row, dict[tuple[int, int], list[Path]]] = defaultdict(lambda: defaultdict(list))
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
    return Pairing(
        {image: paired[image] for image in paths if image in paired},
        [row for row in rows if row not in used],
        [image for image in paths if image not in paired],
    )


class _Index:
    def __init__(self, rows: Sequence[Row], sheet_folder: Path) -> None:
        self._rows: dict[tuple[_Fit, Parts], list[Row]] = defaultdict(list)
        self._folded: dict[tuple[_Fit, Parts], list[Row]] = defaultdict(list)
        for row in rows:
            beside = _absolute(sheet_folder / row.name.replace("\\", "/"))
            parts = _parts(row.name)
            keys = [(_Fit.BESIDE_SHEET, _parts(beside)), (_Fit.WHOLE, parts)]
            # A row whose file is where it says does not stand for a namesake in another folder.
            if len(parts) > 1 and not os.path.exists(beside):  # noqa: PTH110
                keys += ((_Fit.MOVED, parts[start:]) for start in range(1, len(parts)))
            for fit, key in keys:
                self._rows[fit, key].append(row)
                self._folded[fit, _fold(key)].append(row)

    def fits(self, path: Parts, own: int) -> Iterator[tuple[tuple[int, int], list[Row]]]:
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


def _check_unambiguous(rows: list[Row], images: list[Path]) -> None:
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
