"""DINOv2, always in fp32: it is small, and the check that it serves has no guard band."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from transformers import Dinov2Model

from .engine import unit
from .pretrained_engine import PretrainedEngine


class DinoEngine(PretrainedEngine):
    def load(self) -> None:
        self._model = self.pretrained(Dinov2Model)

    def embed(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """[images, tokens, width], of unit length: the class token, then the patches by rows."""
        return self.joined(self.in_batches(self._batch_of, pixels))

    def _batch_of(self, pixels: NDArray[np.uint8]) -> Tensor:
        return unit(self._model(self.pixel_values(pixels)).last_hidden_state)
