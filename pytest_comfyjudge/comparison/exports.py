"""A comparison or a leaderboard as CSV or Markdown."""

from collections.abc import Iterator

from ..reports.formats import markdown
from ..reports.formats.csv_sheet import Cell, to_csv
from ..results.provenance import provenance
from ..results.tally import Line
from ..settings.table import Settings
from .ranking import Leaderboard, Placing
from .result import MOST_LISTED, why_unjudged
from .versus import Comparison


def as_csv(comparison: Comparison | Leaderboard) -> str:
    """A row for each side of a leaderboard; or for each pair, and each image that is in none."""
    if isinstance(comparison, Leaderboard):
        rows = [_placing_row(rank, each) for rank, each in enumerate(comparison.ranking, 1)]
        return to_csv([*rows[0]], rows)
    columns = ["old", "new", "prompt", "old_seed", "new_seed"]
    columns += [f"{j}_{part}" for j in comparison.judges for part in ("old", "new", "difference")]
    return to_csv([*columns, "note"], _rows(comparison))


def as_markdown(result: Comparison | Leaderboard, settings: Settings) -> str:
    """The terminal's summary, for a pull request."""
    lines, rows = [*map(Line, (*result.runs, *result.remarks()))], result.table()
    tables = [markdown.table(rows[0], rows[1:]), markdown.text(result.legend)] if rows else []
    for title, listed in result.text_lists().items():
        tables.append(
            markdown.table(
                [f"{title} ({len(listed):,})"], [[line] for line in listed[:MOST_LISTED]]
            )
        )
    return markdown.document(result.headline, provenance(settings), lines, *tables)


def _rows(comparison: Comparison) -> Iterator[dict[str, Cell]]:
    for each in comparison.pairs:
        old, new = each.pair
        row: dict[str, Cell] = {"old": old.name, "new": new.name, "prompt": each.pair.prompt}
        row |= {"old_seed": old.seed, "new_seed": new.seed}
        for judge, (_, before, after) in each.scores.items():
            row |= {f"{judge}_old": before, f"{judge}_new": after}
            row[f"{judge}_difference"] = after - before
        if old.breakage or new.breakage:
            row["note"] = each.changes
        yield row
    for side, unpaired in (
        ("old", comparison.pairing.only_old),
        ("new", comparison.pairing.only_new),
    ):
        for item in unpaired:
            yield {side: item.name, "prompt": item.prompt, "note": "unpaired"}
    for record in comparison.unjudged:
        yield {"prompt": record.prompt, "note": why_unjudged(record)}


def _placing_row(rank: int, placing: Placing) -> dict[str, Cell]:
    low, high = placing.interval or (None, None)
    row: dict[str, Cell] = {"rank": rank, "name": placing.name, "score": placing.score}
    row |= {"low": low, "high": high, "tied_with": "; ".join(placing.tied_with)}
    row |= {f"{judge}_score": mean for judge, mean in placing.judges.items()}
    counts = placing.to_dict()
    return row | {key: counts[key] for key in ("images", "good", "broken", "near_copies")}
