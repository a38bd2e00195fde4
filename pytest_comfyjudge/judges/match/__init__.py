"""The match judge: a local vision-language model's probability that the image shows the prompt."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...core.case import Case, Picture
from ...core.files import digest
from ...core.opinion import Advice, Opinion
from ...core.sample import Sample
from ...prompts.request import Request, read_request
from ...settings.table import Settings
from ..contract import Abstain, Batch, Detail, Model, NotApplicable, Scale
from ..scorer import Measurement, Scorer
from ..siglip_features import siglip, vector_of, want_vector
from .questions import probability, question, questions, siglip_texts

if TYPE_CHECKING:
    from ...models.vlm import Vlm
    from .regression import Floats, Regression

VERSION = 4
"""Raise this when a prompt would get other questions, or their answers another score."""
# A thing is plainly missing if it matters, it is unlikely, and the whole prompt is denied too.
# The first three beings or objects of a prompt have this weight.
MATTERS, UNLIKELY, DENIED = 0.7, 0.05, 0.02
PLAINLY_THERE = 0.9
MOST_NAMED = 3


class Match(Scorer):
    name = "match"
    group = "local"
    scale = Scale("score_0_1", top=1.0, threshold=Settings.match_threshold, tolerance=0.1)
    needs_prompt = True
    answers_statements = True
    costly = True
    guard_band = 0.03

    def models(self, settings: Settings) -> Sequence[Model]:
        return _models(settings)

    def model_name(self, settings: Settings) -> str:
        return _model(settings).name

    def notices(self, settings: Settings) -> Sequence[str]:
        return [notice for model in _models(settings) for notice in model.notices]

    def fingerprint(self, settings: Settings) -> str:
        models = [model.fingerprint() for model in _models(settings)]
        return digest(models, _regression().fingerprint, VERSION)[:16]

    def announce(self, picture: Picture, batch: Batch) -> None:
        if _blended(batch.settings):
            want_vector(picture, batch)

    def text(self, case: Case) -> str:
        request = read_request(case.prompt or "")
        if not (request.whole or request.gone):
            raise NotApplicable("the prompt names nothing to look for, only style")
        return case.prompt or ""

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        request, settings = read_request(text or ""), batch.settings
        if not request.english and _model(settings).is_pinned():
            return _by_siglip(request, picture, batch, exact)
        from .regression import blend, remains

        odds, in_fp32 = _model(settings).ask(picture.pixels(), questions(request), exact)
        asked = len(odds) - len(request.gone)
        left = {t.words: remains(each) for t, each in zip(request.gone, odds[asked:], strict=True)}
        if request.unclear and (seen_still := [thing for thing in left if left[thing] > 0.5]):
            raise Abstain(
                f'the model cannot tell the "{seen_still[0]}" that was to be removed from '
                "others that may stay; say what must be so with `expect`"
            )
        if not request.whole:
            return _measured(1.0, in_fp32, {}, [], left)
        closeness = None
        if blend(request) and _blended(settings):
            (closeness,), also = _closeness([request.whole], picture, batch, exact)
            in_fp32 = in_fp32 and also
        score = _regression().score(request, odds[:asked], closeness)
        whole, *chances = map(probability, odds[:asked])
        seen = {thing.words: each for thing, each in zip(request.things, chances, strict=True)}
        plain = [
            thing.words
            for thing in request.things
            if thing.weight >= MATTERS and seen[thing.words] < UNLIKELY and whole < DENIED
        ]
        return _measured(score, in_fp32, seen, plain, left)

    def is_sure(self, detail: Detail) -> bool:
        left = detail.get("removals", {}).values()
        return bool(detail.get("plainly_missing")) or max(left, default=0) > PLAINLY_THERE

    def advice(self, detail: Detail) -> Sequence[Advice]:
        seen = detail["parts"]
        kept = [
            Advice(
                "not_removed",
                f'"{thing}" is {chance:.0%} likely to be there still',
                "try another seed, or say what is to take its place",
                thing,
            )
            for thing, chance in _not_removed(detail).items()
        ]
        missing = [
            Advice(
                "missing",
                f'"{part}" is missing: it is {seen[part]:.0%} likely to be there',
                f'try another seed, or name "{part}" earlier or with more weight',
                part,
            )
            for part in _missing(detail)
        ]
        evidence = f"it is {detail['score_0_1']:.0%} likely to show the prompt"
        vague = Advice("off_prompt", evidence, "try another seed, or name the subject first")
        first, second = (missing, kept) if detail.get("plainly_missing") else (kept, missing)
        return [*first, *second] or [vague]

    def prepare(self, sample: Sample, batch: Batch) -> None:
        with suppress(Abstain):
            super().prepare(sample, batch)

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        try:
            opinion = super().evaluate(sample, batch)
        except Abstain as why:  # Statements can still be answered.
            opinion = why.opinion
        if opinion.vote == "bad":
            told = [opinion.reasons[0], *map(": ".join, _lacking(opinion.details))]
            advice = [_in_own_words(each, sample.prompt or "") for each in opinion.advice]
            opinion = replace(opinion, reasons=["; ".join(told)], advice=advice)
        if batch.answerer != self.name or not sample.case.statements:
            return opinion
        checks = _checks(sample.case.statements, sample.picture, batch)
        return replace(opinion, details={**opinion.details, "checks": checks})

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        if detail["score_0_1"] < detail["threshold"]:
            yield from _lacking(detail)
        for check in detail.get("checks", ()):
            if check["answer"] != "yes":
                yield "check", f"{check['answer']}: {check['statement']} ({check['note']})"


def _model(settings: Settings) -> "Vlm":
    from ...models.vlm import Vlm

    return Vlm.shared(settings.match_model, settings.device, settings.venv_python)


def _models(settings: Settings) -> list[Any]:
    model = _model(settings)
    return [model, siglip(settings)] if model.is_pinned() else [model]


def _regression() -> "Regression":
    from .regression import shipped

    return shipped()


def _blended(settings: Settings) -> bool:
    """The blend was fitted for the pinned models. With another of either, the VLM answers alone."""
    return _model(settings).is_pinned() and siglip(settings).weights_hash() == _regression().siglip


def _text_vectors(settings: Settings) -> Callable[[str, bool], "Floats"]:
    """For `Batch.shared`, since the images of a sweep have one prompt."""
    return functools.cache(lambda text, exact: siglip(settings).embed_texts([text], exact)[0])


def _closeness(
    texts: Sequence[str], picture: Picture, batch: Batch, exact: bool
) -> tuple[list[float], bool]:
    image, exact = vector_of(picture, batch, exact)
    vectors = (batch.shared(_text_vectors)(text, exact) for text in texts)
    return [_regression().closeness(image, vector) for vector in vectors], exact


def _by_siglip(request: Request, picture: Picture, batch: Batch, exact: bool) -> Measurement:
    """SmolVLM reads only English, and SigLIP 2 many languages."""
    if not _blended(batch.settings):
        raise Abstain("the prompt is not in English, and only the default siglip_model can read it")
    chances, in_fp32 = {}, True
    for text in filter(None, [request.whole, *(thing.words for thing in request.gone)]):
        near, in_fp32 = _closeness(siglip_texts(text), picture, batch, exact)
        chances[text] = _regression().foreign_score(near)
    left = {thing.words: chances[thing.words] for thing in request.gone}
    return _measured(chances.get(request.whole, 1.0), in_fp32, {}, [], left)


def _measured(
    score: float, exact: bool, seen: dict[str, float], plain: list[str], left: dict[str, float]
) -> Measurement:
    """No allowance makes up for a thing that is plainly missing, or that was to be removed."""
    details: dict[str, Any] = {
        "parts": seen,
        "weakest": min(seen, key=seen.__getitem__, default=None),
    }
    details |= {key: each for key, each in (("plainly_missing", plain), ("removals", left)) if each}
    limits = [*(seen[thing] for thing in plain), *(1 - chance for chance in left.values())]
    return Measurement(float(min([score, *limits])), exact, details)


def _missing(detail: Detail) -> list[str]:
    """The things that are likelier absent than there: the plain cases first."""
    seen, plain = detail["parts"], detail.get("plainly_missing", ())
    absent = (part for part in seen if seen[part] < 0.5)
    return sorted(absent, key=lambda part: (part not in plain, seen[part]))[:MOST_NAMED]


def _not_removed(detail: Detail) -> dict[str, float]:
    return {thing: p for thing, p in detail.get("removals", {}).items() if p > 0.5}


def _lacking(detail: Detail) -> Iterator[tuple[str, str]]:
    def listed(chances: Mapping[str, float]) -> str:
        return ", ".join(f'"{thing}" ({chance:.2f})' for thing, chance in chances.items())

    seen, left, weakest = detail["parts"], _not_removed(detail), detail["weakest"]
    if left:
        yield "not removed", listed(left)
    if missing := _missing(detail):
        yield "missing", listed({part: seen[part] for part in missing})
    elif weakest and not left:
        yield "weakest", listed({weakest: seen[weakest]})


def _in_own_words(advice: Advice, prompt: str) -> Advice:
    """As the prompt spells it, "long_hair", or as much of its end as no syntax breaks up."""
    words = advice.subject.split()
    for start in range(len(words)):
        spelled = r"[\s_]*+".join(map(re.escape, words[start:])).replace("'", "['\u2019]")
        if found := re.search(rf"(?<![^\W_]){spelled}(?![^\W_])", prompt, re.IGNORECASE):
            return replace(advice, subject=found[0])
    return advice


def _checks(asked: Sequence[str], picture: Picture, batch: Batch) -> list[dict[str, Any]]:
    model = _model(batch.settings)
    posed = [question(statement) for statement in asked]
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
