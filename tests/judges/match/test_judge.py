"""The match judge on a panel: with a small real model, and with its answers scripted."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from pytest_comfyjudge import BadImage, CouldNotJudge, Panel
from pytest_comfyjudge.judges.match import regression
from pytest_comfyjudge.models.hub import content_hash
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.vlm import Answers, Vlm
from tests.support.panels import picture

PROMPT = "a fox in a red scarf"


@pytest.fixture
def panel(tiny_vlm):
    return Panel(panel="match", match_model=tiny_vlm, device="cpu", precision="fp32")


@pytest.fixture
def asked(monkeypatch):
    """The model denies whatever has a scarf or a hat, doubts an owl, and confirms the rest."""
    calls = []

    def ask(self, image, questions, exact=True):
        calls.append(list(questions))
        odds = [-5 if "scarf" in q or "hat" in q else 1 if "owl" in q else 6 for q in questions]
        return Answers(odds, exact)

    monkeypatch.setattr(Vlm, "ask", ask)
    return calls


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
    assert len(panel(picture(), prompt).details["match"]["parts"]) == 6


def test_a_failure_names_what_is_missing(panel, asked):
    with pytest.raises(BadImage, match=r'missing +"a red scarf" \(0\.01\)\n') as caught:
        panel.assert_good_image(picture(), PROMPT)
    assert caught.value.verdict.reasons[0].endswith('; missing: "a red scarf" (0.01)')
    reason, _ = panel(picture(), "a fox and an owl", match_threshold=1).reasons
    assert reason.endswith('; weakest: "an owl" (0.73)')


def test_it_is_sure_only_of_a_thing_that_matters(panel, asked):
    verdict = panel(picture(), "a hatchet and a fox")
    assert verdict.details["match"]["sure"]
    assert [(each.problem, each.subject) for each in verdict.advice] == [("missing", "a hatchet")]
    verdict = panel(picture(), "a fox by a river, a tree and a hat")
    assert (verdict.votes["match"], verdict.advice[0].subject) == ("bad", "a hat")
    assert "sure" not in verdict.details["match"]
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
    verdict = caught.value.verdict
    assert (verdict.advice[0].problem, verdict.details["match"]["sure"]) == ("not_removed", True)


@pytest.mark.parametrize(
    ("prompt", "why", "moot"),
    [
        ("remove the man on the left", "others that may stay", False),
        ("<lora:x:1> 8k", "nothing to look for", True),
    ],
)
def test_it_abstains_and_still_answers_statements(panel, asked, prompt, why, moot):
    verdict = panel(picture(), prompt)
    assert (verdict.ok, verdict.votes["match"], len(asked)) == (False, "skipped", not moot)
    assert why in verdict.error
    assert verdict.details["match"].get("moot", False) is moot
    assert panel(picture(), prompt, expect="a hat").details["expect"]["answers"] == {"a hat": "no"}


def test_a_model_of_the_users_own_gets_another_language_as_it_is(panel, asked):
    assert panel(picture(), "赤いマフラーの狐")
    assert asked == [['Does this figure show "赤いマフラーの狐"? Please answer yes or no.']]


def test_it_answers_expect(panel, asked):
    assert panel(picture(), "a fox", expect=["there is a tree", "there is no hat"])
    with pytest.raises(BadImage, match="expected but not so: it wears a hat"):
        panel.assert_good_image(picture(), "a fox", expect=["a tree", "it wears a hat"])
    with pytest.raises(CouldNotJudge, match=r"(?s)could not tell.*unsure: an owl \(73% likely\)"):
        panel.assert_good_image(picture(), "a fox", expect="an owl")
    assert not panel(picture(), "a fox", expect="a fox without a hat").ok


def test_the_cache_keeps_the_score_and_each_answer(panel, asked, tmp_path):
    first = panel(picture(), "a fox", expect="a tree", cache_dir=tmp_path)
    assert panel(picture(), "a fox", expect="a tree", cache_dir=tmp_path).details == first.details
    assert len(asked) == 2
    panel(picture(), "a fox", expect=["a tree", "a bird"], cache_dir=tmp_path, match_threshold=0.1)
    assert [len(questions) for questions in asked[2:]] == [1]
    panel(picture(), "a dog", cache_dir=tmp_path)
    panel(picture(9), "a fox", cache_dir=tmp_path)
    assert len(asked) == 5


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
    fitted = replace(regression.shipped(), typical_text=np.zeros(32), siglip=siglip)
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
    for near, shown, removed in ((0.3, "good", "bad"), (0.0, "bad", "good")):
        monkeypatch.setattr(regression.Regression, "closeness", lambda *_, near=near: near)
        assert panel(picture(), "ein Fuchs im Wald", **local).votes["match"] == shown
        assert panel(picture(), "把猫去掉", **local).votes["match"] == removed


def test_a_model_that_is_absent_is_a_failed_vote_with_a_remedy(panel, tmp_path):
    verdict = panel(picture(), PROMPT, match_model=tmp_path / "absent", expect="a tree")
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
