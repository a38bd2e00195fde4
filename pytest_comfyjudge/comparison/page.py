"""A comparison or a leaderboard as an HTML page, with the pictures side by side."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..inputs.splitting import split
from ..pipeline.screening import pixel_digest
from ..reports.html.document import document, link
from ..results.previews import halved, preview
from ..settings.table import Settings
from .pairing import Item
from .ranking import Leaderboard, Topic
from .scored_pair import ScoredPair
from .versus import Comparison

MOST_SHOWN = 60
"""Cards of each kind. Pairs that got worse, and cards with a broken image, are all shown."""
FULL_SIZE = 200
"""How many cards keep their pictures at full size."""
LONG_AFFIX = 12
"""If the sides' names share more characters than this, the page shows those only once."""


class Card(NamedTuple):
    status: str
    """A pair's direction, `missing` for images that were not compared, or `prompt`."""
    images: dict[str, Sequence[Item]]
    """By the side's name."""
    about: ScoredPair | Topic | None = None

    @property
    def items(self) -> list[Item]:
        return [item for items in self.images.values() for item in items]

    @property
    def has_broken(self) -> bool:
        return any(item.breakage for item in self.items)


def as_html(result: Comparison | Leaderboard, settings: Settings) -> str:
    """The whole page. It reads the pictures again from their files."""
    ranked = isinstance(result, Leaderboard)
    every = _topics(result) if isinstance(result, Leaderboard) else _pairs(result)
    cards, totals = [], Counter[str]()
    for card in every:
        totals[card.status] += 1
        if totals[card.status] <= MOST_SHOWN or card.status == "worse" or card.has_broken:
            cards.append(card)
    pattern, short = _shortener([*result.sides] if ranked else [])
    return document(
        "comparison.html",
        ["browse.js"],
        settings,
        result=result,
        ranked=ranked,
        headline=short(result.headline),
        pattern=pattern,
        short=short,
        cards=cards,
        totals=totals,
        full_size=FULL_SIZE,
        thumbnail=partial(_thumbnail, page=settings.html),
    )


def _pairs(comparison: Comparison) -> Iterator[Card]:
    pairs, only_old, only_new = comparison.pairing
    unjudged = [([old], [new]) for old, new in pairs if not (old.record.ok and new.record.ok)]
    left_out = [*unjudged, *(([old], []) for old in only_old), *(([], [new]) for new in only_new)]
    for direction in ("worse", "broken", None, "unscored", "better", "same"):
        if direction is None:
            yield from (Card("missing", {"old": old, "new": new}) for old, new in left_out)
        else:
            for each in comparison.going(direction):
                yield Card(direction, {"old": [each.pair.old], "new": [each.pair.new]}, each)


def _topics(board: Leaderboard) -> Iterator[Card]:
    for topic in board.topics:
        yield Card("prompt", {each.name: each.images[topic] for each in board.ranking}, topic)
    for each in board.ranking:
        yield from (Card("missing", {each.name: [item]}) for item in each.left_out)


def _shortener(names: Sequence[str]) -> tuple[str, Callable[[str], str]]:
    """What the names share, such as `runs/…/out`, and a function that drops it from a text."""
    words = [re.split(r"(?<=[/\\_-])|(?=[/\\])", name) for name in names]
    start = "".join(os.path.commonprefix([each[:-1] for each in words]))  # noqa: RUF071
    rests = [re.split(r"(?=[/\\])", name.removeprefix(start))[:0:-1] for name in names]
    end = "".join(reversed(os.path.commonprefix(rests)))  # noqa: RUF071
    if len(start + end) <= LONG_AFFIX:
        return "", str
    known = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return f"{start}…{end}", partial(
        known.sub, lambda name: name[0].removeprefix(start).removesuffix(end) or name[0]
    )


def _thumbnail(item: Item, side: str | None, small: bool, page: Path | None) -> tuple[str, str]:
    """A `data:` URI and a link to the original. Both are empty if the file has gone or changed.

    `side` is the side's path, since a results file's images may lie beside it.
    """
    name = item.record.path or item.record.saved_as or item.record.name
    for file in (Path(name), Path(side or "").parent / name):
        with suppress(InputError):
            for frame in split(file)[0].frames():
                if pixel_digest(frame.image)[:16] == item.record.pixels:
                    uri = preview(frame.image)["uri"]
                    return halved(uri) if small else uri, link(file, page)
    return "", ""
