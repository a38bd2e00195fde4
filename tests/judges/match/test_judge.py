"""The match judge on a panel: with a small real model, and with its answers scripted."""

import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from pytest_comfyjudge import BadImage, Panel
from pytest_comfyjudge.core.case import Case, Picture
from pytest_comfyjudge.core.sample import Sample
from pytest_comfyjudge.judges.contract import Abstain, Batch
from pytest_comfyjudge.judges.match import Match, regression
from pytest_comfyjudge.judges.siglip_features import shown
from pytest_comfyjudge.models.hub import content_hash
from pytest_comfyjudge.models.ocr import OCR, TextLine
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.vlm import Vlm
from pytest_comfyjudge.settings.table import DEFAULTS
from tests.support.panels import picture

PROMPT = "a fox in a red scarf"


def test_a_batch_gets_the_scores_of_its_images_alone(panel):
    images = [picture(0), picture(200)]
    details = [verdict.details["match"] for verdict in panel.each(images, PROMPT)]
    assert details == [panel(image, PROMPT).details["match"] for image in images]
    first, second = details
    assert 0 < first["score_0_1"] != second["score_0_1"] < 1
    assert (first["model"], list(first["parts"])) == ("tiny-vlm", ["a fox", "a red scarf"])
    assert first["parts"][first["weakest"]] == min(first["parts"].values())


def test_the_threshold_decides(panel):
    value = panel(picture(), PROMPT).details["match"]["score_0_1"]
    assert panel(picture(), PROMPT, match_threshold=value).votes["match"] == "good"
    assert panel(picture(), PROMPT, match_threshold=value + 1e-6).votes["match"] == "bad"


def test_a_fast_score_near_the_threshold_is_asked_again_in_fp32(panel, asked):
    value = panel(picture(), "an owl", precision="auto", match_threshold=1).details["match"]
    assert len(asked) == 1
    panel(picture(), "an owl", precision="auto", match_threshold=value["score_0_1"] + 0.01)
    assert len(asked) == 3


def test_the_longest_prompt_is_judged(panel):
    prompt = ", ".join(f"a no{number} cat" for number in range(20_000))[:100_000]
    assert len(panel(picture(), prompt, match_threshold=1).details["match"]["parts"]) == 6


def test_a_failure_names_what_is_missing(panel, asked):
    with pytest.raises(BadImage, match=r'missing +"a red scarf" \(0\.00\)\n') as caught:
        panel.assert_good_image(picture(), PROMPT)
    assert caught.value.verdict.reasons[0].endswith('; missing: "a red scarf" (0.00)')
    reason, _ = panel(picture(), "a fox and an owl", match_threshold=1).reasons
    assert reason.endswith('; weakest: "an owl" (0.62)')


def test_later_things_are_asked_about_only_to_explain_a_failure(panel, asked):
    prompt = "a fox, a cat, a dog, a hen, a cow and a pig"
    assert len(panel(picture(), prompt).details["match"]["parts"]) == 4
    assert [len(each) for each in asked] == [5]
    verdict = panel(picture(), prompt.replace("pig", "hatchet"), match_threshold=1)
    assert [len(each) for each in asked] == [5, 5, 2]
    assert [(each.problem, each.subject) for each in verdict.advice] == [("missing", "a hatchet")]
    (advice,) = panel(picture(), "a fox and an owl", match_threshold=1).advice
    assert (advice.problem, advice.subject) == ("off_prompt", "")


@pytest.mark.parametrize(
    ("prompt", "subject"),
    [("1girl, Red_scarf", "Red_scarf"), ("a fox in a (red:1.2) scarf", "scarf")],
)
def test_advice_is_in_the_prompts_own_words(panel, asked, prompt, subject):
    assert panel(picture(), prompt).advice[0].subject == subject


