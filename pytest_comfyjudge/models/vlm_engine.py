"""SmolVLM: the image is encoded once, and all questions about it are read in one pass."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from .engine import TransformerEngine
from .transformer import LLAMA, Transformer, embed_patches, siglip_stack

# SmolVLM's chat template and pixel scale, for one image that is not split.
BEFORE_IMAGE = "User:<fake_token_around_image><global-img>"
AFTER_IMAGE = "<fake_token_around_image>"
AFTER_QUESTION = "<end_of_utterance>\nAssistant:"
HALF = [0.5] * 3

ANSWERS = ((" Yes", " yes"), (" No", " no"))
# They spare the vision tower when an image is asked about again. Each takes about a megabyte.
REMEMBERED_IMAGES = 16
VISION, TEXT = "model.vision_model.", "model.text_model."


class VlmEngine(TransformerEngine):
    # Questions in one pass. The mask and the attention grow with the square of their length.
    cpu_batch = gpu_batch = 24

    def load(self) -> None:
        super().load()
        config = self.read_json("config.json")
        text = config["text_config"]  # It leaves out what equals transformers' default.
        self._vision = siglip_stack(self.weights, VISION, config["vision_config"], heads=16)
        self._language = Transformer(
            self.weights,
            f"{TEXT}layers.",
            LLAMA,
            text.get("num_hidden_layers", 32),
            text.get("num_attention_heads", 32),
            text.get("hidden_act", "silu"),
            text.get("rms_norm_eps", 1e-6),
        )
        theta = (text.get("rope_parameters") or text).get("rope_theta", 10_000)
        width = len(self.weights.stored(f"{TEXT}layers.0.self_attn.q_proj.weight"))
        width //= self._language.heads
        self._frequencies = (1 / theta ** (torch.arange(0, width, 2) / width)).repeat(2)
        self._merged_patches = config.get("scale_factor", 2)
        self._tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        first = self.read_json("tokenizer_config.json").get("bos_token") or ""
        self._before = self._ids(first + BEFORE_IMAGE)
        yes, no = ([self._ids(word)[0] for word in words] for words in ANSWERS)
        if set(yes) & set(no):
            raise ValueError("its tokenizer cannot tell yes from no")
        # Only four of the output layer's 49,280 rows are needed.
        output = f"{TEXT}embed_tokens." if config.get("tie_word_embeddings") else "lm_head."
        self._answer_rows = self.weights.rows(f"{output}weight", [yes, no])
        self._image_tokens = functools.lru_cache(REMEMBERED_IMAGES)(self._encode_image)

    def ask(
        self, pixels: NDArray[np.uint8], questions: list[str], exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """Log-odds of yes against no, and whether they were computed in fp32."""
        states, exact = self.states(pixels, questions, self._language.layers, exact)
        yes, no = (self._answer_rows @ torch.from_numpy(states).T).logsumexp(dim=1)
        return self.joined([yes - no]), exact

    def states(
        self, pixels: NDArray[np.uint8], questions: list[str], layers: int, exact: bool
    ) -> tuple[NDArray[np.float32], bool]:
        """The last token's state after `layers` layers, and whether it was computed in fp32."""
        return self.at_precision(functools.partial(self._states, pixels, layers), questions, exact)

    def _states(
        self, pixels: NDArray[np.uint8], layers: int, questions: list[str], dtype: torch.dtype
    ) -> Tensor:
        image = self._image_tokens(pixels.tobytes(), len(pixels), dtype)
        start = self._before + [0] * len(image) + self._ids(AFTER_IMAGE)
        end = self._ids(AFTER_QUESTION)
        ids, visible, ends = merged(
            [start + self._ids(question, plain=True) + end for question in questions]
        )
        x = self.weights.rows(f"{TEXT}embed_tokens.weight", [ids])
        x[0, len(self._before) :][: len(image)] = image
        angles = (visible.sum(dim=1, keepdim=True) - 1) * self._frequencies
        rotary = angles.cos().to(self.device), angles.sin().to(self.device)
        language = dataclasses.replace(self._language, layers=min(layers, self._language.layers))
        # In int8, its text tokens would move five times as far as in bf16.
        dtype = torch.float32 if dtype == torch.int8 else dtype
        x = language(x, dtype, wanted=ends, mask=visible.to(self.device), rotary=rotary)
        return language.norm(x[0], f"{TEXT}norm.").cpu()

    def _encode_image(self, pixels: bytes, side: int, dtype: torch.dtype) -> Tensor:
        """The image as [tokens, width] of the language model's input.

        A smaller image than the model was trained on has fewer patches. Their positions are
        interpolated down, and their outputs up again, so the language model sees its usual grid.
        """
        array = np.frombuffer(pixels, np.uint8).reshape(1, side, side, 3)
        x = embed_patches(
            self.normalised(array, HALF, HALF), self.weights, f"{VISION}embeddings.patch_embedding."
        )
        positions = self.weights.get(f"{VISION}embeddings.position_embedding.weight")
        x = self._vision(x + _resized(positions, x.shape[1]), dtype)
        x = _resized(self._vision.norm(x[0], f"{VISION}post_layernorm."), len(positions))
        # Each square of patches becomes one token.
        size, across = self._merged_patches, math.isqrt(len(x)) // self._merged_patches
        x = x.view(across, size, across, size, -1).transpose(1, 2).reshape(across**2, -1)
        projection = "model.connector.modality_projection.proj."
        return self.weights.linear(x, projection, dtype, bias=False).float().cpu()

    def _ids(self, text: str, *, plain: bool = False) -> list[int]:
        """In `plain` text, what is spelled like a special token is ordinary characters."""
        self._tokenizer.encode_special_tokens = plain
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)


def _resized(tokens: Tensor, count: int) -> Tensor:
    """A square grid of [tokens, width], interpolated to one of `count` tokens."""
    if count == len(tokens):
        return tokens
    grid = torch.unflatten(tokens.T, 1, (math.isqrt(len(tokens)), -1))[None]
    shrunk = count < len(tokens)
    # MPS has no antialiasing.
    resized: Tensor = functional.interpolate(
        grid.cpu() if grid.is_mps else grid, math.isqrt(count), mode="bilinear", antialias=shrunk
    )
    return resized[0].flatten(1).T.contiguous().to(tokens.device)


def merged(sequences: Sequence[Sequence[int]]) -> tuple[list[int], Tensor, list[int]]:
    """Sequences as one in which a shared beginning stands once.

    Gives its tokens, which of them each may attend to, and where each sequence ends. A token sees
    just what it would in its own sequence, so the model's output for it is the same.
    """
    places: dict[tuple[int, int], int] = {}
    ends = []
    for sequence in sequences:
        place = -1
        for token in sequence:
            place = places.setdefault((place, token), len(places))
        ends.append(place)
    visible = torch.eye(len(places), dtype=torch.bool)
    for (previous, _), place in places.items():
        if previous >= 0:
            visible[place] |= visible[previous]
    return [token for _, token in places], visible, ends
