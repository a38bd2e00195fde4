"""Statements answered with no critic. What the models see is scripted."""

import pytest

from pytest_comfyjudge import BadImage, CouldNotJudge, Opinion, Panel
from pytest_comfyjudge.models.detr import Detection, Detr
from pytest_comfyjudge.models.vlm import Answers, Vlm
from tests.support.panels import picture, scripted

SEEN = [
    Detection("cat", 0.99, (0.1, 0.1, 0.3, 0.4)),
    Detection("dog", 0.98, (0.5, 0.5, 0.75, 0.9)),
    Detection("dog", 0.95, (0.7, 0.5, 0.9, 0.9)),
    Detection("bed", 0.95, (0.0, 0.0, 0.41, 1.0)),
    Detection("dog", 0.40, (0.0, 0.8, 0.1, 0.9)),
    Detection("bird", 0.40, (0.0, 0.0, 0.5, 0.5)),
    Detection("cup", 0.15, (0.9, 0.0, 1.0, 0.1)),
]
ODDS = {"hat": -5, "owl": 0, "near": 3.1, "exactly two foxes": 4, "exactly": -3, "bird": -4}


@pytest.fixture
def calls(monkeypatch):
    """There are two foxes on the right, and only the first dog is a puppy."""
    made = []

    def detect(self, image):
        made.append("detect")
        return SEEN

    def ask(self, image, questions, exact=True):
        made.append("exact" if exact else "ask")
        odds = ODDS | {"puppy": 4 if image.width == 12 else -4}
        odds |= {"a fox?": 5 if image.getpixel((0, 0))[0] else -2}
        return Answers([next((odds[w] for w in odds if w in q), 6) for q in questions], exact)

    monkeypatch.setattr(Detr, "detect", detect)
    monkeypatch.setattr(Vlm, "ask", ask)
    for model in (Detr, Vlm):
        monkeypatch.setattr(model, "fingerprint", lambda self: "scripted")
    return made


def judged(expect, **settings):
    return Panel(panel="screen")(picture(), "pets", expect=expect, **settings)


ANSWERS = {
    "good": """two dogs; at least two dogs; no more than one cat; two dogs and a cat; two foxes
        ; exactly one puppy; two dogs are asleep; at most two dogs wear a hat; zero birds; one cup
        ; the cat is left of the dog; the dog is below the cat; the cat is on the left
        ; the fox is right of the cat; the cat is not right of the dog; a tree; there is no hat""",
    "bad": """one dog; four dogs; at most one dog; two dogs and two cats; one fox; two birds
        ; two dogs wear a hat; three cats are asleep; the cat is right of the dog
        ; the cat is above the bird; the fox is on the left; it wears a hat; there is no tree""",
    "failed": """three dogs; one dog is asleep; two owls; the cat is left of the bed
        ; the fox is right of the dog; the cat is behind the dog; an owl; a dog without a hat""",
}


@pytest.mark.parametrize(
    ("statement", "vote"),
    [(each.strip(), vote) for vote, listed in ANSWERS.items() for each in listed.split(";")],
)
def test_only_a_clear_answer_is_given(calls, statement, vote):
    assert judged(statement).checks == {"expect": vote}


def test_the_vlm_counts_what_the_detector_overlooks(calls, monkeypatch):
    monkeypatch.setattr(f"{__name__}.ODDS", {"exactly two cats": 4} | ODDS)
    assert judged("two cats")
    assert judged("one cat").checks == {"expect": "bad"}


def test_a_failure_says_what_was_seen(calls):
    panel = Panel(panel="screen")
    with pytest.raises(BadImage, match=r"expected but not so: four dogs \(counted 2\)\n"):
        panel.assert_good_image(picture(), "pets", expect=["a tree", "four dogs"])
    with pytest.raises(CouldNotJudge, match=r"could not tell whether this holds: an owl \(50%"):
        panel.assert_good_image(picture(), "pets", expect="an owl")


@pytest.mark.parametrize(
    ("expect", "made"),
    [
        (["the cat is left of the dog", "the cat is on the left"], ["detect"]),
        (["two dogs", "one cat"], ["detect", "ask"]),
        (["a tree", "there is no hat", "two foxes"], ["ask"]),
        (["it is near"], ["ask", "exact"]),
    ],
)
def test_a_model_runs_only_if_needed_and_only_once(calls, tmp_path, expect, made):
    first, again = (judged(expect, cache_dir=tmp_path) for _ in range(2))
    assert (bool(first), first.details, calls) == (True, again.details, made)


def test_the_critic_answers_where_it_votes(calls):
    checks = [{"statement": "two dogs", "answer": "no", "expected": True}]
    voting = scripted(llm=Opinion("good", details={"checks": checks}), expect="two dogs")
    assert (voting(picture(), "pets").checks, calls) == ({"expect": "bad"}, [])
    silent = scripted(llm="failed", expect="two dogs", panel="aesthetic,clip,llm")
    assert silent(picture(), "pets").details["expect"]["answered_by"] == "local"


def test_a_detector_that_cannot_load_is_no_pass(tmp_path):
    verdict = judged("two dogs", detr_model=tmp_path)
    assert (verdict.ok, verdict.checks) == (False, {"expect": "failed"})
    assert "detr_model" in verdict.error


@pytest.mark.live
def test_the_real_models_count_and_place(data):
    twins = data / "unnamed" / "twins.jpg"
    assert Panel(panel="screen")(twins, "x", expect=["two people", "two girls"])
    assert Panel(panel="screen")(twins, "x", expect="one person").checks == {"expect": "bad"}