def test_what_an_edit_removes_must_be_gone(panel, asked):
    assert panel(picture(), "remove the hat")
    assert panel(picture(), "remove the hat on the left")
    with pytest.raises(BadImage, match=r'not removed +"cat" \(1\.00\)') as caught:
        panel.assert_good_image(picture(), "Add a tree, and remove the cat")
    assert caught.value.verdict.advice[0].problem == "not_removed"


def test_an_edit_that_was_ignored_is_bad(panel, asked):
    assert panel(picture(), "replace the black dress with a blue one")
    (advice,) = panel(picture(), "replace the black dress with a green one").advice
    assert advice.evidence.startswith('"a green dress" is missing')


def test_a_reference_or_the_graph_tells_an_order_from_a_description(tiny_vlm, asked):
    settings = DEFAULTS.with_keywords({"match_model": tiny_vlm})

    def vote(prompt, **known):
        case = Case("x", prompt=prompt, pictures=[Picture(0, (8, 8), "digest", picture)], **known)
        batch = Batch(settings, Mock(**{"get.return_value": None}), Mock(), Mock())
        try:
            return Match().evaluate(Sample(case), batch).vote
        except Abstain:
            return "none"

    absent, there = "Take away pizza on a table", "Take away coffee on a table"
    assert (vote(absent), vote(there)) == ("none", "good")
    for source in ({"references": [Mock()]}, {"origin": {"input_image": True}}):
        assert (vote(absent, **source), vote(there, **source)) == ("good", "bad")
    graph = {"prompt_source": "ComfyUI graph"}
    assert (vote(absent, **graph), vote(there, **graph)) == ("bad", "good")
    assert vote("a fox", file_negative="worst quality, cat") == "good"
    assert vote("a fox", file_negative="worst quality, (Watermark:1.2)") == "bad"


@pytest.mark.parametrize(
    ("good", "bad", "problem", "subject"),
    [
        ("a street with no hats", "a street with no people", "unwanted", "people"),
        ("a baker, no subtitles", "a baker, no text", "unwanted", "text"),
        ("a single fox", "a single bottle", "duplicated", "bottle"),
        ("1girl, smile", "1girl, solo, smile", "duplicated", "girl"),
    ],
)
def test_what_a_prompt_rules_out_is_checked(panel, asked, good, bad, problem, subject):
    assert panel(picture(), good)
    assert [(each.problem, each.subject) for each in panel(picture(), bad).advice] == [
        (problem, subject)
    ]


@pytest.mark.skipif(not OCR.is_installed(), reason="it needs the text extra")
def test_a_quotation_that_is_misspelt_is_bad(panel, asked, monkeypatch):
    prompt, read = 'a sign saying "TRAIL CLOSED"', ["TRAIL", "CLOSED"]
    lines = lambda _: [TextLine(text, [0, y / 4, 1, y / 4 + 0.2]) for y, text in enumerate(read)]  # noqa: E731
    monkeypatch.setattr(OCR, "read", lines)
    assert panel(picture(), prompt)
    read[0] = "TRIAAL"
    with pytest.raises(BadImage, match=r'misspelt +"TRAIL CLOSED" reads "TRIAAL CLOSED"'):
        panel.assert_good_image(picture(), prompt)
    monkeypatch.setattr(OCR, "is_installed", lambda: False)
    assert panel(picture(), prompt)


@pytest.mark.parametrize(
    ("prompt", "why", "needless"),
    [
        ("remove the man on the left", "others that may stay", False),
        ("erase pizza slices", "might be an order", False),
        ("Rotate the camera 45 degrees", "only its source can show", False),
        ("make it brighter", "only its source can show", False),
        ("<lora:x:1> 8k", "nothing to look for", True),
    ],
)
def test_it_abstains(panel, asked, prompt, why, needless):
    verdict = panel(picture(), prompt)
    assert (verdict.ok, verdict.votes["match"]) == (False, "skipped")
    assert why in verdict.error
    assert verdict.details["match"].get("moot", False) is needless


