"""Asks the model about each picture, and turns its answers into an opinion."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...core.advice import Advice
from ...core.case import Case, Picture
from ...core.hashing import digest
from ...core.opinion import Opinion
from ...prompts.syntax import description, mostly_non_latin
from ...settings.table import Settings
from ..contract import Abstain, Batch, Detail, Model, Pending, Scale
from ..scorer import Measurement, Scorer
from ..sight import siglip, vector_of, want_vector
from . import parts, statements
from .questions import probability, questions

if TYPE_CHECKING:
    from ...models.smolvlm import SmolVlm
    from .regression import Regression

VERSION = 3
"""Raise this when a prompt would get other questions, or their answers another score."""
PLAINLY_MISSING = 0.1
"""A thing that is less likely than this to be there is missing for a fact."""


class _NothingAsked(Abstain):
    pass


class Match(Scorer):
    name = "match"
    group = "local"
    scale = Scale("score_0_1", top=1.0, threshold=Settings.match_threshold, tolerance=0.1)
    needs_prompt = True
    answers_statements = True
    guard_band = 0.03

    def models(self, settings: Settings) -> Sequence[Model]:
        model = _model(settings)
        return [model, siglip(settings)] if model.is_pinned() else [model]

    def model_name(self, settings: Settings) -> str:
        return _model(settings).name

    def notices(self, settings: Settings) -> Sequence[str]:
        return [notice for model in self.models(settings) for notice in model.notices]

    def fingerprint(self, settings: Settings) -> str:
        models = [model.fingerprint() for model in self.models(settings)]
        return digest(models, _regression().fingerprint, VERSION)[:16]

    def announce(self, picture: Picture, batch: Batch) -> None:
        if _blended(batch.settings):
            want_vector(picture, batch)

    def text(self, case: Case) -> str:
        text = description(case.prompt or "")
        if mostly_non_latin(text):
            raise Abstain(
                "the prompt is mostly in a non-Latin script, and the model was trained on English"
            )
        if not parts.content(text).parts:
            raise _NothingAsked("the prompt names nothing to look for, only style")
        return text

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        content = parts.content(text or "")
        odds, exact = _model(batch.settings).ask(picture.pixels(), questions(content), exact)
        seen = dict(zip(content.parts, map(probability, odds[1:]), strict=True))
        details = {"weakest": min(seen, key=seen.__getitem__), "parts": seen}
        closeness = None
        if _blended(batch.settings):
            image, _ = vector_of(picture, batch, exact)
            wanted = batch.shared(_text_vectors)(content.whole)
            closeness = _regression().closeness(image, wanted)
        score = _regression().score(odds, closeness, len(content.whole.split()))
        return Measurement(score, exact, details)

    def is_sure(self, detail: Detail) -> bool:
        return bool(min(detail["parts"].values()) < PLAINLY_MISSING)

    def advice(self, detail: Detail) -> Sequence[Advice]:
        seen = detail["parts"]
        missing = sorted((part for part in seen if seen[part] < 0.5), key=seen.get)[:3]
        return [
            Advice(
                "missing",
                f'"{part}" is {seen[part]:.0%} likely to be there',
                "try another seed, or name it earlier or with more weight",
                part,
            )
            for part in missing or [detail["weakest"]]
        ]

    def begin(self, case: Case, batch: Batch) -> Pending:
        try:
            votes = super().begin(case, batch)
        except Abstain as why:  # Statements can still be answered.
            skipped = Opinion(
                "skipped", reasons=[str(why)], details={"asked": not isinstance(why, _NothingAsked)}
            )
            votes = [skipped for _ in case.pictures].copy
        asked = case.statements if batch.answerer == self.name else ()

        def finished(opinion: Opinion, picture: Picture) -> Opinion:
            if opinion.vote == "bad":
                reason = f"{opinion.reasons[0]}; {': '.join(_lacking(opinion.details))}"
                opinion = replace(opinion, reasons=[reason])
            if not asked:
                return opinion
            checks = _checks(asked, picture, batch)
            return replace(opinion, details={**opinion.details, "checks": checks})

        return lambda: list(map(finished, votes(), case.pictures))

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        if detail["score_0_1"] < detail["threshold"]:
            yield _lacking(detail)
        for check in detail.get("checks", ()):
            if check["answer"] != "yes":
                yield "check", f"{check['answer']}: {check['statement']} ({check['note']})"


def _model(settings: Settings) -> "SmolVlm":
    from ...models.smolvlm import SmolVlm

    return SmolVlm.shared(settings.match_model, settings.device, settings.venv_python)


def _regression() -> "Regression":
    from .regression import shipped

    return shipped()


def _blended(settings: Settings) -> bool:
    """The blend was fitted for the pinned models. With another of either, the VLM answers alone."""
    return _model(settings).is_pinned() and siglip(settings).weights_hash() == _regression().siglip


def _text_vectors(settings: Settings) -> Callable[[str], Any]:
    """For `Batch.shared`, since the images of a sweep have one prompt."""
    return functools.cache(lambda text: siglip(settings).embed_texts([text])[0])


def _lacking(detail: Detail) -> tuple[str, str]:
    """The parts that are likelier absent than there, or else the least likely."""
    seen = detail["parts"]
    missing = sorted((part for part in seen if seen[part] < 0.5), key=seen.get)[:3]
    named = ", ".join(f'"{part}" ({seen[part]:.2f})' for part in missing or [detail["weakest"]])
    return "missing" if missing else "weakest", named


def _checks(asked: Sequence[str], picture: Picture, batch: Batch) -> list[dict[str, Any]]:
    model = _model(batch.settings)
    posed = [statements.question(statement) for statement in asked]
    keys = {
        each.text: digest("match question", model.fingerprint(), picture.digest, each.text)
        for each in posed
        if not isinstance(each, str)
    }
    odds = {text: batch.recall(key) for text, key in keys.items()}
    if new := [text for text in odds if odds[text] is None]:
        for text, value in zip(new, model.ask(picture.pixels(), new).odds, strict=True):
            odds[text] = value
            batch.cache.put(keys[text], value)
    replies = [("unsure", q) if isinstance(q, str) else q.read(odds[q.text]) for q in posed]
    return [
        {"statement": statement, "expected": True, "answer": answer, "note": note}
        for statement, (answer, note) in zip(asked, replies, strict=True)
    ]
