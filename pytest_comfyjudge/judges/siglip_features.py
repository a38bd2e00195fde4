"""What SigLIP sees in a batch's pictures: one pass, for every judge that reads it.

A judge that will read a picture says so first, so that several pictures go through together. Each
picture's unit vector is kept in the result cache, and a later reader of it needs no pass. A picture
that only `defects` reads goes through the early layers alone.
"""

import base64
from functools import partial
from typing import TYPE_CHECKING

from ..core.case import Picture
from ..core.files import digest
from ..settings.table import Settings
from .contract import Batch

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL import Image

    from ..models.siglip import Features, Siglip
    from .embeddings import Embeddings

STORED_AS = "<f2"
"""Half precision is finer than the fast pass, and lets an entry fit one block on disk."""
LARGEST_SPRITE, SHOWN_SIDE = 128, 512


def siglip(settings: Settings) -> "Siglip":
    from ..models.siglip import Siglip

    return Siglip.shared(settings.siglip_model, settings.device, settings.venv_python)


def shown(image: "Image.Image") -> "Image.Image":
    """The picture as people would see it: a sprite is enlarged without smoothing."""
    from PIL import Image, ImageOps

    if max(image.size) > LARGEST_SPRITE:
        return image
    return ImageOps.scale(image, SHOWN_SIDE // max(image.size), Image.Resampling.NEAREST)


def prepared(model: "Siglip", image: "Image.Image") -> "NDArray[np.uint8]":
    """The model's input. Where that is larger than the picture, it is made from `shown`."""
    pixels = model.prepare(image)
    return model.prepare(shown(image)) if len(pixels) > max(image.size) else pixels


def want_features(picture: Picture, batch: Batch) -> None:
    batch.shared(_passes).want(picture)
    batch.shared(_read_whole).add(picture.digest)


def want_patches(picture: Picture, batch: Batch) -> None:
    batch.shared(_early_passes).want(picture)


def patches_of(picture: Picture, batch: Batch, exact: bool) -> tuple["NDArray[np.float32]", bool]:
    """Its tokens after the early layers, and whether they were computed in fp32."""
    if picture.digest not in batch.shared(_read_whole):
        return batch.shared(_early_passes).of(picture, exact)
    found, exact = features_of(picture, batch, exact)
    return found.patches, exact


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


def _read_whole(settings: Settings) -> set[str]:
    """The digests of the pictures that go through every layer anyway."""
    return set()


def _passes(settings: Settings) -> "Embeddings[Features]":
    from .embeddings import Embeddings

    model = siglip(settings)
    return Embeddings(model, partial(prepared, model), model.embed_each)


def _early_passes(settings: Settings) -> "Embeddings[NDArray[np.float32]]":
    from .embeddings import Embeddings

    model = siglip(settings)
    return Embeddings(model, partial(prepared, model), model.embed_patches)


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
    return digest("siglip as shown", siglip(batch.settings).fingerprint(), picture.digest)
