"""One pre-norm transformer, which runs both towers of CLIP and of SigLIP, and all of SmolVLM.

It is written out because importing transformers or open_clip takes longer than judging an image,
and because their modules cannot use converted weights that processes share. The tests hold it to
those libraries' results, and `make bench` compares its speed with theirs.

Only the large matrix products run in the fast type. The residual stream and the norms stay in
fp32, which costs little and keeps rounding errors from adding up.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .weights import Weights


class Layout(NamedTuple):
    """What a family of checkpoints calls the parts of a layer, up to "weight" or "bias"."""

    attention_norm: str
    qkv: tuple[str, ...]
    """One fused projection, or three."""
    attention_out: str
    mlp_norm: str
    mlp_in: tuple[str, ...]
    """One projection, or a gate and a projection."""
    mlp_out: str
    bias: bool = True
    """Without biases, the norms are RMS norms."""


_QKV = ("self_attn.q_proj.", "self_attn.k_proj.", "self_attn.v_proj.")
OPEN_CLIP = Layout(
    "ln_1.", ("attn.in_proj_",), "attn.out_proj.", "ln_2.", ("mlp.c_fc.",), "mlp.c_proj."
)
SIGLIP = Layout(
    "layer_norm1.", _QKV, "self_attn.out_proj.", "layer_norm2.", ("mlp.fc1.",), "mlp.fc2."
)
LLAMA = Layout(
    "input_layernorm.",
    _QKV,
    "self_attn.o_proj.",
    "post_attention_layernorm.",
    ("mlp.gate_proj.", "mlp.up_proj."),
    "mlp.down_proj.",
    bias=False,
)
ACTIVATIONS: dict[str, Any] = {
    "gelu": functional.gelu,
    "gelu_pytorch_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "quick_gelu": lambda x: functional.silu(x.mul_(1.702), inplace=True).mul_(1 / 1.702),
    "silu": lambda x: functional.silu(x, inplace=True),
}


@dataclass(frozen=True)
class Transformer:
    """A stack of layers. Tensors of tokens are [sequences, tokens, width], in fp32."""

    weights: Weights
    prefix: str
    """The start of its layers' names, up to their number."""
    layout: Layout
    layers: int
    heads: int
    activation: str
    eps: float

    def __call__(
        self, x: Tensor, dtype: torch.dtype, wanted: Any = slice(None), **options: Any
    ) -> Tensor:
        """The `wanted` tokens after every layer. `options` are those of `layer`."""
        for index in range(self.layers - 1):
            x = self.layer(index, x, dtype, **options)
        return self.layer(self.layers - 1, x, dtype, wanted, **options)

    def layer(
        self,
        index: int,
        x: Tensor,
        dtype: torch.dtype,
        wanted: Any = slice(None),
        mask: Tensor | None = None,
        rotary: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """Apply one layer.

        Args:
            index: Which layer, from 0.
            x: The tokens that enter it.
            dtype: The type of its matrix products.
            wanted: A slice or list of the tokens to compute. The others are only attended to.
            mask: [tokens, tokens], true where the row's token may attend to the column's.
            rotary: The cosines and sines of rotary position embeddings, [tokens, head width].
        """
        names, at = self.layout, f"{self.prefix}{index}."
        normed = self.norm(x, at + names.attention_norm)
        qkv = self.weights.linears(normed, [at + each for each in names.qkv], dtype, names.bias)
        qkv = qkv if len(qkv) == 3 else list(qkv[0].chunk(3, dim=-1))
        query, key, value = (self.split_heads(each, qkv[0].shape[-1]) for each in qkv)
        if rotary:
            query, key = _rotated(query, *rotary), _rotated(key, *rotary)
        mixed = attention(query[:, :, wanted], key, value, None if mask is None else mask[wanted])
        x = x[:, wanted] + self.weights.linear(mixed, at + names.attention_out, dtype, names.bias)
        return x.add_(self.mlp(self.norm(x, at + names.mlp_norm), at, dtype))

    def mlp(self, x: Tensor, at: str, dtype: torch.dtype) -> Tensor:
        """The feed-forward block whose names start with `at`."""
        names, activation = self.layout, self.activation
        if activation == "gelu_pytorch_tanh" and dtype in (torch.bfloat16, torch.int8):
            activation = "gelu"  # Four times as fast on a CPU, and closer than these types resolve.
        hidden, *up = self.weights.linears(x, [at + n for n in names.mlp_in], dtype, names.bias)
        hidden = ACTIVATIONS[activation](hidden)
        hidden = hidden.mul_(up[0]) if up else hidden
        return self.weights.linear(hidden, at + names.mlp_out, dtype, names.bias)

    def norm(self, x: Tensor, name: str) -> Tensor:
        """The norm whose tensors' names start with `name`."""
        weight = self.weights.get(f"{name}weight")
        if not self.layout.bias:
            return functional.rms_norm(x, weight.shape, weight, self.eps)
        bias = self.weights.get(f"{name}bias")
        return functional.layer_norm(x, weight.shape, weight, bias, self.eps)

    def split_heads(self, x: Tensor, query_width: int) -> Tensor:
        """As [sequences, heads, tokens, head width]. Keys and values may have fewer heads."""
        return torch.unflatten(x, -1, (-1, query_width // self.heads)).transpose(1, 2)


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
    """Scaled dot-product attention on split heads, which are joined again in the result."""
    if (groups := query.shape[1] // key.shape[1]) > 1:
        key, value = key.repeat_interleave(groups, dim=1), value.repeat_interleave(groups, dim=1)
    if query.dtype == torch.bfloat16 and mask is None:
        # On a CPU in bf16, two plain products take half the time of the fused kernel.
        query = query.contiguous() / math.sqrt(query.shape[-1])
        mixed = (query @ key.contiguous().mT).softmax(dim=-1) @ value.contiguous()
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, mask)
    return mixed.transpose(1, 2).flatten(2)


def embed_patches(pixels: Tensor, weights: Weights, layer: str, bias: bool = True) -> Tensor:
    """[images, 3, height, width] as [images, patches, width], row by row."""
    kernel = weights.get(f"{layer}weight")
    side = kernel.shape[-1]
    # Not a convolution, which cuDNN would run in TF32.
    patches = pixels.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 1, 4, 5)
    return functional.linear(
        patches.flatten(3).flatten(1, 2),
        kernel.flatten(1),
        weights.get(f"{layer}bias") if bias else None,
    )


def siglip_stack(
    weights: Weights, tower: str, config: dict[str, Any], heads: int = 12
) -> Transformer:
    """The encoder of a SigLIP tower. Its `config` leaves out what equals transformers' default."""
    return Transformer(
        weights,
        f"{tower}encoder.layers.",
        SIGLIP,
        config.get("num_hidden_layers", 12),
        config.get("num_attention_heads", heads),
        config.get("hidden_act", "gelu_pytorch_tanh"),
        config.get("layer_norm_eps", 1e-6),
    )


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return (x * cos + torch.cat([-second, first], dim=-1) * sin).to(x.dtype)
