"""The two CLIP judges on the panel, with the real loading and scoring code."""

import numpy as np
import pytest
import torch

from pytest_comfyjudge import (
    BadImage,
    Panel,
    comfyui_judge_image,
    judge_image,
    score_aesthetic,
    score_clip_alignment,
)
from pytest_comfyjudge.models import hardware
from pytest_comfyjudge.models.clip_backbone import ClipBackbone
from pytest_comfyjudge.pipeline.registry import BUILT_IN
from tests.models.test_int8 import FAST_TYPES
from tests.support.suites import prose
from tests.support.tiny_clip import draw

RED = draw("red", "circle")


@pytest.fixture(autouse=True)
def models(isolated, monkeypatch, tiny_clip, tiny_head):
    monkeypatch.setenv("COMFYJUDGE_CLIP_MODEL", str(tiny_clip))
    monkeypatch.setenv("COMFYJUDGE_AESTHETIC_HEAD", str(tiny_head))


@pytest.fixture
def embedded(monkeypatch):
    """Each call of the image tower as (images, exact), on hardware whose fast type is a bit off."""
    calls, real = [], ClipBackbone.embed_images

    def embed(self, crops, *, exact):
        calls.append((len(crops), exact))
        result = real(self, crops, exact=True)
        return type(result)(result.vectors * (1 if exact else 0.997), exact)

    monkeypatch.setattr(ClipBackbone, "embed_images", embed)
    return calls


def cosine(verdict):
    return verdict.details["clip"]["score_0_1"]


def test_the_specifications_functions_agree(api, tmp_path):
    RED.save(path := tmp_path / "red.png")
    result = comfyui_judge_image(str(path), "a red circle", server="127.0.0.1:8188")
    assert result["votes"] == {"aesthetic": "good", "clip": "good", "llm": "good"}
    aesthetic, clip = score_aesthetic(path), score_clip_alignment(path, "a red circle")
    assert (aesthetic, clip) == (result["details"]["aesthetic"], result["details"]["clip"])
    expected = (aesthetic["score_0_10"] + min(25 * clip["score_0_1"], 10) + 8) / 3
    assert result["score"] == pytest.approx(expected)


def test_the_dict_functions_report_errors(tmp_path):
    assert "gone.png" in judge_image("gone.png", "x")["error"]
    assert "gone.png" in score_aesthetic("gone.png")["error"]
    assert not score_clip_alignment(RED, "")["ok"]
    result = judge_image(RED, "a red circle", aesthetic_head=tmp_path / "none.pth")
    lost = ("aesthetic", "llm", "quality", "match")
    assert result["votes"] == {"clip": "good"} | dict.fromkeys(lost, "failed")


def test_a_wrong_prompt_is_caught():
    with pytest.raises(BadImage, match=r"clip       bad   \S+ +needs 0\.240"):
        Panel(skip_llm=True).assert_good_image(RED, "a blue square")


def test_a_score_equal_to_its_threshold_is_good():
    panel = Panel(panel="clip", precision="fp32")
    value = cosine(panel(RED, "a red circle"))
    assert panel(RED, "a red circle", clip_threshold=value)
    assert not panel(RED, "a red circle", clip_threshold=np.nextafter(value, 1))


def test_one_embedding_serves_both_judges_and_a_batch_goes_together(embedded):
    Panel(skip_llm=True, threshold=1).each([draw("red", "circle", seed=n) for n in range(5)], "x y")
    assert embedded == [(4, False), (1, False)]


def test_a_score_in_the_guard_band_is_computed_again_even_from_the_cache(embedded, tmp_path):
    exact = cosine(Panel(panel="clip", precision="fp32")(RED, "a red circle"))
    panel = Panel(panel="clip", cache_dir=tmp_path)
    embedded.clear()
    fast = cosine(panel(RED, "a red circle"))
    assert cosine(panel(RED, "a red circle", clip_threshold=0.1)) == fast < exact
    assert embedded == [(1, False)]

    between = (fast + exact) / 2
    for again in (panel, panel, Panel(panel="clip")):
        assert again(RED, "a red circle", clip_threshold=between)
    assert embedded == [(1, False), (1, True), (1, False), (1, True)]


def test_fp32_does_not_take_a_fast_score_from_the_cache(embedded, tmp_path):
    panel = Panel(panel="aesthetic", cache_dir=tmp_path, threshold=1)
    assert panel(RED).score != panel(RED, precision="fp32").score
    assert embedded == [(1, False), (1, True)]


