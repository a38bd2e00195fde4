"""Which old image each new one is to be compared with."""

import os
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from ..records import Record


@dataclass(frozen=True, eq=False)
class Item:
    record: Record
    name: str
    """Its path below its set's folder, or its test and slot."""
    former_name: str
    """As the first release would have it, and without a file's suffix."""
    prompt: str | None
    seed: str | None

    @property
    def breakage(self) -> str | None:
        """What the screen found, if that kept it from the judges."""
        findings = self.record.details.get("screen", {}).get("findings", ())
        return next((f["message"] for f in findings if f["hard"] and not f["allowed"]), None)


class Pair(NamedTuple):
    old: Item
    new: Item

    @property
    def name(self) -> str:
        same = self.old.name == self.new.name
        return self.new.name if same else f"{self.old.name} -> {self.new.name}"

    @property
    def prompt(self) -> str | None:
        return self.new.prompt or self.old.prompt


class Pairing(NamedTuple):
    pairs: list[Pair]
    only_old: list[Item]
    only_new: list[Item]


# The surest first. ComfyUI numbers files anew in every folder, so a name is weaker evidence than a
# prompt with its seed, and no evidence at all against another prompt.
_KEYS: tuple[Callable[[Item], Hashable], ...] = (
    lambda item: (item.name, item.prompt, item.seed),
    lambda item: item.prompt and item.seed and (item.prompt, item.seed),
    lambda item: item.name,
    lambda item: item.former_name,
)


def items(records: Sequence[Record], folder: str | None = None) -> list[Item]:
    """`folder` is where they were found. In a results file, it is the one that all share."""
    paths = [_parts(record.name) for record in records]
    files = [path[:-1] for path, record in zip(paths, records, strict=True) if not record.test]
    shared = len(_parts(folder) if folder else os.path.commonprefix(files))  # noqa: RUF071
    return [_item(record, path[shared:]) for record, path in zip(records, paths, strict=True)]


def pair(old: Sequence[Item], new: Sequence[Item]) -> Pairing:
    """Images that share a key, as a batch shares its seed, are paired in order."""
    partners: dict[Item, Item] = {}
    taken: set[Item] = set()
    for key in _KEYS:
        waiting: dict[Hashable, deque[Item]] = defaultdict(deque)
        for item in old:
            if item not in taken and key(item):
                waiting[key(item)].append(item)
        for item in new:
            queue = waiting[key(item)]
            if item not in partners and queue and _agree(queue[0].prompt, item.prompt):
                partners[item] = queue.popleft()
                taken.add(partners[item])
    return Pairing(
        [Pair(partners[item], item) for item in new if item in partners],
        [item for item in old if item not in taken],
        [item for item in new if item not in partners],
    )


def _agree(first: str | None, second: str | None) -> bool:
    return first == second or not (first and second)


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(_composed(path).replace("\\", "/")).parts


def _composed(text: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)


def _item(record: Record, path: Sequence[str]) -> Item:
    if record.test:
        place = record.slot or record.name
        name, former = f"{record.test} {place}", f"{record.former_test or record.test} {place}"
    else:
        name = "/".join(path)
        former = re.sub(r"\.\w+$", "", name)
    seed = record.origin.get("seed")
    prompt = " ".join(_composed(record.prompt or "").split()) or None
    return Item(
        record, name, former, prompt, None if seed is None else str(seed).removesuffix(".0")
    )
