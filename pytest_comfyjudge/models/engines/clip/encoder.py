"""CLIP's images and texts, through the tuned towers where they fit the model."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor

from .. import hardware
from ..engine import Engine, unit
from . import layout, tokens
from .stock import StockTowers
from .towers import TunedTowers


class Encoder(Engine):
    def __init__(self, device: str, spec: dict[str, Any]) -> None:
        super().__init__(device, spec)
        tokens.tokenizer_module()  # Here its absence reads as a missing package, not a bad model.

    def load(self) -> None:
        self._towers = _tuned_towers(self.spec) or StockTowers(self.spec)
        self._tokenizer = tokens.make_tokenizer(self.spec["model"]["text_cfg"])

    def place(self) -> None:
        self._towers.place(self.device)

    def fast_dtype(self) -> torch.dtype:
        return hardware.fast_dtype(self.device) if self._towers.has_fast_path else torch.float32

    def embed_images(
        self, crops: NDArray[np.uint8], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """Unit-length embeddings, and whether all of them were computed in fp32."""
        batches = self.in_batches(lambda batch: self._image_batch(batch, exact), crops)
        return self.joined([each for each, _ in batches]), all(each for _, each in batches)

    def embed_text(self, text: str) -> NDArray[np.float32]:
        parts = tokens.split(self._tokenizer, text)
        return self.joined([self.within_memory(lambda: self._mean_of(parts))])

    def _image_batch(self, crops: NDArray[np.uint8], exact: bool) -> tuple[Tensor, bool]:
        pixels = self.normalised(crops, self.spec["mean"], self.spec["std"])
        dtype = torch.float32 if exact else self.fast_dtype()
        vectors = unit(self._towers.encode_images(pixels, dtype))
        if dtype != torch.float32 and not vectors.isfinite().all():  # fp16 can overflow.
            return self._image_batch(crops, exact=True)
        return vectors, dtype == torch.float32

    def _mean_of(self, parts: list[tuple[int, ...]]) -> Tensor:
        vectors = {part: unit(self._towers.encode_text(part, self.device)) for part in set(parts)}
        return unit(torch.cat([vectors[part] for part in parts]).mean(dim=0))


def _tuned_towers(spec: dict[str, Any]) -> TunedTowers | None:
    if Path(spec["path"]).suffix != ".safetensors":
        return None
    tensors = load_file(spec["path"])
    stacks = layout.recognise(spec["model"], tensors)
    return TunedTowers(tensors, *stacks, spec["copies"]) if stacks else None
