"""Numbers of any type to 8-bit levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .streams import Unusable

# Resampling and an unclamped VAE ring a little past 0..1, and further only at a few edges.
_SLIGHT = 0.125
_RARE = 0.5
_RARE_SHARE = 0.02


def to_levels(values: NDArray[Any]) -> tuple[NDArray[np.uint8], float]:
    """The values as 0..255, and the share of them that were NaN or Inf."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "f":
        return _from_floats(values)
    if kind == "b":
        return values.astype(np.uint8) * np.uint8(255), 0.0
    if kind not in "ui":
        raise Unusable(f"{values.dtype} values are not pixels")
    if kind == "u" and size == 1:
        return values, 0.0
    low, high = int(values.min()), int(values.max())
    if low < 0 or high > 65535:
        raise Unusable(f"the values span {low}..{high}; pass uint8, uint16 or floats in 0..1")
    # The high byte is what Pillow keeps of a 16-bit colour file.
    wide = high > 255 or (kind == "u" and size == 2)
    return (values >> 8 if wide else values).astype(np.uint8), 0.0


def _from_floats(values: NDArray[Any]) -> tuple[NDArray[np.uint8], float]:
    low, high = float(values.min()), float(values.max())
    nonfinite = 0.0
    if np.isfinite(low) and np.isfinite(high):
        _check_range(values, low, high)
    else:
        # A render that blew up has wild values too. It is a bad image, not a bad argument.
        nonfinite = 1 - int(np.count_nonzero(np.isfinite(values))) / values.size
        values = np.nan_to_num(values, nan=0.0, posinf=1.0, neginf=0.0)
    with np.errstate(all="ignore"):
        scaled = np.clip(values, 0, 1).astype(np.float32, copy=False)
        scaled *= 255
        return np.rint(scaled, out=scaled).astype(np.uint8), nonfinite


def _check_range(values: NDArray[Any], low: float, high: float) -> None:
    if low >= -_SLIGHT and high <= 1 + _SLIGHT:
        return
    if low >= -_RARE and high <= 1 + _RARE:
        beyond = np.count_nonzero((values < -_SLIGHT) | (values > 1 + _SLIGHT))
        if beyond <= _RARE_SHARE * values.size:
            return
    if low >= -1 - _RARE and high <= 1 + _RARE and low < -_SLIGHT:
        advice = "this looks like the range -1..1, so pass (x + 1) / 2"
    elif low < -_SLIGHT and high < -low * 4:
        advice = "this looks like a latent or a normalised image, so decode it first"
    elif 2 < high < 300:
        advice = "this looks like the range 0..255, so pass x / 255"
    else:
        advice = "scale or clamp them first"
    raise Unusable(f"the floats span {low:.3g}..{high:.3g}, not 0..1; {advice}")
