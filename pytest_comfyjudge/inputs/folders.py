"""Finding the pictures and clips in a folder."""

import os
from pathlib import Path

from ..core.errors import InputError
from ..core.suffixes import is_media_name
from .messages import cause, file_label


def find_images(folder: Path) -> list[Path]:
    """The pictures and clips in a folder and below it, those in unreadable formats included.

    Hidden files and folders are left out. Links are followed, and a file that can be reached in
    several ways is listed once: by its own name if that is in the folder.
    """
    root = Path(os.path.realpath(folder))
    # A link to a folder above this one is a loop too, and could lead through the whole disk.
    searched = set(map(str, root.parents))
    found: dict[str, Path] = {}
    plain, linked = [os.fspath(folder)], list[str]()
    while plain or linked:
        path = plain.pop() if plain else linked.pop(0)
        real = os.path.realpath(path)
        if not os.path.isdir(path) and path != os.fspath(folder):  # noqa: PTH112
            if is_media_name(path):
                found.setdefault(real, Path(path))
        elif real not in searched:
            searched.add(real)
            for entry in _entries(path):
                if entry.is_symlink():
                    linked.append(entry.path)
                elif entry.is_dir():
                    plain.append(entry.path)
                elif is_media_name(entry.name):
                    found.setdefault(os.path.join(real, entry.name), Path(entry))  # noqa: PTH118
    return sorted(found.values())


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            shown = [entry for entry in entries if not entry.name.startswith(".")]
    except OSError as error:
        # Passing over a folder in silence would leave its images unjudged.
        message = f"{file_label(folder)}: the folder cannot be read ({cause(error)})"
        raise InputError(message) from None
    return sorted(shown, key=lambda entry: entry.name)
