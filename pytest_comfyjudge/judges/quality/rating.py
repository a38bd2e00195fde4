"""The quality judge: the rating that people would give a generated image, from SigLIP."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...core.case import Picture
from ...core.files import digest
from ...core.opinion import Advice
from ...settings.table import Settings
from ..contract import Batch, Detail, Model, Scale
from ..scorer import Measurement, Scorer
from ..siglip_features import features_of, siglip, want_features

if TYPE_CHECKING:
    from .head import Head


class Quality(Scorer):
    name = "quality"
    scale = Scale(threshold=Settings.quality_threshold, tolerance=0.5)
    guard_band = 0.2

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

    def announce(self, picture: Picture, batch: Batch) -> None:
        want_features(picture, batch)

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        found, exact = features_of(picture, batch, exact)
        return Measurement(_head(batch.settings).score(found, picture.pixels()), exact)

    def advice(self, detail: Detail) -> Sequence[Advice]:
        evidence = "people would rate it as poorly made"
        return [Advice("low_quality", evidence, "try another seed, or a stronger model")]


def _head(settings: Settings) -> "Head":
    from .head import SHIPPED, head_for

    return head_for(siglip(settings), settings.quality_head or SHIPPED)
