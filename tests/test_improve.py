import pytest

from pytest_comfyjudge import Advice, Changed, NothingLeftToTry, Opinion, SettingError
from tests.support.panels import picture, scripted

BURNT = Advice("burnt", "it looks burnt", "lower the guidance")


def improve(*answers, tries=4):
    given = []

    def generate(previous):
        given.append(previous)
        changes = {} if previous is None else {"cfg": 16 // len(given)}
        return Changed(picture(len(given)), changes)

    return scripted([*answers], panel="aesthetic").improve(generate, "x", tries), given


def test_it_stops_at_the_first_good_try_and_says_that_the_first_was_bad():
    found, given = improve(Opinion("bad", 3, advice=[BURNT]), "good", "good")
    assert found
    assert given[0] is None
    assert [verdict.advice for verdict in given[1:]] == [[BURNT]]
    assert found.summary == "bad as it stands, and good on try 2 with cfg=8"
    assert found.best is found.tries[1].verdict
    assert improve("good")[0].summary == "good as it stands"


def test_it_keeps_the_best_try_and_not_the_last():
    found, given = improve(*(Opinion("bad", score) for score in (2, 5, 3)), tries=3)
    assert not found
    assert (found.best.score, len(given)) == (5, 3)
    assert found.summary == "no good image in 3 tries; the best was try 2"


def test_it_stops_when_it_cannot_judge():
    found, given = improve("bad", RuntimeError("down"), "good")
    assert (bool(found), len(given)) == (False, 2)
    assert found.summary.startswith("try 2 could not be judged")


def test_the_generator_may_give_up():
    def generate(previous):
        if previous is not None:
            raise NothingLeftToTry
        return picture()

    assert len(scripted("bad", "bad").improve(generate, "x").tries) == 1


@pytest.mark.parametrize("tries", [0, 101, 2.5, True])
def test_a_budget_that_makes_no_sense_is_refused(tries):
    with pytest.raises(SettingError, match="tries must be"):
        improve("good", tries=tries)


def test_only_the_best_try_counts_for_the_gate_and_the_baseline(spread):
    spread.write("""
        def test_it(judge):
            images = iter([black(), black(), picture()])
            assert judge.improve(lambda _: next(images), "7.5 good good")
    """)
    gates = ("--judge-fail-under=100", "--judge-baseline=scores.json")
    assert spread.run(*gates, "--judge-update-baseline").ret == 0
    assert [row["counted"] for row in spread.json["results"]] == [False, False, True]
    spread.write("""
        def test_it(judge):
            assert judge.improve(lambda _: picture(), "7.5 good good")
    """)
    assert spread.run(*gates).ret == 0
    assert spread.json["results"][0]["baseline"]["aesthetic"]["old"] == 7.5
