"""Which old image each new one is to be compared with."""

import os
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ..core.text import count
from ..results.records import Record


@dataclass(frozen=True, eq=False)
class Item:
    """One judged image of one side."""

    record: Record
    name: str
    """Its path below its set's folder, or its test and slot."""
    former_name: str
    """A looser name: without the file's suffix, or the test's name in the first release."""
    prompt: str | None
    seed: str | None

    @cached_property
    def breakage(self) -> str | None:
        """Why the screen found it broken, or None."""
        findings = self.record.details.get("screen", {}).get("findings", ())
        return next((f["message"] for f in findings if f["hard"] and not f["allowed"]), None)

    @property
    def subject(self) -> dict[str, Any]:
        """What the reference check found, if it was asked to keep a subject."""
        detail = self.record.details.get("reference", {})
        return detail if detail.get("keep") == "subject" and self.voted("reference") else {}

    @property
    def is_copy(self) -> bool:
        """Whether it is a near copy of a picture of that subject."""
        return bool(self.subject.get("near_copy"))

    def voted(self, judge: str) -> bool:
        return self.record.answers.get(judge) in ("good", "bad")


class ImagePair(NamedTuple):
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
    pairs: list[ImagePair]
    only_old: list[Item]
    only_new: list[Item]

    @property
    def losses(self) -> list[str]:
        """Why the pairing is incomplete. A few new images with no old one are only additions."""
        paired, missing, added = len(self.pairs), len(self.only_old), len(self.only_new)
        if missing:
            return [f"no new image for {missing:,} of {count(paired + missing, 'old one')}"]
        if added > paired:
            return [f"no old image for {added:,} of {count(paired + added, 'new one')}"]
        return []

    @property
    def name_clashes(self) -> list[str]:
        """A note on the names that both sides have, but with different prompts."""
        shared = {item.name for item in self.only_old} & {item.name for item in self.only_new}
        note = (
            f"Not paired: {count(len(shared), 'name')} with another prompt on each side. "
            "To pair such files in two folders, give both one prompt with --prompts."
        )
        return [note] if shared else []


# The most reliable key comes first. ComfyUI numbers files anew in every folder, so a name is weaker
# evidence than a prompt with its seed, and never pairs two images whose prompts differ.
_KEYS: tuple[Callable[[Item], Hashable], ...] = (
    lambda item: (item.name, item.prompt, item.seed),
    lambda item: item.prompt and item.seed and (item.prompt, item.seed),
    lambda item: item.name,
    lambda item: item.former_name,
)


def items(records: Sequence[Record], folder: str | None = None) -> list[Item]:
    """Name each record by its path below `folder`, or else below the folder that all share."""
    paths = [_parts(record.name) for record in records]
    files = [path[:-1] for path, r in zip(paths, records, strict=True) if r.ok and not r.test]
    root = _parts(folder) if folder else tuple(os.path.commonprefix(files))  # noqa: RUF071
    # A sheet's row that has no image is named as in the sheet, and not by its path.
    below = (path[len(root) :] if path[: len(root)] == root else path for path in paths)
    return [*map(_item, records, below)]


def pair(old: Sequence[Item], new: Sequence[Item]) -> Pairing:
    """Find each new image's partner. Images that share a key, as in a batch, pair in order."""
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
        [ImagePair(partners[item], item) for item in new if item in partners],
        [item for item in old if item not in taken],
        [item for item in new if item not in partners],
    )


def _agree(first: str | None, second: str | None) -> bool:
    return first == second or not (first and second)


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(_composed(path).replace("\\", "/")).parts


def _composed(text: str) -> str:
    """Unicode's composed form, since macOS stores an accent apart from its letter."""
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
