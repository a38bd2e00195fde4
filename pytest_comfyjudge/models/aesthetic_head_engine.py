"""Reads an aesthetic head, which is a torch pickle."""

import pickle

import numpy as np
import torch
from numpy.typing import NDArray

from .engine import Engine

LAYERS = (0, 2, 4, 6, 7)


class AestheticHeadEngine(Engine):
    def load(self) -> None:
        try:
            state = torch.load(self.spec["path"], map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:  # torch's own message advises loading it unsafely.
            raise ValueError("it is not a file of plain tensors") from None
        # The variant with ReLUs numbers its layers differently, and cannot be folded.
        names = {f"layers.{n}.{kind}" for n in LAYERS for kind in ("weight", "bias")}
        if not isinstance(state, dict) or set(state) != names:
            raise ValueError("it does not hold exactly the linear layers 0, 2, 4, 6 and 7")
        weight, bias = torch.ones(1, 1).double(), torch.zeros(1).double()
        for n in reversed(LAYERS):
            bias = bias + weight @ state[f"layers.{n}.bias"].double()
            weight = weight @ state[f"layers.{n}.weight"].double()
        if weight.shape[1] != self.spec["width"]:
            raise ValueError(f"it takes {weight.shape[1]} inputs, not {self.spec['width']}")
        self._affine = torch.cat([weight[0], bias])
        if not self._affine.isfinite().all():
            raise ValueError("it holds NaN or infinite weights")

    def place(self) -> None:
        """It is only ever read."""

    def describe(self) -> str:
        return f"{self.spec['width']} inputs"

    def affine(self) -> NDArray[np.float64]:
        """The five linear layers as one: a weight for each input, and then the bias."""
        return self._affine.numpy()
