"""The small network that reads SigLIP's patches and a picture's statistics.

Each patch is mapped by itself, and the mean and the maximum over the patches are kept, so that a
fault in one corner counts. `python -m accuracy.fit_defects` makes the shipped file.
"""

import functools
import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...core.errors import JudgeError
from ...models.siglip import Siglip
from .statistics import statistics
from .tiles import tile_measures

Floats = NDArray[np.float32]

SHIPPED = Path(__file__).with_name("network.npz")
PATCH_RANGE, STATISTIC_RANGE = 5.08, 6.0
"""Inputs are clipped at this many standard deviations, here and in fitting."""


@dataclass(frozen=True)
class Reading:
    """What the network says of one picture, whatever its prompt and the settings."""

    broken: float
    """The chance that it has any fault."""
    faults: dict[str, float]
    """For each fault, the chance that it has that one, if it has any."""
    exact: bool
    """Whether SigLIP ran in fp32."""

    def judged(self, excused: Collection[str]) -> tuple[float, str]:
        """The chance that it has no fault but the excused, and the likeliest of the others."""
        counted = {name: 0 if name in excused else chance for name, chance in self.faults.items()}
        fault = max(counted, key=counted.__getitem__)
        return 1 - self.broken * counted[fault] / max(self.faults.values()), fault


class Network:
    def __init__(self, path: Path) -> None:
        with np.load(path) as stored:
            self.model, self.faults = str(stored["model"]), stored["faults"].tolist()
            self._arrays = {n: stored[n].astype("f4") for n in {*stored} - {"model", "faults"}}
        self.fingerprint = hashlib.sha256(path.read_bytes()).hexdigest()

    def outputs(self, patches: Floats, measured: Floats) -> Floats:
        """The log odds of any fault, and then those of each."""
        each = self._layer("patch", patches.clip(-PATCH_RANGE, PATCH_RANGE)).clip(0)
        each += self._layer("mix", each).clip(0)
        scaled = (measured - self._arrays["centre"]) / self._arrays["spread"]
        pixels = self._layer("statistics", scaled.clip(-STATISTIC_RANGE, STATISTIC_RANGE)).clip(0)
        whole = np.hstack([pixels, 2 * each.mean(axis=0), each.max(axis=0) / 2])
        return self._layer("output", self._layer("hidden", whole).clip(0))

    def read(self, patches: Floats, image: Image.Image, exact: bool) -> Reading:
        """What it makes of an RGB picture and of SigLIP's patches for it."""
        odds = self.outputs(patches, statistics(image))
        chances = _chance(odds[1:])
        faults = dict(zip(self.faults, chances.tolist(), strict=True))
        # Each fault has its own limit, since sound pictures come nearer to some than to others.
        broken = _chance(odds[0] - np.average(self._arrays["limits"], weights=chances**2)).item()
        tiles = self._layer("tiles", tile_measures(image)).clip(0)
        if (shuffled := _chance(self._layer("shuffled", tiles)).item()) > max(broken, 0.5):
            return Reading(shuffled, {"scrambled": 1.0}, exact)
        return Reading(broken, faults, exact)

    def _layer(self, name: str, inputs: Floats) -> Floats:
        weight, bias = self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"]
        # As many dot products, since a matrix product wakes BLAS threads that spin against torch's.
        return np.asarray((inputs[..., None, None, :] @ weight[..., None])[..., 0, 0] + bias)


def _chance(log_odds: Floats) -> NDArray[np.float64]:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds, dtype=np.float64)))


@functools.cache
def network_for(model: Siglip, path: Path) -> Network:
    """The network in a file. Raises JudgeError on other weights, where it would give nonsense."""
    if (network := Network(path)).model != model.weights_hash():
        raise JudgeError(
            f"it was fitted for {model.repos[0].name} and cannot read {model.name}; "
            "unset siglip_model, or leave the check out with allow=defects"
        )
    return network
