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
    verdict = local(match=RuntimeError("no weights"), require="local")(picture(), "x")
    assert verdict.error == "a required vote is missing; match failed: RuntimeError: no weights"


@pytest.mark.parametrize("demand", ["require", "veto"])
def test_a_judge_that_must_vote_is_asked_or_is_a_usage_error(demand):
    pair = [ScriptedJudge("quality", "good"), ScriptedJudge("match", "good")]
    assert "quality" in scripted(extra=pair, **{demand: "quality"})(picture(), "x").voters
    for off in ({"panel": "local"}, {"skip_llm": True}, {"panel": "screen"}):
        with pytest.raises(SettingError, match=f"{demand} names 'llm', which .* leaves out"):
            Panel(pair)(picture(), "x", **off, **{demand: "llm"})


@pytest.mark.parametrize("lost", ["quality", "match"])
def test_a_question_that_nobody_answered_is_no_pass(lost):
    down = {lost: RuntimeError("no weights")}
    assert f"nobody answered the question of {lost}" in local(**down)(picture(), "x").error
    bad = local(**{"quality": "bad", "match": "bad"} | down)(picture(), "x")
    assert (bad.ok, bad.verdict) == (True, "bad")
    judges = [ScriptedJudge(name, down.get(name, "good")) for name in ("quality", "match", "llm")]
    assert Panel(judges, panel="local,llm")(picture(), "x"), "the critic answered it"


def test_a_users_judge_votes_on_any_panel():
    judges = [ScriptedJudge(name, "good") for name in ("quality", "match")]
    panel = Panel([*judges, ScriptedJudge("brand", "bad")], panel="local")
    assert panel(picture(), "x").summary == "2 votes to 1"
    assert panel(picture(), "x", veto="brand").summary == "vetoed by brand"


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


def test_a_judge_with_a_veto_cannot_abstain():
    panel = scripted(extra=[ScriptedJudge("nsfw", "skipped")])
    assert panel(picture(), "x")
    assert "nsfw has a veto, and gave no vote" in panel(picture(), "x", veto="nsfw").error


@pytest.mark.parametrize(("others", "ok"), [("aesthetic,clip", True), ("clip", False)])
def test_a_lost_critic_had_two_questions(others, ok):
    assert scripted(llm=RuntimeError("down"), panel=f"{others},llm")(picture(), "x").ok is ok
