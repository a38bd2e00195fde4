"""A linear map from SigLIP's layers and a picture's surface to its rating."""

import functools
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.errors import JudgeError
from ...core.files import digest
from ...models.failures import explained
from ...models.siglip import Features, Siglip
from .surface import MEASURES, surface

SHIPPED = Path(__file__).with_name("head.npz")
REMEDY = "set quality_head to a file that `python -m accuracy.fit_quality` wrote, or leave it unset"
VERSION = 4
"""Raise this when the same head would give the same input another score."""


@dataclass(frozen=True)
class Head:
    """Its arrays have a first axis of outputs. Only the first, the rating out of 10, is read."""

    model: str
    """The SHA-256 of the SigLIP weights that it was fitted on."""
    weights: NDArray[np.float32]
    """[outputs, rows, width]."""
    bias: NDArray[np.float32]
    surface: NDArray[np.float32] = field(default_factory=lambda: np.zeros((1, MEASURES), "f4"))
    """[outputs, measures]. A head without it reads SigLIP alone."""

    def score(self, features: Features, image: Image.Image) -> float:
        """The rating of an RGB image, out of 10."""
        # Not a matrix product: that wakes BLAS threads, which then spin against torch's.
        rating = (self.weights[0] * rows(features)).sum(dtype=np.float64) + self.bias[0]
        if self.surface[0].any():
            rating += (self.surface[0] * surface(image)).sum()
        return float(rating.clip(0, 10))

    @functools.cached_property
    def fingerprint(self) -> str:
        arrays = self.weights, self.bias, self.surface
        return digest(VERSION, *(each.tobytes().hex() for each in arrays))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **asdict(self))


def rows(features: Features) -> NDArray[np.float32]:
    """What a head reads: each layer's mean token, and last the embedding."""
    return np.vstack([features.layers, features.vector])


@functools.cache
def head_for(model: Siglip, path: Path) -> Head:
    """The head in a file. On other weights than its own it would give plausible nonsense."""
    with explained(f"cannot read the quality head {path}", REMEDY), path.open("rb") as file:
        stored = np.load(file)
        arrays = {name: stored[name] for name in stored if name not in ("model", "faults")}
        head = Head(str(stored["model"]), **arrays)
    if head.model == model.weights_hash():
        return head
    own = next((repo.name for repo in model.repos if repo.sha256 == head.model), None)
    ways = [
        f"set siglip_model={own}" if own else "set siglip_model to its own weights",
        *["unset quality_head"] * (path != SHIPPED),
        "or refit the head with `python -m accuracy.fit_quality` in a clone",
    ]
    raise JudgeError(
        f"the quality head was fitted on other weights than those of {model.name}; "
        + ", ".join(ways)
    )
