"""The `defects` check: a learned detector of broken renders, which names the fault."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from ...core.case import Case, Picture
from ...core.files import digest
from ...core.findings import DEFECTS, EMPTY, advice_on
from ...core.opinion import Opinion
from ...core.sample import Sample
from ...judges.contract import Batch, Check, Model, NotApplicable, Scale
from ...judges.siglip_features import patches_of, shown, siglip, want_patches
from ...prompts.looks import VIVID, wished_looks
from ...settings.table import Settings
from ..facts import MaxColors

if TYPE_CHECKING:
    from .network import Network, Reading

LEAST = 0.5
"""The lowest chance of being sound that passes. The network's file holds the limits behind it."""
LEAST_IF_VIVID = 0.12
"""Above this, a burn is slight enough to be the strong colour that a prompt asked for."""
PASSING = {"blur", "exposure", "washed_out", "ghosting", "burnt", "cast"}
"""A good clip shows these for a moment, in a fast pan, a fade, a dissolve or a flash of light."""
LASTING_SHARE = 0.4
SMALL_SIDE, OF_SMALL_PICTURES = 224, {"blocky", "blur", "posterised"}
"""A smaller picture is enlarged for the model, and so has these through no fault of its own."""


class Defects(Check):
    """It is asked under every panel but `screen`, unless `allow` names it."""

    name = "defects"
    scale = Scale("score_0_1", top=1)
    optional = True
    guard_band = 0.1
    """A fast result this near to `LEAST` is computed again in fp32."""

    def asked(self, settings: Settings) -> bool:
        return not settings.screen_only and self.name not in settings.allow

    def models(self, settings: Settings) -> Sequence[Model]:
        return [siglip(settings)]

    def state(self, settings: Settings) -> tuple[bool, str]:
        ready, text = super().state(settings)
        if ready:
            _network(settings)
        return ready, text

    def prepare(self, sample: Sample, batch: Batch) -> None:
        if any(finding.name in EMPTY for finding in sample.case.findings):
            raise NotApplicable("an empty picture is allowed")
        if batch.cache.get(_key(sample.picture, batch.settings)) is None:
            want_patches(sample.picture, batch)

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        settings, picture = batch.settings, sample.picture
        excused = _excused(sample.case, batch)
        chance, fault = _reading(picture, batch, exact=False).judged(excused)
        if math.isclose(chance, LEAST, abs_tol=self.guard_band):
            chance, fault = _reading(picture, batch, exact=True).judged(excused)
        model = siglip(settings)
        details = {
            self.scale.key: chance,
            "threshold": LEAST,
            "model": model.name,
            "fingerprint": _fingerprint(settings),
            **({"notices": model.notices} if model.notices else {}),
        }
        if chance >= LEAST:
            return Opinion("good", details=details)
        evidence = f"the image {DEFECTS[fault]} (allow={fault} permits it)"
        return Opinion.bad(advice_on(fault, evidence), fault=fault, **details)


def _excused(case: Case, batch: Batch) -> Collection[str]:
    """The faults that are allowed, that the prompt asks for, or that a clip shows in passing."""
    settings = batch.settings
    excused = {*settings.allow, *wished_looks(case.prompt)}
    readings = (_reading(each, batch, exact=False) for each in case.pictures)
    if VIVID in excused and all(each.judged(())[0] > LEAST_IF_VIVID for each in readings):
        excused.add("burnt")
    if max(case.pictures[0].size) < SMALL_SIDE:
        excused |= OF_SMALL_PICTURES
    if settings[MaxColors.max_colors]:  # A small palette is pixel art or a flat graphic.
        excused |= {"blocky", "posterised"}
    if case.pictures[0].rgba:  # What is transparent was filled in here, and not by the pipeline.
        excused.add("dead")
    if len(case.pictures) > 1:
        judged = (_reading(each, batch, exact=False).judged(()) for each in case.pictures)
        shows = sum(chance < LEAST and fault in PASSING for chance, fault in judged)
        if shows < LASTING_SHARE * len(case.pictures):
            excused |= PASSING
    return excused - {*settings.forbid}


def _reading(picture: Picture, batch: Batch, exact: bool) -> "Reading":
    """What the network says of a picture, from this batch or the cache if they have it."""
    from .network import Reading

    settings, known = batch.settings, batch.shared(_readings)
    key, exact = _key(picture, settings), exact or settings.precision == "fp32"
    if key not in known and (stored := batch.recall(key)):
        known[key] = Reading(**stored)
    if key not in known or (exact and not known[key].exact):
        patches, exact = patches_of(picture, batch, exact)
        known[key] = _network(settings).read(patches, shown(picture.pixels()), exact)
        batch.cache.put(key, asdict(known[key]))
    return known[key]


def _readings(settings: Settings) -> dict[str, "Reading"]:
    return {}


def _key(picture: Picture, settings: Settings) -> str:
    return digest("defects", _fingerprint(settings), picture.digest)


def _fingerprint(settings: Settings) -> str:
    return digest(siglip(settings).fingerprint(), _network(settings).fingerprint)[:16]


def _network(settings: Settings) -> "Network":
    from .network import SHIPPED, network_for

    return network_for(siglip(settings), SHIPPED)
