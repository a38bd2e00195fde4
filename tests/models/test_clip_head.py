"""The aesthetic head, and the published scores."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from pytest_comfyjudge.core.errors import JudgeError
from pytest_comfyjudge.models import aesthetic_head as laion
from pytest_comfyjudge.models.aesthetic_head import AestheticHead
from pytest_comfyjudge.models.clip_backbone import ClipBackbone
from pytest_comfyjudge.settings.table import from_environment
from tests.support.tiny_clip import MODEL

VECTORS = np.random.default_rng(0).normal(0, 768**-0.5, (5, 768)).astype(np.float32)


@pytest.fixture
def expected(data):
    return json.loads((data / "reference" / "expected.json").read_text())


def test_the_folded_head_equals_its_five_layers(tiny_head):
    state, x = torch.load(tiny_head), torch.from_numpy(VECTORS)
    for n in (0, 2, 4, 6, 7):
        x = x @ state[f"layers.{n}.weight"].T + state[f"layers.{n}.bias"]
    np.testing.assert_allclose(AestheticHead(tiny_head).score(VECTORS), x[:, 0], atol=1e-5)


def test_the_real_head_gives_the_reference_scores(data, expected):
    head = AestheticHead(data / "laion-head" / laion.FILE)
    cats = expected["coco_39769.png"]
    files = [*(f"rating-embeddings/rating{n}.npy" for n in range(10)), cats["embedding"]]
    vectors = np.stack([np.load(data / "reference" / name).ravel() for name in files]).astype("f4")
    scores = head.score(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    wanted = [*expected["rating-embeddings"]["aesthetic"], cats["aesthetic_of_embedding"]]
    assert scores.tolist() == pytest.approx(wanted, abs=1e-4)
    assert laion.SHA256.startswith(head.fingerprint())


@pytest.mark.parametrize(
    ("changes", "message"), [({"quick_gelu": False}, "QuickGELU"), ({"embed_dim": 512}, "512-wide")]
)
def test_an_unsuitable_backbone_is_refused(tiny_clip, tiny_head, tmp_path, changes, message):
    folder = shutil.copytree(tiny_clip, tmp_path / "model")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": MODEL | changes}))
    with pytest.raises(JudgeError, match=message):
        AestheticHead(tiny_head).check(ClipBackbone(folder, "cpu", None))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layers.3.weight": torch.ones(1)}, "exactly the linear layers"),
        ({"layers.0.weight": torch.ones(1024, 512)}, "takes 512 inputs"),
        ({"layers.7.bias": torch.tensor([torch.nan])}, "NaN"),
        ({"layers.7.bias": Image.new("L", (1, 1))}, "not a file of plain tensors"),
    ],
)
def test_another_kind_of_file_is_refused(tiny_head, tmp_path, changes, message):
    torch.save(torch.load(tiny_head) | changes, tmp_path / "head.pth")
    with pytest.raises(JudgeError, match=message):
        AestheticHead(tmp_path / "head.pth").score(VECTORS)


def test_the_state_of_each_kind_of_head(tiny_head, tmp_path):
    (tmp_path / "empty.pth").touch()
    assert AestheticHead(tiny_head).state() == (True, f"tiny-head.pth at {tiny_head}; 768 inputs")
    for path, message in [
        (None, "not downloaded"),
        (tmp_path / "absent.pth", "absent.pth is not a file"),
        (tmp_path / "empty.pth", "cannot load the aesthetic head"),
    ]:
        ready, line = AestheticHead(path).state()
        assert not ready
        assert message in line


def real_vector(data, name):
    backbone = ClipBackbone.shared(None, "auto", None)
    with Image.open(data / "reference" / name) as image:
        crops = backbone.prepare(image.convert("RGB"), "center")
    return backbone, backbone.embed_images(crops, exact=True).vectors


@pytest.mark.live
def test_the_published_cosines(data, expected):
    backbone, vectors = real_vector(data, "coco_39769.png")
    cats = expected["coco_39769.png"]
    cosines = {text: float(vectors[0] @ backbone.embed_text(text)) for text in cats["cosine"]}
    assert cosines == pytest.approx(cats["cosine"], abs=cats["cosine_tolerance"])


@pytest.mark.live
def test_the_published_aesthetic_score(data, expected):
    _, vectors = real_vector(data, "astronaut.png")
    astronaut = expected["astronaut.png"]
    score = AestheticHead.shared(from_environment().aesthetic_head, "cpu", None).score(vectors)[0]
    assert score == pytest.approx(astronaut["aesthetic"], abs=astronaut["aesthetic_tolerance"])
