"""A linear map from SigLIP's layers and a picture's surface to its rating and its faults."""

import functools
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.errors import JudgeError
from ...core.files import digest
from ...models.failures import explained
from ...models.siglip import Features, Siglip
from .surface import MEASURES

SHIPPED = Path(__file__).with_name("head.npz")
REMEDY = "set quality_head to a file that `python -m accuracy.fit_quality` wrote, or leave it unset"
BROKEN = 3.0
"""A certain fault lowers a rating to this. Below it, the rating tells ruins apart better."""
VERSION = 3
"""Raise this when the same head would give the same input another score."""


@dataclass(frozen=True)
class Head:
    model: str
    """The SHA-256 of the SigLIP weights that it was fitted on."""
    faults: tuple[str, ...]
    weights: NDArray[np.float32]
    """[outputs, rows, width]: the rating out of 10, then the log odds of each fault."""
    bias: NDArray[np.float32]
    surface: NDArray[np.float32] = field(default_factory=lambda: np.zeros((1, MEASURES), "f4"))
    """[outputs, measures]. A head without it reads SigLIP alone."""

    def outputs(self, features: Features, surface: NDArray[np.float32]) -> NDArray[np.float64]:
        # Not a matrix product: that wakes BLAS threads, which then spin against torch's.
        seen = (self.weights * rows(features)).sum(axis=(1, 2), dtype=np.float64)
        return np.asarray(seen + (self.surface * surface).sum(axis=1) + self.bias)

    def score(
        self, features: Features, surface: NDArray[np.float32], leeway: Mapping[str, float]
    ) -> tuple[float, str | None]:
        """The score out of 10, and the fault that lowered it. `leeway` comes off the log odds."""
        outputs = self.outputs(features, surface)
        rating = outputs[0].clip(0, 10)
        odds = outputs[1:] - [leeway.get(fault, 0) for fault in self.faults]
        sound = np.exp(-np.logaddexp.reduce([0, *odds]))
        if sound >= 0.5:
            return float(rating), None
        floor = min(rating, BROKEN)
        return float(floor + (rating - floor) * (2 * sound) ** 2), self.faults[odds.argmax()]

    @functools.cached_property
    def fingerprint(self) -> str:
        arrays = self.weights, self.bias, self.surface
        return digest(VERSION, self.faults, *(each.tobytes().hex() for each in arrays))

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
        head = Head(str(stored["model"]), tuple(stored["faults"].tolist()), **arrays)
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
