"""The models that transformers runs give what it gives, or refuse."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from pytest_comfyjudge.core.errors import JudgeError
from pytest_comfyjudge.models import handle, hardware, siglip_engine
from pytest_comfyjudge.models.dino import Dino
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.siglip_engine import read_tokenizer
from tests.models.test_int8 import FAST_TYPES
from tests.support.tiny_clip import COLOURS, SHAPES, draw
from tests.support.tiny_pretrained import pillow_processor

WEIGHTS = "model.safetensors"
IMAGES = [draw(colour, shape, (90, 60)) for colour in COLOURS[:2] for shape in SHAPES]


@pytest.fixture
def folder(tiny_siglip, tmp_path):
    return shutil.copytree(tiny_siglip, tmp_path / "model")


def embed(model):
    """The vectors, the layers and the patches."""
    found = model.embed_images([model.prepare(image) for image in IMAGES])
    return [np.stack(each) for each in zip(*found, strict=True)]


def unit(tensor):
    return torch.nn.functional.normalize(tensor, dim=-1).detach()


def test_siglip_equals_stock(tiny_siglip):
    processor = pillow_processor("Siglip")(size={"height": 32, "width": 32})
    stock = transformers.SiglipModel.from_pretrained(tiny_siglip).requires_grad_(False)
    pixels = processor(IMAGES, return_tensors="pt").pixel_values
    ids = torch.tensor([[2, 3, 7, 0, 0, 0, 0, 0], [2] * 7 + [0], [1, 0, 0, 0, 0, 0, 0, 0]])
    wanted = stock(ids, pixels)
    tower = transformers.SiglipVisionModel.from_pretrained(tiny_siglip).requires_grad_(False)
    entering = tower(pixels, output_hidden_states=True).hidden_states[:3]

    ours = Siglip(tiny_siglip, "cpu", None)
    vectors, layers, _ = embed(ours)
    np.testing.assert_allclose(vectors, wanted.image_embeds, atol=1e-5)
    np.testing.assert_allclose(layers, torch.stack(entering, dim=1).mean(dim=2), atol=1e-5)
    texts = ours.embed_texts(["a red circle", "a " * 99, "\ud800"])
    np.testing.assert_allclose(texts, wanted.text_embeds, atol=1e-5)


def test_patches_are_the_tokens_of_a_middle_layer(tiny_siglip, monkeypatch):
    monkeypatch.setattr(siglip_engine, "PATCH_LAYERS", 2)
    ours = Siglip(tiny_siglip, "cpu", None)
    prepared = [ours.prepare(image) for image in IMAGES]
    pixels = torch.tensor(np.stack(prepared)).permute(0, 3, 1, 2) / 127.5 - 1
    tower = transformers.SiglipVisionModel.from_pretrained(tiny_siglip).requires_grad_(False)
    tokens = tower(pixels, output_hidden_states=True).hidden_states[2]
    wanted = torch.nn.functional.layer_norm(tokens, [32])
    np.testing.assert_allclose(embed(ours)[2], wanted, atol=1e-4)
    np.testing.assert_allclose(ours.embed_patches(prepared, True)[0], wanted, atol=1e-4)


@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_both_of_siglips_towers_take_the_fast_type(tiny_siglip, monkeypatch, dtype):
    monkeypatch.setattr(hardware, "fast_dtype", lambda device: dtype)
    model = Siglip(tiny_siglip, "cpu", None)
    (fast,), exact = model.embed_each([model.prepare(IMAGES[0])], exact=False)
    assert not exact
    assert 0 < np.abs(fast.vector - embed(model)[0][0]).max() < 0.02
    texts = [model.embed_texts(["a red circle"], exact) for exact in (False, True)]
    assert 0 < np.abs(texts[0] - texts[1]).max() < 0.02


def test_a_model_gives_its_gpu_back_and_returns_to_it(tiny_siglip, tiny_dino, monkeypatch):
    gpu, moves, emptied = torch.device("cpu", 0), [], []  # torch tells this one from `cpu`.
    monkeypatch.setattr(handle, "_shared", {})
    monkeypatch.setattr(hardware, "choose_device", lambda wanted: gpu)
    monkeypatch.setattr(hardware, "release_memory", emptied.append)
    siglip, dino = Siglip.shared(tiny_siglip, "cpu", None), Dino.shared(tiny_dino, "cpu", None)
    handle.release_gpu_memory()
    assert not siglip._runner._engines
    before = embed(siglip)[0], dino.embed(IMAGES).whole
    (engine,) = siglip._runner._engines.values()
    monkeypatch.setattr(torch.nn.Module, "to", lambda self, device: moves.append(device))
    handle.release_gpu_memory()
    assert (moves, engine.weights._placed, emptied) == ([hardware.CPU], {}, [gpu] * 2)
    np.testing.assert_equal((embed(siglip)[0], dino.embed(IMAGES).whole), before)
    assert (moves[1:], engine.weights.device) == ([gpu], gpu)


def test_dino_equals_stock(tiny_dino):
    pixels = np.stack([np.asarray(image.resize((42, 28))) for image in IMAGES]) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    stock = transformers.Dinov2Model.from_pretrained(tiny_dino)
    wanted = unit(stock(torch.tensor(pixels).permute(0, 3, 1, 2).float()).last_hidden_state)
    whole, patches = Dino(tiny_dino, "cpu", None).embed(IMAGES, (3, 2))
    np.testing.assert_allclose(whole, wanted[:, 0], atol=1e-5)
    np.testing.assert_allclose(patches[:, 1, 0], wanted[:, 4], atol=1e-5)


def changed(value):
    def damage(folder):
        tensors = {name: each.clone() for name, each in load_file(folder / WEIGHTS).items()}
        tensors["vision_model.post_layernorm.weight"] = value
        (folder / WEIGHTS).unlink()
        save_file({k: v for k, v in tensors.items() if v is not None}, folder / WEIGHTS)

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no config.json in .*siglip_model"),
        (lambda folder: (folder / "config.json").write_text("{"), "JSONDecodeError"),
        (lambda folder: (folder / WEIGHTS).unlink(), r"no \*.safetensors"),
        (lambda folder: os.truncate(folder / WEIGHTS, 9_000), "cannot load model from"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "preprocessor_config"),
        (changed(None), "lacks .*post_layernorm.weight"),
        (changed(torch.ones(5)), "could not run.*shape"),
        (changed(torch.full((32,), torch.nan)), "NaN or empty"),
    ],
)
def test_a_damaged_model_is_one_line_and_never_a_number(folder, damage, message):
    damage(folder)
    with pytest.raises(JudgeError, match=message) as caught:
        embed(Siglip(folder, "cpu", None))
    assert "\n" not in str(caught.value)


def test_a_load_is_logged_once_with_its_place_and_time(tiny_dino, caplog):
    with caplog.at_level(logging.INFO, "pytest_comfyjudge"):
        model = Dino(tiny_dino, "cpu", None)
        model.embed(IMAGES), model.embed(IMAGES)
    (line,) = caplog.messages
    assert re.fullmatch(
        rf"loaded tiny-dino from {re.escape(str(tiny_dino))} in [\d.]+ s; .*cpu.*", line
    )


def test_a_model_of_another_kind_is_refused(tiny_siglip, tiny_dino):
    assert "set siglip_model to a model like" in Siglip(tiny_dino, "cpu", None).state()[1]
    ready, line = Dino(tiny_siglip, "cpu", None).state()
    assert not ready
    assert "set dino_model to a model like facebook/dinov2-small" in line


def test_the_fingerprint_follows_content_and_not_place(folder, tiny_siglip):
    def fingerprint():
        return Siglip(folder, "cpu", None).fingerprint()

    (folder / "README.md").write_text("notes")
    seen = [fingerprint()]
    assert seen == [Siglip(tiny_siglip, "cpu", None).fingerprint()]
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0] * 3}))
    seen.append(fingerprint())
    changed(torch.zeros(32))(folder)
    assert len({*seen, fingerprint()}) == 3


def test_one_model_for_a_folder_however_it_is_spelled(tiny_siglip, monkeypatch):
    monkeypatch.chdir(tiny_siglip.parent)
    assert Siglip.shared("tiny-siglip", "cpu", None) is Siglip.shared(tiny_siglip, "cpu", None)
    assert Siglip.shared("some/name", "cpu", None).name == "some/name"


def test_what_a_cached_run_needs_imports_no_torch(tiny_siglip):
    script = f"""if True:
        import sys
        from pytest_comfyjudge.models.siglip import Siglip
        Siglip.shared({str(tiny_siglip)!r}, "auto", None).fingerprint()
        print(Siglip.shared(None, "auto", None).state(), "torch" in sys.modules)"""
    output = subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True)
    assert output.endswith("is not downloaded; run `comfyjudge fetch`') False\n")


def test_the_default_judges_models_do_not_import_transformers(tiny_siglip, tiny_vlm):
    script = f"""if True:
        import sys, PIL.Image
        from pytest_comfyjudge.models import siglip, vlm
        siglip.Siglip.shared({str(tiny_siglip)!r}, "cpu", None).embed_texts(["a"])
        vlm.Vlm.shared({str(tiny_vlm)!r}, "cpu", None).ask(PIL.Image.new("RGB", (9, 9)), ["a"])
        assert "transformers" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_loading_is_silent_and_leaves_the_process_as_it_was(tiny_siglip, tiny_dino, capfd, request):
    log, records = transformers.utils.logging, []
    handler = logging.Handler()
    handler.emit = records.append
    log.get_logger().addHandler(handler)
    request.addfinalizer(lambda: log.get_logger().removeHandler(handler))

    def state():
        return torch.get_rng_state().tolist(), log.get_verbosity(), log.is_progress_bar_enabled()

    before = state()
    capfd.readouterr()
    with warnings.catch_warnings(action="error"):
        model = Siglip(tiny_siglip, "cpu", None)
        embed(model), model.embed_texts(["a"]), Dino(tiny_dino, "cpu", None).embed(IMAGES)
    assert (state(), records, tuple(capfd.readouterr())) == (before, [], ("", ""))


