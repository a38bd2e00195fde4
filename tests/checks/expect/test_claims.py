"""From a statement's words to what it claims."""

from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_comfyjudge.checks.expect.categories import NAMES, plural
from pytest_comfyjudge.checks.expect.claims import Count, Fact, Not, Position, claims_of


@pytest.mark.parametrize(
    ("statement", "thing", "least", "most"),
    [
        ("Two dogs.", "dog", 2, 2),
        ("there are exactly 2 puppies", "puppy", 2, 2),
        ("The image shows a single shark", "shark", 1, 1),
        ("there is only one sofa in the picture", "couch", 1, 1),
        ("two foxes are visible", "fox", 2, 2),
        ("the number of dogs is two", "dog", 2, 2),
        ("at least three people", "person", 3, inf),
        ("3+ people", "person", 3, inf),
        ("two or more knives", "knife", 2, inf),
        ("more than three bags", "bag", 4, inf),
        ("there is no more than one person", "person", 0, 1),
        ("fewer than three cars", "car", 0, 2),
        ("between two and four birds", "bird", 2, 4),
        ("2-3 cats", "cat", 2, 3),
        ("two black and white cats", "black and white cat", 2, 2),
        ("two dog bowls", "dog bowl", 2, 2),
        ("two car wheels", "car wheel", 2, 2),
    ],
)
def test_a_count_in_any_wording(statement, thing, least, most):
    [claim] = claims_of(statement)
    assert (claim.thing.one, claim.least, claim.most, claim.context) == (thing, least, most, None)


def test_every_category_is_found_in_counts_and_positions():
    categories = {name.category for name in NAMES.values()}
    assert len(categories) == 80
    for name in categories:
        [count] = claims_of(f"there are exactly two {plural(name)}")
        [position] = claims_of(f"the {name} is to the left of the {name}")
        assert (count.thing.category, count.thing.described, count.context) == (name, False, None)
        assert position.thing == position.other == count.thing


@pytest.mark.parametrize("statement", ["two people riding horses", "it is near two people"])
def test_a_count_keeps_the_rest_of_its_sentence(statement):
    [claim] = claims_of(statement)
    assert (claim.thing.one, claim.context) == ("person", Fact(statement))


@pytest.mark.parametrize(
    ("statement", "thing", "side", "other"),
    [
        ("the cat is to the left of the dog", "cat", "left", "dog"),
        ("a cat right of a dog", "cat", "right", "dog"),
        ("To the left of the dog is a cat.", "cat", "left", "dog"),
        ("the man in a hat is on the right-hand side of the fox", "man in a hat", "right", "fox"),
        ("the lamp is right above the bed", "lamp", "top", "bed"),
        ("the cup is under the clock", "cup", "bottom", "clock"),
        ("the cat is on the left side of the image", "cat", "left", None),
        ("the moon is at the top of the picture", "moon", "top", None),
    ],
)
def test_a_position_in_any_wording(statement, thing, side, other):
    [claim] = claims_of(statement)
    assert (claim.thing.one, claim.side, claim.other and claim.other.one) == (thing, side, other)


def test_a_list_is_split_only_into_parts_that_stand_alone():
    counts = claims_of("two dogs and a cat, no birds")
    assert [(each.least, each.most) for each in counts] == [(2, 2), (1, inf), (0, 0)]
    assert [*map(type, claims_of("the cat is on the left and two dogs"))] == [Position, Count]
    [whole] = claims_of("two dogs and three cats sit on a sofa")
    assert not whole.context.confirmable


@pytest.mark.parametrize(
    ("statement", "confirmable"),
    [
        ("a notebook", True),
        ("a 3 year old dog", True),
        ("the sign reads OPEN 24 hours", True),
        ("one of the dogs is black", True),
        ("the man is looking to the left", False),
        ("the cat is behind the dog", False),
        ("a dog in the top left", False),
        ("the cat is left of the dog and the bird", False),
    ],
)
def test_anything_else_is_asked_as_it_is(statement, confirmable):
    assert claims_of(statement) == [Fact(statement, confirmable)]


@pytest.mark.parametrize(
    ("statement", "opposite"),
    [
        ("there is no text or watermark", "text or watermark"),
        ("No people", "people"),
        ("she isn\N{RIGHT SINGLE QUOTATION MARK}t smiling", "she is smiling"),
        ("the man has no hat", "the man has hat"),
        ("there aren't more than two dogs", "more than two dogs"),
        ("the cat is not left of the dog", "the cat is left of the dog"),
    ],
)
def test_a_negative_statement_is_the_opposite_of_a_positive_one(statement, opposite):
    assert claims_of(statement) == [Not(*claims_of(opposite))]


@pytest.mark.parametrize(
    ("statement", "why"),
    [
        ("a man without a hat", "simple negative"),
        ("there is no cat and there is a dog", "simple negative"),
        ("no one smiles", "simple negative"),
        ("she doesn't smile", "simple negative"),
        ("猫がいる", "English"),
        ("cat " * 100, "split it"),
    ],
)
def test_a_statement_that_a_model_would_misread_is_not_asked(statement, why):
    assert why in claims_of(statement)[0].why


WORDS = "the a no not is are there two 3 at least than and , of to on left above dog foxes red ."


@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=9))
def test_any_words_give_a_claim(words):
    assert claims_of(" ".join(words))
