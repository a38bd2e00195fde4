"""Every state of the default panel against the manual's rules, and two laws for any panel."""

import itertools

import pytest

from pytest_comfyjudge import Opinion
from pytest_comfyjudge.core.decision import FALLBACK, Rules, deciding, trace

OPINIONS = {
    "good": Opinion("good"),
    "bad": Opinion("bad"),
    "failed": Opinion("failed"),
    "abstains": Opinion("skipped"),
    "no question": Opinion("skipped", details={"moot": True}),
}
VOTES = ("good", "bad")
JUDGES = ("aesthetic", "clip", "llm", "quality", "match")


def states(*judges):
    for cast in itertools.product(OPINIONS, repeat=len(judges)):
        yield dict(zip(judges, cast, strict=True))


def decide(state, rules=None, checks=()):
    rules = rules or Rules()
    unasked = FALLBACK if state.get("llm") in VOTES and not rules.named_panel else ()
    voters = {judge: OPINIONS[cast] for judge, cast in state.items() if judge not in unasked}
    fallback = () if rules.named_panel or unasked else FALLBACK
    facts = {f"check {n}": OPINIONS[cast] for n, cast in enumerate(checks)}
    return deciding(trace(voters, facts, rules, fallback))


def by_the_manual(aesthetic, clip, llm, quality, match):
    """Written apart from the code, case by case."""
    others = [vote for vote in (aesthetic, clip) if vote in VOTES]
    if llm in VOTES:
        return "good" if 2 * [*others, llm].count("good") > len(others) + 1 else "bad"
    if "bad" in (quality, match):
        return "bad"
    if {quality, match} - {"no question"} == {"good"}:
        result = "bad" if others == ["bad", "bad"] else "good"
    elif others:
        result = "bad" if "bad" in others else "good"
    else:
        return "unjudged"
    for pair in ((aesthetic, quality, llm), (clip, match, llm)):
        if result == "good" and "abstains" in pair and set(pair) <= {"abstains", "failed"}:
            return "unjudged"
    return result


def test_every_state_of_the_default_panel():
    wrong = [s for s in states(*JUDGES) if decide(s).result != by_the_manual(**s)]
    assert wrong == []


PANELS = {
    "default": (JUDGES, Rules()),
    "default and own": ((*JUDGES, "brand"), Rules()),
    "veto": (JUDGES, Rules(veto=["clip"])),
    "require": (JUDGES, Rules(require=["aesthetic"])),
    "named": (("quality", "match", "llm", "brand"), Rules(named_panel=True)),
}


@pytest.mark.parametrize(("judges", "rules"), PANELS.values(), ids=PANELS)
def test_one_more_good_vote_never_makes_it_worse(judges, rules):
    for state in states(*judges):
        before = decide(state, rules).result
        # The critic's good takes the place of the fallback's, so it is not one more.
        for judge in (each for each in judges if each != "llm" or rules.named_panel):
            after = decide(state | {judge: "good"}, rules).result
            assert after == "good" or before != "good", (state, judge)


@pytest.mark.parametrize(("judges", "rules"), PANELS.values(), ids=PANELS)
def test_an_outage_is_never_a_bad_image(judges, rules):
    for state in states(*judges):
        if "bad" not in state.values():
            assert decide(state, rules, ["failed"]).result == "unjudged"
            assert decide(state, rules).result != "bad", state


def panel(*cast, **more):
    return dict(zip(JUDGES, cast, strict=True)) | more


@pytest.mark.parametrize(
    ("state", "result", "why"),
    [
        (panel("good", "good", "failed", "good", "bad"), "bad", "match voted bad"),
        (panel("good", "failed", "failed", "good", "failed"), "good", "1 vote to 0"),
        (panel("failed", "failed", "failed", "good", "failed"), "unjudged", "no vote was cast"),
        (
            panel("bad", "bad", "failed", "good", "good", brand="good"),
            "bad",
            "2 votes to 2 (a tie is bad)",
        ),
        (
            panel("bad", "bad", "failed", "good", "good"),
            "bad",
            "aesthetic and clip outvote quality and match, which share one vote",
        ),
        (panel("bad", "good", "bad", "good", "good"), "bad", "1 vote to 2"),
        (
            panel("good", "abstains", "failed", "good", "failed"),
            "unjudged",
            "nobody answered the question of clip",
        ),
    ],
)
def test_the_step_says_what_decided(state, result, why):
    assert decide(state)[1:3] == (result, why)


@pytest.mark.parametrize(
    ("checks", "optional", "result"),
    [
        (["good", "bad"], [], "bad"),
        (["failed", "bad"], [], "bad"),
        (["good", "failed"], [], "unjudged"),
        (["abstains"], [], "unjudged"),
        (["failed"], ["check 0"], "good"),
        (["bad"], ["check 0"], "bad"),
    ],
)
def test_a_check_outweighs_every_vote(checks, optional, result):
    assert decide(panel(*["good"] * 5), Rules(optional=optional), checks).result == result


@pytest.mark.parametrize(
    ("llm", "veto", "require"),
    [("good", "good", "good"), ("bad", "bad", "good"), ("failed", "unjudged", "unjudged")],
)
def test_veto_and_require(llm, veto, require):
    state = panel("good", "good", llm, "good", "good")
    assert decide(state, Rules(veto=["llm"])).result == veto
    assert decide(state, Rules(require=["llm"])).result == require
