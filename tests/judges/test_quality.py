"""The quality judge, on a small SigLIP and heads that the tests make."""

import csv
import dataclasses
import json

import numpy as np
import pytest
from PIL import Image

from accuracy import fit_quality
from pytest_comfyjudge import BadImage, CouldNotJudge, Panel
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.judges import siglip_features
from pytest_comfyjudge.judges.quality.head import SHIPPED, head_for
from pytest_comfyjudge.judges.quality.surface import MEASURES, surface
from pytest_comfyjudge.judges.scorer import Measurement, Scorer
from pytest_comfyjudge.models.siglip import Siglip
from tests.support.renders import scene
from tests.support.tiny_clip import draw
from tests.support.tiny_pretrained import pillow_processor

RED = draw("red", "circle", (160, 160))


@pytest.fixture
def model(tiny_siglip):
    return Siglip.shared(tiny_siglip, "auto", None)


@pytest.fixture
def panel(tiny_siglip, tiny_quality_head):
    small = {"siglip_model": tiny_siglip, "quality_head": tiny_quality_head}
    return Panel(panel="quality", allow="defects", **small)


@pytest.fixture
def head_with(model, tiny_quality_head, tmp_path):
    def write(**changes):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npz"
        dataclasses.replace(head_for(model, tiny_quality_head), **changes).save(path)
        return path

    return write


@pytest.fixture
def passes(monkeypatch):
    """How many pictures went through SigLIP at each call."""
    sizes, real = [], Siglip.embed_each

    def embed(model, pixels, exact):
        sizes.append(len(pixels))
        return real(model, pixels, exact)

    monkeypatch.setattr(Siglip, "embed_each", embed)
    return sizes


def score(verdict):
    return verdict.details["quality"]["score_0_10"]


def test_it_needs_no_prompt_and_sees_the_edges_of_a_wide_image(panel):
    wide = draw("red", "circle", (400, 64))
    marked = wide.copy()
    marked.paste(draw("blue", "square", (64, 64)))
    plain, found = panel.each([wide, marked])
    assert (plain.verdict, plain.votes["quality"]) == ("good", "good")
    assert score(plain) != score(found)


def test_a_failure_gives_the_limit_and_what_to_try(panel, head_with):
    with pytest.raises(BadImage, match=r"(?s)quality +bad +\S+ +needs 5\.00.*another seed"):
        panel.assert_good_image(RED, quality_head=head_with(bias=np.array([3])))


def test_a_head_with_fault_rows_opens_and_gives_its_rating(panel, model, tmp_path):
    on_surface = np.zeros((2, MEASURES), "f4")
    on_surface[0, 0] = 1
    arrays = {"weights": np.zeros((2, 4, 32), "f4"), "bias": [6, 30], "surface": on_surface}
    np.savez(tmp_path / "old.npz", model=model.weights_hash(), faults=["burnt"], **arrays)
    found = score(panel(RED, quality_head=tmp_path / "old.npz"))
    assert found == pytest.approx(6 + surface(RED)[0])


def test_a_sprite_is_rated_as_it_is_shown(panel):
    small = draw("red", "circle", (16, 16))
    large = small.resize((512, 512), Image.Resampling.NEAREST)
    assert score(panel(small)) == score(panel(large))


@pytest.mark.parametrize("size", [(1, 1), (31, 700), (64, 64)])
@pytest.mark.parametrize("colour", ["black", "white", "red"])
def test_any_picture_has_a_finite_surface(size, colour):
    found = surface(Image.new("RGB", size, colour))
    assert found.shape == (MEASURES,)
    assert np.isfinite(found).all()


def test_the_score_is_the_head_on_the_stock_hidden_states(panel, head_with, tiny_siglip):
    from transformers import SiglipVisionModel

    tower = SiglipVisionModel.from_pretrained(tiny_siglip).requires_grad_(False)
    tower = getattr(tower, "vision_model", tower)
    processor = pillow_processor("Siglip")(size={"height": 32, "width": 32})
    pixels = processor(RED, return_tensors="pt").pixel_values
    # Read at the layers themselves, so that a new meaning of `hidden_states` cannot pass.
    rows = []
    for layer in tower.encoder.layers:
        layer.layer_norm1.register_forward_pre_hook(lambda _, x: rows.append(x[0][0].mean(0)))
    pooled = tower(pixels).pooler_output[0]
    stock = np.stack([*rows, pooled / pooled.norm()])
    weights = np.zeros((1, *stock.shape), "f4")
    weights[0] = np.random.default_rng(0).normal(0, 0.05, stock.shape)
    found = panel(RED, quality_head=head_with(weights=weights), precision="fp32")
    assert score(found) == pytest.approx(7 + (weights[0] * stock).sum(), abs=1e-4)
    assert abs(score(found) - 7) > 0.05


