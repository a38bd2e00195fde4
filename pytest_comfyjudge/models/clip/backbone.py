"""The CLIP model that the `aesthetic` and `clip` judges share."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .. import store
from ..errors import explained
from ..hub import Repo
from ..model import Model
from ..once import Once
from . import crops
from .config import DEFAULT_ARCHITECTURE, Config, find_checkpoint, read_config

WEIGHTS = "open_clip_model.safetensors"
REPO = Repo(
    "timm/vit_large_patch14_clip_224.openai",
    "18d0535469bb561bf468d76c1d73aa35156c922b",
    (WEIGHTS,),
    "9ce2e8a8ebfff3793d7d375ad6d3c35cb9aebf3de7ace0fc7308accab7cd207e",
)
# Raise this when the same input would get another embedding: it retires every cached score.
PREPROCESSING_VERSION = 1
REMEMBERED_TEXTS = 1024


class Embeddings(NamedTuple):
    vectors: NDArray[np.float32]
    exact: bool


class Backbone(Model):
    engine = "clip.encoder.Encoder"
    remedy = "replace or delete that file, or set clip_model to another folder"

    def __init__(self, folder: Path | None, device: str, venv_python: Path | None) -> None:
        super().__init__(folder, device, venv_python)
        self.name = folder.name if folder else f"{DEFAULT_ARCHITECTURE}/openai"
        self._folder = folder
        self._config_once = Once[Config]()
        self._remembered = functools.lru_cache(REMEMBERED_TEXTS)(self.run)

    @property
    def quick_gelu(self) -> bool:
        return bool(self._config.model.get("quick_gelu"))

    @property
    def width(self) -> int:
        return self._config.width

    def prepare(self, image: Image.Image, crop: str) -> NDArray[np.uint8]:
        """An RGB image as the model's input, [crops, side, side, 3]."""
        side, preprocess = self._config.side, self._config.preprocess
        bilinear = preprocess["interpolation"] == "bilinear"
        resample = Image.Resampling.BILINEAR if bilinear else Image.Resampling.BICUBIC
        if preprocess["resize_mode"] == "squash":
            image = image.resize((side, side), resample)
        return crops.cut(image, crop, side, resample)

    def embed_images(self, crops: NDArray[np.uint8], *, exact: bool) -> Embeddings:
        """Unit-length vectors of prepared crops: in fp32 if `exact`, else in the fastest type."""
        if not len(crops):
            return Embeddings(np.empty((0, self.width), np.float32), True)
        return Embeddings(*self.run("embed_images", crops, exact))

    def embed_each(
        self, pictures: list[NDArray[np.uint8]], exact: bool
    ) -> tuple[list[NDArray[np.float32]], bool]:
        """`embed_images` on the crops of several pictures, with the vectors of each kept apart."""
        vectors, exact = self.embed_images(np.concatenate(pictures), exact=exact)
        return np.split(vectors, np.cumsum([len(crops) for crops in pictures])[:-1]), exact

    def embed_text(self, text: str) -> NDArray[np.float32]:
        """The unit-length fp32 vector of a text of any length."""
        return np.array(self._remembered("embed_text", text))

    @property
    def _config(self) -> Config:
        return self._config_once.get(lambda: read_config(self._folder))

    def _needs_download(self) -> bool:
        return not (self._folder or REPO.cached())

    def _find(self) -> Path:
        if self._folder:
            read_config(self._folder)  # A folder that is no model at all gets the clearer message.
            return find_checkpoint(self._folder)
        with explained(
            f"cannot download the CLIP weights {REPO.name}",
            "run `comfyjudge fetch` where the model hub can be reached, "
            "or set clip_model to a folder",
        ):
            return REPO.fetch() / WEIGHTS

    def _facts(self) -> Any:
        weights = store.content_hash(self.fetch())
        return [weights, self._config.model, self._config.preprocess, PREPROCESSING_VERSION]

    def _spec(self) -> dict[str, Any]:
        large = self.fetch().stat().st_size >= store.LARGE_BYTES
        return {
            "model": self._config.model,
            "mean": self._config.preprocess["mean"],
            "std": self._config.preprocess["std"],
            # The `model_name` and `pretrained` under which stock open_clip loads the same model.
            "stock_name": f"local-dir:{self._folder}" if self._folder else DEFAULT_ARCHITECTURE,
            "stock_pretrained": None if self._folder else str(self.fetch()),
            # The start of the path of converted copies of the weights; None converts in memory.
            "copies": str(store.models_dir() / "converted" / self.fingerprint()) if large else None,
        }


get_backbone = Backbone.shared