def test_negative_rules_things_out(panel, asked):
    assert panel(picture(), "a fox", negative="hats, (subtitles:1.2)")
    with pytest.raises(BadImage, match='"people" must not be there') as caught:
        panel.assert_good_image(picture(), negative="hats, blurry, people", panel="screen")
    assert [(each.problem, each.subject) for each in caught.value.verdict.advice] == [
        ("unwanted", "people")
    ]


@pytest.mark.parametrize("item", ["blurry", "extra fingers", "\u732b", "embedding:easynegative"])
def test_a_negative_that_cannot_be_looked_for_is_no_pass(panel, asked, item):
    verdict = panel(picture(), "a fox", negative=item)
    assert not verdict.ok
    assert f'not for "{item}"' in verdict.error


def test_a_model_of_the_users_own_gets_another_language_as_it_is(panel, asked):
    assert panel(picture(), "赤いマフラーの狐")
    assert asked == [['Does this figure show "赤いマフラーの狐"? Please answer yes or no.']]


def test_the_cache_keeps_the_score_and_the_answers(panel, asked, tmp_path):
    cached = {"negative": "a hat", "cache_dir": tmp_path}
    first = panel(picture(), "a fox", **cached)
    assert panel(picture(), "a fox", **cached).details == first.details
    assert len(asked) == 2
    panel(picture(), "a dog", **cached)
    assert len(asked) == 3
    panel(picture(9), "a fox", **cached)
    assert len(asked) == 5


def test_the_model_that_was_fitted_on_is_read_through_its_probes(panel, tiny_vlm, monkeypatch):
    probes = np.random.default_rng(0).normal(0, 0.2, (len(regression.PROBES), 33))
    weights = content_hash(tiny_vlm / "model.safetensors")
    fitted = replace(regression.shipped(), probes=probes, side=24, layers=1, vlm=weights)
    monkeypatch.setattr(regression, "shipped", lambda: fitted)
    monkeypatch.setattr(Vlm, "ask", None)
    (state,), _ = Vlm(tiny_vlm, "cpu", None).states(
        shown(picture()), ["Can you see a fox?"], 24, 1, True
    )
    wanted = 1 / (1 + np.exp(-probes[1] @ [1, *state]))
    parts = panel(picture(), "a fox", precision="fp32").details["match"]["parts"]
    assert parts == {"a fox": pytest.approx(wanted, abs=1e-4)}


def test_the_fingerprint_follows_the_model_and_not_its_place(panel, asked, tiny_vlm, tmp_path):
    def fingerprint(folder):
        return panel(picture(), PROMPT, match_model=folder).details["match"]["fingerprint"]

    copy, other = (shutil.copytree(tiny_vlm, tmp_path / name) for name in ("copy", "other"))
    (other / "model.safetensors").write_bytes(b"other weights")
    assert fingerprint(tiny_vlm) == fingerprint(str(copy)) != fingerprint(other)


def test_smolvlm_is_blended_with_siglip_wherever_it_is_kept(
    panel, tiny_vlm, tiny_siglip, tiny_quality_head, tmp_path, monkeypatch
):
    alone = panel(picture(), PROMPT, siglip_model=tmp_path).details["match"]
    pinned = replace(Vlm.repos[0], sha256=content_hash(tiny_vlm / "model.safetensors"))
    monkeypatch.setattr(Vlm, "repos", (pinned,))
    assert "set siglip_model" in panel(picture(), PROMPT, siglip_model=tmp_path).error
    other = panel(picture(), PROMPT, siglip_model=tiny_siglip).details["match"]
    assert other["score_0_1"] == alone["score_0_1"]
    assert "not in English" in panel(picture(), "ein Fuchs im Wald", siglip_model=tiny_siglip).error

    siglip = content_hash(tiny_siglip / "model.safetensors")
    typical = {"typical_image": np.zeros(32), "typical_texts": np.zeros((2, 32))}
    fitted = replace(regression.shipped(), **typical, siglip=siglip)
    monkeypatch.setattr(regression, "shipped", lambda: fitted)
    passes, embed = [], Siglip.embed_each
    monkeypatch.setattr(Siglip, "embed_each", lambda *given: passes.append(1) or embed(*given))
    local = {"panel": "local", "siglip_model": tiny_siglip, "quality_head": tiny_quality_head}
    verdict = panel(picture(), PROMPT, **local)
    blended = verdict.details["match"]
    assert (verdict.votes["quality"], len(passes)) == ("good", 1)
    assert blended["parts"] == alone["parts"]
    assert blended["score_0_1"] != alone["score_0_1"]
    assert blended["fingerprint"] != alone["fingerprint"]

    monkeypatch.setattr(Vlm, "ask", None)  # SigLIP alone reads another language.
    for near, vote, removed in ((0.3, "good", "bad"), (0.0, "bad", "good")):
        monkeypatch.setattr(regression.Regression, "closeness", lambda *_, near=near: near)
        assert panel(picture(), "ein Fuchs im Wald", **local).votes["match"] == vote
        assert panel(picture(), "把猫去掉", **local).votes["match"] == removed


