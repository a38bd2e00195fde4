"""What a failed assertion says. Its first line alone tells the story."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from ..core.text import check_line, count, defect_line, exact_figure, figure, one_line
from ..results.records import PASSED_IN, Change, Record

MOST_ITEMS = 5
WIDTH = 96


def failure_text(records: Sequence[Record]) -> str:
    failing = sorted((record for record in records if record.failing), key=lambda r: r.ok)
    blocks = [describe(record) for record in failing[:MOST_ITEMS]]
    if len(records) > 1:
        first, newline, rest = blocks[0].partition("\n")
        blocks[0] = f"{first} ({len(failing)} of {len(records)} images failed){newline}{rest}"
    if others := failing[MOST_ITEMS:]:
        names = one_line(", ".join(record.image for record in others), 300)
        blocks.append(f"and {len(others):,} more: {names}")
    return "\n".join(blocks)


def describe(record: Record) -> str:
    """The headline, then a row for each thing known. Unusable input gets the headline alone."""
    asked = set(record.votes.values()) != {"skipped"}
    if not record.ok and not asked:
        return headline(record)
    rows = list(_rows(record, asked))
    indent = max(len(label) for label, _ in [*rows, ("aesthetic", "")]) + 4
    lines = [headline(record)]
    for label, text in rows:
        # A path is left whole, so that it can be clicked and copied.
        width = WIDTH if label != "saved as" else 10_000
        start = f"  {label}".ljust(indent)
        lines += textwrap.wrap(
            text,
            width,
            initial_indent=start,
            subsequent_indent=" " * indent,
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def headline(record: Record) -> str:
    name = one_line(record.image)
    if not record.ok:
        error = one_line(record.error or "", 2000)
        return error if error.startswith((f"{name}:", f"{name} ")) else f"{name}: {error}"
    if record.status == "drifted":
        return f"{name} {drift(record)}"
    summary = one_line(record.summary, 300)
    if _broken(record):
        return f"{name} is bad: {re.sub('^the image ', 'it ', summary)}"
    return f"{name} is {record.verdict}, {summary}"


def drift(record: Record) -> str:
    outdated = [judge for judge, c in record.baseline.items() if c["status"] == "outdated"]
    if outdated:
        return (
            f"cannot be compared with the baseline, as the fingerprint of {' and '.join(outdated)} "
            "has changed; run with --judge-update-baseline"
        )
    dropped = [(judge, c) for judge, c in record.baseline.items() if c["status"] == "dropped"]
    return "dropped below its baseline: " + ", ".join(_moved(*each) for each in dropped)


def _moved(judge: str, change: Change) -> str:
    new = "no score" if change["new"] is None else figure(judge, change["new"])
    return f"{judge} {figure(judge, change['old'])} -> {new}"


def _broken(record: Record) -> bool:
    return any(f["hard"] and not f["allowed"] for f in record.details["screen"]["findings"])


def _rows(record: Record, asked: bool) -> Iterator[tuple[str, str]]:
    if record.prompt:
        source = "" if record.prompt_source == PASSED_IN else f" (from {record.prompt_source})"
        yield "prompt", one_line(one_line(record.prompt, 300) + source)
    for finding in record.details["screen"]["findings"]:
        if not finding["allowed"]:
            permit = f" (allow={finding['name']} permits it)" if finding["hard"] else ""
            yield "screen", f"{'bad' if finding['hard'] else 'note':<6}{finding['message']}{permit}"
    if asked:
        for judge in record.votes:
            if not str(record.details[judge].get("error")).startswith("panel="):
                yield from _judge_rows(record, judge)
    else:
        yield "judges", "not asked" + (" (panel=screen)" if record.screen_only else "")
    for judge, change in record.baseline.items():
        allowed = change["tolerance"]
        limit = "not gated" if allowed is None else f"may drop by {allowed:g}"
        yield "baseline", f"{_moved(judge, change)} ({limit})"
    shown = {finding["name"] for finding in record.details["screen"]["findings"]}
    if notes := [note for note in record.notes if note not in shown]:
        yield "note", "; ".join(notes)
    if record.saved_as:
        yield "saved as", one_line(record.saved_as)


def _judge_rows(record: Record, judge: str) -> Iterator[tuple[str, str]]:
    vote, detail = record.votes[judge], record.details[judge]
    if not detail["ok"]:
        yield judge, f"{vote}: {one_line(detail['error'], 1000)}"
        return
    value, threshold = record.measure(judge), detail.get("threshold")
    threshold = threshold if isinstance(threshold, int | float) else None
    said = [] if threshold is None else [f"needs {exact_figure(judge, threshold)}"]
    # The critic's checks and defects get rows of their own, and are not repeated among its reasons.
    facts = list(_facts(record)) if judge == "llm" else []
    said += [reason for reason in detail.get("reasons", ()) if reason not in dict(facts)]
    number = "" if value is None else figure(judge, value, threshold)
    yield judge, f"{vote:<6}{number:<6} {one_line('; '.join(said), 1000)}"
    for text, label in facts:
        yield f"  {label}", one_line(text, 500)


def _facts(record: Record) -> Iterator[tuple[str, str]]:
    detail = record.details["llm"]
    checks = detail.get("checks", ())
    yield from ((check_line(check), "check") for check in checks if check["answer"] != "yes")
    if held := [check["statement"] for check in checks if check["answer"] == "yes"]:
        yield f"{len(held)} of {count(len(checks), 'check')} hold: {'; '.join(held)}", "check"
    yield from ((defect_line(defect), "defect") for defect in detail.get("defects", ()))
    if detail.get("fix"):
        yield detail["fix"], "fix"
