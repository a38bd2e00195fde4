"""A comparison or a leaderboard as CSV, and as a page with the pictures side by side."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ..core.errors import InputError
from ..inputs.splitting import split
from ..pipeline.screening import pixel_digest
from ..reports.html.document import document, link
from ..reports.sheet import Cell, to_csv
from ..results.previews import halved, preview
from .pairing import Item
from .ranking import Leaderboard, Placing
from .versus import Comparison
from .wording import why_unjudged

MOST_SHOWN = 60
"""Of the prompts, and of each kind of pair. Only the pairs that got worse are all shown."""
FULL_SIZE = 200
"""How many cards keep their pictures at full size."""


def as_csv(comparison: Comparison | Leaderboard) -> str:
    """A row for each side of a leaderboard; or for each pair, and each image that is in none."""
    if isinstance(comparison, Leaderboard):
        rows = [_placing_row(rank, each) for rank, each in enumerate(comparison.ranking, 1)]
        return to_csv([*rows[0]], rows)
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
            row["note"] = comparison.changes(move)
        yield row
    for side, unpaired in (("old", comparison.only_old), ("new", comparison.only_new)):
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


class Shot(NamedTuple):
    """One side's picture on a card."""

    caption: str
    item: Item
    uri: str | None = None
    original: str | None = None


def as_html(found: Comparison | Leaderboard, sides: Sequence[str], page: Path | None) -> str:
    """`sides` are the paths. A results file's images may lie beside it."""
    cards: list[tuple[object, list[Shot]]] = []

    def add(about: object, shots: Sequence[Shot], paths: Sequence[str]) -> None:
        small, folders = len(cards) >= FULL_SIZE, [Path(path).parent for path in paths]
        pictured = (_pictured(*each, page, small) for each in zip(shots, folders, strict=True))
        cards.append((about, list(pictured)))

    if isinstance(found, Leaderboard):
        for topic in found.topics[:MOST_SHOWN]:
            shots = [Shot(each.name, each.images[topic][0]) for each in found.ranking]
            scores = [fmean(each.scores[topic]) for each in found.ranking]
            add((topic, scores), shots, [each.name for each in found.ranking])
    else:
        moved = {id(move) for move in found.moved}
        moves = [*found.moved, *(move for move in found.pairs if id(move) not in moved)]
        for way, most in (("worse", None), ("better", MOST_SHOWN), ("same", MOST_SHOWN)):
            for move in [each for each in moves if found.direction(each) == way][:most]:
                add(move, [Shot("old", move.pair.old), Shot("new", move.pair.new)], sides)
    return document(
        "comparison.html",
        ["browse.js"],
        found=found,
        ranked=isinstance(found, Leaderboard),
        headline=found.headline,
        sides=sides,
        date=datetime.now().astimezone(),
        cards=cards,
    )


def _pictured(shot: Shot, folder: Path, page: Path | None, small: bool) -> Shot:
    """With the thumbnail of its file, if that still holds the picture that was judged."""
    record = shot.item.record
    name = record.path or record.saved_as or record.name
    for file in (Path(name), folder / name):
        with suppress(InputError):
            for frame in split(file)[0].frames():
                if pixel_digest(frame.image)[:16] == record.pixels:
                    uri = preview(frame.image)["uri"]
                    uri = halved(uri) if small else uri
                    return shot._replace(uri=uri, original=link(file, page))
    return shot
