"""The project that release 1d974d3 ran to write `files/`, with a model of fixed bytes."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

FILES = Path(__file__).with_name("files")
MODEL = {
    "embed_dim": 768,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 32, "patch_size": 16, "layers": 1, "width": 16, "head_width": 8},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 8, "heads": 2, "layers": 1},
}
CONFTEST = """
import os
from pytest_comfyjudge import Opinion

class Brand:
    name, fingerprint = "brand", "v1"

    def judge(self, image, prompt):
        return Opinion("good", 6.0 if os.environ.get("WORSE") == prompt else 9.0)

def pytest_comfyjudge_judges():
    return [Brand()]
"""
TESTS = """
import pytest
from pictures import picture

@pytest.fixture(scope="session")
def hero(judge):
    return judge(picture(1), "hero")

@pytest.fixture(scope="module", params=["day", "night"])
def scene(judge, request):
    return judge(picture(2), request.param)

def test_shared(hero, scene):
    assert hero.ok and scene.ok

def test_named(judge):
    assert judge(picture(3), "named", name="poster").ok

def test_batch(judge):
    assert judge([picture(4), picture(5)], ["first", "second"]).ok
"""


def write_clip(folder):
    """Whole numbers from numpy's frozen generator, so the file has one hash everywhere."""
    import open_clip

    random = np.random.RandomState(0)
    shapes = {name: each.shape for name, each in open_clip.CLIP(**MODEL).state_dict().items()}
    weights = {
        name: np.asarray(random.randint(-32, 33, shape) / 64, np.float32)
        for name, shape in sorted(shapes.items())
    }
    save_file(weights, folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": MODEL}))
    return folder


def options(clip):
    return [
        f"--judge-clip-model={clip}",
        f"--judge-aesthetic-head={FILES / 'head.pth'}",
        "--judge-precision=fp32",
        "--judge-tolerance=brand=1",
        "--judge-no-cache",
    ]
