import dataclasses
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from pytest_comfyjudge import BadImage, CouldNotJudge, Opinion, Panel, SettingError
from pytest_comfyjudge.pipeline.screening import sampled
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.panels import animation, picture, scripted

BLACK = Image.new("RGB", (48, 48))


def test_a_verdict_is_frozen_plain_data():
    verdict = scripted()(picture(), "a gradient")
    result = verdict.to_dict()
    assert list(result) == ["ok", "verdict", "score", "votes", "reasons", "error", "details"]
    assert json.loads(json.dumps(result)) == result
    result["votes"].clear()
    assert verdict.votes == {"aesthetic": "good", "clip": "good", "llm": "good"}
    with pytest.raises(dataclasses.FrozenInstanceError):
        verdict.verdict = "bad"


def test_a_broken_image_reaches_no_judge():
    spy = ScriptedJudge("spy", "good")
    with pytest.raises(BadImage, match=r"^image is bad: it is entirely black") as caught:
        scripted(extra=[spy], require="llm").assert_good_image(BLACK, "night")
    assert set(caught.value.verdict.votes.values()) == {"skipped"}
    assert not spy.calls


def test_allow_permits_only_the_named_finding():
    assert scripted(allow="blank")(BLACK, "night")
    assert not scripted(allow="noise")(BLACK, "night")


def test_the_screen_alone_says_so_and_needs_no_prompt():
    verdict = Panel(panel="screen")(picture())
    assert verdict
    assert verdict.details["screen"]["alone"]
    assert "screen only" in verdict.summary


def test_nobody_voting_is_no_assertion_error():
    with pytest.raises(CouldNotJudge, match="llm skipped: skip_llm") as caught:
        scripted(panel="llm", skip_llm=True).assert_good_image(picture(), "x")
    assert not isinstance(caught.value, AssertionError)


def test_a_batch_is_good_only_if_every_item_is():
    batch = np.stack([np.asarray(picture(n)) / 255 for n in range(3)]).astype("float32")
    assert len(scripted()(batch, "x").items) == 3
    batch[1, :24] = np.nan
    with pytest.raises(BadImage, match=r"^out\[1\] is bad: .*NaN.*50%.*\(1 of 3 images failed\)"):
        scripted().assert_good_image((batch,), "x", name="out")


def test_an_outage_in_a_batch_is_not_hidden_by_a_bad_item():
    with pytest.raises(CouldNotJudge, match=r"gone\.png"):
        scripted().assert_good_image([BLACK, "gone.png", picture()], "x")


def test_one_prompt_or_one_for_each():
    spy = ScriptedJudge("spy", "good")
    panel = scripted(extra=[spy])
    panel.each([picture(1), picture(2)], ["one", "two"])
    assert [prompt for _, prompt in spy.calls] == ["one", "two"]
    (refused,) = panel.each([picture()] * 3, ["one", "two"])
    assert refused.error.startswith("2 prompts for 3 images")


def test_an_empty_batch_is_never_a_pass():
    with pytest.raises(CouldNotJudge, match="empty"):
        scripted().assert_good_image([], "x")


def test_more_images_than_one_group_keep_their_order():
    images = [picture(n) for n in range(70)]
    verdicts = scripted().each(images, [str(n) for n in range(70)])
    assert [(v.index, v.prompt) for v in verdicts] == [(n, str(n)) for n in range(70)]
    assert all(v.image is image for v, image in zip(verdicts, images, strict=True))


def test_rank_puts_good_before_bad_then_goes_by_score():
    answers = [Opinion("bad", 9.5), Opinion("good", 6), Opinion("good", 7)]
    images = [picture(0), "gone.png", picture(1), BLACK, picture(2)]
    ranked = scripted(aesthetic=answers, panel="aesthetic").rank(images, "x")
    assert [verdict.index for verdict in ranked] == [4, 2, 0, 3, 1]
    assert ranked[0].image is images[4]


@pytest.mark.parametrize(
    ("count", "wanted", "indices"),
    [(1, 4, [0]), (3, 4, [0, 1, 2]), (33, 4, [7, 15, 23, 32]), (2000, 1, [1999])],
)
def test_sampled_frames_end_on_the_last(count, wanted, indices):
    assert sampled(count, wanted) == indices


def test_one_bad_frame_makes_an_animation_bad(tmp_path):
    clip = animation(tmp_path / "a.webp", [picture(20 * n) for n in range(8)])
    panel = scripted(aesthetic=["good", "good", "bad", "good"], panel="aesthetic")
    with pytest.raises(BadImage, match="0 votes to 1 on frame 6 of 8"):
        panel.assert_good_image(clip, "x")


