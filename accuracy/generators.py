"""`comfyjudge compare` against people, and against chance: `python -m accuracy.generators`.

SCORES is a CSV with the columns `image` and `quality_score`, such as the one from
`comfyjudge check DATA/rated/agiqa --panel quality --csv SCORES`.
"""

import argparse
import csv
import itertools
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from pytest_comfyjudge.comparison.versus import Comparison

from .data import Rated, read_rated
from .simulation import KINDS, compared, false_calls, scored

TRIALS = 2000
SHAPES = ((4, 1, 1), (4, 1, 4), (4, 4, 4), (6, 1, 3), (8, 1, 2), (12, 4, 3), (30, 1, 2))
"""Prompts, images of each, and judges."""


def by_generator(rated: list[Rated]) -> dict[str, list[Rated]]:
    """Held-out prompts at each generator's normal settings, from people's worst to their best."""
    found = defaultdict(list)
    for each in rated:
        if each.held_out and "_normal_" in each.path.name:
            found[each.generator].append(each)
    return dict(sorted(found.items(), key=lambda item: fmean(r.quality or 0 for r in item[1])))


def versus(old: list[Rated], new: list[Rated], scores: dict[str, float]) -> Comparison:
    # Near twins count as one prompt. Files of one number share a prompt across generators.
    return compared(
        *(
            [scored(r.path.stem[-3:], r.group, {"quality": scores[r.path.name]}) for r in side]
            for side in (old, new)
        )
    )


def against_people(folder: Path, sheet: Path) -> None:
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        # An image that the screen found broken has no score, and a comparison gives it 0.
        scores = {
            Path(r["image"]).name: float(r["quality_score"] or 0) for r in csv.DictReader(file)
        }
    rated = read_rated(folder)
    ratings = {each.path.name: 2 * (each.quality or 0) for each in rated}
    generators, agreement = by_generator(rated), Counter[tuple[str, str]]()
    print("| Old | New | Prompts | People, 0 to 10 | `quality` |\n|---|---|---|---|---|")
    for (old, before), (new, after) in itertools.combinations(generators.items(), 2):
        people, judge = (versus(before, after, each) for each in (ratings, scores))
        agreement[people.outcome, judge.outcome] += 1
        prompts = judge.judges["quality"].prompts
        print(f"| {old} | {new} | {prompts} | {_cell(people)} | {_cell(judge)} |")
    for (people_said, judge_said), times in agreement.items():
        print(f"people {people_said}, quality {judge_said}: {times}")


def _cell(comparison: Comparison) -> str:
    *_, difference, interval, _, _ = comparison.table()[1]
    return f"{difference} ({interval}) {comparison.outcome}"


def against_chance() -> None:
    print(f"| Prompts | Images | Judges | {' | '.join(KINDS)} |\n{'|---' * (3 + len(KINDS))}|")
    for shape in SHAPES:
        shares = (f"{false_calls(kind, *shape, TRIALS):.1%}" for kind in KINDS)
        print(f"| {' | '.join([*map(str, shape), *shares])} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", nargs=2, type=Path, metavar=("DATA", "SCORES"))
    if people := parser.parse_args().people:
        against_people(people[0] / "rated" / "agiqa", people[1])
    else:
        against_chance()
