"""SigLIP's two towers. Always in fp32, so its scores need no guard band."""

import functools
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor
from transformers import SiglipTextModel, SiglipVisionModel

from .engine import unit
from .pretrained_engine import PretrainedEngine


class SiglipEngine(PretrainedEngine):
    def load(self) -> None:
        self._vision = self.pretrained(SiglipVisionModel)

    def embed_images(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        """Unit-length embeddings, and the mean of the tokens that enter each layer."""
        batches = self.in_batches(self._image_batch, pixels)
        return [self.joined(list(each)) for each in zip(*batches, strict=True)]

    def embed_texts(self, texts: list[str]) -> NDArray[np.float32]:
        return self.joined(self.in_batches(self._text_batch, texts))

    def _image_batch(self, pixels: NDArray[np.uint8]) -> tuple[Tensor, Tensor]:
        output = self._vision(self.pixel_values(pixels), output_hidden_states=True)
        layers = torch.stack([tokens.mean(dim=1) for tokens in output.hidden_states[:-1]], dim=1)
        return unit(output.pooler_output), layers.cpu()

    def _text_batch(self, texts: list[str]) -> Tensor:
        model, tokenizer = self._text_tower
        ids = torch.tensor([each.ids for each in tokenizer.encode_batch(texts)], device=self.device)
        return unit(model(ids).pooler_output)

    @functools.cached_property
    def _text_tower(self) -> tuple[Any, Tokenizer]:
        """Loaded at its first use, since `quality` reads no text."""
        model = self.pretrained(SiglipTextModel)
        self.place()
        # The class in transformers needs sentencepiece. This file holds the same vocabulary.
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        length = model.config.max_position_embeddings
        tokenizer.enable_truncation(length)
        # It was trained on texts padded to full length, and reads the last place.
        tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id("</s>"))
        return model, tokenizer
