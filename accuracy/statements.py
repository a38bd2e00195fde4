"""How often `expect` confirms true and false statements with no critic.

The photographs are COCO's, and their statements are made from its annotators' boxes. The
statements about generated pictures, in statements.csv, are model-labelled.
"""

import csv
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from pytest_comfyjudge import CouldNotJudge
from pytest_comfyjudge.checks.expect.categories import plural
from pytest_comfyjudge.checks.expect.claims import NUMBERS

from .tally import checks_alone, parser, wilson

PLAIN_AREA = 0.01
"""An object of at least this share of the picture is plain to see."""
APART = 0.1
"""Two centres this share of the picture apart have a left and a right, or a top and a bottom."""
RELATIONS = (
    ("Left and right, objects over 1%", "to the left of", "to the right of"),
    ("Above and below, objects over 1%", "above", "below"),
)


class Statement(NamedTuple):
    rows: tuple[str, ...]
    text: str
    true: bool


def photographs(data: Path, choosing: bool) -> Iterator[tuple[Path, list[Statement]]]:
    """Every other photograph, in the order of its name's hash."""
    rows = _table(data / "objects/metadata.csv")
    rows.sort(key=lambda row: hashlib.sha256(row["file_name"].encode()).digest())
    for row in rows[choosing::2]:
        path = data / "objects" / row["file_name"]
        with Image.open(path) as image:
            width, height = image.size
        boxes, crowds = defaultdict(list), set()
        for name, x, y, w, h, crowd in json.loads(row["boxes"]):
            boxes[name].append(((x + w / 2) / width, (y + h / 2) / height, w * h / width / height))
            crowds |= {name} if crowd else set()
        few = {name: each for name, each in boxes.items() if len(each) <= 5 and name not in crowds}
        yield path, [*_counts(few), *_positions(few)]


def _counts(boxes: dict[str, list]) -> Iterator[Statement]:
    """A false count is off by one, which is the hardest kind."""
    for name, each in boxes.items():
        rows = ("Counts up to five",)
        rows += ("Counts, objects over 1%",) * _plain(each)
        rows += ("Counts from two to five",) * (len(each) > 1)
        for number in range(max(len(each) - 1, 1), len(each) + 2):
            verb, noun = ("is", name) if number == 1 else ("are", plural(name))
            text = f"there {verb} exactly {NUMBERS[number]} {noun}"
            yield Statement(rows, text, number == len(each))


def _positions(boxes: dict[str, list]) -> Iterator[Statement]:
    single = {name: each[0] for name, each in boxes.items() if len(each) == 1 and _plain(each)}
    for a, b in combinations(single, 2):
        for axis, (row, before, after) in enumerate(RELATIONS):
            if abs(gap := single[b][axis] - single[a][axis]) >= APART:
                yield Statement((row,), f"the {a} is {before} the {b}", gap > 0)
                yield Statement((row,), f"the {a} is {after} the {b}", gap < 0)


def _plain(boxes: list) -> bool:
    return all(area >= PLAIN_AREA for *_, area in boxes)


def generated(data: Path) -> Iterator[tuple[Path, list[Statement]]]:
    found = defaultdict(list)
    for row in _table(Path(__file__).with_name("statements.csv")):
        rows = ("Generated pictures, any statement",)
        rows += ("Generated pictures, counts",) * (row["kind"] == "count")
        pair = Statement(rows, row["true"], True), Statement(rows, row["false"], False)
        found[data / row["image"]] += pair
    yield from found.items()


def _table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _share(cases: list[tuple[Path, str]], vote: str) -> str:
    """Statements about one picture are not independent, so the interval counts pictures."""
    hits = sum(given == vote for _, given in cases)
    low, high = wilson(hits / len(cases), len({path for path, _ in cases}))
    return f"{hits / len(cases):.0%} of {len(cases)} ({100 * low:.0f}-{100 * high:.0f})"


def main() -> None:
    options = parser(__doc__).parse_args()
    panel, rows = checks_alone(options.cache), defaultdict(lambda: {True: [], False: []})
    pictures = [*photographs(options.data, options.choosing)]
    pictures += [] if options.choosing else generated(options.data)
    for path, statements in filter(lambda pair: pair[1], pictures):
        # One call pools the models' work, which the call for each statement then finds cached.
        panel(path, "a picture", expect=[each.text for each in statements])
        for each in statements:
            verdict = panel(path, "a picture", expect=each.text)
            if not (verdict.ok or "could not tell" in verdict.error):
                raise CouldNotJudge(f"{path}: {verdict.error}", verdict)
            for row in each.rows:
                rows[row][each.true].append((path, verdict.checks["expect"]))
    print("| Statements | True, confirmed | False, confirmed | True, denied |\n|---|---|---|---|")
    for row, cases in sorted(rows.items()):
        true, false = cases[True], cases[False]
        shares = _share(true, "good"), _share(false, "good"), _share(true, "bad")
        print(f"| {row} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
