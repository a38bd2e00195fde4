"""A comparison or a leaderboard as CSV."""

from collections.abc import Iterator

from ..reports.formats.csv_sheet import Cell, to_csv
from .ranking import Leaderboard, Placing
from .result import why_unjudged
from .versus import Comparison


def as_csv(comparison: Comparison | Leaderboard) -> str:
    """A row for each side of a leaderboard; or for each pair, and each image that is in none."""
    if isinstance(comparison, Leaderboard):
        rows = [_placing_row(rank, each) for rank, each in enumerate(comparison.ranking, 1)]
        return to_csv([*rows[0]], rows)
    columns = ["old", "new", "prompt", "old_seed", "new_seed"]
    columns += [f"{j}_{part}" for j in comparison.judges for part in ("old", "new", "difference")]
    return to_csv([*columns, "note"], _rows(comparison))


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
    for side, unpaired in (("old", comparison.pairing.only_old), ("new", comparison.pairing.only_new)):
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
