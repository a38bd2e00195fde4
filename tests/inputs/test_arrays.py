import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pytest_comfyjudge.core.errors import InputError, PromptNotFound
from pytest_comfyjudge.inputs.splitting import split
from pytest_comfyjudge.metadata.embedded import embedded_prompt
from tests.support.files import encoded, only_frame, picture, pixels, refusal

pytestmark = pytest.mark.filterwarnings("error")

AS_TYPE = {
    "uint8": lambda levels: levels,
    "uint16": lambda levels: levels.astype(np.uint16) * 257,
    "big-endian uint16": lambda levels: (levels.astype(np.uint16) * 257).astype(">u2"),
    "int64": lambda levels: levels.astype(np.int64),
    "float16": lambda levels: (levels / 255).astype(np.float16),
    "float32": lambda levels: (levels / 255).astype(np.float32),
    "float64": lambda levels: levels / 255,
}


@given(
    height=st.integers(5, 20),
    width=st.integers(5, 20),
    channels=st.sampled_from([1, 3, 4]),
    batch=st.integers(0, 5),
    channels_first=st.booleans(),
    dtype=st.sampled_from(list(AS_TYPE)),
    order=st.sampled_from("CF"),
)
def test_every_layout_gives_the_pixels_of_the_png(
    height, width, channels, batch, channels_first, dtype, order
):
    items = [picture(height, width, channels, seed) for seed in range(batch or 1)]
    array = AS_TYPE[dtype](np.stack(items) if batch else items[0])
    array = np.array(np.moveaxis(array, -1, -3) if channels_first else array, order=order)
    array.flags.writeable = False

    frames = [frame for source in split(array) for frame in source.frames()]

    for frame, item in zip(frames, items, strict=True):
        assert np.array_equal(frame.image, pixels(encoded(item.squeeze())))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
def test_tensor_with_grad(dtype):
    import torch

    tensor = (torch.from_numpy(picture()) / 255).to(getattr(torch, dtype))[None].requires_grad_()
    before = tensor.detach().clone()
    assert np.array_equal(pixels(tensor), picture())
    assert np.array_equal(pixels(tensor.permute(0, 3, 1, 2)), picture())
    assert torch.equal(tensor, before)


def test_tensor_without_values():
    import torch

    assert "values cannot be read" in refusal(torch.empty(1, 8, 8, 3, device="meta"))


def test_torch_is_not_imported():
    code = (
        "import sys, numpy; from pytest_comfyjudge.inputs.splitting import split;"
        "list(split(numpy.zeros((8, 8, 3)))[0].frames()); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_frame_shares_no_memory_with_the_array(channels):
    array = picture(channels=channels)
    frame = only_frame(array)
    before = np.array(frame.image)
    array[:] = 0
    assert np.array_equal(frame.image, before)


def test_overshoot_is_clamped():
    array = np.full((20, 20, 3), 0.5, np.float32)
    array[:5], array[5:10], array[19, 19] = 1.02, -0.03, 1.3
    assert pixels(array)[[0, 5, 10, 19], 19, 0].tolist() == [255, 0, 128, 255]
    assert array.max() > 1


def test_nan_is_reported_not_refused():
    array = np.full((2, 10, 10, 3), 0.5, np.float32)
    array[1, 0], array[1, 1], array[1, 2] = np.nan, np.inf, 1e30
    shares = [next(source.frames()).nonfinite for source in split(array)]
    assert shares == pytest.approx([0, 0.2])
    assert np.isnan(array[1, 0]).all()


def test_nan_in_a_float_pil_image():
    assert only_frame(Image.fromarray(np.full((8, 8), np.nan, np.float32))).nonfinite == 1


def latent(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (picture() / 127.5 - 1, "-1..1"),
        (picture() / 255 * 1.4 - 0.4, "-1..1"),
        (picture().astype(np.float32), "0..255"),
        (picture().astype(np.int16) - 128, "span -128..127"),
        (picture().astype(np.complex64), "not pixels"),
    ],
)
def test_wrong_range_is_named(value, cause):
    assert cause in refusal(value)
    assert "shape (24, 40, 3)" in refusal(value)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (latent(1, 4, 64, 64), "latent"),
        (latent(1, 16, 64, 64), "latent"),
        (latent(1, 16, 5, 8, 8), "latent"),
        ({"samples": latent(1, 4, 8, 8)}, "latent"),
        (({"samples": latent(1, 4, 8, 8)},), "latent"),
        (np.zeros((3, 20, 4)), "ambiguous"),
        (np.zeros((2, 3, 20, 3)), "ambiguous"),
        (np.zeros((2, 20, 20)), "ambiguous"),
        (np.zeros(7), "not the shape of an image"),
        (np.zeros((0, 8, 8, 3)), "batch is empty"),
        (np.zeros((8, 0, 3)), "empty"),
        ([], "batch is empty"),
        (iter([]), "batch is empty"),
        (SimpleNamespace(images=[]), "batch is empty"),
        (None, "None: there is no image"),
        (3, "int object: this is not an image"),
        ([[0.1, 0.2]], "numbers"),
        ({"prompt_id": "1"}, "prompt_id"),
        ({"a.png"}, "no order"),
    ],
)
def test_unusable_input_is_refused_at_once(value, cause):
    with pytest.raises(InputError, match=cause):
        split(value)


def test_list_that_holds_itself():
    loop = []
    loop += [loop, loop]
    assert "nested" in refusal(loop)


BATCH = np.stack([picture(seed=1), picture(seed=2)])
IMAGES = [Image.fromarray(item) for item in BATCH]


@pytest.mark.parametrize(
    "output",
    [
        (BATCH,),
        (BATCH[:1], BATCH[1:]),
        (BATCH[:1], BATCH[1]),
        (BATCH, np.zeros((2, 24, 40)), 40, "a caption", {"samples": None}),
        (BATCH, np.zeros((1, 64, 64))),
        {"ui": {}, "result": (BATCH,)},
        SimpleNamespace(result=(BATCH,)),
        SimpleNamespace(images=IMAGES),
        {"images": BATCH},
        (IMAGES, [False, False]),
        (IMAGES, None),
        [IMAGES],
        (image for image in IMAGES),
        [encoded(BATCH[0]), BATCH[1]],
    ],
)
def test_containers_are_flattened_in_order(output):
    found = [np.asarray(next(source.frames()).image) for source in split(output)]
    assert np.array_equal(found, BATCH)


@pytest.mark.parametrize("bad", [None, "missing.png", [], latent(1, 16, 8, 8), picture() * 1.0])
def test_one_bad_item_leaves_the_others(bad):
    first, second, third = split([picture(), bad, picture()])
    assert len([*first.frames(), *third.frames()]) == 2
    with pytest.raises(InputError):
        list(second.frames())


def test_batch_item_is_a_nameless_slice():
    source = split(BATCH)[1]
    assert (source.name, source.path) == (None, None)
    assert np.shares_memory(source.original, BATCH[1])
    with pytest.raises(PromptNotFound, match="pass a prompt"):
        embedded_prompt(source)


def test_oversized_array():
    huge = np.broadcast_to(np.float32(0), (1, 13_000, 12_000, 3))
    assert "12000x13000 is too large: the limit is 150 megapixels" in refusal(huge)
