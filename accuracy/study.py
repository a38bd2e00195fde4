"""Measure each judge and panel against people, on real weights, and print a Markdown table."""

import argparse
import csv
import itertools
import json
import os
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
from tqdm import tqdm

from pytest_comfyjudge import CouldNotJudge, Panel, Verdict
from pytest_comfyjudge.core.findings import FINDINGS
from pytest_comfyjudge.prompts.request import read_request

from . import figures, samples
from .match_examples import opened, with_mark
from .samples import Example

Row = tuple[str, int, str]
"""What was measured, on how many images, and the figure."""

PANELS: dict[str, dict[str, Any]] = {
    "default": {},
    "local": {"panel": "local"},
}
LEAST_LIMIT = 6
NO_SCORE = -1.0
"""Of an image that the screen stopped or the judge abstained on. Any real score is higher."""


@dataclass(frozen=True)
class Study:
    data: Path
    panel: Panel
    limit: int | None

    def quality(self, judge: str) -> Iterator[Row]:
        for name, modern in (("all", False), ("modern", True)):
            examples = self._some(samples.agiqa_quality(self.data, modern=modern))
            verdicts = self._ask(examples, judge)
            scores = [verdict.details[judge].get("score_0_10", NO_SCORE) for verdict in verdicts]
            yield f"Spearman, {name} generators", len(scores), figures.spearman(scores, examples)

    def tifa(self, judge: str) -> Iterator[Row]:
        examples = self._some(samples.tifa(self.data))
        verdicts = self._ask(examples, judge)
        scores = [verdict.details[judge].get("score_0_1", NO_SCORE) for verdict in verdicts]
        yield "AUC", len(examples), figures.auc(scores, examples)
        yield from _rates(verdicts, examples)

    def clear(self, who: str) -> Iterator[Row]:
        examples = self._some(samples.agiqa_clear(self.data))
        yield from _rates(self._ask(examples, who), examples)

    def showcase(self, who: str) -> Iterator[Row]:
        """Today's pictures with their own prompts, and each with two of the others' prompts."""
        own = self._some(samples.showcase(self.data))
        examples = own + samples.with_others(own, (1, 2))
        passed = [*map(bool, self._ask(examples, who))]
        _, good, bad = figures.rates(passed, examples)
        yield "Pass with their own prompt", len(own), good
        yield "Pass with another's prompt", len(examples) - len(own), bad
        foreign = [
            at
            for at, each in enumerate(examples)
            if not (each.truth or read_request(each.prompt).english)
        ]
        yield "Of those, not in English", len(foreign), f"{sum(passed[at] for at in foreign)} pass"

    def marks(self, _: str) -> Iterator[Row]:
        """`negative` on today's pictures, as they are and with a drawn mark."""
        own = self._some(samples.showcase(self.data)[:40])
        words = " ".join(each.prompt for each in samples.tifa(self.data)).split()
        for kind in ("subtitles", "watermark"):
            marked = [
                Example(with_mark(opened(e.image), kind, words, random.Random(at)), "", e.group, 0)
                for at, e in enumerate(own)
            ]
            yield from self._negative(kind, own + marked, [kind] * 2 * len(own))

    def objects(self, _: str) -> Iterator[Row]:
        """`negative` on COCO's photographs: a thing that fills 2% of one, and one it lacks."""
        with (self.data / "objects/metadata.csv").open(encoding="utf-8", newline="") as file:
            boxes = {row["file_name"]: json.loads(row["boxes"]) for row in csv.DictReader(file)}
        common = [
            n for n, _ in Counter(b[0] for each in boxes.values() for b in each).most_common(9)
        ]
        examples, asked = [], []
        for name in self._some(boxes):
            path, there = self.data / "objects" / name, [box[0] for box in boxes[name]]
            large = [box[0] for box in boxes[name] if box[3] * box[4] > 0.02 * 640 * 480]
            absent = random.Random(name).choice([each for each in common if each not in there])
            asked += [absent, *large[:1]]
            examples += [Example(path, "", name, good) for good in (1, 0)[: 1 + bool(large)]]
        yield from self._negative("a thing", examples, asked)

    def _negative(self, what: str, examples: list[Example], asked: list[str]) -> Iterator[Row]:
        checks = {"panel": "screen", "allow": FINDINGS}
        passed = [
            bool(self.panel(each.image, negative=words, **checks))
            for each, words in zip(
                tqdm(examples, what, leave=False, disable=None), asked, strict=True
            )
        ]
        _, good, bad = figures.rates(passed, examples)
        clean = sum(bool(each.truth) for each in examples)
        yield f"Pass without {what}", clean, good
        yield f"Pass with {what}", len(examples) - clean, bad

    def languages(self, judge: str) -> Iterator[Row]:
        for name, sample in (("Prompt", samples.translated), ("Noun", samples.translated_nouns)):
            examples = self._some(sample(self.data, held_out=True))
            rows = _rates(self._ask(examples, judge), examples)
            yield from ((f"{name}: {what.lower()}", count, figure) for what, count, figure in rows)

    def _some(self, examples: Iterable[Any]) -> list[Any]:
        return list(itertools.islice(examples, self.limit))

    def _ask(self, examples: list[Example], who: str) -> list[Verdict]:
        settings = PANELS.get(who, {"panel": who})
        return [
            _refuse_failure(self.panel(each.image, each.prompt, **settings))
            for each in tqdm(examples, who, leave=False, disable=None)
        ]