def test_frames_between_the_sampled_ones_are_screened(tmp_path):
    frames = [picture(20 * n) for n in range(8)]
    frames[2] = BLACK
    assert "frame 3 of 8" in scripted()(animation(tmp_path / "a.webp", frames), "x").summary


def test_a_judge_that_fails_on_one_frame_is_reported(tmp_path):
    clip = animation(tmp_path / "a.webp", [picture(0), picture(90)])
    answers = [Opinion("good", 1), Opinion("failed", reasons="lost count")]
    verdict = scripted(clip=answers)(clip, "x")
    assert "clip failed on another frame: lost count" in verdict.reasons


def test_a_missing_prompt_says_to_pass_one():
    verdict = Panel(skip_llm=True)(picture())
    assert not verdict.ok
    assert "pass a prompt" in verdict.error.lower()


def test_a_prompt_beside_the_file_is_used_and_its_source_shown(tmp_path):
    picture().save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("a gradient")
    with pytest.raises(BadImage, match=r"prompt     a gradient \(from a\.txt\)"):
        scripted("bad", "bad").assert_good_image(tmp_path / "a.png")


def test_a_prompt_past_the_limit_is_refused():
    assert "100,000" in scripted()(picture(), "a" * 100_001).error


class Odd:
    name = "odd"

    def __init__(self, answer):
        self.answer = answer

    def judge(self, image, prompt):
        return self.answer(image)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda _: True, "returned bool"),
        (lambda _: Opinion("good", float("nan")), "from 0 to 10"),
        (lambda _: Opinion("great"), "a vote is"),
        (lambda _: Opinion("good", details={"x": object()}), "JSON"),
        (lambda _: {}["sk-ant-api03-secret"], "KeyError: '[redacted]'"),
    ],
)
def test_a_misbehaving_judge_is_a_failed_vote(answer, cause):
    verdict = scripted(extra=[Odd(answer)])(picture(), "x")
    assert verdict.votes["odd"] == "failed"
    assert cause in verdict.details["odd"]["error"]


def test_a_judge_cannot_change_what_the_next_one_sees():
    def scribble(image):
        ImageDraw.Draw(image).rectangle((0, 0, 48, 48), "black")
        return Opinion("good")

    spy = ScriptedJudge("spy", "good")
    scripted(extra=[Odd(scribble), spy])(picture(), "x")
    assert spy.calls[0][0].tobytes() == picture().tobytes()


def test_a_fingerprint_turns_the_cache_on_for_a_custom_judge(tmp_path):
    brand = ScriptedJudge("brand", RuntimeError("down"), "bad", "good")
    brand.fingerprint = "v1"
    panel = Panel([brand], panel="brand", cache_dir=tmp_path)
    assert [panel(picture()).votes["brand"] for _ in range(3)] == ["failed", "bad", "bad"]
    brand.fingerprint = "v2"
    assert panel(picture())


@pytest.mark.parametrize(
    "judges", [[Odd], ["clip"], [ScriptedJudge("screen", "good")], [Odd(0)] * 2]
)
def test_what_is_no_judge_is_refused(judges):
    with pytest.raises(SettingError):
        Panel(judges)


@pytest.mark.parametrize(
    ("name", "outcome", "said"),
    [
        ("fully_transparent.png", (True, "bad"), "transparent"),
        ("goes_black.webp", (True, "bad"), "the last"),
        ("truncated.png", (False, "bad"), "truncated.png"),
        ("grey16.png", (True, "good"), "3 votes"),
        ("nan_in_graph.png", (True, "good"), "a red disc on a rippled gradient"),
        ("apng_graph.png", (True, "good"), "a red disc on a rippled gradient"),
    ],
)
def test_odd_files(data, name, outcome, said):
    verdict = scripted()(data / "odd-files" / name)
    assert (verdict.ok, verdict.verdict) == outcome
    assert said in f"{verdict.summary} {verdict.error} {verdict.prompt}"


@pytest.mark.parametrize("checks", [3, ["yes"], [{"expected": True}]])
def test_a_critic_of_ones_own_with_odd_checks_answers_no_statement(checks):
    verdict = scripted(llm=Opinion("good", details={"checks": checks}))(picture(), "x", expect="y")
    assert (verdict.ok, verdict.checks) == (False, {"expect": "failed"})
    assert "no list of answers" in verdict.error
