"""The baseline file: each test's scores from an approved run, and how a new run compares."""

import json
import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import digest, write_atomically
from ..core.text import one_line
from ..judges.contract import Voter
from ..pipeline.registry import BUILT_IN
from ..settings.option import flag
from .records import Change, Record

FORMAT = 1
DIGITS = 4
BATCH_SIZE = "batch size"
"""Among a record's changes, the one that is no judge's. No judge's name has a space."""
UPDATE = flag("update_baseline")
PRUNE = f"{UPDATE} {flag('prune_baseline')}"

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


def hold(
    records: Sequence[Record],
    slot: str,
    entries: Entries,
    tolerance: Mapping[str, float],
    *,
    updating: bool,
) -> list[Record]:
    """The images of one call, each with its own slot and its changes against the baseline."""
    placed = [replace(record, slot=_slot(slot, place)) for place, record in enumerate(records)]
    changes = [compare(record, entries, tolerance) for record in placed]
    if placed:
        after = (replace(placed[0], slot=_slot(slot, place)) for place in count(len(placed)))
        if missing := next(n for n, record in enumerate(after) if not _stored(record, entries)):
            old, new = len(placed) + missing, len(placed)
            changes[0][BATCH_SIZE] = Change(old=old, new=new, status="lost", tolerance=0)
    if updating:
        for change in (change for each in changes for change in each.values()):
            change["status"] = "ok"
    return [replace(record, baseline=each) for record, each in zip(placed, changes, strict=True)]


def _slot(call: str, place: int) -> str:
    """The first keeps the plain key, so that it stays tracked when a batch grows."""
    return f"{call}[{place}]" if place else call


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
        # Of a clip, the frame on which it failed may have been the worst.
        if new and (allowed is None or judge not in record.failures):
            status = _status(old, new, allowed)
            changes[judge] = Change(
                old=old["score"], new=new["score"], status=status, tolerance=allowed
            )
        elif allowed is not None and (ruined or not _left_out(record, judge)):
            status = "dropped" if ruined else "lost"
            changes[judge] = Change(old=old["score"], new=None, status=status, tolerance=allowed)
    return changes


def _left_out(record: Record, judge: str) -> bool:
    """Whether the run chose not to ask it, as with the fallback where the critic voted."""
    return judge in record.unasked if judge in record.answers else _exists(record, judge)


def _exists(record: Record, judge: str) -> bool:
    return judge in BUILT_IN or judge in record.custom


def _status(old: dict[str, Any], new: dict[str, Any], allowed: float | None) -> str:
    if allowed is None:
        return "ok"
    if old["fingerprint"] != new["fingerprint"]:
        return "outdated"
    return "dropped" if round(old["score"] - new["score"], DIGITS) > allowed else "ok"


def is_incomparable(record: Record) -> bool:
    """Whether something that the baseline holds could not be held to it."""
    return bool(_having(record, "outdated") or _having(record, "lost"))


def story(record: Record) -> str:
    """Why the baseline fails it, to follow its name."""
    causes = [_loss(record, judge) for judge in _having(record, "lost")]
    if outdated := " and ".join(_having(record, "outdated")):
        causes.append(f"the fingerprint of {outdated} has changed; run with {UPDATE}")
    told = ["cannot be compared with the baseline, as " + ", and ".join(causes)] * bool(causes)
    if dropped := ", ".join(_moved(record, judge) for judge in _having(record, "dropped")):
        told.insert(0, f"dropped below its baseline: {dropped}")
    return ", and ".join(told)


def lines(record: Record) -> Iterator[str]:
    """Each stored figure beside this run's, with its limit."""
    for judge, change in record.baseline.items():
        allowed = change["tolerance"]
        limit = "not gated" if allowed is None else f"may drop by {allowed:g}"
        yield _moved(record, judge) + f" ({limit})" * (allowed != 0)


def _having(record: Record, status: str) -> list[str]:
    return [judge for judge, change in record.baseline.items() if change["status"] == status]


def _loss(record: Record, judge: str) -> str:
    if judge == BATCH_SIZE:
        sizes = "{old} images came back as {new}".format(**record.baseline[judge])
        return f"its batch of {sizes} (if that is meant, run with {PRUNE})"
    if judge not in record.answers:
        return f"no judge is named {one_line(judge)} any more (if that is meant, run with {PRUNE})"
    cause = record.failures.get(judge) or record.details[judge]["error"]
    return f"{judge} gave no score ({one_line(cause, 200)})"


