"""Comparisons of made-up generators, to count how often two samples of one are told apart."""

import random
from collections.abc import Callable, Mapping, Sequence

from pytest_comfyjudge.comparison.pairing import items
from pytest_comfyjudge.comparison.versus import Comparison, compare_items
from pytest_comfyjudge.results.records import Record

BREAKS = 0.1
KINDS: dict[str, Callable[[float], float]] = {
    "normal": lambda x: 5 + x / 2,
    "skewed": lambda x: 10 - min(1.8**x, 10),
    "whole": lambda x: round(5 + x),
    "votes": lambda x: 10 * (x > 0),
    "breaking": lambda x: 5 + x / 2,
}
"""From a normal variable to a score. The last kind also breaks `BREAKS` of its images."""


def scored(name: str, prompt: str, scores: Mapping[str, float] | None) -> Record:
    """Without scores, an image that the screen found broken."""
    findings = [] if scores else [{"message": "it is black", "hard": True, "allowed": False}]
    details = {judge: {"score_0_10": score} for judge, score in (scores or {}).items()}
    votes = dict.fromkeys(details, "good")
    everything = {**details, "screen": {"findings": findings}}
    return Record(True, "good", 0, votes, [], None, everything, name=name, prompt=prompt)


def compared(old: Sequence[Record], new: Sequence[Record]) -> Comparison:
    return compare_items(items(old), items(new), {})


def false_calls(
    kind: str, prompts: int, images: int, judges: int, trials: int, gain: float = 0
) -> float:
    """The share of trials that end in better or worse. `gain` makes the new generator better."""
    draw, score = random.Random(f"{kind} {prompts} {images} {judges}"), KINDS[kind]

    def sample(levels: Sequence[float], shift: float) -> list[Record]:
        records = []
        for prompt, level in enumerate(levels):
            # A batch's images resemble each other. Independent judges are the hardest case.
            batch = [level + shift + draw.gauss(0, 0.5) for _ in range(judges)]
            for image in range(images):
                scores = {f"j{n}": score(x + draw.gauss(0, 0.7)) for n, x in enumerate(batch)}
                broken = kind == "breaking" and draw.random() < BREAKS
                records.append(scored(f"{prompt}-{image}", f"{prompt}", None if broken else scores))
        return records

    calls = 0
    for _ in range(trials):
        levels = [draw.gauss(0, 1) for _ in range(prompts)]
        calls += compared(sample(levels, 0), sample(levels, gain)).outcome in ("better", "worse")
    return calls / trials
