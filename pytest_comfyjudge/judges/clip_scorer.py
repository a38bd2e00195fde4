"""What the two judges on CLIP's embedding have in common."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..core.case import Case, Picture
from ..settings.table import Settings
from .contract import Batch, Model
from .scorer import Scorer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..models.clip_backbone import ClipBackbone
    from .embeddings import Embeddings

NOTABLE_CROP = 0.25


def backbone(settings: Settings) -> "ClipBackbone":
    from ..models.clip_backbone import ClipBackbone

    return ClipBackbone.shared(settings.clip_model, settings.device, settings.venv_python)


def embeddings(settings: Settings) -> "Embeddings[NDArray[np.float32]]":
    from .embeddings import Embeddings

    clip = backbone(settings)
    return Embeddings(clip, lambda image: clip.prepare(image, settings.crop), clip.embed_each)


class ClipScorer(Scorer):
    def models(self, settings: Settings) -> Sequence[Model]:
        return [backbone(settings)]

    def announce(self, picture: Picture, batch: Batch) -> None:
        batch.shared(embeddings).want(picture)

    def notices(self, settings: Settings) -> Sequence[str]:
        return backbone(settings).notices

    def seen(self, size: tuple[int, int], settings: Settings) -> list[tuple[float, ...]]:
        from ..models.clip_backbone import boxes

        return [*boxes(size, settings.crop)]

    def notes(self, case: Case, settings: Settings) -> Mapping[str, str]:
        from ..models.clip_backbone import hidden_share

        hidden = hidden_share(case.pictures[0].size)
        if settings.crop != "center" or hidden <= NOTABLE_CROP:
            return {}
        why = f"CLIP's centre crop hides {hidden:.0%} of the image; crop=whole covers all of it"
        return {f"crop hides {hidden:.0%}": why}
