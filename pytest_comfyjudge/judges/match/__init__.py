"""The match judge: the probability that the picture shows its prompt, from two local models."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...core.case import Case, Picture
from ...core.files import digest
from ...core.opinion import Advice, Opinion
from ...core.sample import Sample
from ...prompts.request import Request, read_request
from ...settings.table import Settings
from .. import lettering
from ..contract import Abstain, Batch, Detail, Model, NotApplicable, Scale
from ..scorer import Measurement, Scorer
from ..siglip_features import siglip, want_vector
from .answers import chances_of, closeness_of, fitted, odds_of, uses_siglip, vlm
from .questions import (
    SCORED_THINGS,
    describing,
    has,
    has_mark,
    has_several,
    has_unwanted,
    probability,
    siglip_texts,
)

VERSION = 5
"""Raise this when a prompt would get other questions, or their answers another score."""
MOST_NAMED = 3
# For each key of the details that holds what must not be so: the problem,
# the evidence and the suggestion.
_FAULTS = {
    "removals": (
        "not_removed",
        '"{}" is {:.0%} likely to be there still',
        "try another seed, or say what is to take its place",
    ),
    "unwanted": (
        "unwanted",
        '"{}" must not be there, and is {:.0%} likely to be',
        "try another seed, or name it only in the negative prompt",
    ),
    "duplicates": (
        "duplicated",
        'there must be only one "{}", and it is {:.0%} likely that there are more',
        "try another seed, or a size nearer to the one that the model was trained on",
    ),
}


class Match(Scorer):
    """Asks SmolVLM about the prompt and its main things, and SigLIP how near the two are."""

    name = "match"
    scale = Scale("score_0_1", top=1.0, threshold=Settings.match_threshold, tolerance=0.1)
    needs_prompt = True
    costly = True
    guard_band = 0.05

    def models(self, settings: Settings) -> Sequence[Model]:
        return _models(settings)

    def model_name(self, settings: Settings) -> str:
        return vlm(settings).name

    def notices(self, settings: Settings) -> Sequence[str]:
        return [notice for model in _models(settings) for notice in model.notices]

    def fingerprint(self, settings: Settings) -> str:
        models = [model.fingerprint() for model in _models(settings)]
        return digest(models, fitted().fingerprint, VERSION)[:16]

    def announce(self, picture: Picture, batch: Batch) -> None:
        if uses_siglip(batch.settings):
            want_vector(picture, batch)

    def text(self, case: Case) -> str:
        request = request_of(case)
        # The rest of a stored negative prompt is mostly boilerplate, such as "worst quality".
        watermark = "watermark" in (case.file_negative or "").lower()
        if not (request.whole or request.removed or request.denied):
            if request.edit or request.doubtful:
                raise Abstain("the prompt changes a picture in a way that only its source can show")
            raise NotApplicable("the prompt names nothing to look for, only style")
        return json.dumps([case.prompt, has_source(case), watermark])

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        prompt, source, watermark = json.loads(text or "")
        request, settings = read_request(prompt, source), batch.settings
        if not request.english and vlm(settings).is_pinned():
            return _by_siglip(request, picture, batch, exact)
        faults = {("removals", thing.words): has_unwanted(thing) for thing in request.removed}
        faults |= {("unwanted", thing.words): has_unwanted(thing) for thing in request.denied}
        if watermark:
            faults["unwanted", "watermark"] = has_mark("watermark")
        if request.single:
            faults["duplicates", request.single.head] = has_several(request.single.head)
        asked = describing(request)
        odds, in_fp32 = odds_of([*asked, *faults.values()], picture, settings, exact)
        closeness = None
        if fitted().siglip_share(request) and uses_siglip(settings):
            closeness, also = closeness_of([request.whole], True, picture, batch, exact)
            in_fp32 = in_fp32 and also
        score = fitted().score(request, odds[: len(asked)], closeness) if asked else 1.0
        chances = [*map(probability, odds)]
        parts = zip(
            (thing.words for thing in request.things), chances[1 : len(asked)], strict=False
        )
        found = dict(zip(faults, chances[len(asked) :], strict=True))
        return _measured(score, in_fp32, dict(parts), found)

    def prepare(self, sample: Sample, batch: Batch) -> None:
        with suppress(Abstain):
            super().prepare(sample, batch)

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        opinion, request = super().evaluate(sample, batch), request_of(sample.case)
        details, prompt = dict(opinion.details), sample.prompt or ""
        if opinion.vote == "good":
            # The score stays as it is, so that a baseline holds with and without the text extra.
            details["misspelt"] = lettering.misspelt(
                request.lettering, prompt, sample.picture, batch
            )
            advice = [
                lettering.advice(
                    wanted, f'"{wanted}" is misspelt: it reads {lettering.quoted(read)}'
                )
                for wanted, read in details["misspelt"].items()
            ]
            reasons = [each.evidence for each in advice]
            return Opinion("bad", 0, reasons, details, advice) if advice else opinion
        if request.unclear:
            raise Abstain(
                f'the model cannot tell the "{request.removed[0].words}" that was to be removed '
                "from others that may stay; say what must be so with `expect`"
            )
        if request.doubtful:
            raise Abstain(
                "the picture does not show what the prompt names, but the prompt might be an order "
                'to edit it; if so, pass the source as `reference`, or write "remove the ..."'
            )
        if rest := request.things[SCORED_THINGS:]:  # These only help to name what is missing.
            chances = chances_of([*map(has, rest)], sample.picture, batch)
            more = dict(zip((thing.words for thing in rest), chances, strict=True))
            details |= _parts({**details["parts"], **more})
        told = "; ".join([opinion.reasons[0], *map(": ".join, self.explain(details))])
        advice = [_in_own_words(each, prompt) for each in _advice(details)]
        return replace(opinion, reasons=[told], details=details, advice=advice)

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        for wanted, read in detail.get("misspelt", {}).items():
            yield "misspelt", f'"{wanted}" reads "{read}"'
        if detail["score_0_1"] >= detail["threshold"]:
            return
        found = {_FAULTS[key][0].replace("_", " "): _likely(detail, key) for key in _FAULTS}
        found["missing"] = _missing(detail)
        if not any(found.values()) and (weakest := detail["weakest"]):
            found["weakest"] = {weakest: detail["parts"][weakest]}
        for label in filter(found.get, found):
            yield label, ", ".join(f'"{thing}" ({p:.2f})' for thing, p in found[label].items())


def has_source(case: Case) -> bool | None:
    """Whether the generator was given a picture to change, or None if nothing tells."""
    if case.references or case.origin.get("input_image"):
        return True
    return False if "workflow" in case.origin or case.prompt_source == "ComfyUI graph" else None


def request_of(case: Case) -> Request:
    """What the case's prompt asks for."""
    return read_request(case.prompt or "", has_source(case))


