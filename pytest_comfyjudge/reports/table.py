"""The vote table: a row for each image, failures first."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from wcwidth import wcwidth

from ..core.text import figure, one_line
from ..results.records import PASSED_IN, Record
from ..results.run import Line
from .failure import drift

MOST_ROWS = 20
_GAP = "  "
_NARROWEST_LABEL = 16
_TALLY = re.compile(r"\d+ votes? to ")
"""A plain count of votes, which the row's cells already show."""


def table(
    records: Sequence[Record], width: int, most_rows: int | None, ranked: bool = False
) -> list[Line]:
    """`ranked` keeps the records' own order."""
    ordered = records if ranked else sorted(records, key=_place)
    shown = ordered[:most_rows]
    judges = list(
        dict.fromkeys(j for r in records for j, vote in r.votes.items() if vote != "skipped")
    )
    judges.sort(key=lambda judge: {"aesthetic": 0, "clip": 1, "llm": 2}.get(judge, 3))
    head = [*judges, "verdict", "score"]
    cells = [[*(_vote(r, judge) for judge in judges), r.status, _score(r)] for r in shown]
    widths = [max(map(len, column)) for column in zip(head, *cells, strict=True)]
    title = "test, image" if any(record.test for record in records) else "image"
    room = max(width - sum(widths) - len(_GAP) * len(widths), _NARROWEST_LABEL)
    labels = [_label(record, room) for record in shown]
    room = max(_columns(text) for text in [title, *(label for label, _ in labels)])

    def row(label: str, values: list[str]) -> str:
        padded = [value.ljust(size) for value, size in zip(values, widths, strict=True)]
        return _GAP.join([label + " " * (room - _columns(label)), *padded]).rstrip()

    lines = [Line(row(title, head))]
    for record, (label, left_over), values in zip(shown, labels, cells, strict=True):
        failed = record.failing and record.counted
        lines.append(Line(row(label, values), "bad" if failed else "plain"))
        if remark := "; ".join([*left_over, *_remarks(record)]):
            lines += [Line(f"  {part}") for part in _wrap(one_line(remark, 400), width - 2)[:3]]
    if hidden := ordered[len(shown) :]:
        failing = sum(record.failing and record.counted for record in hidden)
        lines.append(Line(f"... and {len(hidden):,} more, {failing:,} failing; -v lists all"))
    return lines


def _wrap(text: str, width: int) -> list[str]:
    """Like textwrap, but in terminal columns: a Chinese character or an emoji takes two."""
    lines = []
    while _columns(text) > width:
        fits = _fit(text, width)
        cut = text.rfind(" ", 1, fits + 1)
        lines.append(text[: cut if cut > 0 else fits])
        text = text[len(lines[-1]) :].lstrip()
    return [*lines, text]


def _place(record: Record) -> tuple[bool, bool, bool]:
    return not record.counted, not record.failing, record.ok


def _vote(record: Record, judge: str) -> str:
    vote, value = record.votes.get(judge, "skipped"), record.measure(judge)
    if value is None:
        return "-" if vote == "skipped" else vote
    threshold = record.details[judge].get("threshold")
    return f"{figure(judge, value, threshold if isinstance(threshold, float) else None)} {vote}"


def _score(record: Record) -> str:
    return f"{record.score:.2f}" if record.scored else "-"


def _label(record: Record, room: int) -> tuple[str, list[str]]:
    """The row's first cell, and what of the image's name did not fit in it."""
    image = one_line(record.image)
    if not record.test:
        return _shorten(image, room), []
    path, _, test = one_line(record.test).partition("::")
    test, short = test or path, PurePath(image).name or image
    for both in (f"{test} {image}", f"{test} {short}"):
        if _columns(both) <= room:
            return both, []
    return _shorten(test, room), [] if image == "image" else [short]


def _remarks(record: Record) -> Iterator[str]:
    if not record.counted:
        yield "lost the ranking"
    if record.error:
        # The summary gives a failed judge's cause once, in full.
        failed = "failed" in record.votes.values()
        yield record.error.partition(";")[0] if failed else record.error
    elif record.verdict == "bad" and not _TALLY.match(record.summary):
        yield record.summary
    if record.drifted:
        yield drift(record)
    if record.prompt_source not in (None, PASSED_IN):
        yield f"prompt from {record.prompt_source}"
    if record.prompt and not record.error:
        abstentions = tuple(f"{judge} skipped: " for judge in record.votes)
        yield from (reason for reason in record.reasons if reason.startswith(abstentions))
    yield from record.notes


def _columns(text: str) -> int:
    return len(text) if text.isascii() else sum(max(wcwidth(char), 0) for char in text)


def _fit(text: str, width: int) -> int:
    """How many of the first characters fit."""
    for length, char in enumerate(text):
        width -= _columns(char)
        if width < 0:
            return max(length, 1)
    return len(text)


def _shorten(text: str, width: int) -> str:
    """Cut from the middle: the ends hold a test's name and its parameters, or a file's name."""
    if _columns(text) <= width:
        return text
    start = text[: _fit(text, (width - 2) // 2)]
    return start + ".." + text[-_fit(text[::-1], width - 2 - _columns(start)) :]
