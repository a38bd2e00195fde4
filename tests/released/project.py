"""The project that 1d974d3 ran to write `files/`, and later releases to write their folders."""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

FILES = Path(__file__).with_name("files")
SECOND = FILES / "9ba62df"
THIRD = FILES / "3ee5a18"
SIGLIP = [f"--siglip-model={SECOND / 'siglip'}", "--precision=fp32", "--no-cache"]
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
LOOKS = """
import os

from pictures import picture

def shown(n):
    return picture(n).rotate(180 * (os.environ.get("WORSE") == "turned"))

def test_calls(assert_looks_like):
    assert_looks_like(shown(1))
    assert_looks_like([picture(2), picture(3)], "Pair")

def test_logo(assert_looks_like):
    logo = picture(4).convert("RGBA")
    logo.paste((255, 255, 255, 255 * (os.environ.get("WORSE") == "opaque")), (0, 0, 48, 12))
    assert_looks_like(logo)
"""
RATED = """
from pictures import picture

def test_rated(judge):
    assert judge(picture(6), "rated", panel="quality").ok
"""
MARKS = ["good", "bad", "bad", "good", "good", "bad", "good"]
"""For the cards of a report, in their order."""


def write_sides(folder):
    """`old` and `new`, each with four pictures and their prompts."""
    y, x = np.mgrid[:48, :48]
    for side, blue in (("old", 0), ("new", 90)):
        (folder / side).mkdir()
        for n in range(4):
            pixels = np.dstack([x * 5, y * (2 + n), x * 0 + blue + 40 * n]).astype("uint8")
            Image.fromarray(pixels).save(folder / side / f"{n}.png")
            (folder / side / f"{n}.txt").write_text(f"colours {n}")


def write_tastes(folder):
    """`liked` is bluer than `disliked`."""
    y, x = np.mgrid[:48, :48]
    for side, blue in (("liked", 150), ("disliked", 0)):
        (folder / side).mkdir()
        for n in range(10):
            pixels = np.dstack([x * (1 + n % 5), y * (2 + n // 5), x * 0 + blue + 9 * n])
            Image.fromarray(pixels.astype("uint8")).save(folder / side / f"{n}.png")


def command_options(clip):
    head = f"--aesthetic-head={FILES / 'head.pth'}"
    return [
        "--panel=aesthetic,clip",
        f"--clip-model={clip}",
        head,
        "--precision=fp32",
        "--no-cache",
    ]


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
