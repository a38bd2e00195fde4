"""numpy arrays and torch tensors: which axis is which, and their pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .errors import Unusable, cause
from .pixels import Frame, to_frame, to_levels

_CHANNELS = (1, 3, 4)
_LATENT_CHANNELS = (8, 12, 16, 32, 48, 64, 128)
LATENT = "this is a latent, not an image; decode it with the VAE first"


def is_array(value: object) -> bool:
    return hasattr(value, "shape") and (hasattr(value, "__array__") or hasattr(value, "detach"))


def describe(array: Any) -> str:
    kind = "tensor" if hasattr(array, "detach") else "array"
    dtype = str(getattr(array, "dtype", "")).removeprefix("torch.")
    return f"{dtype} {kind} of shape {tuple(array.shape)}".strip()


def copied(array: Any) -> Any:
    return array.detach().clone() if hasattr(array, "detach") else np.asarray(array).copy()


def pictures(array: Any) -> tuple[list[Any], bool]:
    """The array's pictures as views of it, and whether their channels come first."""
    shape = tuple(array.shape)
    if len(shape) == 4 and shape[0] == 0:
        raise Unusable("the batch is empty")
    if 0 in shape:
        raise Unusable("it is empty")
    if len(shape) == 2:
        return [array], False
    if len(shape) not in (3, 4):
        raise Unusable("this is not the shape of an image; expected HW, HWC, CHW, BHWC or BCHW")
    channels_first = _channels_first(shape)
    items = [array[index] for index in range(shape[0])] if len(shape) == 4 else [array]
    if channels_first and shape[-3] == 4 and _is_latent(items[0]):
        raise Unusable(LATENT)
    return items, channels_first


def picture_size(picture: Any, channels_first: bool) -> tuple[int, int]:
    height, width = picture.shape[1:] if channels_first else picture.shape[:2]
    return int(width), int(height)


def array_frame(picture: Any, channels_first: bool) -> Frame:
    levels, nonfinite = to_levels(_to_numpy(picture))
    if channels_first:
        levels = np.moveaxis(levels, 0, -1)
    if levels.shape[2:] == (1,):
        levels = levels[..., 0]
    # Pillow copies RGB, and every other mode is converted, so the caller's memory is not kept.
    return to_frame(Image.fromarray(np.ascontiguousarray(levels)), take=True, nonfinite=nonfinite)


def _channels_first(shape: tuple[int, ...]) -> bool:
    first, last = shape[-3] in _CHANNELS, shape[-1] in _CHANNELS
    if first and last and shape[-3:] != (1, 1, 1):
        raise Unusable("the shape is ambiguous: the channels could be first or last")
    if first or last:
        return first
    if len(shape) == 3:
        raise Unusable(
            "the shape is ambiguous: no axis at either end has 1, 3 or 4 channels. A latent needs"
            " decoding; for a batch of grey images or masks, pass x[..., None]"
        )
    if shape[1] in _LATENT_CHANNELS:
        raise Unusable(f"with {shape[1]} channels {LATENT}")
    raise Unusable(
        "this is not the shape of an image: neither BHWC nor BCHW has 1, 3 or 4 channels. A video"
        " latent needs decoding, and a video's frames must come before its channels"
    )


def _is_latent(picture: Any) -> bool:
    """Stable Diffusion's latents have the shape of RGBA, so only a sample of values can tell."""
    step = max(1, max(picture.shape) // 64)
    sample = _to_numpy(picture[:, ::step, ::step])
    return sample.dtype.kind == "f" and bool(np.isfinite(sample).all() and sample.min() < -1.5)


def _to_numpy(array: Any) -> NDArray[Any]:
    try:
        if hasattr(array, "detach"):
            array = array.detach().cpu()
            # numpy has no bfloat16.
            array = (array.float() if array.is_floating_point() else array).numpy()
        return np.asarray(array)
    except (RuntimeError, TypeError, ValueError) as error:
        raise Unusable(f"its values cannot be read ({cause(error)})") from None
