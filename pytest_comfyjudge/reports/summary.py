"""The text that ends a run in the terminal: the vote table, the totals and the remarks."""

import textwrap

from ..core.text import inert, one_line
from ..results.tally import Line, Tally
from .remarks import remarks, sources, totals
from .vote_table import MOST_ROWS, table


def summary(tally: Tally, width: int = 80, verbose: bool = False) -> list[Line]:
    """The lines to print, wrapped to `width`. `verbose` gives every image a row."""
    return _lines(tally, width, None if verbose or tally.listed is not None else MOST_ROWS)


def plain(tally: Tally, width: int = 80, most_rows: int | None = MOST_ROWS) -> str:
    """The same as one text, without colours."""
    return "\n".join(line.text for line in _lines(tally, width, most_rows))


def _lines(tally: Tally, width: int, most_rows: int | None) -> list[Line]:
    listed = tally.records if tally.listed is None else tally.listed
    lines = [*table(listed, width, most_rows, tally.ranked), Line("")] if listed else []
    for text, tone in [*totals(tally), *sources(tally.records), *remarks(tally)]:
        # Paths and flags are never broken, so that they can be copied.
        parts = textwrap.wrap(
            one_line(text),
            width,
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines += [Line(part, tone) for part in parts]
    return [Line(inert(text), tone) for text, tone in lines]
