"""The models' answers about one picture: SmolVLM's to questions, and SigLIP's to texts."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ...core.case import Picture
from ...core.files import digest
from ...settings.table import Settings
from ..contract import Batch
from ..siglip_features import shown, siglip, vector_of
from .questions import Question, probability

if TYPE_CHECKING:
    from ...models.vlm import Vlm
    from .regression import Floats, Regression

# A model with no probes answers for itself. SmolVLM leans this far towards yes, in log-odds.
LEANING = 2.5
# A fast answer this near the line between yes and no is asked again in fp32.
GUARD_ODDS = 0.3


def vlm(settings: Settings) -> "Vlm":
    """This process's vision-language model for these settings. It is loaded at its first use."""
    from ...models.vlm import Vlm

    return Vlm.shared(settings.match_model, settings.device, settings.venv_python)


def fitted() -> "Regression":
    """The shipped probes and regressions."""
    from .regression import shipped

    return shipped()


def uses_siglip(settings: Settings) -> bool:
    """The blend was fitted for the pinned models. With another of either, the VLM answers alone."""
    return vlm(settings).is_pinned() and siglip(settings).weights_hash() == fitted().siglip


def odds_of(
    questions: Sequence[Question], picture: Picture, settings: Settings, exact: bool
) -> tuple[list[float], bool]:
    """The log-odds of yes for each question, and whether they are as exact as they can be."""
    model, found, texts = vlm(settings), fitted(), [each.text for each in questions]
    image = shown(picture.pixels())
    if model.weights_hash() == found.vlm:
        states, exact = model.states(image, texts, found.side, found.layers, exact)
        return [*map(found.odds, questions, states)], exact
    odds, exact = model.ask(image, texts, exact)
    leanings = (LEANING * (each.probe != "whole") for each in questions)
    return [each - leaning for each, leaning in zip(odds, leanings, strict=True)], exact


def chances_of(questions: Sequence[Question], picture: Picture, batch: Batch) -> list[float]:
    """The probability of yes for each question. It is cached, and exact where it is near a half."""
    settings, exact = batch.settings, batch.settings.precision == "fp32"
    models = vlm(settings).fingerprint(), fitted().fingerprint
    key = digest("match questions", models, picture.digest, questions, exact)
    if (odds := batch.recall(key)) is None:
        odds, exact = odds_of(questions, picture, settings, exact)
        if not exact and min(map(abs, odds)) < GUARD_ODDS:
            odds, _ = odds_of(questions, picture, settings, True)
        batch.cache.put(key, odds)
    return [*map(probability, odds)]


def closeness_of(
    texts: Sequence[str], english: bool, picture: Picture, batch: Batch, exact: bool
) -> tuple[float, bool]:
    """How near SigLIP puts the picture to the texts, and whether that was computed in fp32."""
    image, exact = vector_of(picture, batch, exact)
    vectors = batch.shared(_text_vectors)(tuple(texts), exact)
    return fitted().closeness(image, vectors, english), exact


def _text_vectors(settings: Settings) -> Callable[[tuple[str, ...], bool], "Floats"]:
    """For `Batch.shared`, since the images of a sweep have one prompt."""
    return functools.cache(siglip(settings).embed_texts)
