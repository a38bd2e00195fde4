"""The best of a ranking, and copies of them."""

import filecmp
import itertools
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.thumbprint import near_copies
from .records import Record


def pick(
    ranked: Sequence[Record], top: int, per_prompt: bool, distinct: bool
) -> tuple[list[Record], list[str]]:
    """The first `top`, and the names of the near duplicates that were passed over.

    An image that is unjudged, broken or false to a check is never picked.
    """
    sound = [r for r in ranked if r or r.decided_by in ("vote", "veto")]
    looks = [record.thumbprint or "" for record in sound]
    groups: defaultdict[str, list[int]] = defaultdict(list)
    twins = []
    for place, record in enumerate(sound):
        group = groups[" ".join((record.prompt or "").split()) if per_prompt else ""]
        if len(group) == top:
            continue
        if distinct and near_copies(looks[place], [looks[each] for each in group]):
            twins.append(record.name)
        else:
            group.append(place)
    return [sound[place] for group in groups.values() for place in group], twins


def copy_into(folder: Path, files: Iterable[Path]) -> int:
    """Copy each file that is not there yet, and count them. A taken name gets a number."""
    folder.mkdir(parents=True, exist_ok=True)
    return sum(_copy(file, folder) for file in files)


def _copy(file: Path, folder: Path) -> bool:
    numbered = (f"{file.stem}-{number}{file.suffix}" for number in itertools.count(2))
    target = folder / file.name
    while True:
        try:
            target.touch(exist_ok=False)  # Claims the name, also against another run.
            break
        except FileExistsError:
            if target.is_file() and filecmp.cmp(file, target, shallow=False):
                return False
            target = folder / next(numbered)
    try:
        shutil.copy2(file, target)
    except BaseException:
        target.unlink()
        raise
    return True
