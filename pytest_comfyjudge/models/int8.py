"""Matrix products in 8-bit integers, for x86 CPUs that cannot multiply bf16.

Transformers have a few channels that are far larger than the rest, and rounding to 8 bits would
leave nothing of the others. So inputs and weights are both rotated by a Hadamard matrix, which
spreads those outliers and leaves the product unchanged. Each token and each output channel then
gets its own scale. No calibration data is needed.

The product is oneDNN's, through the operator that torchao and torch.compile emit for x86.
`torch._int_mm` is no alternative: without VNNI it falls back to a loop that is 50 times slower.
"""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

ROTATED_CHANNELS = 64
LARGEST = 127
ZERO_POINT = 128
TINY = 1e-30  # The scale of a row of zeros.


class Matrix(NamedTuple):
    """A linear layer's weight, rotated and rounded."""

    values: Tensor
    """[inputs, outputs], in int8."""
    scales: Tensor
    """For each output."""
    offsets: Tensor
    """For each output, what cancels the zero point of the input."""


class Tokens(NamedTuple):
    """A linear layer's input, rotated and rounded."""

    values: Tensor
    """[tokens, inputs], in uint8."""
    scales: Tensor
    """[tokens, 1]."""


def quantize_weight(weight: Tensor) -> Matrix:
    """Convert an [outputs, inputs] weight."""
    rotated = _rotate(weight.float())
    # Without VNNI, AVX2 adds each pair of neighbouring products in 16 bits, and saturates. That
    # cannot happen while a pair's weights add up to at most 128, as they do here after rounding.
    pairs = rotated[:, :-1:2] + rotated[:, 1::2]
    scales = torch.maximum(_scales(rotated), _scales(pairs))
    values = rotated.div_(scales).round_()
    offsets = -ZERO_POINT * values.sum(dim=1) * scales[:, 0]
    return Matrix(values.to(torch.int8).T.contiguous(), scales[:, 0], offsets)


def quantize_tokens(x: Tensor) -> Tokens:
    """Convert a [tokens, inputs] tensor in fp32."""
    rotated = _rotate(x)
    scales = _scales(rotated)
    # The cast truncates, so a half is added to round.
    return Tokens(rotated.mul_(1 / scales).add_(ZERO_POINT + 0.5).to(torch.uint8), scales)


def linear(tokens: Tokens, matrix: Matrix) -> Tensor:
    """Their product, as [tokens, outputs] in fp32."""
    # A prepacked weight would be private to this process. Copying a mapped one at each use costs
    # a few percent, and lets all workers share it.
    weight = matrix.values.to_mkldnn()
    zero_points = torch.zeros(1, dtype=torch.int64)
    inputs = tokens.values, 1.0, 0, weight, matrix.scales, zero_points, matrix.offsets
    output = 1.0, 0, torch.float32, "none", list[float](), ""  # Unscaled, and with no activation.
    product: Tensor = torch.ops.onednn.qlinear_pointwise(*inputs, *output)
    return product.mul_(tokens.scales)


@functools.cache
def is_available() -> bool:
    """Whether this torch has the operator, and it is exact on the largest sums that can occur."""
    pairs = torch.tensor([[127], [1], [1], [127]], dtype=torch.int8)
    matrix = Matrix(pairs.repeat(16, 16), torch.ones(16), torch.zeros(16))
    tokens = Tokens(torch.full((4, 64), 255, dtype=torch.uint8), torch.ones(4, 1))
    try:
        return bool((linear(tokens, matrix) == 255 * 64 * 64).all())
    except (AttributeError, RuntimeError):
        return False


def _scales(rows: Tensor) -> Tensor:
    largest = torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True))
    return largest.clamp_min_(TINY) / LARGEST


def _rotate(rows: Tensor) -> Tensor:
    size = math.gcd(rows.shape[1], ROTATED_CHANNELS)
    return (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)


@functools.cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1, 1], [1, -1]]) / math.sqrt(2), _hadamard(size // 2))
