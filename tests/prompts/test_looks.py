"""Which faults a prompt asks for."""

import pytest

from pytest_comfyjudge.prompts.looks import Wish, wished_looks


@pytest.mark.parametrize(
    ("prompt", "problem"),
    [
        ("a Pop-Art poster of a swordswoman, bold flat colours", "burnt"),
        ("1girl, (psychedelic:1.3)", "burnt"),
        ("一张波普风格的海报", "burnt"),
        ("ポップアートの猫", "burnt"),
        ("a pier in thick fog", "washed_out"),
        ("a street with no cars in the fog", "washed_out"),
        ("no people, misty hills", "washed_out"),
        ("a faded photograph of a farm", "washed_out"),
        ("uma ponte na névoa", "washed_out"),
        ("мост в тумане", "washed_out"),
        ("portrait, film_grain", "noisy"),
        ("portrait, grain, 85mm", "noisy"),
        ('{"subject": "a cat", "negative": ["text"], "style": "shot on 35mm film"}', "noisy"),
        ("an out-of-focus photo of a city", "unfinished"),
    ],
)
def test_a_look_is_named(prompt, problem):
    assert wished_looks(prompt)[problem] == Wish.NAMED


def test_a_common_word_only_hints_and_only_at_its_own_fault():
    assert wished_looks("a parrot, vibrant colors") == {"burnt": Wish.HINTED}


@pytest.mark.parametrize(
    "prompt",
    [
        None,
        "a chemist with a hazel eye, by mistake",
        "a field of grain beside a noisy market",
        "a portrait, blurred background",
        "a clear morning, no fog or haze",
        "a grain-free, haze-free view that is not oversaturated",
        "remove the film grain",
        "restore this faded photograph",
        "un puente sin niebla",
        "a cat\nNegative prompt: blurry, washed out, grainy",
        '{"subject": "cat", "negative_prompt": ["blurry", "oversaturated"], "film_grain": "none"}',
        "a cat --no fog, film grain",
        "a cat <lora:pop_art:0.8>",
    ],
)
def test_other_senses_and_denials_ask_for_nothing(prompt):
    assert wished_looks(prompt) == {}
