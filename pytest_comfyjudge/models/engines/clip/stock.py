"""Any other model that open_clip can load, run by open_clip itself in fp32."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

from ..isolation import no_side_effects


class StockTowers:
    has_fast_path = False

    def __init__(self, spec: dict[str, Any]) -> None:
        with no_side_effects(), torch.inference_mode(False):
            import open_clip

            # Without `require_pretrained`, missing weights are random ones and a log line.
            self._model = open_clip.create_model(
                spec["stock_name"], spec["stock_pretrained"], require_pretrained=True
            ).eval()
        self._context = spec["model"]["text_cfg"].get("context_length", 77)
        self._device: torch.device | None = torch.device("cpu")

    def encode_images(self, pixels: Tensor, dtype: torch.dtype) -> Tensor:
        return cast("Tensor", self._model.encode_image(pixels))

    def encode_text(self, tokens: Sequence[int], device: torch.device) -> Tensor:
        padded = [*tokens, *[0] * (self._context - len(tokens))]
        return cast("Tensor", self._model.encode_text(torch.tensor([padded], device=device)))

    def place(self, device: torch.device) -> None:
        if device != self._device:
            self._device = None  # A move that runs out of memory leaves it on both.
            with torch.inference_mode(False):
                self._model.to(device)
            self._device = device
