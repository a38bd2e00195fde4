"""Approved pictures: their names, and the reference that `assert_looks_like` finds for an image."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..checks.reference import look_change
from ..checks.reference.original import Finder, Original
from ..core.case import Case, Picture
from ..core.errors import InputError, JudgeError
from ..core.files import digest
from ..core.text import nearby
from ..judges.contract import Store
from ..settings.table import Settings
from .migrations import KEEPS_ALPHA, upgraded_picture

FOLDER = "approved"
LONGEST_PART = 60
_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z][a-z0-9_-]*(\[[a-z0-9_-]+\])?")


def folder_of(collector: Path) -> Path:
    """The folder of approved pictures for a test file, or for a package's or session's fixture."""
    return collector / FOLDER if collector.is_dir() else collector.parent / FOLDER / collector.stem


def file_part(text: str) -> str:
    """Turn text into part of a file's name: no dots, valid on Windows, and unique in any case."""
    if _PLAIN.fullmatch(text) and len(text) <= LONGEST_PART:
        return text
    readable = re.sub(r"[^A-Za-z0-9_\[\]]+", "-", text)[:LONGEST_PART].strip("-")
    return f"{readable}~{digest(text)[:8]}"


def stem_of(owner: str) -> str:
    """The prefix of all the pictures' names for the test with this id."""
    return file_part(owner.partition("::")[2] or owner)


class Update(NamedTuple):
    path: Path
    png: bytes
    change: str | None
    """How it differs from the picture that it replaces. None for a new one."""


@dataclass
class Approved(Finder):
    """The approved pictures of one call, in `folder`, with names that begin with `stem`."""

    folder: Path
    stem: str
    settings: Settings
    command: str
    """The command line that approves them, for messages."""
    used: list[Path] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    """Under `approve`, what is to be stored if the call's images are good."""

    def find(
        self, case: Case, place: tuple[int, int], read: Callable[[Path], Original], cache: Store
    ) -> list[Original]:
        paths = [self._path(case, place, picture) for picture in case.pictures]
        self.used += paths
        if any(map(self.settings.blocks, case.findings)):
            return []
        found = []
        for picture, path in zip(case.pictures, paths, strict=True):
            if self.settings.approve:
                self._review(picture, path, read, cache)
                original = Original(**vars(picture), name=str(nearby(path)))
            elif path.exists():
                original = upgraded_picture(read(path), path)
            else:
                raise InputError(
                    f"nothing is approved as {nearby(path)}; "
                    f"if the image is right, run: {self.command}"
                )
            found.append(replace(original, approved=True, paths=[path]))
        return found

    def _path(self, case: Case, place: tuple[int, int], picture: Picture) -> Path:
        # With the totals in the name, a batch or a clip cannot shrink unnoticed.
        index, total = place
        item = f".image={index + 1}of{total}" * (total > 1)
        frame = f".frame={picture.index + 1}of{case.frame_count}" * (case.frame_count > 1)
        return self.folder / f"{self.stem}{item}{frame}.png"

    def _review(
        self, picture: Picture, path: Path, read: Callable[[Path], Original], cache: Store
    ) -> None:
        """Queue an update, unless the old picture would still pass: noise must not rewrite it."""
        description = None
        if path.exists():
            try:
                old = replace(upgraded_picture(read(path), path), approved=True)
                change = look_change(picture, old, self.settings, cache)
                if not change and not (old.flattened and picture.rgba):
                    return
                description = change.description if change else "it now keeps its transparency"
            except (InputError, JudgeError):
                description = "it could not be compared with the old one"
        self.updates.append(Update(path, _png(picture), description))


def _png(picture: Picture) -> bytes:
    from PIL.PngImagePlugin import PngInfo

    file, notes = io.BytesIO(), PngInfo()
    notes.add_text(*KEEPS_ALPHA)
    (picture.rgba or picture.pixels)().save(file, "PNG", pnginfo=notes)
    return file.getvalue()
