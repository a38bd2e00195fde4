"""Converted weights are made once and shared, and a failing disk never costs a verdict."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch

from pytest_comfyjudge.models import hardware, hub, weights
from pytest_comfyjudge.models.clip_backbone import ClipBackbone
from tests.models.test_int8 import INT8

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
MATRICES = 8


@pytest.fixture(autouse=True, params=[torch.bfloat16, INT8])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.setenv("COMFYJUDGE_MODELS_DIR", str(tmp_path / "stored"))
    monkeypatch.setattr(hardware, "fast_dtype", lambda device: request.param)
    return tmp_path / "stored"


@pytest.fixture
def embed(tiny_clip, monkeypatch):
    """Embeds as a large model would, checks against a conversion in memory, and gives the model."""
    expected = ClipBackbone(tiny_clip, "cpu", None).embed_images(PIXELS, exact=False).vectors
    monkeypatch.setattr(hub, "LARGE_BYTES", 0)

    def run(*_):
        model = ClipBackbone(tiny_clip, "cpu", None)
        np.testing.assert_allclose(model.embed_images(PIXELS, exact=False)[0], expected, atol=1e-6)
        return model

    return run


def copies(stored):
    return sorted(stored.glob("converted/*/*.safetensors"))


def test_a_small_model_writes_nothing(embed, stored):
    assert not stored.exists()


def test_the_copies_and_the_hash_are_made_once(embed, stored, monkeypatch):
    embed()
    assert len(copies(stored)) == MATRICES
    monkeypatch.delattr(weights, "save_file")
    monkeypatch.delattr(hub, "_read_hash")
    embed()


def test_workers_that_start_together_convert_each_matrix_once(tiny_clip, stored, monkeypatch):
    written, save = [], weights.save_file
    monkeypatch.setattr(weights, "save_file", lambda *both: written.append(save(*both)))
    spec = {"name": "tiny", "path": tiny_clip, "converted": stored / "converted" / "tiny"}
    dtype, x = hardware.fast_dtype(hardware.CPU), torch.ones(1, 3, 48)

    def worker(_):
        return weights.Weights(spec).linear(x, "visual.transformer.resblocks.0.mlp.c_fc.", dtype)

    with ThreadPoolExecutor(6) as pool:
        first, *others = pool.map(worker, range(6))
    assert len(written) == 1
    assert all(torch.equal(first, each) for each in others)


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
def test_copies_are_mapped_and_never_written_to(embed, stored):
    model = embed()
    mapped = [each for each in psutil.Process().memory_maps() if str(stored) in each.path]
    assert model.state()[0]
    assert len(mapped) == MATRICES
    assert not any(each.anonymous for each in mapped)


def test_a_cut_copy_is_made_again(embed, stored):
    embed()
    copy = copies(stored)[0]
    whole = copy.read_bytes()
    copy.unlink()
    copy.write_bytes(whole[:-100])
    embed()
    assert copy.stat().st_size == len(whole)


def test_a_folder_that_cannot_be_written_is_logged_once(embed, stored, caplog):
    stored.write_text("a file is in the way")
    embed()
    assert sum("converting in memory" in line for line in caplog.messages) == 1


def test_old_models_are_dropped(embed, stored):
    for age in range(12):
        (stored / "converted" / str(age)).mkdir(parents=True)
        os.utime(stored / "converted" / str(age), (age, age))
    embed()
    assert len(list(stored.glob("converted/*"))) == weights.KEPT_MODELS
    assert len(copies(stored)) == MATRICES


def test_a_file_overwritten_with_its_size_and_time_is_hashed_again(embed, tmp_path):
    path = tmp_path / "weights"
    for content in (b"one", b"two"):
        time.sleep(0.02)  # A file's change time moves in ticks of some milliseconds.
        path.write_bytes(content)
        os.utime(path, (1, 1))
        assert hub.content_hash(path) == hashlib.sha256(content).hexdigest()
