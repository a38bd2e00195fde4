"""The baseline file: each test's scores from an approved run, and how a new run compares."""

import json
import math
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import write_atomically
from ..core.hashing import digest
from .records import Change, Record

FORMAT = 1
DIGITS = 4

Entries = dict[str, dict[str, dict[str, dict[str, Any]]]]
"""By test, slot and judge: `score` and `fingerprint`."""
Key = tuple[str, str]
"""A test and a slot."""


def read(path: Path, *, may_be_missing: bool) -> Entries:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except FileNotFoundError:
        if may_be_missing:
            return {}
        raise InputError(
            f"the baseline {path} does not exist; create it with --judge-update-baseline"
        ) from None
    except OSError as error:
        raise InputError(f"the baseline {path} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise _damaged(path, str(error)) from None

    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is int and version > FORMAT:
        raise InputError(
            f"the baseline {path} has format {version}, which is newer than this release reads; "
            "upgrade pytest-comfyjudge"
        )
    if version != FORMAT or not isinstance(content.get("tests"), dict):
        raise _damaged(path, f'it needs "format": {FORMAT} and "tests"')
    entries: Entries = content["tests"]
    for test, slots in entries.items():
        if not _well_formed(slots):
            raise _damaged(path, f"the entry for {test} does not hold scores and fingerprints")
    return entries


def compare(record: Record, entries: Entries, tolerance: Mapping[str, float]) -> dict[str, Change]:
    """Each score against the stored one. A judge with no tolerance is reported and not gated."""
    stored = entries.get(record.test or "", {}).get(record.slot or "", {})
    scores = _scores(record)
    # With no score at all, the worst regression of all would otherwise pass.
    ruined = record.outcome != "good" and not record.voters
    changes: dict[str, Change] = {}
    for judge, old in stored.items():
        allowed, new = tolerance.get(judge, record.about(judge).scale.tolerance), scores.get(judge)
        if new:
            status = _status(old, new, allowed)
            changes[judge] = Change(
                old=old["score"], new=new["score"], status=status, tolerance=allowed
            )
        elif ruined and allowed is not None:
            changes[judge] = Change(old=old["score"], new=None, status="dropped", tolerance=allowed)
    return changes


def _status(old: dict[str, Any], new: dict[str, Any], allowed: float | None) -> str:
    if allowed is None:
        return "ok"
    if old["fingerprint"] != new["fingerprint"]:
        return "outdated"
    return "dropped" if round(old["score"] - new["score"], DIGITS) > allowed else "ok"


def new_keys(records: Iterable[Record], entries: Entries) -> list[Key]:
    """The images with a score that the baseline lacks."""
    return list(
        dict.fromkeys(
            (test, slot)
            for test, slot, scores in _tracked(records)
            if not scores.keys() <= entries.get(test, {}).get(slot, {}).keys()
        )
    )


def stale_keys(records: Iterable[Record], entries: Entries, finished: Collection[str]) -> list[Key]:
    """The entries that `finished` tests, which passed or no longer exist, did not produce."""
    seen = {(record.test, record.slot) for record in records}
    return [
        (test, slot)
        for test, slots in entries.items()
        for slot in slots
        if test in finished and (test, slot) not in seen
    ]


def update(path: Path, records: Iterable[Record], remove: Iterable[Key] = ()) -> int:
    """Merge the scores into the file as it is now, and return how many images they cover."""
    from filelock import FileLock

    path = path.resolve()  # Writing through a symlink keeps the link.
    tracked = list(_tracked(records))
    # The lock is for two runs at once. It lies elsewhere so that it never gets committed.
    with FileLock(Path(tempfile.gettempdir(), f"comfyjudge-{digest(str(path))[:16]}.lock")):
        entries = read(path, may_be_missing=True)
        for test, slot, scores in tracked:
            entries.setdefault(test, {}).setdefault(slot, {}).update(scores)
        for test, slot in remove:
            entries.get(test, {}).pop(slot, None)
        content = {"format": FORMAT, "tests": {test: e for test, e in entries.items() if e}}
        text = json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
        write_atomically(path, text.encode(errors="backslashreplace"), durable=True)
    return len(tracked)


def _tracked(records: Iterable[Record]) -> Iterator[tuple[str, str, dict[str, dict[str, Any]]]]:
    for record in records:
        if record.test and record.slot and (scores := _scores(record)):
            yield record.test, record.slot, scores


def _scores(record: Record) -> dict[str, dict[str, Any]]:
    """Only judges that voted have a score, so a failed one overwrites nothing."""
    return {
        judge: {
            "score": round(score, DIGITS),
            "fingerprint": record.details[judge].get("fingerprint"),
        }
        for judge in record.votes
        if (score := record.measure(judge)) is not None
    }


def _well_formed(slots: Any) -> bool:
    try:
        return all(
            math.isfinite(entry["score"]) and "fingerprint" in entry
            for judges in slots.values()
            for entry in judges.values()
        )
    except (AttributeError, KeyError, TypeError, OverflowError):
        return False


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge that kept both sides leaves two entries for a test; either may be right."""
    merged: dict[str, Any] = {}
    for key, value in pairs:
        if key in merged and merged[key] != value:
            raise ValueError(f"{key!r} appears twice with different values")
        merged[key] = value
    return merged


def _damaged(path: Path, why: str) -> InputError:
    return InputError(
        f"the baseline {path} is damaged ({why}); restore it, or delete it and update"
    )
