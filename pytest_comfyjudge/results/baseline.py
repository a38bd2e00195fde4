"""The baseline file: each test's scores from an approved run, and how a new run compares."""

import json
import math
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import write_atomically
from ..core.hashing import digest
from .records import Change, Record

FORMAT = 1
DIGITS = 4

Entries = dict[str, dict[str, dict[str, dict[str, Any]]]]
"""By test, slot and judge: `score`, `fingerprint`, and the `vote` of one with no score."""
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
    scores = _scores(record)
    # With no score at all, the worst regression of all would otherwise pass.
    ruined = record.outcome != "good" and not scores
    changes: dict[str, Change] = {}
    for judge, old in _stored(record, entries).items():
        about, new = record.about(judge), scores.get(judge)
        allowed = tolerance.get(judge, about.scale.tolerance)
        if "vote" in old and not about.remote:
            allowed, new = 0.0, new and _vote(record, judge)
        if new:
            status = _status(old, new, allowed)
            changes[judge] = Change(
                old=old["score"], new=new["score"], status=status, tolerance=allowed
            )
        elif ruined and allowed is not None:
            changes[judge] = Change(old=old["score"], new=None, status="dropped", tolerance=allowed)
    return changes


def _key(record: Record, entries: Entries) -> Key:
    """Where its entry is: under its test's name, or failing that under the former one."""
    names, slot = [record.test or "", record.former_test or ""], record.slot or ""
    return next((name for name in names if slot in entries.get(name, {})), names[0]), slot


def _stored(record: Record, entries: Entries) -> dict[str, dict[str, Any]]:
    test, slot = _key(record, entries)
    return entries.get(test, {}).get(slot, {})


def _status(old: dict[str, Any], new: dict[str, Any], allowed: float | None) -> str:
    if allowed is None:
        return "ok"
    if old["fingerprint"] != new["fingerprint"]:
        return "outdated"
    return "dropped" if round(old["score"] - new["score"], DIGITS) > allowed else "ok"


def new_keys(records: Iterable[Record], entries: Entries) -> list[Key]:
    """The images with a score that the baseline lacks."""
    lacking = (r for r in _tracked(records) if _scores(r).keys() - _stored(r, entries).keys())
    return list(dict.fromkeys(_key(record, entries) for record in lacking))


def stale_keys(records: Sequence[Record], entries: Entries, finished: Collection[str]) -> list[Key]:
    """The entries that `finished` tests, which passed or no longer exist, did not produce."""
    seen = {_key(record, entries) for record in records}
    renamed = {record.former_test for record in records}
    return [
        (test, slot)
        for test, slots in entries.items()
        for slot in slots
        if (test in finished or test in renamed) and (test, slot) not in seen
    ]


def mixed_up(records: Iterable[Record], entries: Entries) -> list[str]:
    """Entries that several fixtures fall back on, where one scores too well for it to be its own.

    That one could drop a long way and still pass.
    """
    users: defaultdict[Key, list[Record]] = defaultdict(list)
    for record in records:
        users[_key(record, entries)].append(record)
    return [
        test
        for (test, _), sharing in users.items()
        if len({record.test for record in sharing}) > 1
        and any(_rose(change) for record in sharing for change in record.baseline.values())
    ]


def _rose(change: Change) -> bool:
    new, allowed = change["new"], change["tolerance"]
    return new is not None and allowed is not None and round(new - change["old"], DIGITS) > allowed


def update(path: Path, records: Iterable[Record], remove: Iterable[Key] = ()) -> int:
    """Merge the scores into the file as it is now, and return how many images they cover."""
    from filelock import FileLock

    path = path.resolve()  # Writing through a symlink keeps the link.
    tracked = _tracked(records)
    # The lock is for two runs at once. It lies elsewhere so that it never gets committed.
    with FileLock(Path(tempfile.gettempdir(), f"comfyjudge-{digest(str(path))[:16]}.lock")):
        entries = read(path, may_be_missing=True)
        for record in tracked:
            merged = _stored(record, entries) | _scores(record)
            entries.setdefault(record.test or "", {})[record.slot or ""] = merged
        for test, slot in remove:
            entries.get(test, {}).pop(slot, None)
        content = {"format": FORMAT, "tests": {test: e for test, e in entries.items() if e}}
        text = json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
        write_atomically(path, text.encode(errors="backslashreplace"), durable=True)
    return len(tracked)


def _tracked(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.test and record.slot and _scores(record)]


def _scores(record: Record) -> dict[str, dict[str, Any]]:
    """Only judges that answered have an entry, so a failed one overwrites nothing."""
    scores = {}
    for judge, answer in record.answers.items():
        if answer in ("good", "bad"):
            score = None if judge in record.checks else record.measure(judge)
            scores[judge] = _vote(record, judge) if score is None else _entry(record, judge, score)
    return scores


def _vote(record: Record, judge: str) -> dict[str, Any]:
    vote = record.answers[judge]
    return _entry(record, judge, 10.0 * (vote == "good")) | {"vote": vote}


def _entry(record: Record, judge: str, score: float) -> dict[str, Any]:
    """A check states a fact, which is the same fact whichever model finds it."""
    fingerprint = None if judge in record.checks else record.details[judge].get("fingerprint")
    return {"score": round(score, DIGITS), "fingerprint": fingerprint}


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
