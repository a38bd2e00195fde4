"""A comparison as CSV, and as a page with the pairs that moved most side by side."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..inputs.splitting import split
from ..pipeline.screening import pixel_digest
from ..results.comparison import Comparison, summary
from ..results.previews import preview
from ..results.records import Record
from .html.cards import link
from .html.document import document
from .sheet import Cell, to_csv

MOST_SHOWN = 24


def comparison_csv(comparison: Comparison) -> str:
    """A row for each pair, and then one for each image that is in none."""
    columns = ["old", "new", "prompt", "old_seed", "new_seed"]
    columns += [f"{j}_{part}" for j in comparison.judges for part in ("old", "new", "difference")]
    return to_csv([*columns, "note"], _rows(comparison))


def _rows(comparison: Comparison) -> Iterator[dict[str, Cell]]:
    for move in comparison.pairs:
        old, new = move.pair
        row: dict[str, Cell] = {"old": old.name, "new": new.name, "prompt": move.pair.prompt}
        row |= {"old_seed": old.seed, "new_seed": new.seed}
        for judge, (_, before, after) in move.scores.items():
            row |= {f"{judge}_old": before, f"{judge}_new": after}
            row[f"{judge}_difference"] = after - before
        if old.breakage or new.breakage:
            row["note"] = summary.changes(comparison, move)
        yield row
    for side, unpaired in (("old", comparison.only_old), ("new", comparison.only_new)):
        for item in unpaired:
            yield {side: item.name, "prompt": item.prompt, "note": "unpaired"}
    for record in comparison.unjudged:
        yield {"prompt": record.prompt, "note": summary.unjudged(record)}


def comparison_html(comparison: Comparison, folders: Sequence[Path], page: Path | None) -> str:
    """`folders` hold the old and the new results file, whose images may lie beside it."""
    shown = [
        (move, [_pictured(item.record, f) for item, f in zip(move.pair, folders, strict=True)])
        for move in comparison.moved[:MOST_SHOWN]
    ]
    return document(
        "comparison.html",
        ["page.css", "card.css", "comparison.css"],
        [],
        comparison=comparison,
        summary=summary,
        headline=summary.headline(comparison),
        shown=shown,
        link=lambda record: link(record, page and page.parent),
    )


def _pictured(record: Record, folder: Path) -> Record:
    """With the thumbnail of its file, if that still holds the picture that was judged."""
    name = record.path or record.saved_as or record.name
    for file in (Path(name), folder / name):
        with suppress(InputError):
            for frame in split(file)[0].frames():
                if pixel_digest(frame.image)[:16] == record.pixels:
                    return replace(record, path=str(file), preview=preview(frame.image))
    return record
