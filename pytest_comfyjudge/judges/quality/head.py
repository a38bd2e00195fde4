"""Two linear maps on SigLIP's layers: one gives people's rating, and one finds broken renders."""

import functools
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.errors import JudgeError
from ...core.hashing import digest
from ...models.failures import explained
from ...models.siglip import Features, Siglip

SHIPPED = Path(__file__).with_name("head.npz")
REMEDY = "set quality_head to a file that `python -m accuracy.fit_quality` wrote, or leave it unset"
VERSION = 1
"""Raise this when the same head would give the same input another score."""


@dataclass(frozen=True)
class Head:
    model: str
    """The SHA-256 of the SigLIP weights that it was fitted on."""
    faults: tuple[str, ...]
    weights: NDArray[np.float32]
    """[outputs, rows, width]: the rating out of 10, then the log odds of each fault."""
    bias: NDArray[np.float32]

    def score(self, features: Features) -> tuple[float, str | None]:
        """The score out of 10, and the fault that lowered it, if one did."""
        # Not a matrix product: that wakes BLAS threads, which then spin against torch's.
        outputs = (self.weights * rows(features)).sum(axis=(1, 2), dtype=np.float64) + self.bias
        rating, odds = outputs[0].clip(0, 10), outputs[1:]
        sound = np.exp(-np.logaddexp.reduce([0, *odds]))
        if sound >= 0.5:
            return float(rating), None
        return float(rating * 2 * sound), self.faults[odds.argmax()]

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest(VERSION, self.weights.tobytes().hex(), self.bias.tolist(), self.faults)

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
        faults = tuple(stored["faults"].tolist())
        head = Head(str(stored["model"]), faults, stored["weights"], stored["bias"])
    if head.model != model.weights_hash():
        raise JudgeError(
            f"the quality head was fitted on other weights than those of {model.name}; "
            f"set siglip_model to an exact copy of {model.repos[0].name}, or refit the head"
        )
    return head
