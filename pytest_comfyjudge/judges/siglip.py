"""The SigLIP model, for any judge that reads it."""

from typing import TYPE_CHECKING

from ..settings.table import Settings

if TYPE_CHECKING:
    from ..models.siglip import Features, Siglip
    from .embeddings import Embeddings


def siglip(settings: Settings) -> "Siglip":
    from ..models.siglip import Siglip

    return Siglip.shared(settings.siglip_model, settings.device, settings.venv_python)


def features(settings: Settings) -> "Embeddings[Features]":
    """For `Batch.shared`."""
    from .embeddings import Embeddings

    model = siglip(settings)
    return Embeddings(model, model.prepare, lambda pixels, _: (model.embed_images(pixels), True))