def test_a_model_that_is_absent_is_a_failed_vote_with_a_remedy(panel, tmp_path):
    verdict = panel(picture(), PROMPT, match_model=tmp_path / "absent")
    assert (verdict.ok, verdict.votes["match"]) == (False, "failed")
    assert "set match_model" in verdict.error


@pytest.mark.live
@pytest.mark.parametrize(
    ("name", "subject", "other"),
    [
        ("json_prompt", "a ginger cat", "a brown dog"),
        ("preamble", "a baker kneading dough", "a cat sleeping"),
        ("latin_language", "Ein Bäcker knetet Teig", "Eine Katze schläft"),
        ("edit_wording", "the dog for a cat", "the cat for a dog"),
        ("removal", "cat", "dog"),
    ],
)
def test_real_models_read_todays_prompts(data, name, subject, other):
    image, panel = data / f"reported/{name}.jpg", Panel(panel="match")
    prompt = image.with_suffix(".txt").read_text("utf-8")
    votes = [panel(image, each).votes["match"] for each in (prompt, prompt.replace(subject, other))]
    assert votes == (["bad", "good"] if name == "removal" else ["good", "bad"])


BAKER = "a photograph of a man kneading dough on a floured wooden counter"
SAYING = (
    "An inspirational poster of a river below snowy mountains in autumn. It conveys the feeling of "
    "a tiny boat on an endless ocean. Across the sky runs the saying: "
    "'TIME IS A TRAIN, AND WE ARE ITS SUITCASES'"
)
SPRITE = "pixel art red mushroom, 16-bit game sprite, transparent background"


@pytest.mark.live
@pytest.mark.parametrize(
    ("name", "prompt", "problem"),
    [
        ("control.jpg", f"{BAKER}, no subtitles, no text, no watermark", None),
        ("subtitles.jpg", f"{BAKER}, no subtitles, no text", "unwanted"),
        (
            "twins.jpg",
            "one anime girl with fennec ears, alone in a winter forest, solo",
            "duplicated",
        ),
        ("edit_ignored.jpg", "one anime girl with fennec ears and a cake, solo", None),
        ("edit_ignored.jpg", "replace the black dress with a green one", "missing"),
        ("edit_ignored.jpg", "replace the green dress with a black one", None),
        ("lettering.jpg", 'a cat beside a wooden sign that says "TRAIL CLOSED"', "lettering"),
        ("quoted_words.jpg", SAYING, None),
        ("sprite.png", SPRITE, None),
        ("sprite32.png", SPRITE, None),
        ("icon_white.png", "white home icon, transparent background", None),
        ("bricks.jpg", "seamless tileable red brick wall texture", None),
    ],
)
def test_real_models_find_what_a_prompt_rules_out(data, name, prompt, problem):
    verdict = Panel(panel="match")(data / "unnamed" / name, prompt)
    assert (verdict.ok, bool(verdict)) == (True, not problem)
    assert [each.problem for each in verdict.advice[:1]] == [problem] * bool(problem)
