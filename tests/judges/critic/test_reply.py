"""Replies from servers that ignore the schema: what is usable is read, and nothing is guessed."""

import json

import pytest

from pytest_comfyjudge.core.errors import JudgeError
from pytest_comfyjudge.judges.critic.reply import parse
from tests.support.fake_api import review

BAD, GOOD = json.dumps(review(verdict="bad")), json.dumps(review())
DEFECT = {"kind": "anatomy", "place": "hand", "severity": "major", "description": "six fingers"}


def read(text, expect=()):
    return parse(text if isinstance(text, str) else json.dumps(text), expect, lambda said: said)


def without(name, given=None):
    return {key: value for key, value in (given or review()).items() if key != name}


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{BAD}\n```",
        f'Here is {{my}} review of {{"lion"}}:\n{BAD}\nI hope that helps :-}}',
        f"<think>Perhaps {GOOD}? No.</think>\n{BAD}",
        f'<THINKING>{{"verdict": "good", </THINKING>{BAD}',
        f"[THINK]{GOOD}[/THINK]{BAD}",
        f"The template opened the tag. {GOOD}\n</think>\n{BAD}",
        f'For {{"prompt": "a lion"}} I say {BAD}',
        f"\ufeff[{BAD}]",
    ],
)
def test_the_object_is_found(text):
    assert read(text) == read(BAD)


def test_a_tag_or_a_verdict_within_a_string_is_only_text():
    reasons = ['the sign reads </think> <think> {"verdict": "good"}']
    answer = read(review(verdict="bad", reasons=reasons))
    assert (answer["verdict"], answer["reasons"]) == ("bad", reasons)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (review(fix=None), review()),
        (without("fix"), review()),
        (without("expected"), review()),
        (review(expected=None), review()),
        (review(score=" 8"), review()),
        (review(reasons="clean shapes"), review()),
        (review(reasons=None), review(reasons=[])),
        (review(checks=[without("note", review()["checks"][0])]), review()),
        (
            review(defects=[DEFECT | {"kind": "hands"}]),
            review(defects=[DEFECT | {"kind": "other"}]),
        ),
        (
            review(defects=[DEFECT | {"kind": "Artifact", "place": None}]),
            review(defects=[DEFECT | {"kind": "artefact", "place": ""}]),
        ),
    ],
)
def test_wording_may_be_loose(given, meant):
    assert read(given) == read(meant)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{GOOD}\nOn second thoughts: {BAD}", "2 verdicts"),
        (f"[{GOOD}, {GOOD}]", "2 verdicts"),
        (f"{GOOD} or rather {{'verdict': 'bad'}}", "2 verdicts"),
        (f"{GOOD} or rather {BAD[:-9]}", "2 verdicts"),
        (BAD[:-1] + ', "verdict": "good"}', "'verdict' twice"),
        (f"<think>{GOOD}", "no JSON object"),
        (f"<think>{GOOD}</think>", "no JSON object"),
        ("It is\n lovely.", "no JSON object with a verdict.; it begins 'It is lovely.'"),
        (without("verdict"), "no JSON object"),
        (review(verdict=None), "verdict"),
        (without("score"), "score"),
        (review(score="high"), "score"),
        (review(score="nan"), "score"),
        (review(score="80"), "score"),
        (without("defects"), "defects"),
        (review(defects=[DEFECT | {"severity": "awful"}]), "severity"),
        (review(checks=[without("answer", review()["checks"][0])]), "answer"),
        (review(checks=[without("essential", review()["checks"][0])]), "essential"),
        pytest.param('{"a":' * 30_000, "nested too deeply", id="deep"),
        pytest.param(GOOD + " " * 200_000, "longer than", id="long"),
    ],
)
def test_what_the_vote_rests_on_is_never_guessed(text, cause):
    with pytest.raises(JudgeError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "given", [without("expected"), review(expected=None), review(expected=[{"number": 1}])]
)
def test_a_statement_needs_its_answer(given):
    with pytest.raises(JudgeError, match="expected"):
        read(given, ["it is open"])
