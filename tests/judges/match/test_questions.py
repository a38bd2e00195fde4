"""From prompts and statements to the questions that the model gets."""

import pytest

from pytest_comfyjudge.judges.match import parts, regression
from pytest_comfyjudge.judges.match.statements import Question, question
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.prompts.syntax import description


@pytest.mark.parametrize(
    ("prompt", "whole", "named"),
    [
        ("A fox in a red scarf.", "a fox in a red scarf", ["a fox", "a red scarf"]),
        ("a photo of a fire engine", "a photo of a fire engine", ["a fire engine"]),
        ("NASA logo; the logo is round", None, ["NASA logo", "the logo", "round"]),
        ("a red book on the red book", None, ["a red book"]),
        (
            "3 cats sitting on a sofa covered in fur",
            None,
            ["3 cats sitting", "a sofa covered", "fur"],
        ),
        ("a dog that is sleeping on a rug", None, ["a dog", "a rug"]),
        ("a large oversized gold trimmed black winter coat", None, ["black winter coat"]),
        (
            "(masterpiece:1.3), best quality, 8k, (a lion:1.2), <lora:ink:0.8>, depth of field, "
            "35mm lens, f/1.8, trending on artstation, by Some Painter",
            "a lion",
            ["a lion"],
        ),
        (
            "score_9, score_8_up, 1girl, solo, long_hair, :d",
            "1 girl, long hair",
            ["1 girl", "long hair"],
        ),
        ("a street with no people --ar 16:9", "a street", ["a street"]),
        ("by the river a lion", None, ["the river", "a lion"]),
        ("no parking sign on a wall", None, ["no parking sign", "a wall"]),
        ("keep calm poster with a crown", None, ["keep calm poster", "a crown"]),
        ("a bottle without a label on a horse", "a bottle on a horse", ["a bottle", "a horse"]),
        ("a lake --v 6", "a lake", ["a lake"]),
        ("make it a drawing", "a drawing", ["a drawing"]),
        ("Replace the cat with a dog, keep the rest", "a dog", ["a dog"]),
        ("add a hat", "a hat", ["a hat"]),
        ("remove the hat", "", []),
        ("masterpiece, best quality", "", []),
    ],
)
def test_what_a_prompt_names(prompt, whole, named):
    content = parts.content(description(prompt))
    assert content == parts.Content(prompt if whole is None else whole, tuple(named))


@pytest.mark.parametrize(
    "text", ["cat ", "cat, ", "x", "turn ", "a cat and ", "\N{CAT}z", "1", "."]
)
def test_the_questions_are_bounded(text):
    content = parts.content((text * 100_000)[:100_000])
    assert len(content.whole) <= parts.MAX_CHARACTERS
    assert len(content.parts) <= parts.MAX_PARTS
    assert all(0 < len(part) <= parts.MAX_PART_CHARACTERS for part in content.parts)
    assert bool(content.whole) == bool(content.parts)


def test_a_subject_is_found_behind_any_amount_of_style():
    assert parts.content("masterpiece, " * 7000 + "a lion") == parts.Content("a lion", ("a lion",))


def test_every_signal_moves_the_score():
    score = regression.shipped().score
    usual = score([1, 1, 1], 0.18, 5)
    assert score([-1, 1, 1], 0.18, 5) < usual
    assert score([1, 1, -1], 0.18, 5) < usual
    assert score([1, 1, 1], 0.1, 5) < usual
    assert score([1, 1, 1], 0.18, 15) == usual < score([1, 1, 1], 0.18, 30)
    assert score([-1e4] * 3, None, 5) == 0
    assert score([1e4] * 3, None, 5) == 1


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
