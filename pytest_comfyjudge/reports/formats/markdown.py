"""The run as GitHub-flavoured Markdown, for a job summary or a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from ...core.text import count, one_line
from ...results import baseline
from ...results.provenance import Provenance
from ...results.records import Record, judges_of
from ...results.tally import Line, Tally
from ...settings.kinds import REPORT
from ...settings.option import Option
from ...settings.table import RESULTS
from ..failure import explanation, headline
from ..names import full_name, short_name, vote_cell
from ..remarks import remarks, sources, totals
from . import Format

SECTION_BYTES = 6_000
"""A page has at most ten such shares. GitHub takes 65,536 characters in a comment."""

# A word that Markdown would act on, or that GitHub would turn into a link, a mention or an emoji.
_ACTIVE = re.compile(r"[\\`*_\[\]<>~&@#$]|://|www\.|:[\w+-]+:", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+]))")


class Markdown(Format):
    name, title = "markdown", "Markdown summary"
    markdown = Option(None, REPORT, RESULTS, "write a summary for a pull request", scope="run")

    def render(self, tally: Tally) -> str:
        counted = [record for record in tally.records if record.counted]
        failing = sorted((r for r in counted if r.failing), key=lambda record: record.ok)
        passes = [record for record in counted if not record.failing]
        outcome = "failed" if not tally.passed else "passed"
        if tally.passed and failing:
            outcome = f"passed, with {count(len(failing), 'failing image')}"
        explained = _fitting(map(_failure, failing), 4 * SECTION_BYTES)
        others = [[full_name(r), headline(r)] for r in failing[len(explained) :]]
        changes = [row for r in sorted(counted, key=lambda r: not r.drifted) for row in _moves(r)]
        judges = judges_of(passes)
        votes = [[full_name(r), *(vote_cell(r, judge) for judge in judges)] for r in passes]
        return document(
            outcome,
            tally.provenance,
            [*totals(tally), *remarks(tally), *sources(tally.records)],
            f"### {count(len(failing), 'failure')}" * bool(failing),
            *explained,
            _folded(f"{len(others):,} more", table(["Image", "Reason"], others)),
            "### Changes from the baseline" * bool(changes),
            table(["Image", "Change"], changes),
            _folded(count(len(passes), "good image"), table(["Image", *judges], votes)),
        )

    def no_result(self, why: str) -> str:
        return f"## comfyjudge: no result\n\n{text(why)}\n"


def document(outcome: str, run: Provenance, lines: Sequence[Line], *blocks: str) -> str:
    """A whole page: the outcome, the run's name, `lines` as a list, and `blocks` of Markdown."""
    facts = (run["label"], run["time"], (run["commit"] or "")[:12], f"version {run['version']}")
    # The totals stay first. What failed follows them, so that it is never left out for length.
    ordered = [*lines[:1], *sorted(lines[1:], key=lambda line: line.tone != "bad")]
    items = [text(line.text.removeprefix("- ")) for line in ordered]
    parts = [
        f"## comfyjudge: {text(outcome, 300)}",
        text("Run: " + " · ".join(one_line(fact, 200) for fact in facts if fact)),
        _limited([f"- {item}" for item in items], 2 * SECTION_BYTES),
        *blocks,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table of plain text, with as many rows as fit a section. Empty if there are no rows."""

    def row(cells: Iterable[str]) -> str:
        return "| " + " | ".join(text(cell).replace("|", "\\|") for cell in cells) + " |"

    rule = "|" + " --- |" * len(head)
    return _limited([f"{row(head)}\n{rule}", *map(row, rows)], SECTION_BYTES) if rows else ""


def text(words: str, limit: int = 1000) -> str:
    """Anyone's text on one line, where it stays text.

    Words are put in code spans, because a backslash does not stop a mention or a link.
    """
    safe = (_code(w) if _ACTIVE.search(w) else w for w in one_line(words, limit).split())
    return _LIST_MARKER.sub(r"\g<0>\\", " ".join(safe))


def _code(word: str) -> str:
    fence = "`" + max(re.findall("`+", word), key=len, default="")
    padding = " " * ("`" in word)
    return f"{fence}{padding}{word}{padding}{fence}"


def _failure(record: Record) -> str:
    rows = explanation(record)
    # The terminal sets a vote, a value and its limit apart with spaces.
    facts = [
        (label, re.sub(" {2,}", " · ", value.strip())) for label, value in rows if label != "try"
    ]
    parts = [
        f"#### {text(full_name(record))}",
        text(headline(replace(record, name=short_name(record))) if record.ok else headline(record)),
        table(["What", "Found"], facts),
        "\n".join(f"- Try: {text(value)}" for label, value in rows if label == "try"),
    ]
    return "\n\n".join(filter(None, parts))


def _moves(record: Record) -> Iterator[list[str]]:
    """A row if the baseline fails the image, or if a score has visibly moved."""
    moved = (abs((each["new"] or 0) - each["old"]) >= 0.005 for each in record.baseline.values())
    if record.drifted or any(moved):
        yield [full_name(record), "; ".join(baseline.lines(record))]


def _folded(title: str, block: str) -> str:
    return block and f"<details><summary>{title}</summary>\n\n{block}\n\n</details>"


def _limited(lines: Sequence[str], most_bytes: int) -> str:
    shown = _fitting(lines, most_bytes)
    hidden = len(lines) - len(shown)
    return "\n".join(shown) + f"\n\n{hidden:,} more are left out for length." * bool(hidden)


def _fitting(blocks: Iterable[str], most_bytes: int) -> list[str]:
    """The first blocks, as many as have room."""

    def fits(block: str) -> bool:
        nonlocal most_bytes
        most_bytes -= len(block.encode()) + 2
        return most_bytes >= 0

    return [*takewhile(fits, blocks)]
