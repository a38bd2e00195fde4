"""The two towers of SigLIP and of SigLIP 2."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, normalizers
from torch import Tensor
from transformers import SiglipTextModel, SiglipVisionModel
from transformers.models.siglip.modeling_siglip import SiglipEncoderLayer

from . import hardware
from .engine import unit
from .pretrained_engine import PretrainedEngine, products_in


class SiglipEngine(PretrainedEngine):
    def load(self) -> None:
        self._vision = self.pretrained(SiglipVisionModel)
        # The heads rest on these. What `hidden_states` holds has changed between releases.
        self._entering: list[Tensor] = []
        for module in self._vision.modules():
            if isinstance(module, SiglipEncoderLayer):
                module.register_forward_pre_hook(self._note_input)

    def fast_dtype(self) -> torch.dtype:
        return hardware.fast_dtype(self.device)

    def embed_images(
        self, pixels: NDArray[np.uint8], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """For each image, the mean of the tokens that enter each layer and then the embedding."""
        return self.at_precision(self._image_batch, pixels, exact)

    def embed_texts(self, texts: list[str], exact: bool) -> tuple[NDArray[np.float32], bool]:
        return self.at_precision(self._text_batch, texts, exact)

    def _image_batch(self, pixels: NDArray[np.uint8], dtype: torch.dtype) -> Tensor:
        self._entering.clear()
        with products_in(dtype, self.device):
            output = self._vision(self.pixel_values(pixels))
        return torch.stack([*self._entering, unit(output.pooler_output)], dim=1)

    def _note_input(self, layer: torch.nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self._entering.append(inputs[0].float().mean(dim=1).cpu())

    def _text_batch(self, texts: list[str], dtype: torch.dtype) -> Tensor:
        model, tokenizer = self._text_tower
        ids = torch.tensor([each.ids for each in tokenizer.encode_batch(texts)], device=self.device)
        with products_in(dtype, self.device):
            return unit(model(ids).pooler_output)

    @functools.cached_property
    def _text_tower(self) -> tuple[Any, Tokenizer]:
        """Loaded at its first use, since `quality` reads no text."""
        model = self.pretrained(SiglipTextModel)
        model.set_input_embeddings(WordTable(model.get_input_embeddings().weight.data))
        self.place()
        return model, read_tokenizer(self.folder, model.config.max_position_embeddings)


class WordTable(torch.nn.Module):
    """SigLIP 2's is 0.8 GB, of which a prompt reads a few rows. So it never moves to a GPU."""

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self._rows = rows

    def forward(self, ids: Tensor) -> Tensor:
        return self._rows[ids.cpu()].to(ids.device)


def read_tokenizer(folder: Path, length: int) -> Tokenizer:
    """As in training. The classes in transformers need sentencepiece, or keep capitals."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    steps = [normalizers.Lowercase(), tokenizer.normalizer]
    tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    tokenizer.encode_special_tokens = True  # A prompt's "<eos>" is only text.
    tokenizer.enable_truncation(length)
    # The model reads the last place. SigLIP 2's file names its padding; SigLIP pads with its end.
    pad = tokenizer.padding["pad_id"] if tokenizer.padding else tokenizer.token_to_id("</s>")
    tokenizer.enable_padding(length=length, pad_id=pad)
    return tokenizer
