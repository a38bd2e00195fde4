"""What a failed assertion says. Its first line alone tells the story."""

import textwrap
from collections.abc import Iterator, Sequence

from ..core.case import PASSED_IN
from ..core.errors import BadImage, CouldNotJudge
from ..core.opinion import VAGUE
from ..core.text import inert, one_line
from ..core.verdict import Verdict
from ..results import baseline
from ..results.records import Record
from ..settings.table import Settings

MOST_ITEMS = 5
MOST_ADVICE = 3
WIDTH = 96
_LEAST_INDENT = 13


def failure(
    records: Sequence[Record], settings: Settings, verdict: Verdict | None = None
) -> Exception | None:
    """What an assertion on these records raises."""
    outage = not all(record.ok for record in records)
    if not outage and settings.report_only:
        return None
    if outage or any(map(baseline.is_incomparable, records)):
        return CouldNotJudge(failure_text(records), verdict)
    if any(record.failing for record in records):
        return BadImage(failure_text(records), verdict)
    return None


def failure_text(records: Sequence[Record]) -> str:
    failing = sorted((record for record in records if record.failing), key=lambda r: r.ok)
    blocks = [describe(record) for record in failing[:MOST_ITEMS]]
    if len(records) > 1:
        first, newline, rest = blocks[0].partition("\n")
        blocks[0] = f"{first} ({len(failing)} of {len(records)} images failed){newline}{rest}"
    if others := failing[MOST_ITEMS:]:
        names = one_line(", ".join(record.name for record in others), 300)
        blocks.append(f"and {len(others):,} more: {names}")
    return "\n".join(blocks)


def describe(record: Record) -> str:
    """The headline, then a row for each thing known. Unusable input gets the headline alone."""
    if not (rows := explanation(record)):
        return inert(headline(record))
    indent = max(_LEAST_INDENT, *(len(label) + 4 for label, _ in rows))
    lines = [headline(record)]
    for label, text in rows:
        # A path is left whole, so that it can be clicked and copied.
        lines += textwrap.wrap(
            text,
            WIDTH if label.strip() not in ("saved as", "file") else 10_000,
            initial_indent=f"  {label}".ljust(indent),
            subsequent_indent=" " * indent,
            break_on_hyphens=False,
        )
    return inert("\n".join(lines))


def explanation(record: Record) -> list[tuple[str, str]]:
    """A label and a text for each thing known about the image. Unusable input has none."""
    asked = set(record.answers.values()) != {"skipped"}
    return list(_rows(record, asked)) if record.ok or asked else []


def headline(record: Record) -> str:
    name = one_line(record.name)
    if not record.ok:
        error = one_line(record.error or "", 2000)
        return error if error.startswith((f"{name}:", f"{name} ")) else f"{name}: {error}"
    if record.status == "drifted":
        return f"{name} {baseline.story(record)}"
    summary = one_line(record.summary, 300)
    if not record and record.decided_by == "screen":
        return f"{name} is bad: {summary.replace('the image ', 'it ', 1)}"
    return f"{name} is {record.verdict}, {summary}"


def _rows(record: Record, asked: bool) -> Iterator[tuple[str, str]]:
    if record.prompt:
        source = "" if record.prompt_source == PASSED_IN else f" (from {record.prompt_source})"
        yield "prompt", one_line(one_line(record.prompt, 300) + source)
    if record.origin:
        facts = (k.replace("_", " ") + f" {v}" * (v is not True) for k, v in record.origin.items())
        yield "made by", one_line(", ".join(facts), 300)
    for finding in record.details["screen"]["findings"]:
        if not finding["allowed"]:
            permit = f" (allow={finding['name']} permits it)" if finding["hard"] else ""
            yield "screen", f"{'bad' if finding['hard'] else 'note':<6}{finding['message']}{permit}"
    if asked:
        for judge in record.answers:
            if record.stand_ins[:1] == (judge,):
                yield "", f"{' and '.join(record.stand_ins)} are its fallback"
            if record.unasked.get(judge) != "panel":
                yield from _judge_rows(record, judge)
    else:
        yield "judges", "not asked" + (" (panel=screen)" if record.screen_only else "")
    for rule, result, why in record.trace:  # The headline and the checks' rows have the others.
        if rule in ("vote", "veto", "answered") and why not in record.summary:
            yield rule, f"{result:<5} {one_line(why)}"
    yield from (("baseline", line) for line in baseline.lines(record))
    shown = {finding["name"] for finding in record.details["screen"]["findings"]}
    if notes := [note for note in record.notes if note not in shown]:
        yield "note", one_line("; ".join(notes))
    for suggestion in _suggestions(record):
        yield "try", one_line(suggestion.removeprefix("try "), 500)
    if record.saved_as:
        yield "saved as", one_line(record.saved_as)


def _judge_rows(record: Record, judge: str) -> Iterator[tuple[str, str]]:
    vote, detail, about = record.answers[judge], record.details[judge], record.about(judge)
    if record.excuses(judge):
        yield judge, "no key"
        return
    if not detail["ok"]:
        yield judge, f"{vote}: {one_line(detail['error'], 1000)}"
        return
    threshold, facts = record.threshold(judge), list(about.explain(detail))
    said = [] if threshold is None else [f"needs {about.scale.exact_figure(threshold)}"]
    explained = {text for _, text in facts}
    said += [reason for reason in detail.get("reasons", ()) if reason not in explained]
    yield judge, f"{vote:<6}{record.figure(judge) or '':<6} {one_line('; '.join(said), 1000)}"
    for label, text in facts:
        if text not in _suggestions(record):
            yield f"  {label}", one_line(text, 500)


def _suggestions(record: Record) -> list[str]:
    """Where a cause is known, a low score's guess would only distract."""
    telling = [each for each in record.advice if each.problem not in VAGUE] or record.advice
    return [*dict.fromkeys(each.suggestion for each in telling)][:MOST_ADVICE]
