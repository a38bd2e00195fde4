import pytest

from pytest_comfyjudge import BadImage, CouldNotJudge, Opinion, Panel, SettingError
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.panels import picture, scripted

DEFAULT = dict.fromkeys(["aesthetic", "clip", "llm"], "skipped")


def local(quality="good", match="good", **settings):
    judges = [ScriptedJudge("quality", quality), ScriptedJudge("match", match)]
    return Panel(judges, panel="local", **settings)


def test_another_judge_has_a_vote_only_when_it_is_on_the_panel():
    assert list(scripted()(picture(), "x").votes) == list(DEFAULT)
    assert local()(picture(), "x").votes == DEFAULT | {"quality": "good", "match": "good"}


def test_a_group_may_be_required():
    assert local(match=RuntimeError("no weights"))(picture(), "x")
    verdict = local(match=RuntimeError("no weights"), require="local")(picture(), "x")
    assert verdict.error == "a required vote is missing; match failed: RuntimeError: no weights"


def test_a_required_judge_that_is_off_the_panel_is_no_pass():
    assert "quality is not on the panel" in scripted(require="quality")(picture(), "x").error


@pytest.mark.parametrize("name", ["quality", "match", "local", "text", "reference", "expect"])
def test_a_users_judge_keeps_a_name_that_a_built_in_one_also_has(name):
    panel = scripted(extra=[ScriptedJudge(name, "bad")])
    assert panel(picture(), "x").summary == "3 votes to 1"
    assert panel(picture(), "x", veto=name).summary == f"vetoed by {name}"
    assert panel(picture(), "x", panel=name).voters == [name]


def test_a_check_and_a_judge_of_one_name_are_refused_together():
    with pytest.raises(SettingError, match="rename your own judge 'expect'"):
        scripted(extra=[ScriptedJudge("expect", "good")])(picture(), "x", expect="a cat")


def answering(answer):
    check = {"statement": "a cat", "answer": answer, "expected": True}
    return scripted(llm=Opinion("good", details={"checks": [check]}), expect="a cat")


def test_a_false_check_outweighs_every_vote():
    assert answering("yes")(picture(), "x").checks == {"expect": "good"}
    with pytest.raises(BadImage, match=r"^image is bad, expected but not so: a cat\n"):
        answering("no").assert_good_image(picture(), "x")


@pytest.mark.parametrize("settings", [{}, {"skip_llm": True}, {"panel": "screen"}])
def test_a_check_that_cannot_run_is_no_pass(settings):
    with pytest.raises(CouldNotJudge, match="expect could not be checked"):
        answering("unsure").assert_good_image(picture(), "x", **settings)
