"""The quality judge: the rating that people would give a generated image, from SigLIP."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...core.case import Case, Picture
from ...core.files import digest
from ...core.opinion import Advice
from ...prompts.looks import Wish, wished_looks
from ...settings.table import Settings
from ..contract import Batch, Detail, Model, Scale
from ..scorer import Measurement, Scorer
from ..siglip_features import features_of, siglip, want_features

if TYPE_CHECKING:
    from .head import Head

FAULTS = {
    "burnt": Advice(
        "burnt",
        "it looks burnt, with clipped and oversaturated colours",
        "lower the guidance (cfg), or try another sampler",
    ),
    "smeared": Advice("unfinished", "it looks smeared, with no fine detail", "use more steps"),
    "half-denoised": Advice(
        "unfinished",
        "it looks half-denoised, with blotches of noise left in it",
        "use more steps, or try another sampler",
    ),
    "noisy": Advice(
        "noisy",
        "it looks noisy, with grain or mottling over its surfaces",
        "try another sampler, or use more steps",
    ),
    "washed out": Advice(
        "washed_out",
        "it looks washed out, with little contrast",
        "raise the guidance (cfg), and check that the VAE belongs to the model",
    ),
}
HINT = 2.0
# What a prompt's wish takes off the log odds of faults. No look excuses a half-denoised render.
LEEWAY = {
    ("burnt", Wish.NAMED): {"burnt": math.inf},
    ("burnt", Wish.HINTED): {"burnt": HINT},
    ("washed_out", Wish.NAMED): {"washed out": math.inf},
    ("washed_out", Wish.HINTED): {"washed out": HINT},
    ("noisy", Wish.NAMED): {"noisy": math.inf},
    ("noisy", Wish.HINTED): {"noisy": HINT},
    ("unfinished", Wish.NAMED): {"smeared": math.inf},
    ("unfinished", Wish.HINTED): {"smeared": HINT},
}


class Quality(Scorer):
    name = "quality"
    group = "local"
    scale = Scale(threshold=Settings.quality_threshold, tolerance=0.5)
    guard_band = 0.15

    def models(self, settings: Settings) -> Sequence[Model]:
        return [siglip(settings)]

    def state(self, settings: Settings) -> tuple[bool, str]:
        ready, text = super().state(settings)
        if ready:
            _head(settings)
        return ready, text

    def model_name(self, settings: Settings) -> str:
        return siglip(settings).name

    def notices(self, settings: Settings) -> Sequence[str]:
        return siglip(settings).notices

    def fingerprint(self, settings: Settings) -> str:
        return digest(siglip(settings).fingerprint(), _head(settings).fingerprint)[:16]

    def text(self, case: Case) -> str:
        """Only the leeway, so that prompts which ask for the same looks share a cached score."""
        return json.dumps(leeway(case.prompt), sort_keys=True)

    def announce(self, picture: Picture, batch: Batch) -> None:
        want_features(picture, batch)

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        from .surface import surface

        found, exact = features_of(picture, batch, exact)
        head = _head(batch.settings)
        score, fault = head.score(found, surface(picture.pixels()), json.loads(text or "{}"))
        return Measurement(score, exact, {"fault": fault} if fault else {})

    def advice(self, detail: Detail) -> Sequence[Advice]:
        if "fault" in detail:
            return [FAULTS[detail["fault"]]]
        evidence = "people would rate it as poorly made"
        return [Advice("low_quality", evidence, "try another seed, or a stronger model")]

    def is_sure(self, detail: Detail) -> bool:
        return "fault" in detail

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        if "fault" in detail and detail["score_0_10"] < detail["threshold"]:
            yield "looks", detail["fault"]


def leeway(prompt: str | None) -> dict[str, float]:
    """For each fault that the prompt asks to see, how much more of it is allowed."""
    allowed = (LEEWAY.get(wish, {}) for wish in wished_looks(prompt).items())
    return {fault: amount for each in allowed for fault, amount in each.items()}


def _head(settings: Settings) -> "Head":
    from .head import SHIPPED, head_for

    return head_for(siglip(settings), settings.quality_head or SHIPPED)
