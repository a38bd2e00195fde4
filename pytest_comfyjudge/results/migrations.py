"""All that is needed to read what earlier releases stored, and nothing that writes it.

The first release is 1d974d3, and the second 9ba62df. `tests/released` holds files that they wrote.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from ..checks.reference.original import Original
from ..core.case import PASSED_IN
from .records import Record

KEEPS_ALPHA = "comfyjudge", "approved with its alpha"
"""The text chunk that tells an opaque approved picture from one that was flattened."""
MOST_SLOTS = 16
"""A test with more images than this has its old marks looked for in their own slots only."""
_HAD_A_THRESHOLD = ("aesthetic", "clip", "quality", "match", "reference")


def upgraded_record(row: Mapping[str, Any]) -> Record:
    """One of a JSON file's `results`, whichever release wrote it.

    The first did not list a user's judges. Of those that took the name of a judge with a
    threshold, only they give a verdict in their details.
    """
    if "custom" in row:
        return Record.from_json(row)
    own = [j for j in row["votes"] if j in _HAD_A_THRESHOLD and "verdict" in row["details"][j]]
    return Record.from_json({**row, "custom": own})


def upgraded_picture(approved: Original, path: Path) -> Original:
    """The second release stored every approved picture on white, and with no text chunk."""
    if approved.rgba:
        return approved
    with path.open("rb") as file:
        marked = "\0".join(KEEPS_ALPHA).encode() in file.read(1024)
    return replace(approved, flattened=not marked)


def former_fixture_name(scope: str, fixture: str, parameters: Sequence[str]) -> str:
    """A shared fixture's name in the first release's baselines, results and marks.

    It did not say where the fixture is defined, nor which test gave it a parameter.
    """
    instance = f"[{'-'.join(parameters)}]" if parameters else ""
    return f"{scope}::<fixture {fixture}{instance}>".removeprefix("::")


def old_mark_keys(records: Sequence[Record]) -> list[list[str]]:
    """For each record, where a browser may hold its mark from a released report, in order."""
    by_test: defaultdict[str | None, list[Record]] = defaultdict(list)
    for record in records:
        by_test[record.test].append(record)
    second = _second_keys(records)
    return [second[n] + _first_keys(each, by_test[each.test]) for n, each in enumerate(records)]


def _second_keys(records: Sequence[Record]) -> dict[int, list[str]]:
    """The second release wrote a mark twice: by picture and name, and by picture alone."""

    def name(index: int) -> tuple[str, str]:
        return records[index].test or "", re.sub(r"\[\d+\]$", "", records[index].name)

    copies: defaultdict[object, list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        copies[_shown(record)].append(index)
    keys = {}
    for picture, indexes in copies.items():
        seen = Counter[object]()
        for rank, index in enumerate(sorted(indexes, key=name)):
            seen[name(index)] += 1
            named = _mark_key(picture, name(index), seen[name(index)])
            alone = _mark_key(picture, rank, len(indexes))
            # A correction that was made under another name reached only the second.
            keys[index] = [named, alone] if len(indexes) > 1 else [alone, named]
    return keys


def _first_keys(record: Record, same_test: Sequence[Record]) -> list[str]:
    """The first release filed a mark by test, slot, prompt and the frame shown."""
    others = same_test if len(same_test) <= MOST_SLOTS else []
    # It may have stood where another picture stands now. An identical one's slot is that one's own.
    slots = [record.slot, *(other.slot for other in others if _shown(other) != _shown(record))]
    frames = [record.pixels or record.name, *record.frame_pixels]  # Any may have been the worst.
    places = dict.fromkeys(product(slots, _first_prompts(record), frames))
    return [_mark_key(record.former_test or record.test, *facts) for facts in places]


def _first_prompts(record: Record) -> list[str | None]:
    """From some files that release read nothing, or the first part alone, or UTF-8 as Latin-1."""
    prompt = record.prompt
    if not prompt or record.prompt_source == PASSED_IN:
        return [prompt]
    garbled = prompt.encode(errors="replace").decode("latin-1")
    return [prompt, None, prompt.partition("\n")[0], garbled]


def _shown(record: Record) -> tuple[str | None, str]:
    return record.prompt, record.content or record.name


def _mark_key(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:20]
