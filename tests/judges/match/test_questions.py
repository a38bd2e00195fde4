"""From prompts to questions, and from the answers to a score."""

from pytest_comfyjudge.judges.match import regression
from pytest_comfyjudge.judges.match.questions import describing, has_unwanted
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.vlm import Vlm
from pytest_comfyjudge.prompts.request import read_request, things_named


def test_the_whole_is_asked_about_then_each_thing():
    assert [each.text for each in describing(read_request("owl in boots, no cat"))] == [
        'Does this figure show "owl in boots"? Please answer yes or no.',
        "Can you see an owl?",
        "Can you see boots?",
    ]


def test_a_plural_that_is_ruled_out_is_asked_about_as_one():
    named = things_named("people, red cars, puppies, animals, boxes, glasses, snow, a hat, words")
    assert [has_unwanted(each).text[12:-1] for each in named] == [
        *["a person", "a red car", "a puppy", "an animal", "a box"],
        *["glasses", "snow", "a hat", "text"],
    ]


def test_every_signal_moves_the_score():
    score, short = regression.shipped().score, read_request("a fox by a river")
    usual = score(short, [1, 1, 1], 0.12)
    assert score(short, [-1, 1, 1], 0.12) < usual
    assert score(short, [1, -1, 1], 0.12) < score(short, [1, 1, -1], 0.12) < usual
    assert score(short, [1, 1, 1], 0.1) < usual
    edit = read_request("add a fox and a river")
    assert regression.shipped().siglip_share(edit) == 0
    assert score(edit, [9, 9, -1], None) < 0.3 < score(short, [9, 9, -1], None)
    assert score(short, [-1e4] * 3, None) < 0.01
    assert score(short, [1e4] * 3, None) > 0.85


def test_the_shipped_blend_was_fitted_on_the_pinned_models():
    assert regression.shipped().vlm == Vlm.repos[0].sha256
    assert regression.shipped().siglip == Siglip.repos[0].sha256
