"""The match judge on a panel: with a small real model, and with its answers scripted."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from pytest_comfyjudge import BadImage, CouldNotJudge, Panel
from pytest_comfyjudge.judges.match import regression
from pytest_comfyjudge.models.hub import content_hash
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.smolvlm import Answers, SmolVlm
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

    monkeypatch.setattr(SmolVlm, "ask", ask)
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
    prompt = ", ".join(f"thing{number}" for number in range(20_000))[:100_000]
    assert len(panel(picture(), prompt).details["match"]["parts"]) == 8


def test_a_failure_names_what_is_missing(panel, asked):
    with pytest.raises(BadImage, match=r'missing +"a red scarf" \(0\.01\)$') as caught:
        panel.assert_good_image(picture(), PROMPT)
    assert caught.value.verdict.reasons[0].endswith('; missing: "a red scarf" (0.01)')
    (reason,) = panel(picture(), "a fox and an owl", match_threshold=1).reasons
    assert reason.endswith('; weakest: "an owl" (0.73)')


@pytest.mark.parametrize(
    ("prompt", "why"), [("赤いマフラーの狐", "non-Latin"), ("<lora:x:1> 8k", "nothing to look for")]
)
def test_it_abstains_and_still_answers_statements(panel, asked, prompt, why):
    verdict = panel(picture(), prompt)
    assert (verdict.ok, verdict.votes["match"], asked) == (False, "skipped", [])
    assert why in verdict.error
    assert panel(picture(), prompt, expect="a hat").details["expect"]["answers"] == {"a hat": "no"}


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
    pinned = replace(SmolVlm.repos[0], sha256=content_hash(tiny_vlm / "model.safetensors"))
    monkeypatch.setattr(SmolVlm, "repos", (pinned,))
    assert "set siglip_model" in panel(picture(), PROMPT, siglip_model=tmp_path).error
    other = panel(picture(), PROMPT, siglip_model=tiny_siglip).details["match"]
    assert other["score_0_1"] == alone["score_0_1"]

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


def test_a_model_that_is_absent_is_a_failed_vote_with_a_remedy(panel, tmp_path):
    verdict = panel(picture(), PROMPT, match_model=tmp_path / "absent", expect="a tree")
    assert (verdict.ok, verdict.votes["match"]) == (False, "failed")
    assert "set match_model" in verdict.error