MEASURES: dict[str, tuple[Callable[[Study, str], Iterator[Row]], tuple[str, ...]]] = {
    "agiqa": (Study.quality, ("quality",)),
    "tifa": (Study.tifa, ("clip", "match")),
    "clear": (Study.clear, (*PANELS,)),
    "showcase": (Study.showcase, (*PANELS, "match")),
    "languages": (Study.languages, ("match",)),
    "marks": (Study.marks, ("negative",)),
    "objects": (Study.objects, ("negative",)),
}
"""For each sample, how it is measured and for which judges or panels."""


def _rates(verdicts: list[Verdict], examples: list[Example]) -> Iterator[Row]:
    balanced, good, bad = figures.rates([*map(bool, verdicts)], examples)
    good_count = sum(bool(each.truth) for each in examples)
    yield "Balanced accuracy", len(examples), balanced
    yield "Good images that pass", good_count, good
    yield "Bad images that pass", len(examples) - good_count, bad


def _refuse_failure(verdict: Verdict) -> Verdict:
    """A model that would not load must not be published as a judge that disagrees."""
    votes = verdict.votes.values()
    if "failed" in votes or not (verdict.ok or "skipped" in votes):
        raise CouldNotJudge(f"{verdict.name}: {'; '.join(verdict.reasons)}", verdict)
    return verdict


def main(arguments: list[str] | None = None) -> None:
    judges = list(dict.fromkeys(who for _, named in MEASURES.values() for who in named))
    parser = argparse.ArgumentParser(prog="python -m accuracy.study", description=__doc__)
    parser.add_argument("--sample", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--judge", nargs="+", choices=judges, default=judges, help="or panel")
    parser.add_argument("--limit", type=int, help="the most images of a sample; default: all")
    parser.add_argument(
        "--cache-dir",
        type=Path,
        default=platformdirs.user_cache_path("comfyjudge", appauthor=False) / "accuracy",
        help="where scores are kept, so that a stopped run resumes",
    )
    options = parser.parse_args(arguments)
    data = Path(os.environ.get("COMFYJUDGE_TEST_DATA", ""))
    if not (data / "rated").is_dir():
        parser.error("set COMFYJUDGE_TEST_DATA to the folder that holds rated/ and showcase/")
    if options.limit is not None and options.limit < LEAST_LIMIT:
        parser.error(f"--limit must be at least {LEAST_LIMIT}")

    panel = Panel(skip_llm=True, frames=1, cache_dir=options.cache_dir)
    study = Study(data, panel, options.limit)
    print("| Sample | Judge or panel | Measure | n | Result (95% interval) |\n" + "|---" * 5 + "|")
    try:
        for sample in options.sample:
            measure, named = MEASURES[sample]
            for who in (each for each in named if each in options.judge):
                for what, count, figure in measure(study, who):
                    print(f"| {sample} | {who} | {what} | {count} | {figure} |", flush=True)
    except CouldNotJudge as error:
        parser.exit(3, f"{error}\n")


if __name__ == "__main__":
    main()
