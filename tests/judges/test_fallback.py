import pytest

from pytest_comfyjudge import Advice, BadImage, Opinion, Panel
from pytest_comfyjudge.reports.summary import plain
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.panels import picture, records_of, run_of

DOWN = RuntimeError("down")
BURNT = Advice("burnt", "it looks burnt", "lower the guidance")
FAULTY = Opinion("bad", 2, advice=[BURNT])


def panel(*answers, **settings):
    """The real critic, which has no key."""
    names = ("aesthetic", "clip", "quality", "match", "llm")
    return Panel(map(ScriptedJudge, names, answers), **settings)


def said(judges):
    return " ".join(plain(run_of(records_of(judges, picture(), "x"))).split())


@pytest.mark.parametrize(
    ("answers", "good", "summary"),
    [
        (("bad", "good", "good", "good"), True, "2 votes to 1"),
        (("good", "good", "good", "bad"), False, "match voted bad"),
        (("good", "good", FAULTY, "good"), False, "it looks burnt"),
        (("good", "good", DOWN, DOWN), True, "2 votes to 0"),
        (("good", "bad", DOWN, DOWN), False, "1 vote to 1 (a tie is bad)"),
        (("bad", DOWN, "good", "good"), True, "1 vote to 1 (a tie, settled by quality and match)"),
    ],
)
@pytest.mark.parametrize("silence", ["no key", "skip_llm", "outage"])
def test_quality_and_match_have_one_vote_in_the_critics_place(answers, good, summary, silence):
    judges = panel(*answers, *[DOWN] * (silence == "outage"), skip_llm=silence == "skip_llm")
    verdict = judges(picture(), "x")
    assert (verdict.ok, bool(verdict), verdict.summary) == (True, good, summary)
    assert list(verdict.votes)[:3] == ["aesthetic", "clip", "llm"]


def test_they_are_not_asked_where_the_critic_votes_or_a_panel_is_named():
    assert list(panel("good", "good", FAULTY, FAULTY, "bad")(picture(), "x").votes) == [
        "aesthetic",
        "clip",
        "llm",
    ]
    assert panel("good", "good", FAULTY, FAULTY, panel="aesthetic,clip")(picture(), "x")


def test_quality_settles_the_tie_of_a_file_with_no_prompt(tmp_path):
    picture().save(tmp_path / "a.png")
    judges = [ScriptedJudge("aesthetic", "bad"), ScriptedJudge("quality", "good")]
    judges += [ScriptedJudge("match", "bad"), ScriptedJudge("clip", "bad")]
    judges[2].needs_prompt = judges[3].needs_prompt = True
    (record,) = records_of(Panel(judges), tmp_path)
    assert (bool(record), record.summary) == (True, "1 vote to 1 (a tie, settled by quality)")


def test_a_failure_shows_the_vote_that_a_fallback_judge_overruled():
    with pytest.raises(
        BadImage, match=r"(?s)^image is bad, it looks burnt.*vote +good +2 votes to 1"
    ):
        panel("good", "good", FAULTY, "good").assert_good_image(picture(), "x")


def test_weights_shape_the_score_and_not_the_verdict():
    answers = [Opinion("good", 7), Opinion("good", 4), "good", "good", Opinion("bad", 1)]
    verdict = panel(*answers, weights="aesthetic=3,llm=96")(picture(), "x")
    assert (bool(verdict), verdict.score) == (True, (3 * 7 + 4 + 96) / 100)


def test_no_key_is_one_calm_line():
    text = said(panel("good", "good", "good", "good"))
    assert "The critic has no key, so its fallback, quality and match, voted" in text
    assert "FAILED" not in text
    assert "the rest decided" in said(panel("good", "good", DOWN, DOWN))
    assert "JUDGE FAILED: llm" in said(panel("good", "good", "good", "good", DOWN))


def test_a_bad_verdict_says_what_to_try_and_a_good_one_does_not():
    with pytest.raises(BadImage, match=r"(?s)it looks burnt\n.*try +lower the guidance") as bad:
        panel("good", "good", FAULTY, "good").assert_good_image(picture(), "x")
    assert bad.value.verdict.advice == [BURNT]
    assert "burnt: lower the guidance" in bad.value.verdict.reasons
    assert panel("bad", "good", "good", "good")(picture(), "x").advice == []
