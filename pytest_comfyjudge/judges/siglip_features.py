"""What SigLIP sees in a batch's pictures: one pass, for every judge that reads it.

A judge that will read a picture says so first, so that several pictures go through together. Each
picture's unit vector is kept in the result cache, and a later reader of it needs no pass.
"""

import base64
from typing import TYPE_CHECKING

from ..core.case import Picture
from ..core.files import digest
from ..settings.table import Settings
from .contract import Batch

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..models.siglip import Features, Siglip
    from .embeddings import Embeddings

STORED_AS = "<f2"
"""Half precision is finer than the fast pass, and lets an entry fit one block on disk."""


def siglip(settings: Settings) -> "Siglip":
    from ..models.siglip import Siglip

    return Siglip.shared(settings.siglip_model, settings.device, settings.venv_python)


def want_features(picture: Picture, batch: Batch) -> None:
    batch.shared(_passes).want(picture)


def features_of(picture: Picture, batch: Batch, exact: bool) -> tuple["Features", bool]:
    """Its layers and its vector, and whether they were computed in fp32."""
    found, exact = batch.shared(_passes).of(picture, exact)
    if recalled_vector(picture, batch, exact) is None:
        packed = base64.b64encode(found.vector.astype(STORED_AS).tobytes()).decode()
        batch.cache.put(_key(picture, batch), {"vector": packed, "exact": exact})
    return found, exact


def want_vector(picture: Picture, batch: Batch) -> None:
    if recalled_vector(picture, batch, batch.settings.precision == "fp32") is None:
        want_features(picture, batch)


def vector_of(picture: Picture, batch: Batch, exact: bool) -> tuple["NDArray[np.float32]", bool]:
    """Its unit vector, rounded as the cache rounds it, and whether it was computed in fp32."""
    if stored := recalled_vector(picture, batch, exact):
        return stored
    found, exact = features_of(picture, batch, exact)
    return found.vector.astype(STORED_AS).astype("f4"), exact


def _passes(settings: Settings) -> "Embeddings[Features]":
    from .embeddings import Embeddings

    model = siglip(settings)
    return Embeddings(model, model.prepare, model.embed_each)


def recalled_vector(
    picture: Picture, batch: Batch, exact: bool
) -> tuple["NDArray[np.float32]", bool] | None:
    import numpy as np

    stored = batch.cache.get(_key(picture, batch))
    if not stored or (exact and not stored["exact"]):
        return None
    vector = np.frombuffer(base64.b64decode(stored["vector"]), STORED_AS)
    return vector.astype(np.float32), stored["exact"]


def _key(picture: Picture, batch: Batch) -> str:
    return digest("siglip", siglip(batch.settings).fingerprint(), picture.digest)
