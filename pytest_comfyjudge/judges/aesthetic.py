"""The aesthetic judge: LAION's V2 head on the unit-length CLIP embedding."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.case import Picture
from ..core.hashing import digest
from ..settings import kinds
from ..settings.option import Option
from ..settings.table import Settings
from .clip_scorer import CROP, MODEL, ClipScorer, backbone, embeddings
from .contract import Batch, Model, Scale
from .scorer import Measurement

if TYPE_CHECKING:
    from ..models.clip.head import Head

THRESHOLD = Option(
    "threshold",
    6.0,
    kinds.number(0, 10),
    "the lowest good aesthetic score",
    presets={"relaxed": 5.0},
)
HEAD = Option[Path | None]("aesthetic_head", None, kinds.FILE, "the aesthetic head's .pth file")


class Aesthetic(ClipScorer):
    name = "aesthetic"
    scale = Scale(threshold=THRESHOLD, tolerance=0.25)
    options = (HEAD, MODEL, CROP)
    guard_band = 0.1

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
        return digest(clip.fingerprint(), head.fingerprint(), settings[CROP])[:16]

    def model_name(self, settings: Settings) -> str:
        return f"{_head(settings).name} on {backbone(settings).name}"

    def measure(self, picture: Picture, text: str | None, batch: Batch, exact: bool) -> Measurement:
        vectors, exact = batch.shared(embeddings).of(picture, exact)
        return Measurement(float(_head(batch.settings).score(vectors).mean()), exact)


def _head(settings: Settings) -> "Head":
    from ..models.clip.head import get_head

    return get_head(settings[HEAD], settings.venv_python)