def test_batch_size_and_order_change_no_verdict():
    images = [draw("red", "circle", seed=n) for n in range(12)]
    exact = Panel(panel="aesthetic", precision="fp32").each(images)
    middle = float(np.median([verdict.score for verdict in exact]))
    expected = [verdict.score >= middle for verdict in exact]
    panel = Panel(panel="aesthetic", threshold=middle)
    assert [bool(panel(image)) for image in images] == expected
    assert [bool(verdict) for verdict in panel.each(images[::-1])] == expected[::-1]


def test_every_form_of_a_picture_gets_the_same_scores(tmp_path):
    RED.save(tmp_path / "red.png")
    array = np.asarray(RED)
    tensor = torch.tensor(array / 255, dtype=torch.float32, requires_grad=True)
    forms = [
        RED,
        (tmp_path / "red.png").read_bytes(),
        array,
        (tensor[None],),
        tensor.permute(2, 0, 1),
    ]
    assert len({Panel(skip_llm=True)(form, "a red circle").score for form in forms}) == 1


def test_clip_gets_the_description_alone():
    panel = Panel(panel="clip")
    typed = panel(RED, "a (red:1.3) circle <lora:shapes:0.8>")
    assert cosine(typed) == cosine(panel(RED, "a red circle"))


@pytest.mark.parametrize(
    ("prompt", "why"),
    [
        ("赤い丸の絵", "non-Latin"),
        ("ein Fuchs auf dem Felsen", "not in English"),
        ("remove the cat", "absence"),
        ("<lora:x:1>", "nothing"),
    ],
)
def test_clip_abstains_on_what_it_cannot_read(prompt, why):
    verdict = Panel(skip_llm=True)(RED, prompt)
    assert (verdict.ok, verdict.votes["clip"]) == (why == "nothing", "skipped")
    assert any(why in reason for reason in verdict.reasons)


def test_the_centre_crop_is_noted_and_whole_sees_the_edges(tmp_path):
    wide = draw("red", "circle", (768, 256))
    marked = wide.copy()
    marked.paste(draw("blue", "square", (200, 200)), (0, 28))
    panel = Panel(panel="clip", cache_dir=tmp_path)
    assert panel(wide, "a blue square").notes == ("crop hides 67%",)
    assert cosine(panel(wide, "a blue square")) == cosine(panel(marked, "a blue square"))
    plain, found = (panel(image, "a blue square", crop="whole") for image in (wide, marked))
    assert cosine(found) > cosine(plain) + 0.03
    assert not found.notes


@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_scores_from_one_cpu_hold_as_a_baseline_on_another(dtype, monkeypatch, variables):
    def details(fast):
        monkeypatch.setattr(hardware, "fast_dtype", lambda device: fast)
        models = ("SIGLIP_MODEL", "QUALITY_HEAD", "MATCH_MODEL")
        settings = {name.lower(): variables[name] for name in models}
        return Panel(skip_llm=True, **settings)(RED, "a red circle").details

    here, there = details(dtype), details(torch.float32)
    for name in ("aesthetic", "clip", "quality", "match"):
        scale = BUILT_IN[name].scale
        assert here[name]["fingerprint"] == there[name]["fingerprint"]
        assert 0 < abs(here[name][scale.key] - there[name][scale.key]) < scale.tolerance
        assert 2 * BUILT_IN[name].guard_band <= scale.tolerance


def test_end_to_end_and_then_from_the_cache_alone(suite, api):
    suite.real_judges()
    RED.save(suite.path / "red.png")
    suite.write("""
        import sys

        @pytest.mark.parametrize("prompt", ["a red circle", "a blue square"])
        def test_it(judge, prompt):
            judge("red.png", prompt)
            assert not {"torch", "anthropic"} & set(sys.modules) or "CACHED" not in os.environ
    """)
    runs = []
    for flags in (["--judge-no-cache"], ["-n", "2"]):
        suite.run("-W", "error", *flags).assert_outcomes(passed=2)
        runs.append(suite.json["results"])
    assert [r["votes"] for r in runs[0]] == [r["votes"] for r in runs[1]]
    assert [r["votes"]["clip"] for r in runs[0]] == ["bad", "good"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CACHED", "1")
        result = suite.run()
    result.assert_outcomes(passed=2)
    assert suite.json["results"] == runs[1]
    assert "0 critic calls; 6 cache hits" in prose(result)
