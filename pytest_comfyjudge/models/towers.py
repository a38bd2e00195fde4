"""CLIP's two towers as plain functions of mapped weights: no modules to build, nothing to copy.

Only the large matrix products run in the fast type. The residual stream, the layer norms and the
projections at either end stay in fp32, which costs little and keeps rounding from piling up.
"""

import contextlib
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from . import hardware

Weights = dict[str, Tensor]

QUICK_GELU = 1.702
# The token embedding is absent: a prompt needs only a few of its rows, read where they lie.
TOWER_TENSORS = {
    "image": ("visual.",),
    "text": ("transformer.", "ln_final.", "positional_embedding", "text_projection"),
}
KEPT_COPIES = 4
LOCK_SECONDS = 120


class Stack(NamedTuple):
    prefix: str
    layers: int
    heads: int
    quick_gelu: bool


class TunedTowers:
    has_fast_path = True

    def __init__(self, tensors: Weights, image: Stack, text: Stack, copies: str | None) -> None:
        self._tensors = tensors
        self._image = image
        self._text = text
        self._copies = copies
        self._placed: dict[tuple[Stack, torch.device, torch.dtype], Weights] = {}

    def encode_images(self, pixels: Tensor, dtype: torch.dtype) -> Tensor:
        """Normalised pixels, [images, 3, side, side], to embeddings."""
        weights = self._weights(self._image, pixels.device, dtype)
        kernel = weights["visual.conv1.weight"]
        patch = kernel.shape[-1]
        patches = pixels.unfold(2, patch, patch).unfold(3, patch, patch).permute(0, 2, 3, 1, 4, 5)
        x = functional.linear(patches.flatten(3).flatten(1, 2), kernel.flatten(1))
        x = torch.cat([weights["visual.class_embedding"].expand(len(x), 1, -1), x], dim=1)
        x = _norm(x + weights["visual.positional_embedding"], weights, "visual.ln_pre.")
        x = _transformer(x, weights, self._image, causal=False)
        return _norm(x, weights, "visual.ln_post.") @ weights["visual.proj"]

    def encode_text(self, tokens: Sequence[int], device: torch.device) -> Tensor:
        weights = self._weights(self._text, device, torch.float32)
        # The end token has the highest id, and under a causal mask nothing after it matters.
        ids = torch.tensor([tokens[: tokens.index(max(tokens)) + 1]])
        x = self._tensors["token_embedding.weight"][ids].to(device, torch.float32)
        x = x + weights["positional_embedding"][: ids.shape[1]]
        x = _transformer(x, weights, self._text, causal=True)
        return _norm(x, weights, "ln_final.") @ weights["text_projection"]

    def place(self, device: torch.device) -> None:
        self._placed = {
            key: each for key, each in self._placed.items() if key[1].type == device.type
        }

    def _weights(self, stack: Stack, device: torch.device, dtype: torch.dtype) -> Weights:
        """One tower, placed at its first use: most runs never need the fp32 image tower."""
        key = (stack, device, dtype)
        if key not in self._placed:
            tower = "image" if stack is self._image else "text"
            large, small = {}, {}
            for name, tensor in self._tensors.items():
                if name.startswith(stack.prefix) and tensor.ndim == 2:
                    large[name] = tensor
                elif name.startswith(TOWER_TENSORS[tower]):
                    small[name] = tensor.to(device, torch.float32)
            if device.type == "cpu":
                large = converted(large, dtype, self._copies and f"{self._copies}-{tower}")
            self._placed[key] = small | {n: each.to(device, dtype) for n, each in large.items()}
        return self._placed[key]


