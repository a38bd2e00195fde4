"""The vote table: a row for each image, failures first."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from wcwidth import ljust, wrap
from wcwidth import width as columns

from ..core.text import one_line
from ..results import baseline
from ..results.records import Record, judges_of
from ..results.tally import Line
from .names import full_name, vote_cell

MOST_ROWS = 20
_GAP = "  "
_wrap = partial(wrap, break_on_hyphens=False)
_NARROWEST_LABEL = 16


def table(
    records: Sequence[Record], width: int, most_rows: int | None, ranked: bool = False
) -> list[Line]:
    """The table's lines. `ranked` keeps the records' own order.

    A name is never cut or wrapped, so that it can be searched for and copied. One that is too long
    for its column gets a line of its own, above its votes.
    """
    ordered = records if ranked else sorted(records, key=_place)
    shown = ordered[:most_rows]
    judges = judges_of(records)
    head = [*judges, "verdict", "score"]
    cells = [[*(vote_cell(r, judge) for judge in judges), r.status, _score(r)] for r in shown]
    widths = [max(map(len, column)) for column in zip(head, *cells, strict=True)]
    title = "test, image" if any(record.test for record in records) else "image"
    room = max(width - sum(widths) - len(_GAP) * len(widths), _NARROWEST_LABEL)
    labels = [*map(full_name, shown)]
    crowded = any(columns(label) > room for label in labels)
    prefix = _common_prefix(labels, crowded)
    labels = [label.removeprefix(prefix) for label in labels]
    room = max(size for size in map(columns, [title, *labels]) if size <= room)

    def row(label: str, values: list[str]) -> str:
        padded = [value.ljust(size) for value, size in zip(values, widths, strict=True)]
        return _GAP.join([ljust(label, room), *padded]).rstrip()

    lines = [Line(f"In {prefix.removesuffix('::')}")] if prefix else []
    lines.append(Line(row(title, head)))
    for record, label, values in zip(shown, labels, cells, strict=True):
        texts = [label, row("", values)] if columns(label) > room else [row(label, values)]
        failed = record.failing and record.counted
        lines += [Line(text, "bad" if failed else "plain") for text in texts]
        if remark := "; ".join(_remarks(record)):
            lines += [Line(f"  {part}") for part in _wrap(one_line(remark, 400), width - 2)[:3]]
    if hidden := ordered[len(shown) :]:
        failing = sum(record.failing and record.counted for record in hidden)
        lines.append(Line(f"... and {len(hidden):,} more, {failing:,} failing; -v lists all"))
    return lines


def _place(record: Record) -> tuple[bool, bool, bool]:
    return not record.counted, not record.failing, record.ok


def _score(record: Record) -> str:
    return f"{record.score:.2f}" if record.voters else "-"


def _common_prefix(names: Sequence[str], crowded: bool) -> str:
    """The test file that all names start with or, if space is short, the folder."""
    shared = os.path.commonprefix(names)  # noqa: RUF071
    if "::" in shared:
        return shared[: shared.index("::") + 2]
    return shared[: max(shared.rfind("/"), shared.rfind(os.sep)) + 1] if crowded else ""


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
    if record.drifted:
        yield baseline.story(record)
    if record.prompt and record.ok and record.decided_by != "screen":
        for judge, vote in record.votes.items():
            if vote == "skipped" and judge not in record.unasked:
                yield f"{judge} skipped: {record.details[judge]['error']}"
    yield from record.notes
