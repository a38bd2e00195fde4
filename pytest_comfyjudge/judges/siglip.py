"""The SigLIP model, for any judge that reads it."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..settings.model_source import MODEL_SOURCE
from ..settings.option import Option
from ..settings.table import Settings

if TYPE_CHECKING:
    from ..models.siglip import Features, Siglip
    from .embeddings import Embeddings

MODEL = Option[str | Path | None](
    "siglip_model", None, MODEL_SOURCE, "a SigLIP model: a hub name or a folder"
)


def siglip(settings: Settings) -> "Siglip":
    from ..models.siglip import Siglip

    return Siglip.shared(settings[MODEL], settings.device, settings.venv_python)


def features(settings: Settings) -> "Embeddings[Features]":
    """For `Batch.shared`."""
    from .embeddings import Embeddings

    model = siglip(settings)
    return Embeddings(model, model.prepare, lambda pixels, _: (model.embed_images(pixels), True))
