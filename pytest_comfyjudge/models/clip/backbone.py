"""The CLIP model that both local judges share. Nothing here imports torch until it must."""

import functools
import hashlib
import json
import threading
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.errors import JudgeError
from . import crops, downloads, store
from .config import DEFAULT_ARCHITECTURE, FOLDER_REMEDY, Config, find_checkpoint, read_config
from .once import Once
from .remote import RemoteEncoder
from .spec import ModelSpec
from .trouble import explained

if TYPE_CHECKING:
    from .runtime.encoder import Encoder

# Raise this when the same input would get another embedding: it retires every cached score.
PREPROCESSING_VERSION = 1
REMEMBERED_TEXTS = 1024
TORCH_REMEDY = "install torch and open_clip_torch, or set venv_python to a Python that has them"


class Embeddings(NamedTuple):
    vectors: NDArray[np.float32]
    exact: bool


class Backbone:
    """Embeds images and texts. Safe under threads; every method may raise JudgeError."""

    def __init__(self, folder: Path | None, device: str, venv_python: Path | None) -> None:
        self.name = folder.name if folder else f"{DEFAULT_ARCHITECTURE}/openai"
        self.notices: list[str] = []
        self._folder = folder
        self._device = device
        self._venv_python = venv_python
        self._lock = threading.Lock()
        self._config_once = Once[Config]()
        self._checkpoint_once = Once[Path]()
        self._fingerprint_once = Once[str]()
        self._started_once: Once[Encoder | RemoteEncoder] = Once()
        self._loaded_once: Once[Encoder | RemoteEncoder] = Once()
        self._remembered_text = functools.lru_cache(REMEMBERED_TEXTS)(self._encode_text)

    @property
    def quick_gelu(self) -> bool:
        return bool(self._config.model.get("quick_gelu"))

    @property
    def width(self) -> int:
        return self._config.width

    def fingerprint(self) -> str:
        """A short hash of all that decides an embedding, the same on every machine."""
        return self._fingerprint_once.get(self._hash)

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
        with self._lock:
            encoder = self._loaded()
            try:
                return Embeddings(*encoder.embed_images(crops, exact))
            finally:
                self.notices[:] = encoder.notices

    def embed_text(self, text: str) -> NDArray[np.float32]:
        """The unit-length fp32 vector of a text of any length."""
        with self._lock:
            return self._remembered_text(text).copy()

    def fold_head(self, path: Path) -> NDArray[np.float64]:
        """Read an aesthetic head wherever this backbone's torch lives."""
        with self._lock:
            return self._started().fold_head(str(path))

    def fetch(self) -> Path:
        """The file of weights, downloaded if need be."""
        return self._checkpoint_once.get(self._find_weights)

    def state(self) -> tuple[bool, str]:
        """Whether it is ready, and a line that says why. Downloads nothing."""
        try:
            path = self.fetch() if self._folder else downloads.cached_clip()
            with self._lock:
                hardware = (self._loaded() if path else self._started()).describe()
        except JudgeError as error:
            return False, str(error)
        if path is None:
            return False, f"{self.name} is not downloaded; run `comfyjudge fetch`; {hardware}"
        return True, f"{self.name} at {path}; {hardware}"

    @property
    def _config(self) -> Config:
        return self._config_once.get(lambda: read_config(self._folder))

    def _find_weights(self) -> Path:
        if self._folder is None:
            return downloads.fetch_clip()
        read_config(self._folder)  # A folder that is no model at all gets the clearer message.
        return find_checkpoint(self._folder)

    def _hash(self) -> str:
        path = self.fetch()
        with explained(f"cannot read {path}", FOLDER_REMEDY):
            weights = store.content_hash(path)
        facts = [weights, self._config.model, self._config.preprocess, PREPROCESSING_VERSION]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]

    def _encode_text(self, text: str) -> NDArray[np.float32]:
        encoder = self._loaded()
        try:
            return encoder.embed_text(text)
        finally:
            self.notices[:] = encoder.notices

    def _started(self) -> "Encoder | RemoteEncoder":
        return self._started_once.get(self._start)

    def _start(self) -> "Encoder | RemoteEncoder":
        if self._venv_python:
            return RemoteEncoder(self._venv_python, self._device)
        with explained("cannot start torch", TORCH_REMEDY):
            from .runtime.encoder import Encoder

            return Encoder(self._device)

    def _loaded(self) -> "Encoder | RemoteEncoder":
        return self._loaded_once.get(self._load)

    def _load(self) -> "Encoder | RemoteEncoder":
        path = self.fetch()
        with explained(f"cannot read {path}", FOLDER_REMEDY):
            large = path.stat().st_size >= store.LARGE_BYTES
        spec = ModelSpec(
            name=self.name,
            checkpoint=str(path),
            model=self._config.model,
            mean=self._config.preprocess["mean"],
            std=self._config.preprocess["std"],
            stock_name=f"local-dir:{self._folder}" if self._folder else DEFAULT_ARCHITECTURE,
            stock_pretrained=None if self._folder else str(path),
            copies=str(store.models_dir() / "converted" / self.fingerprint()) if large else None,
        )
        encoder = self._started()
        encoder.load(spec)
        return encoder


_backbones: dict[tuple[Path | None, str, Path | None], Backbone] = {}


def get_backbone(clip_model: Path | None, device: str, venv_python: Path | None) -> Backbone:
    """This process's backbone for these settings. Nothing is read until it is used."""
    key = (
        store.absolute(clip_model) if clip_model else None,
        device,
        store.absolute(venv_python) if venv_python else None,
    )
    return _backbones.get(key) or _backbones.setdefault(key, Backbone(*key))
