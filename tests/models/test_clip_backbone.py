"""The backbone gives what stock open_clip gives, or refuses."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import open_clip
import pytest
import torch
from safetensors.torch import load_file, save_file

from pytest_comfyjudge.core.errors import JudgeError
from pytest_comfyjudge.models import clip_backbone, hardware
from pytest_comfyjudge.models.clip_backbone import ClipBackbone
from pytest_comfyjudge.models.clip_backbone_engine import OpenClipTowers, PlainTowers, is_plain
from tests.models.test_int8 import FAST_TYPES
from tests.support.tiny_clip import COLOURS, MODEL, SHAPES, caption, draw

PAIRS = list(itertools.product(COLOURS, SHAPES))
WEIGHTS = "open_clip_model.safetensors"


@pytest.fixture
def folder(tiny_clip, tmp_path):
    return shutil.copytree(tiny_clip, tmp_path / "model")


@pytest.fixture(scope="module")
def backbone(tiny_clip):
    return ClipBackbone(tiny_clip, "cpu", None)


@pytest.fixture(scope="module")
def pixels(backbone):
    return np.concatenate([backbone.prepare(draw(*pair), "center") for pair in PAIRS])


def rewrite(folder, change):
    tensors = {name: each.clone() for name, each in load_file(folder / WEIGHTS).items()}
    (folder / WEIGHTS).unlink()
    save_file(change(tensors), folder / WEIGHTS)


def configure(folder, preprocess=None, **changes):
    document = {"model_cfg": MODEL | changes, "preprocess_cfg": preprocess or {}}
    (folder / clip_backbone.CONFIG_FILE).write_text(json.dumps(document))


def assert_equals_stock(folder, kind):
    model, transform = open_clip.create_model_from_pretrained(f"local-dir:{folder}")
    image, text = draw("red", "circle", (301, 200)), "A red circle, it's 3.5 &amp; café!"
    with torch.no_grad():
        image_vector = model.eval().encode_image(transform(image)[None], normalize=True)
        text_vector = model.encode_text(open_clip.tokenize([text]), normalize=True)[0]
    ours = ClipBackbone(folder, "cpu", None)
    embedded = ours.embed_images(ours.prepare(image, "center"), exact=True)
    assert embedded.exact
    np.testing.assert_allclose(embedded.vectors, image_vector, atol=2e-6)
    np.testing.assert_allclose(ours.embed_text(text), text_vector, atol=2e-6)
    (engine,) = ours._runner._engines.values()
    assert isinstance(engine._towers, kind)


def test_a_right_caption_outscores_every_wrong_one(backbone, pixels):
    texts = np.stack([backbone.embed_text(caption(*pair)) for pair in PAIRS])
    cosines = backbone.embed_images(pixels, exact=False).vectors @ texts.T
    assert cosines.diagonal().min() > 0.35
    assert cosines[~np.eye(len(PAIRS), dtype=bool)].max() < 0.15


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"quick_gelu": False},
        {"preprocess": {"mean": [0.5] * 3, "std": [0.4] * 3, "interpolation": "bilinear"}},
        {"preprocess": {"resize_mode": "squash"}},
    ],
)
def test_our_towers_equal_stock(folder, changes):
    configure(folder, **changes)
    assert_equals_stock(folder, PlainTowers)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_16_bit_checkpoint_equals_stock(folder, dtype):
    rewrite(folder, lambda tensors: {name: each.to(dtype) for name, each in tensors.items()})
    assert_equals_stock(folder, PlainTowers)


def test_an_unknown_config_goes_through_stock(folder):
    configure(folder, vision_cfg=MODEL["vision_cfg"] | {"pool_type": "avg"})
    assert_equals_stock(folder, OpenClipTowers)


def test_a_pickled_checkpoint_goes_through_stock(folder):
    torch.save(load_file(folder / WEIGHTS), folder / "open_clip_pytorch_model.bin")
    (folder / WEIGHTS).unlink()
    assert_equals_stock(folder, OpenClipTowers)


def test_the_default_model_is_open_clips_and_takes_our_towers():
    assert (
        open_clip.get_model_config(clip_backbone.DEFAULT_ARCHITECTURE)
        == clip_backbone.DEFAULT_MODEL
    )
    with torch.device("meta"):
        tensors = open_clip.CLIP(**clip_backbone.DEFAULT_MODEL).state_dict()
    assert is_plain(clip_backbone.DEFAULT_MODEL, tensors)


def test_loose_extra_tensors_are_ignored(folder, backbone):
    rewrite(folder, lambda tensors: tensors | {"input_resolution": torch.tensor(32)})
    vector = ClipBackbone(folder, "cpu", None).embed_text("a")
    np.testing.assert_allclose(vector, backbone.embed_text("a"), atol=1e-6)


def changed(name, value):
    def change(tensors):
        return {key: each for key, each in (tensors | {name: value}).items() if each is not None}

    return lambda folder: rewrite(folder, change)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "open_clip_config.json"),
        (lambda folder: (folder / clip_backbone.CONFIG_FILE).write_text("{"), "JSONDecodeError"),
        (lambda folder: (folder / WEIGHTS).unlink(), "no weights"),
        (
            lambda folder: os.truncate(folder / WEIGHTS, 90_000),
            "cannot load model from .*safetensors",
        ),
        (changed("visual.proj", None), "Missing key"),
        (changed("visual.proj", torch.ones(48, 512)), "size mismatch"),
        (changed("visual.transformer.resblocks.2.ln_1.bias", torch.ones(48)), "Unexpected key"),
        (changed("visual.proj", torch.full((48, 768), torch.nan)), "NaN or empty"),
        (changed("visual.proj", torch.zeros(48, 768)), "NaN or empty"),
        (lambda folder: configure(folder, {"resize_mode": "longest"}), "resize_mode"),
        (lambda folder: configure(folder, text_cfg={"hf_model_name": "x"}), "own tokenizer"),
    ],
)
def test_a_damaged_model_is_one_line_and_never_a_number(folder, pixels, damage, message):
    damage(folder)
    broken = ClipBackbone(folder, "cpu", None)
    with pytest.raises(JudgeError, match=message) as caught:
        broken.embed_images(pixels, exact=False)
    assert "\n" not in str(caught.value)


def test_a_failed_load_is_tried_again_only_later(folder, tiny_clip, backbone, an_hour_passes):
    (folder / WEIGHTS).write_bytes(b"")
    broken = ClipBackbone(folder, "cpu", None)
    assert broken.state()[0] is False
    shutil.copy(tiny_clip / WEIGHTS, folder)
    with pytest.raises(JudgeError, match="cannot load"):
        broken.embed_text("a")
    an_hour_passes()
    np.testing.assert_allclose(broken.embed_text("a"), backbone.embed_text("a"), atol=1e-6)


@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_a_fast_type_stays_near_fp32(backbone, pixels, monkeypatch, dtype):
    monkeypatch.setattr(hardware, "fast_dtype", lambda device: dtype)
    fast, exact = (backbone.embed_images(pixels, exact=flag) for flag in (False, True))
    texts = np.stack([backbone.embed_text(caption(*pair)) for pair in PAIRS])
    assert not fast.exact
    assert 0 < np.abs((fast.vectors - exact.vectors) @ texts.T).max() < 0.01


def test_batch_size_order_and_threads_change_nothing(backbone, pixels):
    def embed(batch):
        return backbone.embed_images(batch, exact=True).vectors

    with ThreadPoolExecutor(4) as pool:
        singly = np.concatenate(list(pool.map(embed, pixels[:, None])))
    np.testing.assert_allclose(singly, embed(pixels), atol=1e-6)
    np.testing.assert_allclose(singly, embed(pixels[::-1])[::-1], atol=1e-6)
    assert embed(pixels[:0]).shape == (0, 768)


def test_the_fingerprint_follows_content_and_not_place(folder, backbone):
    seen = [ClipBackbone(folder, "cpu", None).fingerprint()]
    assert seen == [backbone.fingerprint()]
    configure(folder, quick_gelu=False)
    seen.append(ClipBackbone(folder, "cpu", None).fingerprint())
    changed("logit_scale", torch.tensor(1.0))(folder)
    seen.append(ClipBackbone(folder, "cpu", None).fingerprint())
    assert len(set(seen)) == 3


def test_what_a_cached_run_needs_imports_no_torch(tiny_clip, tiny_head):
    script = f"""if True:
        import sys, PIL.Image
        from pytest_comfyjudge.models import clip_backbone as backbone
        from pytest_comfyjudge.models import aesthetic_head as head
        clip = backbone.ClipBackbone.shared({str(tiny_clip)!r}, "auto", None)
        aesthetic = head.AestheticHead.shared({str(tiny_head)!r}, "cpu", None)
        clip.fingerprint(), aesthetic.fingerprint(), aesthetic.check(clip)
        clip.prepare(PIL.Image.new("RGB", (9, 5)), "whole")
        assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True)


def test_one_backbone_for_one_setting(tiny_clip, monkeypatch):
    monkeypatch.chdir(tiny_clip.parent)
    assert ClipBackbone.shared(tiny_clip.name, "cpu", None) is ClipBackbone.shared(
        tiny_clip, "cpu", None
    )
    assert ClipBackbone.shared(None, "cpu", None).name == "ViT-L-14-quickgelu/openai"
