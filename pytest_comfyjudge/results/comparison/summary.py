"""A comparison as text. Its first line alone tells the story."""

import textwrap
from collections.abc import Iterator, Sequence
from statistics import fmean

from ...core.text import count, one_line
from ..records import Record
from .result import Comparison, Move
from .variety import Variety

WIDTH = 80
MOST_LISTED = 5
TITLES = ("judge", "old", "new", "difference", "interval", "outcome", "prompts")
LEGEND = (
    "A prompt's images count as one observation, and a broken image scores 0. "
    "Together, the intervals hold with at least 95% confidence."
)


def summary(comparison: Comparison, verbose: bool) -> str:
    most = None if verbose else MOST_LISTED
    moved = [f"{move.pair.name}: {changes(comparison, move)}" for move in comparison.moved]
    blocks = [
        [headline(comparison)],
        _aligned([TITLES, *table(comparison)]) + _wrap(LEGEND) if comparison.judges else [],
        [line for remark in remarks(comparison) for line in _wrap(remark)],
        _listed("Moved most", moved, most),
        *(
            _listed(f"{title} ({len(lines):,})", lines, most)
            for title, lines in lists(comparison).items()
        ),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def headline(comparison: Comparison) -> str:
    pairs = count(len(comparison.pairs), "pair")
    if prompts := len({move.pair.prompt for move in comparison.pairs} - {None}):
        pairs += f" from {count(prompts, 'prompt')}"
    return one_line(f"{comparison.outcome.capitalize()}: {comparison.reason} ({pairs})")


def table(comparison: Comparison) -> Iterator[tuple[str, ...]]:
    for judge, measure in comparison.judges.items():
        scale, found = measure
        yield (
            one_line(judge),
            scale.figure(found.old),
            scale.figure(found.new),
            measure.signed(found.difference),
            " to ".join(map(measure.signed, found.interval or ())) or "none",
            found.outcome,
            f"{found.prompts:,}",
        )


def remarks(comparison: Comparison) -> Iterator[str]:
    broke, mended, _ = comparison.breakage
    if broke or mended:
        yield f"Broken images: {len(broke):,} turned broken, and {len(mended):,} were mended."
    if variety := comparison.variety:
        yield f"Variety within a prompt, over {count(len(variety), 'prompt')}: {_variety(variety)}."
    yield from comparison.notes


def lists(comparison: Comparison) -> dict[str, list[str]]:
    """Each list that has anything in it, by its title."""
    found = {
        "Variety collapsed": [
            f"{one_line(each.prompt or 'no prompt', 60)}: {_variety([each])}"
            for each in comparison.collapsed
        ],
        "Unpaired, only in old": [item.name for item in comparison.only_old],
        "Unpaired, only in new": [item.name for item in comparison.only_new],
        "Could not judge": [unjudged(record) for record in comparison.unjudged],
    }
    return {title: lines for title, lines in found.items() if lines}


def unjudged(record: Record) -> str:
    cause = (record.error or "").removeprefix(f"{record.name}: ")
    return f"{record.test or ''} {record.name}: {cause}".lstrip()


def changes(comparison: Comparison, move: Move) -> str:
    old, new = move.pair
    if new.breakage:
        return f"{'still' if old.breakage else 'turned'} broken: {new.breakage}"
    if old.breakage:
        return f"mended; before, {old.breakage}"
    return ", ".join(
        f"{judge} {' -> '.join(map(comparison.judges[judge].scale.figure, (each.old, each.new)))}"
        for judge, each in move.scores.items()
    )


def _variety(prompts: Sequence[Variety]) -> str:
    sides = [each.old for each in prompts], [each.new for each in prompts]
    old, new = (sum(spread.pictures for spread in side) for side in sides)
    text = f"{old:,} -> {new:,} different pictures of {sum(each.images for each in prompts):,}"
    distances = [[s.distance for s in side if s.distance is not None] for side in sides]
    if not all(distances):
        return text
    return text + ", mean distance {:.2f} -> {:.2f}".format(*map(fmean, distances))


def _listed(title: str, lines: Sequence[str], most: int | None) -> list[str]:
    shown = [f"  {one_line(line, 500)}" for line in lines[:most]]
    if more := len(lines) - len(shown):
        shown.append(f"  and {more:,} more (-v lists all)")
    return [f"{title}:", *shown] if lines else []


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(one_line(text, 1000), WIDTH)
