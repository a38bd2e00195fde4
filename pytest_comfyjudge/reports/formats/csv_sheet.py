"""Rows as CSV that a spreadsheet opens with a double click."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from ...core.text import one_line
from ...results.records import Record, judges_of
from ...results.tally import Tally
from . import Format

Cell = str | float | None
# A spreadsheet that expects semicolons ignores the quotes, and starts a cell after each semicolon.
_FORMULA = re.compile('(^|;)(?=[ "]*+[-=+@\uff1d\uff0b\uff0d\uff20])')
_NOTHING = Record(False, "bad", 0, {}, [], None, {})
# What releases without checksums wrote: for images, pairs, a leaderboard and a failed command.
_FORMER_HEADER = re.compile(
    '\ufeff(?:"image",("rank",)?"verdict","score",("[^"]+_(score|vote)",)*'
    '"prompt","seed","summary","reasons","notes"(,"test")?(,"advice")?'
    '|"old","new","prompt","old_seed","new_seed",("[^"]+_(old|new|difference)",)*"note"'
    '|"rank","name","score","low","high","tied_with",("[^"]+_score",)*'
    '"images","good","broken","near_copies"'
    '|"error")\n'
)


class Csv(Format):
    name, title = "csv", "CSV"

    def render(self, tally: Tally) -> str:
        return records_csv(tally.records, tally.ranked)

    def no_result(self, why: str) -> str:
        return to_csv(["error"], [{"error": why}])

    def with_checksum(self, text: str, checksum: str) -> str:
        """CSV has no comments, so it goes in a last column, in the first row there is."""
        header, *rows = text.removesuffix("\n").split("\n")
        cells = ["checksum", checksum, *[""] * len(rows)] if rows else [checksum]
        return "".join(f'{a},"{b}"\n' for a, b in zip([header, *rows], cells, strict=False))

    def predates_checksums(self, text: str) -> bool:
        return bool(_FORMER_HEADER.match(text))


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Cell]]) -> str:
    """A line for each row, after a byte order mark that tells Excel that it is UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([[*columns], *([_cell(row.get(name)) for name in columns] for row in rows)])
    return "\ufeff" + text.getvalue()


def records_csv(records: Sequence[Record], ranked: bool) -> str:
    """A row for each image. With `ranked`, the records are best first and each gets its rank."""
    judges = judges_of(records)
    rows = [_row(record, rank * ranked, judges) for rank, record in enumerate(records, 1)]
    columns = [*(rows[0] if rows else _row(_NOTHING, ranked, ()))]
    return to_csv(
        [name for name in columns if name != "test" or any(r.test for r in records)], rows
    )


def _row(record: Record, rank: int, judges: Sequence[str]) -> dict[str, Cell]:
    """Its keys are the columns. A new one goes last, where it moves no other."""
    seed = record.origin.get("seed")
    row: dict[str, Cell] = {"image": record.name}
    row |= {"rank": rank if record.ok else None} if rank else {}
    row |= {"verdict": record.status, "score": record.score if record.voters else None}
    for judge in judges:
        row |= {f"{judge}_score": record.measure(judge), f"{judge}_vote": record.answers.get(judge)}
    return row | {
        "prompt": record.prompt,
        "seed": None if seed is None else str(seed),
        "summary": record.error or record.summary,
        "reasons": "; ".join(record.reasons),
        "notes": "; ".join(record.notes),
        "test": record.test,
        "advice": "; ".join(map(str, record.advice)),
    }


def _cell(value: Cell) -> Cell:
    if not isinstance(value, str):
        return value and round(value, 4)
    text = one_line(value, 32_000)  # A longer cell spills into the next row in Excel.
    return _FORMULA.sub(r"\1'", text)