def _models(settings: Settings) -> list[Any]:
    model = vlm(settings)
    return [model, siglip(settings)] if model.is_pinned() else [model]


def _by_siglip(request: Request, picture: Picture, batch: Batch, exact: bool) -> Measurement:
    """SmolVLM reads only English, and SigLIP 2 many languages."""
    if not uses_siglip(batch.settings):
        raise Abstain("the prompt is not in English, and only the default siglip_model can read it")
    chances, in_fp32 = {}, True
    for text in filter(None, [request.whole, *(thing.words for thing in request.removed)]):
        near, in_fp32 = closeness_of(texts := siglip_texts(text), False, picture, batch, exact)
        chances[text] = fitted().foreign_score(near, is_noun=len(texts) == 1)
    left = {("removals", thing.words): chances[thing.words] for thing in request.removed}
    return _measured(chances.get(request.whole, 1.0), in_fp32, {}, left)


def _measured(
    score: float, exact: bool, parts: dict[str, float], faults: dict[tuple[str, str], float]
) -> Measurement:
    """However well the rest fits, the score is no higher than the chance that a fault is absent."""
    details = _parts(parts)
    for (key, thing), chance in faults.items():
        details.setdefault(key, {})[thing] = chance
    return Measurement(float(min([score, *(1 - p for p in faults.values())])), exact, details)


def _parts(chances: dict[str, float]) -> dict[str, Any]:
    details = {"parts": chances, "weakest": min(chances, key=chances.__getitem__, default=None)}
    plain = [thing for thing in chances if chances[thing] < 0.05]
    return details | ({"plainly_missing": plain} if plain else {})


def _missing(detail: Detail) -> dict[str, float]:
    """The things that are likelier absent than there, the least likely first."""
    absent = sorted((p, thing) for thing, p in detail["parts"].items() if p < 0.5)
    return {thing: p for p, thing in absent[:MOST_NAMED]}


def _likely(detail: Detail, key: str) -> dict[str, float]:
    return {thing: p for thing, p in detail.get(key, {}).items() if p > 0.5}


def advice_on(detail: Detail) -> list[Advice]:
    """What to try about each thing in the details that is likely there and must not be."""
    return [
        Advice(problem, evidence.format(thing, chance), suggestion, thing)
        for key, (problem, evidence, suggestion) in _FAULTS.items()
        for thing, chance in _likely(detail, key).items()
    ]


def _advice(detail: Detail) -> list[Advice]:
    missing = [
        Advice(
            "missing",
            f'"{thing}" is missing: it is {chance:.0%} likely to be there',
            f'try another seed, or name "{thing}" earlier or with more weight',
            thing,
        )
        for thing, chance in _missing(detail).items()
    ]
    evidence = f"it is {detail['score_0_1']:.0%} likely to show the prompt"
    vague = Advice("off_prompt", evidence, "try another seed, or name the subject first")
    return [*advice_on(detail), *missing] or [vague]


def _in_own_words(advice: Advice, prompt: str) -> Advice:
    """As the prompt spells it, "long_hair", or as much of its end as no syntax breaks up."""
    words = advice.subject.split()
    for start in range(len(words)):
        spelled = r"[\s_]*+".join(map(re.escape, words[start:])).replace("'", "['\u2019]")
        if found := re.search(rf"(?<![^\W_]){spelled}(?![^\W_])", prompt, re.IGNORECASE):
            return replace(advice, subject=found[0])
    return advice
