"""SigLIP: embeddings of images and texts, and statistics of its middle layers."""

import hashlib
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .hub import Repo
from .model import Source
from .pretrained import PretrainedModel

# More than a group of images, so that the second judge to ask for one finds it.
REMEMBERED_IMAGES = 256


class Features(NamedTuple):
    vectors: NDArray[np.float32]
    """[images, width], of unit length."""
    layers: NDArray[np.float32]
    """[images, layers, 2, width]: the mean and the spread of the tokens that enter each layer."""


class Siglip(PretrainedModel):
    engine = "siglip.SiglipEngine"
    setting = "siglip_model"
    repos = (
        Repo(
            "google/siglip-base-patch16-224",
            "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
            ("config.json", "preprocessor_config.json", "tokenizer.json", "model.safetensors"),
            "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        ),
    )

    def __init__(self, source: Source, device: str, venv_python: Path | None) -> None:
        super().__init__(source, device, venv_python)
        self._lock = threading.Lock()
        self._recent: dict[bytes, tuple[NDArray[np.float32], ...]] = {}

    def prepare(self, image: Image.Image) -> NDArray[np.uint8]:
        """The whole of an RGB image squeezed square, as in the model's training."""
        side = self.read_json("config.json").get("vision_config", {}).get("image_size", 224)
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))

    def embed_images(self, prepared: Sequence[NDArray[np.uint8]]) -> Features:
        """Of one or more prepared images. One that was embedded lately is not computed again."""
        keys = [hashlib.sha256(each.tobytes()).digest() for each in prepared]
        with self._lock:
            new = {k: each for k, each in zip(keys, prepared, strict=True) if k not in self._recent}
            if new:
                rows = zip(*self.run("embed_images", np.stack(list(new.values()))), strict=True)
                self._recent.update(zip(new, rows, strict=True))
            found = [self._recent[key] for key in keys]
            self._recent = dict(list(self._recent.items())[-REMEMBERED_IMAGES:])
        return Features(*map(np.stack, zip(*found, strict=True)))

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, width], of unit length. The model reads the first 63 tokens of each."""
        encodable = [text.encode(errors="replace").decode() for text in texts]
        vectors: NDArray[np.float32] = self.run("embed_texts", encodable)
        return vectors
