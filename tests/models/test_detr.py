"""The detector's real loading code, on a small model saved as the real one is."""

import json

import pytest
from PIL import Image

from pytest_comfyjudge import Panel
from pytest_comfyjudge.models.detr import Detection, Detr, merged
from tests.support.kept import kept
from tests.support.panels import picture
from tests.support.tiny_pretrained import save

SMALL = {"d_model": 16, "num_queries": 3, "id2label": {"0": "cat", "1": "dog"}}
for part in ("encoder", "decoder"):
    SMALL |= {f"{part}_layers": 1, f"{part}_ffn_dim": 16, f"{part}_attention_heads": 1}
SMALL |= {"model_type": "detr", "backbone": "test_resnet"}


def write_detr(folder):
    """It sees one dog, a quarter of the way across whatever it is shown."""
    import torch
    from transformers import DetrConfig, DetrForObjectDetection

    def make():
        model = DetrForObjectDetection(
            DetrConfig.from_dict(SMALL | {"use_pretrained_backbone": False})
        )
        for layer, bias in (
            (model.class_labels_classifier, torch.tensor([-9.0, 9.0, 0.0])),
            (model.bbox_predictor.layers[-1], torch.tensor([0.25, 0.5, 0.1, 0.4]).logit()),
        ):
            layer.weight.data.zero_()
            layer.bias.data = bias
        return model

    save(folder, make, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    # The published file is older than the key that keeps timm from downloading a backbone.
    (folder / "config.json").write_text(json.dumps(SMALL))


@pytest.fixture(scope="module")
def tiny_detr(tmp_path_factory):
    return kept(write_detr, tmp_path_factory.mktemp("tiny-detr"))


@pytest.mark.parametrize("size", [(64, 48), (900, 2)])
def test_a_mirrored_view_is_turned_back(tiny_detr, size):
    found = Detr.shared(tiny_detr, "cpu", None).detect(Image.new("RGB", size))
    assert [(each.category, round(each.score, 2)) for each in found] == [("dog", 0.5)] * 2
    boxes = sorted(each.box for each in found)
    assert [*boxes[0], *boxes[1]] == pytest.approx([0.2, 0.3, 0.3, 0.7, 0.7, 0.3, 0.8, 0.7])


def test_expect_uses_it(tiny_detr, tiny_vlm):
    panel = Panel(panel="screen", detr_model=tiny_detr, match_model=tiny_vlm, device="cpu")
    assert panel(picture(), "a dog", expect="exactly one dog")
    assert panel(picture(), "a dog", expect="three dogs").checks == {"expect": "bad"}


def test_boxes_on_one_object_are_merged():
    box, inner, apart = (0, 0, 0.5, 0.5), (0.1, 0.1, 0.5, 0.5), (0.4, 0.4, 1, 1)
    views = [(0, "dog", 1, box), (0, "dog", 0.9, inner), (1, "dog", 0.5, inner)]
    views += [(0, "cat", 0.5, box), (1, "dog", 0.25, apart)]
    assert merged([(view, Detection(*rest)) for view, *rest in views]) == [
        ("dog", 0.75, box),
        ("cat", 0.25, box),
        ("dog", 0.125, apart),
    ]