def _transformer(x: Tensor, weights: Weights, stack: Stack, *, causal: bool) -> Tensor:
    """The final state of the pooled token: the last of a text, the first of an image."""
    pooled = slice(-1, None) if causal else slice(0, 1)
    for index in range(stack.layers):
        block = f"{stack.prefix}{index}."
        qkv = _product(_norm(x, weights, block + "ln_1."), weights[block + "attn.in_proj_weight"])
        qkv += weights[block + "attn.in_proj_bias"].to(qkv.dtype)
        query, key, value = qkv.view(*x.shape[:2], 3, stack.heads, -1).permute(2, 0, 3, 1, 4)
        if index == stack.layers - 1:
            # No other token's output is ever read, and this one may see every token.
            x, query, causal = x[:, pooled], query[:, :, pooled], False
        mixed = _attention(query, key, value, causal).transpose(1, 2).flatten(2)
        x = x + weights[block + "attn.out_proj.bias"]
        x += _product(mixed, weights[block + "attn.out_proj.weight"])
        _add_mlp(x, weights, block, stack.quick_gelu)
    return x[:, pooled].squeeze(1)


def _attention(query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    if query.dtype != torch.bfloat16 or causal:
        return functional.scaled_dot_product_attention(query, key, value, is_causal=causal)
    # On a CPU in bf16, two plain products take half the time of the fused kernel.
    query = query.contiguous() / math.sqrt(query.shape[-1])
    return (query @ key.contiguous().mT).softmax(dim=-1) @ value.contiguous()


def _add_mlp(x: Tensor, weights: Weights, block: str, quick_gelu: bool) -> None:
    # QuickGELU is silu(1.702 h) / 1.702. With both factors moved to the narrow tensors on either
    # side, the wide one is passed over once instead of three times.
    scale = QUICK_GELU if quick_gelu else 1.0
    hidden = _norm(x, weights, block + "ln_2.").mul_(scale)
    hidden = _product(hidden, weights[block + "mlp.c_fc.weight"])
    hidden += (scale * weights[block + "mlp.c_fc.bias"]).to(hidden.dtype)
    hidden = functional.silu(hidden, inplace=True) if quick_gelu else functional.gelu(hidden)
    x.add_(_product(hidden, weights[block + "mlp.c_proj.weight"]), alpha=1 / scale)
    x += weights[block + "mlp.c_proj.bias"]


def _product(x: Tensor, weight: Tensor) -> Tensor:
    """A linear layer without its bias, which oneDNN is slower to add than a separate pass."""
    return hardware.linear(x.to(weight.dtype), weight)


def _norm(x: Tensor, weights: Weights, name: str) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], weights[name + "weight"], weights[name + "bias"])


def converted(
    tensors: dict[str, Tensor], dtype: torch.dtype, stem: str | None
) -> dict[str, Tensor]:
    """`tensors` as `dtype`: mapped from a file that starts with `stem`, or else in memory."""
    if stem and any(tensor.dtype != dtype for tensor in tensors.values()):
        path = Path(f"{stem}-{str(dtype).removeprefix('torch.')}.safetensors")
        # A full or read-only disk costs the sharing, never the verdict.
        with contextlib.suppress(OSError, SafetensorError):
            return _read(path, tensors, dtype) or _write(path, tensors, dtype)
    return {name: tensor.to(dtype) for name, tensor in tensors.items()}


def _read(path: Path, tensors: dict[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor] | None:
    try:
        copy = load_file(path)
    except (OSError, SafetensorError):
        return None
    wanted = {name: (tensor.shape, dtype) for name, tensor in tensors.items()}
    found = {name: (tensor.shape, tensor.dtype) for name, tensor in copy.items()}
    return copy if found == wanted else None


def _write(path: Path, tensors: dict[str, Tensor], dtype: torch.dtype) -> dict[str, Tensor]:
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.parent / "lock", timeout=LOCK_SECONDS):
        if copy := _read(path, tensors, dtype):
            return copy  # Another worker wrote it while this one waited.
        _prune(path.parent)
        partial = path.parent / "partial"
        try:
            save_file({name: tensor.to(dtype) for name, tensor in tensors.items()}, partial)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())  # Or a power cut could leave a whole file of zeros.
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return load_file(path)


def _prune(folder: Path) -> None:
    newest_first = sorted(folder.glob("*.safetensors"), key=os.path.getmtime, reverse=True)
    for old in newest_first[KEPT_COPIES - 1 :]:
        with contextlib.suppress(OSError):  # Windows keeps a file that someone has mapped.
            old.unlink()