@pytest.mark.live
def test_the_real_siglip_2_reads_texts_as_its_stock_tokenizer_does():
    name = "google/siglip2-base-patch16-224"
    texts = ["A Red Fox, running!", "一只狮子在河边喝水", "Ein Löwe  im\nSchnee 🦁", "cat " * 99]
    # Its model card asks for lower case and for padding to 64.
    wanted = transformers.AutoTokenizer.from_pretrained(name)(
        [text.lower() for text in texts], padding="max_length", max_length=64, truncation=True
    )
    ours = read_tokenizer(Siglip.shared(name, "cpu", None).fetch(), 64)
    assert [each.ids for each in ours.encode_batch(texts)] == wanted.input_ids
    assert ours.encode("a <eos> b").ids.count(ours.token_to_id("<eos>")) == 1


@pytest.mark.live
def test_the_real_siglip_tells_captions_apart():
    model = Siglip.shared(None, "auto", None)
    texts = model.embed_texts(
        [f"A {colour} {shape}." for colour in COLOURS[:2] for shape in SHAPES]
    )
    assert (embed(model)[0] @ texts.T).argmax(axis=1).tolist() == list(range(6))


# The fixed values below are those of stock transformers 4.57.6 in fp32.
@pytest.mark.live
def test_the_real_siglip_gives_fixed_values():
    model = Siglip.shared(None, "auto", None)
    ((vector, layers, _),) = model.embed_images([model.prepare(IMAGES[0])])
    cosines = model.embed_texts(["A red circle.", "一个红色的圆"]) @ vector
    assert cosines.tolist() == pytest.approx([0.181, 0.1007], abs=2e-4)
    early = [0.8692, -0.0723, -0.0017, -0.0752, -0.0284, -0.0048]
    late = [-0.0077, 0.0064, -0.2001, -0.3318, -0.2394, -0.7236]
    assert layers[:, 0].tolist() == pytest.approx(early + late, abs=2e-4)


@pytest.mark.live
def test_the_real_dino_gives_fixed_values():
    (whole,), (patches,) = Dino.shared(None, "auto", None).embed(IMAGES[:1])
    assert whole[:4].tolist() == pytest.approx([-0.03, 0.0262, -0.0771, -0.1082], abs=2e-4)
    wanted = [-0.1005, 0.0525, -0.1003, -0.1057]
    assert patches[8, 3, :4].tolist() == pytest.approx(wanted, abs=2e-4)
