"""Which faults a prompt asks for."""

import pytest

from pytest_comfyjudge.core.findings import ALLOWABLE
from pytest_comfyjudge.prompts.looks import _LOOKS, VIVID, wished_looks


@pytest.mark.parametrize(
    ("prompt", "fault"),
    [
        ("a Pop-Art poster of a swordswoman, bold flat colours", "burnt"),
        ("1girl, (psychedelic:1.3)", "burnt"),
        ("a deep fried meme of a cat", "burnt"),
        ("一张波普风格的海报", "burnt"),
        ("ポップアートの猫", "burnt"),
        ("a pier in thick fog", "washed_out"),
        ("fog rolls over the hills", "washed_out"),
        ("a street with no cars in the fog", "washed_out"),
        ("no people, misty hills", "washed_out"),
        ("a faded photograph of a farm", "washed_out"),
        ("a faded, grainy 1970s photo of a farm", "washed_out"),
        ("a farm. The picture is slightly faded.", "washed_out"),
        ("a farm, washed-out colours", "washed_out"),
        ("una foto descolorida de una granja", "washed_out"),
        ("uma ponte na névoa", "washed_out"),
        ("мост в тумане", "washed_out"),
        ("portrait, film_grain", "noisy"),
        ("portrait, grain, 85mm", "noisy"),
        ("a cat, blurry and grainy", "noisy"),
        ('{"subject": "a cat", "negative": ["text"], "style": "shot on 35mm film"}', "noisy"),
        ("an out-of-focus photo of a city", "blur"),
        ("a cat, very blurry", "blur"),
        ("a dancer seen through frosted glass", "blur"),
        ("a face bathed in green light", "cast"),
        ("a blue-skinned alien", "channels"),
        ("a film negative of a street", "inverted"),
        ("pixel art castle", "blocky"),
        ("a portrait, double exposure", "ghosting"),
        ("a portrait, glitch effect", "scrambled"),
        ("a seamless floor texture", "scrambled"),
        ("a grid of ten hairstyles", "seams"),
        ("a 3x3 grid, a fox in each", "seams"),
        ("a paper collage of a harbour", "seams"),
        ("a stock photo with a watermark", "watermark"),
    ],
)
def test_a_look_is_asked_for(prompt, fault):
    assert fault in wished_looks(prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "a frosted glass perfume bottle",
        "a vase made of frosted glass",
        "deep fried chicken",
        "chicken, deep fried, on a plate",
        "a deep fried chicken poster",
        "faded jeans",
        "faded jeans product photo",
        "a photo of a man whose jeans are faded",
        "a woman with bleached hair",
        "a speckled egg on a mottled stone",
        "grainy mustard in a jar",
        "a fog machine and a mist spray bottle",
        "an infrared thermometer",
        "a VHS tape beside a security camera",
        "a tie dye shirt",
        "a man wearing a psychedelic shirt",
        "a patient holding a blurry photo",
        "a melting ice cream on a warped table",
        "a lightning bolt sticker",
        "a logo-free chair, negative space",
        "a field of grain beside a noisy market",
        "a portrait, blurred background",
        "a portrait. The background is softly blurred.",
        "a portrait with blurred city lights",
        "a cup, the trees behind it out of focus",
    ],
)
def test_what_is_said_of_a_thing_asks_for_nothing(prompt):
    assert not wished_looks(prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        None,
        "a chemist with a hazel eye, by mistake",
        "a clear morning, no fog or haze",
        "a grain-free, haze-free view that is not oversaturated",
        "remove the film grain",
        "restore this faded photograph",
        "un puente sin niebla",
        "a cat, no watermark",
        "a cat\nNegative prompt: blurry, washed out, grainy",
        '{"subject": "cat", "negative_prompt": ["blurry", "oversaturated"], "film_grain": "none"}',
        "a cat --no fog, film grain",
        "a cat <lora:pop_art:0.8>",
    ],
)
def test_other_senses_and_denials_ask_for_nothing(prompt):
    assert not wished_looks(prompt)


def test_every_look_excuses_faults_that_exist():
    assert {fault for look in _LOOKS for fault in look.faults.split()} <= {*ALLOWABLE, VIVID}
