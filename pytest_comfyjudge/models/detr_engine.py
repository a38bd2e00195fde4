"""DETR, always in fp32, so that a count is the same on every machine."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import DetrConfig, DetrForObjectDetection

from .pretrained_engine import PretrainedEngine


class DetrEngine(PretrainedEngine):
    def load(self) -> None:
        config = DetrConfig.from_pretrained(self.folder, local_files_only=True)
        # transformers 4 would download ImageNet weights for the backbone, only to replace them.
        config.use_pretrained_backbone = False
        self._model = self.pretrained(DetrForObjectDetection, config=config)

    def detect(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """A row for each query: its box's centre, width and height, then each label's chance."""
        return self.joined(self.in_batches(self._batch_of, pixels[None]))

    def _batch_of(self, pixels: NDArray[np.uint8]) -> Tensor:
        found = self._model(self.pixel_values(pixels))
        # The last label stands for no object.
        return torch.cat([found.pred_boxes[0], found.logits[0].softmax(-1)[:, :-1]], dim=1)
