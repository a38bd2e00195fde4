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

from ...core.errors import JudgeError
from ...models.siglip import Siglip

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

    def outputs(self, patches: Floats, statistics: Floats) -> Floats:
        """The log odds of any fault, and then those of each."""
        each = self._layer("patch", patches.clip(-PATCH_RANGE, PATCH_RANGE)).clip(0)
        each += self._layer("mix", each).clip(0)
        scaled = (statistics - self._arrays["centre"]) / self._arrays["spread"]
        pixels = self._layer("statistics", scaled.clip(-STATISTIC_RANGE, STATISTIC_RANGE)).clip(0)
        whole = np.hstack([pixels, 2 * each.mean(axis=0), each.max(axis=0) / 2])
        return self._layer("output", self._layer("hidden", whole).clip(0))

    def read(self, patches: Floats, statistics: Floats, exact: bool) -> Reading:
        """Each fault has its own limit, since sound pictures come nearer to some than to others."""
        odds = self.outputs(patches, statistics).astype(float)
        chances = np.exp(-np.logaddexp(0, -odds[1:]))
        limit = np.average(self._arrays["limits"], weights=chances**2)
        broken = float(np.exp(-np.logaddexp(0, limit - odds[0])))
        return Reading(broken, dict(zip(self.faults, chances.tolist(), strict=True)), exact)

    def _layer(self, name: str, inputs: Floats) -> Floats:
        weight, bias = self._arrays[f"{name}.weight"], self._arrays[f"{name}.bias"]
        # As many dot products, since a matrix product wakes BLAS threads that spin against torch's.
        return np.asarray((inputs[..., None, None, :] @ weight[..., None])[..., 0, 0] + bias)


@functools.cache
def network_for(model: Siglip, path: Path) -> Network:
    """The network in a file. Raises JudgeError on other weights, where it would give nonsense."""
    if (network := Network(path)).model != model.weights_hash():
        raise JudgeError(
            f"it was fitted for {model.repos[0].name} and cannot read {model.name}; "
            "unset siglip_model, or leave the check out with allow=defects"
        )
    return network
