"""Products in int8 stay close to fp32, on any x86 CPU."""

import os
import platform
import subprocess
import sys

import pytest
import torch

from pytest_comfyjudge.models import int8

needs_int8 = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="int8 needs an x86 CPU"
)
INT8 = pytest.param(torch.int8, marks=needs_int8)
FAST_TYPES = [torch.bfloat16, torch.float16, INT8]
pytestmark = needs_int8


def product(x, weight):
    return int8.linear(int8.quantize_tokens(x), int8.quantize_weight(weight))


def error(x, weight):
    """The worst token's, as a share of its result."""
    wanted = x @ weight.T
    return ((product(x, weight) - wanted).norm(dim=1) / wanted.norm(dim=1)).max()


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("width", [1024, 960, 48, 33])
def test_a_product_is_within_two_percent(width):
    assert 0 < error(random(9, width), random(70, width)) < 0.02


def test_outliers_leave_the_other_channels_and_tokens_their_precision():
    x, weight = random(9, 1024), random(70, 1024)
    x[:, 5], weight[:, 5] = 60, 0  # Without the rotation, the error would be 14%.
    x[0] *= 1e4
    assert error(x, weight) < 0.04


def test_zeros_stay_zeros_and_a_nan_is_not_hidden():
    x, weight = random(3, 64), random(8, 64)
    x[0], x[1, 3], weight[2] = 0, torch.nan, 0
    result = product(x, weight)
    assert result[0].abs().max() < 1e-20
    assert result[1].isnan().all()
    assert result[2, 2] == 0


def test_a_torch_without_the_operator_falls_back(monkeypatch):
    assert int8.is_available.__wrapped__()
    monkeypatch.setattr(torch.ops, "onednn", None)
    assert not int8.is_available.__wrapped__()


def test_avx2_without_vnni_does_not_saturate():
    script = """if True:
        import torch
        from pytest_comfyjudge.models import hardware, int8
        assert hardware.fast_dtype(hardware.CPU) == torch.int8
        torch.manual_seed(0)
        matrix = int8.quantize_weight(torch.randn(64, 1024))
        ones = matrix._replace(scales=torch.ones(64), offsets=torch.zeros(64))
        tokens = int8.Tokens(torch.full((40, 1024), 255, dtype=torch.uint8), torch.ones(40, 1))
        assert (int8.linear(tokens, ones) == 255 * matrix.values.sum(dim=0)).all()
        # Full-range weights do saturate here, or this test would prove nothing.
        full = ones._replace(values=torch.full_like(ones.values, 127))
        assert (int8.linear(tokens, full) != 255 * 127 * 1024).all()"""
    held = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", script], env=held, check=True)
