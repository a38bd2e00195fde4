"""The aesthetic judge: LAION's V2 head on the unit-length CLIP embedding."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..core.case import Picture
from ..core.files import digest
from ..core.opinion import Advice
from ..settings.table import Settings
from .clip_scorer import ClipScorer, backbone, embeddings
from .contract import Batch, Detail, Model, Scale
from .scorer import Measurement

if TYPE_CHECKING:
    from ..models.aesthetic_head import AestheticHead


class Aesthetic(ClipScorer):
    name = "aesthetic"
    scale = Scale(threshold=Settings.threshold, tolerance=0.25)
    guard_band = 0.08

    def advice(self, detail: Detail) -> Sequence[Advice]:
        evidence = f"its aesthetic score is {detail['score_0_10']:.2f}"
        return [Advice("unattractive", evidence, "try another seed, or name a light and a style")]

    def models(self, settings: Settings) -> Sequence[Model]:
        return [backbone(settings), _head(settings)]

    def state(self, settings: Settings) -> tuple[bool, str]:
        ready, text = _head(settings).state()
        if not backbone(settings).state()[0]:
            return False, f"{text}; it also needs the CLIP model"
        _head(settings).check(backbone(settings))
        return ready, text

    def fingerprint(self, settings: Settings) -> str:
        clip, head = backbone(settings), _head(settings)
        head.check(clip)
        return digest(clip.fingerprint(), head.fingerprint(), settings.crop)[:16]

    def model_name(self, settings: Settings) -> str:
        return f"{_head(settings).name} on {backbone(settings).name}"

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        vectors, exact = batch.shared(embeddings).of(picture, exact)
        return Measurement(float(_head(batch.settings).score(vectors).mean()), exact)


def _head(settings: Settings) -> "AestheticHead":
    from ..models.aesthetic_head import AestheticHead

    return AestheticHead.shared(settings.aesthetic_head, "cpu", settings.venv_python)
