"""From prompts and statements to questions, and from the answers to a score."""

from dataclasses import replace

import pytest

from pytest_comfyjudge.judges.match import regression
from pytest_comfyjudge.judges.match.questions import Question, question, questions
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.prompts.request import read_request


def test_the_whole_is_asked_about_then_each_thing_then_what_must_be_gone():
    assert questions(read_request("owl in boots, remove the cat")) == [
        'Does this figure show "owl in boots"? Please answer yes or no.',
        "Can you see an owl?",
        "Can you see boots?",
        "Can you see a cat?",
    ]


def test_every_signal_moves_the_score():
    score, short = regression.shipped().score, read_request("a fox by a river")
    usual = score(short, [1, 1, 1], 0.12)
    assert score(short, [-1, 1, 1], 0.12) < usual
    assert score(short, [1, -1, 1], 0.12) < score(short, [1, 1, -1], 0.12) < usual
    assert score(short, [1, 1, 1], 0.1) < usual
    assert score(replace(short, length=3), [1, 1, 1], 0.12) == usual
    assert score(replace(short, length=9), [1, 1, 1], 0.12) > usual
    edit = read_request("add a fox and a river")
    assert score(edit, [1, 1, 1], 0.12) == score(edit, [1, 1, 1], None)
    assert score(short, [-1e4] * 3, None) < 0.01
    assert score(short, [1e4] * 3, None) > 0.85


def test_the_shipped_blend_was_fitted_on_the_pinned_siglip():
    assert regression.shipped().siglip == Siglip.repos[0].sha256


@pytest.mark.parametrize(
    ("statement", "claim", "opposite"),
    [
        ("There is exactly one person.", "there is exactly one person", False),
        ("a notebook", "a notebook", False),
        ("there is no text or watermark", "text or watermark", True),
        ("No people", "people", True),
        ("she isn\N{RIGHT SINGLE QUOTATION MARK}t smiling", "she is smiling", True),
        ("the cats are not black", "the cats are black", True),
        ("the man has no hat", "the man has hat", True),
    ],
)
def test_a_negative_statement_is_asked_as_its_opposite(statement, claim, opposite):
    assert question(statement) == Question(claim, opposite)


@pytest.mark.parametrize(
    ("statement", "why"),
    [
        ("a man without a hat", "simple negative"),
        ("no more than two people", "simple negative"),
        ("there is no cat and there is a dog", "simple negative"),
        ("no one smiles", "simple negative"),
        ("she doesn't smile", "simple negative"),
        ("猫がいる", "English"),
        ("cat " * 100, "split it"),
    ],
)
def test_a_statement_that_the_model_would_misread_is_not_asked(statement, why):
    assert why in question(statement)


@pytest.mark.parametrize(
    ("statement", "answers"),
    [
        ("there is a cat", ["no", "unsure", "yes"]),
        ("there is no cat", ["yes", "unsure", "no"]),
        ("the cat is left of the dog", ["no", "unsure", "unsure"]),
    ],
)
def test_only_a_clear_reply_is_an_answer(statement, answers):
    assert [question(statement).read(odds)[0] for odds in (-2, 2, 5)] == answers
