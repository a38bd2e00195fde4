import itertools

import pytest

from pytest_comfyjudge import Opinion
from pytest_comfyjudge.core.vote import decide
from pytest_comfyjudge.pipeline.roster import Roster
from pytest_comfyjudge.settings.table import DEFAULTS

JUDGES = ("aesthetic", "clip", "llm")
EVERY_COMBINATION = list(itertools.product(["good", "bad", "failed", "skipped"], repeat=3))
# Written out, not computed: what is cast, sorted, for each way that an image passes.
PASSES = {("good",), ("good", "good"), ("good", "good", "good"), ("bad", "good", "good")}
SCORES = {"aesthetic": 7.0, "clip": 4.0, "llm": 1.0}


def vote(votes, **settings):
    opinions = {
        judge: Opinion(cast, SCORES[judge], [f"because of {judge}"])
        for judge, cast in zip(JUDGES, votes, strict=True)
    }
    return decide(opinions, {}, Roster().rules(DEFAULTS.updated(settings)))


@pytest.mark.parametrize("votes", EVERY_COMBINATION, ids="-".join)
def test_every_combination(votes):
    voters = [judge for judge, cast in zip(JUDGES, votes, strict=True) if cast in ("good", "bad")]
    passes = tuple(sorted(cast for cast in votes if cast in ("good", "bad"))) in PASSES
    verdict = vote(votes)

    assert verdict.verdict == ("good" if passes else "bad")
    assert bool(verdict) is passes
    assert verdict.ok is bool(voters)
    assert (verdict.error is None) is bool(voters)
    assert tuple(verdict.votes.values()) == votes
    assert verdict.score == pytest.approx(sum(SCORES[j] for j in voters) / (len(voters) or 1))
    for judge, cast in verdict.votes.items():
        assert (f"{judge} failed: because of {judge}" in verdict.reasons) is (cast == "failed")
        assert verdict.details[judge]["ok"] is (judge in voters)

    assert vote(votes, weights={"llm": 100, "clip": 0}).verdict == verdict.verdict
    vetoing = vote(votes, veto="llm")
    assert bool(vetoing) is (passes and votes[2] == "good")
    assert vetoing.ok is (bool(voters) and ("llm" in voters or not passes))
    required = vote(votes, require="llm")
    assert required.ok is ("llm" in voters)
    assert bool(required) is (passes and "llm" in voters)


def test_weights_shape_the_score():
    assert vote(["good"] * 3, weights="aesthetic=3,llm=0").score == (3 * 7 + 4) / 4
    assert vote(["good", "failed", "failed"], weights="aesthetic=0").score == 0


@pytest.mark.parametrize(
    ("votes", "settings", "summary"),
    [
        (["bad", "good", "bad"], {}, "1 vote to 2"),
        (["bad", "good", "failed"], {}, "1 vote to 1 (a tie is bad)"),
        (["good", "good", "bad"], {"veto": "llm"}, "vetoed by llm"),
    ],
)
def test_the_summary_says_what_decided(votes, settings, summary):
    assert vote(votes, **settings).summary == summary
