"""The names under which a browser stores each image's mark."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from ...core.case import PASSED_IN
from ...results.records import Record

MOST_SLOTS = 16
"""A test with more images than this has its old marks looked for in their own slots only."""


class Keys(NamedTuple):
    own: list[str]
    """By name, and by picture alone for when the name changes. A mark is written under both."""
    old: list[str]
    """Where the first release's reports store it: by test, slot, prompt and the frame shown."""


def mark_keys(records: Sequence[Record]) -> list[Keys]:
    """A mark follows its picture and prompt. Identical pictures are told apart by their names."""
    copies: dict[object, list[int]] = defaultdict(list)
    by_test: dict[str | None, list[Record]] = defaultdict(list)
    for index, record in enumerate(records):
        copies[_picture(record)].append(index)
        by_test[record.test].append(record)
    keys = {}
    for picture, indexes in copies.items():
        seen: Counter[object] = Counter()
        for rank, index in enumerate(sorted(indexes, key=lambda i: _name(records[i]))):
            record = records[index]
            seen[name := _name(record)] += 1
            own = [_hash(picture, name, seen[name]), _hash(picture, rank, len(indexes))]
            keys[index] = Keys(own, _old_keys(record, by_test[record.test]))
    return [keys[index] for index in range(len(records))]


def _picture(record: Record) -> tuple[str | None, str]:
    return record.prompt, record.content or record.name


def _name(record: Record) -> tuple[str, str]:
    """Without its place in a batch, which a change of order would give to another picture."""
    return record.test or "", re.sub(r"\[\d+\]$", "", record.name)


def _old_keys(record: Record, same_test: Sequence[Record]) -> list[str]:
    others = same_test if len(same_test) <= MOST_SLOTS else []
    # It may have stood where another picture stands now. An identical one's slot is that one's own.
    slots = [record.slot, *(other.slot for other in others if _picture(other) != _picture(record))]
    frames = [record.pixels or record.name, *record.frame_pixels]  # Any may have been the worst.
    prompts = _old_prompts(record)
    test = record.former_test or record.test
    return [_hash(test, *facts) for facts in dict.fromkeys(product(slots, prompts, frames))]


def _old_prompts(record: Record) -> list[str | None]:
    """From some files that release read nothing, or the first part alone, or UTF-8 as Latin-1."""
    prompt = record.prompt
    if not prompt or record.prompt_source == PASSED_IN:
        return [prompt]
    garbled = prompt.encode(errors="replace").decode("latin-1")
    return [prompt, None, prompt.partition("\n")[0], garbled]


def _hash(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:20]
