"""Each judge and panel on each sample, through the public `Panel`."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pytest_comfyjudge import CouldNotJudge, Panel, Verdict

from . import figures, samples
from .samples import Example

Row = tuple[str, int, str]
"""What was measured, on how many images, and the figure."""

PANELS: dict[str, dict[str, Any]] = {
    "default": {},
    "relaxed": {"preset": "relaxed"},
    "local": {"panel": "local"},
}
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

    def comfyui(self, who: str) -> Iterator[Row]:
        return self._own_and_other(samples.comfyui(self.data), who)

    def templates(self, who: str) -> Iterator[Row]:
        return self._own_and_other(samples.templates(), who)

    def languages(self, judge: str) -> Iterator[Row]:
        for name, sample in (("Prompt", samples.translated), ("Noun", samples.translated_nouns)):
            examples = self._some(sample(self.data, held_out=True))
            rows = _rates(self._ask(examples, judge), examples)
            yield from ((f"{name}: {what.lower()}", count, figure) for what, count, figure in rows)

    def _own_and_other(self, outputs: list[Example], who: str) -> Iterator[Row]:
        own = self._some(outputs)
        examples = own + self._some(samples.unrelated(outputs))
        _, good, bad = figures.rates([*map(bool, self._ask(examples, who))], examples)
        yield "Pass with their own prompt", len(own), good
        yield "Pass with an unrelated prompt", len(own), bad

    def degraded(self, who: str) -> Iterator[Row]:
        broken = self._some(samples.degraded(self.data))
        groups = {each.group for each in broken}
        examples = [each for each in samples.comfyui(self.data) if each.group in groups] + broken
        _, good, bad = figures.rates([*map(bool, self._ask(examples, who))], examples)
        yield "Originals that pass", len(groups), good
        yield "Burnt, smeared or half-denoised that pass", len(broken), bad

    def statements(self, judge: str) -> Iterator[Row]:
        examples, kinds, answers = [], [], []
        labelled = self._some(samples.statements(self.data).items())
        for image, rows in tqdm(labelled, judge, leave=False, disable=None):
            verdict = self.panel(image, "an object", panel=judge, expect=[row[1] for row in rows])
            if not verdict.details[judge]["ok"]:
                raise CouldNotJudge(f"{verdict.name}: {verdict.error}", verdict)
            given = {each["statement"]: each["answer"] for each in verdict.details[judge]["checks"]}
            for kind, text, holds in rows:
                examples.append(Example(image, text, image.name, holds))
                kinds.append(kind)
                answers.append(given[text])
        for answer in ("yes", "unsure", "no"):
            _, true, false = figures.rates([each == answer for each in answers], examples)
            yield f"True, answered {answer}", len(examples) // 2, true
            yield f"False, answered {answer}", len(examples) // 2, false
        tally = Counter(zip(kinds, map(_outcome, answers, examples), strict=True))
        for kind, count in Counter(kinds).items():
            outcomes = (f"{tally[kind, each]} {each}" for each in ("right", "unsure", "wrong"))
            yield f"About {kind}", count, ", ".join(outcomes)

    def _some(self, examples: Iterable[Any]) -> list[Any]:
        return list(itertools.islice(examples, self.limit))

    def _ask(self, examples: list[Example], who: str) -> list[Verdict]:
        settings = PANELS.get(who, {"panel": who})
        return [
            _refuse_failure(self.panel(each.image, each.prompt, **settings))
            for each in tqdm(examples, who, leave=False, disable=None)
        ]


MEASURES: dict[str, tuple[Callable[[Study, str], Iterator[Row]], tuple[str, ...]]] = {
    "agiqa": (Study.quality, ("aesthetic", "quality")),
    "tifa": (Study.tifa, ("clip", "match")),
    "clear": (Study.clear, (*PANELS,)),
    "comfyui": (Study.comfyui, (*PANELS, "match")),
    "templates": (Study.templates, (*PANELS, "match")),
    "languages": (Study.languages, ("match",)),
    "degraded": (Study.degraded, (*PANELS, "quality")),
    "statements": (Study.statements, ("match",)),
}
"""For each sample, how it is measured and for which judges or panels."""


def _rates(verdicts: list[Verdict], examples: list[Example]) -> Iterator[Row]:
    balanced, good, bad = figures.rates([*map(bool, verdicts)], examples)
    good_count = sum(bool(each.truth) for each in examples)
    yield "Balanced accuracy", len(examples), balanced
    yield "Good images that pass", good_count, good
    yield "Bad images that pass", len(examples) - good_count, bad


def _outcome(answer: str, example: Example) -> str:
    if answer == "unsure":
        return answer
    return "right" if (answer == "yes") == example.truth else "wrong"


def _refuse_failure(verdict: Verdict) -> Verdict:
    """A model that would not load must not be published as a judge that disagrees."""
    abstained = (verdict.error or "").startswith("no judge voted")
    if "failed" in verdict.votes.values() or not (verdict.ok or abstained):
        raise CouldNotJudge(f"{verdict.name}: {'; '.join(verdict.reasons)}", verdict)
    return verdict