def test_a_fast_score_near_the_threshold_is_made_again_in_fp32(panel, monkeypatch):
    asked, real = [], Siglip.embed_each

    def embed(model, pixels, exact):
        asked.append(exact)
        return real(model, pixels, True)[0], exact

    monkeypatch.setattr(Siglip, "embed_each", embed)
    panel(RED, quality_threshold=score(panel(RED)) + 0.01)
    assert asked == [False, False, True]


def test_a_judged_picture_needs_no_pass_for_its_vector(
    tiny_siglip, tiny_quality_head, model, passes, tmp_path
):
    class Reader(Scorer):
        name, threshold = "reader", 0

        def fingerprint(self, settings):
            return "1"

        model_name = fingerprint

        def announce(self, picture, batch):
            siglip_features.want_vector(picture, batch)

        def measure(self, picture, text, batch, exact):
            vector, exact = siglip_features.vector_of(picture, batch, exact)
            return Measurement(5, exact, {"vector": vector.tolist()})

    shared = {"siglip_model": tiny_siglip, "cache_dir": tmp_path}
    Panel(panel="quality", quality_head=tiny_quality_head, **shared)(RED)
    reader = Panel([Reader()], panel="reader", **shared)
    recalled = reader.assert_good_image(RED).details["reader"]["vector"]
    assert passes == [1]
    assert reader(RED, no_cache=True).details["reader"]["vector"] == recalled
    np.testing.assert_allclose(recalled, model.embed_images([model.prepare(RED)])[0][0], atol=0.02)


def test_a_batch_goes_together_and_the_cache_follows_the_head(panel, head_with, passes, tmp_path):
    images = [draw("red", "circle", (64, 64), seed) for seed in range(5)]
    first, again = (panel.each(images, cache_dir=tmp_path / "cache") for _ in range(2))
    assert (passes, list(map(score, first))) == ([4, 1], list(map(score, again)))
    lower = head_with(bias=np.array([6]))
    refitted = panel(images[4], cache_dir=tmp_path / "cache", quality_head=lower)
    assert score(refitted) == pytest.approx(score(first[4]) - 1)


def test_a_head_that_does_not_fit_is_never_a_vote(panel, head_with, tmp_path):
    np.savez(tmp_path / "pickle.npz", model=np.array([{}]))
    for head, message in [
        (SHIPPED, "other weights than those of tiny-siglip; set siglip_model=google/siglip2-"),
        (
            head_with(model=Siglip.repos[1].sha256),
            "siglip_model=google/siglip-base-patch16-224, unset quality_head, or .*fit_quality",
        ),
        (tmp_path / "absent.npz", "cannot read the quality head .*absent.npz"),
        (tmp_path / "pickle.npz", "cannot read the quality head"),
        (head_with(bias=np.array([np.nan])), "NaN"),
    ]:
        with pytest.raises(CouldNotJudge, match=message):
            panel.assert_good_image(RED, quality_head=head)


def test_doctor_checks_the_head(tiny_siglip, tiny_quality_head, capsys):
    command = ["doctor", "--panel=quality", "--allow=defects", f"--siglip-model={tiny_siglip}"]
    assert main([*command, f"--quality-head={tiny_quality_head}"]) == 0
    assert main(command) == 3
    assert "fitted on other weights" in capsys.readouterr().out


def test_the_shipped_head_belongs_to_the_pinned_model():
    with np.load(SHIPPED) as stored:
        assert stored["model"] == Siglip.repos[0].sha256
        assert stored["weights"].shape == (1, 13, 768)


def test_a_refitted_head_learns_its_ratings(panel, tiny_siglip, tmp_path):
    with (tmp_path / "metadata.csv").open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["file_name", "prompt", "generator", "quality", "alignment"])
        for n in range(80):
            colour, rating = (("red", 4), ("blue", 1))[n % 2]
            draw(colour, "circle", (48, 48), n).save(tmp_path / f"{n}.png")
            sheet.writerow([f"{n}.png", f"prompt {n}", "any", rating, 3])
    for each in fit_quality.read_rated(tmp_path):
        if each.held_out:
            each.path.unlink()
    head = tmp_path / "head.npz"
    options = f"--out={head}", f"--siglip-model={tiny_siglip}", "--copies=4"
    fit_quality.main([str(tmp_path), *options])
    red, blue = (draw(colour, "circle", (48, 48), 99) for colour in ("red", "blue"))
    red, blue = panel.each([red, blue], quality_head=head)
    assert score(red) > 7
    assert score(blue) < 3


@pytest.mark.live
def test_real_outputs_pass(data):
    labels = json.loads((data / "comfyui" / "labels.json").read_text())
    stills = [each["file"] for each in labels if each["generated"] and each["frames"] == 1]
    assert all(Panel(panel="quality").each([data / "comfyui" / name for name in stills[::4]]))


@pytest.mark.live
def test_the_real_model_gives_the_head_the_values_that_it_was_fitted_on():
    image = scene(np.random.default_rng(0), (512, 384))
    verdict = Panel(panel="quality", precision="fp32")(image)
    assert score(verdict) == pytest.approx(4.65, abs=0.02)
