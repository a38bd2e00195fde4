"""SigLIP: embeddings of images and texts, and what its middle layers see."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .handle import PretrainedHandle
from .hub import Repo

if TYPE_CHECKING:
    from .siglip_engine import SiglipEngine  # noqa: F401

FILES = ("config.json", "preprocessor_config.json", "tokenizer.json", "model.safetensors")


class Features(NamedTuple):
    vector: NDArray[np.float32]
    """The embedding, of unit length."""
    layers: NDArray[np.float32]
    """[layers, width]: the mean of the tokens that enter each layer."""
    patches: NDArray[np.float32] = np.empty((0, 0), np.float32)
    """[patches, width]: the tokens after 7 layers, each with zero mean and unit variance."""


class Siglip(PretrainedHandle["SiglipEngine"]):
    engine_class = "siglip_engine:SiglipEngine"
    setting = "siglip_model"
    repos = (
        Repo(
            "google/siglip2-base-patch16-224",
            "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
            FILES,
            "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        ),
        # A quality head that was refitted on the first SigLIP needs exactly these weights.
        Repo(
            "google/siglip-base-patch16-224",
            "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
            FILES,
            "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        ),
    )

    def prepare(self, image: Image.Image) -> NDArray[np.uint8]:
        """The whole of an RGB image squeezed square, as in the model's training."""
        side = self._vision_config().get("image_size", 224)
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))

    def embed_images(self, prepared: Sequence[NDArray[np.uint8]]) -> list[Features]:
        """In fp32."""
        return self.embed_each(prepared, exact=True)[0]

    def embed_each(
        self, prepared: Sequence[NDArray[np.uint8]], exact: bool
    ) -> tuple[list[Features], bool]:
        """In the fastest type unless `exact`; and whether all were computed in fp32."""
        with self.loaded() as engine:
            rows, exact = engine.embed_images(np.stack(prepared), exact)
        end = 1 + self._vision_config().get("num_hidden_layers", 12)
        # Copies, so that whoever keeps a vector does not keep the whole batch's patches.
        return [Features(each[0].copy(), each[1:end].copy(), each[end:]) for each in rows], exact

    def embed_patches(
        self, prepared: Sequence[NDArray[np.uint8]], exact: bool
    ) -> tuple[list[NDArray[np.float32]], bool]:
        """Like `embed_each`, for `Features.patches` alone. It skips the layers above them."""
        with self.loaded() as engine:
            patches, exact = engine.embed_patches(np.stack(prepared), exact)
        return list(patches), exact

    def embed_texts(self, texts: Sequence[str], exact: bool = True) -> NDArray[np.float32]:
        """[texts, width], of unit length. The model reads the first 63 tokens of each."""
        encodable = [text.encode(errors="replace").decode() for text in texts]
        with self.loaded() as engine:
            return engine.embed_texts(encodable, exact)[0]

    def _vision_config(self) -> Any:
        return self.read_json("config.json").get("vision_config", {})
