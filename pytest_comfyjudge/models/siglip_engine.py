"""The two towers of SigLIP and of SigLIP 2."""

import functools
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, normalizers
from torch import Tensor
from torch.nn import functional

from . import hardware
from .engine import TransformerEngine, unit
from .transformer import attention, embed_patches, siglip_stack

VISION, TEXT = "vision_model.", "text_model."
HEAD = "vision_model.head."
PATCH_LAYERS = 7
"""Patches are read after this many layers."""


class SiglipEngine(TransformerEngine):
    def load(self) -> None:
        super().load()
        config = self.read_json("config.json")
        self._vision = siglip_stack(self.weights, VISION, config.get("vision_config", {}))
        self._text = siglip_stack(self.weights, TEXT, config.get("text_config", {}))
        self.weights.stored(f"{HEAD}probe")  # Refuses a model of another kind at once.

    def embed_images(
        self, pixels: NDArray[np.uint8], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """Rows for each image: its embedding, the mean token entering each layer, its patches."""
        return self.at_precision(self._image_batch, pixels, exact)

    def embed_patches(
        self, pixels: NDArray[np.uint8], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """The patches of `embed_images` alone, without running the layers above them."""
        work = functools.partial(self._image_batch, patches_only=True)
        return self.at_precision(work, pixels, exact)

    def embed_texts(self, texts: list[str], exact: bool) -> tuple[NDArray[np.float32], bool]:
        """Unit-length embeddings, and whether all of them were computed in fp32."""
        return self.at_precision(self._text_batch, texts, exact)

    def _image_batch(
        self, pixels: NDArray[np.uint8], dtype: torch.dtype, patches_only: bool = False
    ) -> Tensor:
        layer = f"{VISION}embeddings.patch_embedding."
        x = embed_patches(self.pixel_values(pixels), self.weights, layer)
        x += self.weights.get(f"{VISION}embeddings.position_embedding.weight")
        means = []
        for index in range(self._vision.layers):
            means.append(x.mean(dim=1))
            x = self._vision.layer(index, x, dtype)
            if index + 1 == min(PATCH_LAYERS, self._vision.layers):
                patches = functional.layer_norm(x, x.shape[-1:]).cpu()
                if patches_only:
                    return patches
        embeddings = self._pooled(self._vision.norm(x, f"{VISION}post_layernorm."), dtype)
        return torch.cat([unit(embeddings), torch.stack(means, dim=1).cpu(), patches], dim=1)

    def _pooled(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        """Attention pooling, as [images, 1, width]: a learned probe attends to every token."""
        stack, width = self._vision, x.shape[-1]
        probe = self.weights.get(f"{HEAD}probe").expand(len(x), 1, width)
        qkv = self.weights.linear(torch.cat([probe, x], dim=1), f"{HEAD}attention.in_proj_", dtype)
        query, key, value = (stack.split_heads(each, width) for each in qkv.chunk(3, dim=-1))
        x = attention(query[:, :, :1], key[:, :, 1:], value[:, :, 1:])
        x = self.weights.linear(x, f"{HEAD}attention.out_proj.", torch.float32)
        return x + stack.mlp(stack.norm(x, f"{HEAD}layernorm."), HEAD, torch.float32)

    def _text_batch(self, texts: list[str], dtype: torch.dtype) -> Tensor:
        ids = [self._tokenizer.encode(text).ids for text in texts]
        x = self.weights.rows(f"{TEXT}embeddings.token_embedding.weight", ids)
        x += self.weights.get(f"{TEXT}embeddings.position_embedding.weight")
        x = self._text(x, dtype, wanted=slice(-1, None))[:, 0]
        x = self._text.norm(x, f"{TEXT}final_layer_norm.")
        return unit(self.weights.linear(x, f"{TEXT}head.", torch.float32))

    @functools.cached_property
    def _tokenizer(self) -> Tokenizer:
        """Loaded at its first use, since it takes a second and only some judges read text."""
        length = len(self.weights.stored(f"{TEXT}embeddings.position_embedding.weight"))
        tokenizer = read_tokenizer(self.folder, length)
        hardware.release_memory(hardware.CPU)  # Parsing SigLIP 2's vocabulary leaves 200 MB free.
        return tokenizer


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