def _moved(record: Record, judge: str) -> str:
    old, new = record.baseline[judge]["old"], record.baseline[judge]["new"]
    if judge == BATCH_SIZE:
        return f"{judge} {old} -> {new}"
    if new is not None and (judge in record.checks or record.measure(judge) is None):
        return f"{judge} {'good' if old else 'bad'} -> {record.answers[judge]}"
    figure = record.about(judge).scale.figure
    return f"{one_line(judge)} {figure(old)} -> {'no score' if new is None else figure(new)}"


def key_of(record: Record, entries: Entries) -> Key:
    """Where its entry is: under its test's name, or failing that under the former one."""
    names, slot = [record.test or "", record.former_test or ""], record.slot or ""
    return next((name for name in names if slot in entries.get(name, {})), names[0]), slot


def _stored(record: Record, entries: Entries) -> dict[str, dict[str, Any]]:
    test, slot = key_of(record, entries)
    return entries.get(test, {}).get(slot, {})


def new_keys(records: Iterable[Record], entries: Entries) -> list[Key]:
    """The images with a score that the baseline lacks."""
    lacking = (record for record in _tracked(records) if not _stored(record, entries))
    return list(dict.fromkeys(key_of(record, entries) for record in lacking))


def unused_keys(records: Iterable[Record], entries: Entries, tests: Collection[str]) -> list[Key]:
    """The entries of these tests that no record was held to."""
    seen = {key_of(record, entries) for record in records}
    keys = ((test, slot) for test, slots in entries.items() if test in tests for slot in slots)
    return [key for key in keys if key not in seen]


def uncompared(records: Iterable[Record], entries: Entries) -> tuple[Counter[str], Counter[str]]:
    """By judge, the scores that only the baseline has, and those that only this run has."""
    only_stored, only_new = Counter[str](), Counter[str]()
    for record in _tracked(records):
        if stored := _stored(record, entries):
            scores = _scores(record)
            gates = {judge for judge in {*stored, *scores} if not record.about(judge).remote}
            only_stored.update(gates - scores.keys() - {*_having(record, "lost")})
            only_new.update(gates - stored.keys())
    return only_stored, only_new


def mixed_up(records: Iterable[Record], entries: Entries) -> list[str]:
    """Entries that several fixtures fall back on, where one scores too well for it to be its own.

    That one could drop a long way and still pass.
    """
    users: defaultdict[Key, list[Record]] = defaultdict(list)
    for record in records:
        users[key_of(record, entries)].append(record)
    return [
        test
        for (test, _), sharing in users.items()
        if len({record.test for record in sharing}) > 1
        and any(_rose(change) for record in sharing for change in record.baseline.values())
    ]


def _rose(change: Change) -> bool:
    new, allowed = change["new"], change["tolerance"]
    return new is not None and allowed is not None and round(new - change["old"], DIGITS) > allowed


def update(path: Path, records: Iterable[Record], prune: Iterable[Key] | None = None) -> int:
    """Merge the scores into the file as it is now, and return how many images they cover.

    Pruning removes those entries, and the scores of checks and judges that are no more.
    """
    from filelock import FileLock

    path = path.resolve()  # Writing through a symlink keeps the link.
    tracked = _tracked(records)
    # The lock is for two runs at once. It lies elsewhere so that it never gets committed.
    with FileLock(Path(tempfile.gettempdir(), f"comfyjudge-{digest(str(path))[:16]}.lock")):
        entries = read(path, may_be_missing=True)
        for record in tracked:
            stored = _stored(record, entries).items()
            kept = {j: old for j, old in stored if prune is None or _may_return(record, j)}
            entries.setdefault(record.test or "", {})[record.slot or ""] = kept | _scores(record)
        for test, slot in prune or ():
            entries.get(test, {}).pop(slot, None)
        content = {"format": FORMAT, "tests": {test: e for test, e in entries.items() if e}}
        text = json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
        write_atomically(path, text.encode(errors="backslashreplace"), durable=True)
    return len(tracked)


def _may_return(record: Record, judge: str) -> bool:
    """A voter that this run left out may be on the next one's panel."""
    is_voter = judge in record.custom or isinstance(BUILT_IN.get(judge), Voter)
    return is_voter or judge in record.answers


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
