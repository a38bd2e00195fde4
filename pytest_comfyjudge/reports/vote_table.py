"""The vote table: a row for each image, failures first."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from wcwidth import clip, ljust, wrap
from wcwidth import width as columns

from ..core.text import one_line
from ..results import baseline
from ..results.records import Record, judges_of
from ..results.tally import Line

MOST_ROWS = 20
_GAP = "  "
_wrap = partial(wrap, break_on_hyphens=False)
_NARROWEST_LABEL = 16


def table(
    records: Sequence[Record], width: int, most_rows: int | None, ranked: bool = False
) -> list[Line]:
    """`ranked` keeps the records' own order."""
    ordered = records if ranked else sorted(records, key=_place)
    shown = ordered[:most_rows]
    judges = judges_of(records)
    head = [*judges, "verdict", "score"]
    cells = [[*(_vote(r, judge) for judge in judges), r.status, _score(r)] for r in shown]
    widths = [max(map(len, column)) for column in zip(head, *cells, strict=True)]
    title = "test, image" if any(record.test for record in records) else "image"
    room = max(width - sum(widths) - len(_GAP) * len(widths), _NARROWEST_LABEL)
    crowded = any(_label(record, "", room) != (_label(record, "", 10_000)) for record in shown)
    folder = _common_folder(shown) if crowded else ""
    labels = [_label(record, folder, room) for record in shown]
    room = max(columns(text) for text in [title, *(label for label, _ in labels)])

    def row(label: str, values: list[str]) -> str:
        padded = [value.ljust(size) for value, size in zip(values, widths, strict=True)]
        return _GAP.join([ljust(label, room), *padded]).rstrip()

    lines = [Line(part) for part in _wrap(f"In {one_line(folder)}", width)] if folder else []
    lines.append(Line(row(title, head)))
    for record, (label, in_full), values in zip(shown, labels, cells, strict=True):
        failed = record.failing and record.counted
        lines.append(Line(row(label, values), "bad" if failed else "plain"))
        if in_full:
            lines += [Line(f"  {part}") for part in _wrap(one_line(in_full, 1000), width - 2)]
        if remark := "; ".join(_remarks(record)):
            lines += [Line(f"  {part}") for part in _wrap(one_line(remark, 400), width - 2)[:3]]
    if hidden := ordered[len(shown) :]:
        failing = sum(record.failing and record.counted for record in hidden)
        lines.append(Line(f"... and {len(hidden):,} more, {failing:,} failing; -v lists all"))
    return lines


def _place(record: Record) -> tuple[bool, bool, bool]:
    return not record.counted, not record.failing, record.ok


def _vote(record: Record, judge: str) -> str:
    vote, figure = record.answers.get(judge, "skipped"), record.figure(judge)
    silent = vote == "skipped" or record.excuses(judge)
    return "-" if silent else f"{figure} {vote}" if figure else vote


def _score(record: Record) -> str:
    return f"{record.score:.2f}" if record.voters else "-"


def _common_folder(records: Sequence[Record]) -> str:
    """What all the names start with, up to a folder's end."""
    shared = os.path.commonprefix([record.name for record in records])  # noqa: RUF071
    return shared[: max(shared.rfind("/"), shared.rfind(os.sep)) + 1]


def _label(record: Record, folder: str, room: int) -> tuple[str, str]:
    """The row's first cell, and in full whatever was cut from it."""
    image = one_line(record.name.removeprefix(folder))
    path, _, test = one_line(record.test or "").partition("::")
    test = test or path
    if columns(both := f"{test} {image}".strip()) <= room:
        return both, ""
    if test and columns(test) <= room:
        return test, "" if image == "image" else image
    return _shorten(test or image, room), both


def _remarks(record: Record) -> Iterator[str]:
    if record.spared:
        return
    if not record.counted:
        yield "lost to a better one"
    if record.error:
        # The run's summary gives a failed judge's cause once, in full.
        yield record.summary if record.failures else record.error
    elif not record and record.decided_by != "vote":
        yield record.summary
    elif record.advice and any(record.details[judge].get("sure") for judge in record.voters):
        yield record.advice[0].evidence
    if record.drifted:
        yield baseline.story(record)
    if record.prompt and record.ok and record.decided_by != "screen":
        for judge, vote in record.votes.items():
            if vote == "skipped" and judge not in record.unasked:
                yield f"{judge} skipped: {record.details[judge]['error']}"
    yield from record.notes


def _shorten(text: str, width: int) -> str:
    """Cut from the middle: the ends hold a test's name and its parameters, or a file's name."""
    if (whole := columns(text)) <= width:
        return text
    start = (width - 2) // 2
    return clip(text, 0, start) + ".." + clip(text, whole - (width - 2 - start), whole)
