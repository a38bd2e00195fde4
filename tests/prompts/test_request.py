"""What a prompt asks to see, however it is written."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_comfyjudge.prompts import request
from pytest_comfyjudge.prompts.request import read_request


def words(things):
    return [thing.words for thing in things]


@pytest.mark.parametrize(
    ("prompt", "whole", "named"),
    [
        ("A fox in a red scarf.", "a fox in a red scarf", ["a fox", "a red scarf"]),
        ("a photo of a fire engine", None, ["a fire engine"]),
        ("NASA logo; the logo is round", "NASA logo, the logo is round", ["NASA logo"]),
        ("a red book on the red book", None, ["a red book"]),
        ("3 cats sitting on a sofa covered in fur", None, ["3 cats", "a sofa", "fur"]),
        ("a dog that is sleeping on a rug", None, ["a dog", "a rug"]),
        ("a large oversized gold trimmed black winter coat", None, ["black winter coat"]),
        ("a tower at 5 o'clock in yharnam", None, ["a tower"]),
        ("an oil painting of a camera on a table", None, ["a camera", "a table"]),
        ("a man removing his hat", None, ["a man", "hat"]),
        ("by the river a lion drinks at sunset", None, ["a lion", "river", "sunset"]),
        ("no parking sign on a wall", None, ["sign", "a wall"]),
        ("keep calm poster with a crown", None, ["calm poster", "a crown"]),
        ("a bottle without a label on a horse", "a bottle on a horse", ["a bottle", "a horse"]),
        (
            "a bottle without a label held by an astronaut",
            "a bottle held by an astronaut",
            ["a bottle", "an astronaut"],
        ),
        ("a street with no people --ar 16:9", "a street", ["a street"]),
        ("a lake --v 6", "a lake", ["a lake"]),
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
        ("{{1girl}}, 1.5::scarf::, -2::hat::, artist:wlop", "1 girl, scarf", ["1 girl", "scarf"]),
        ("Pikachu, forest, 8k", "pikachu, forest", ["forest"]),
        ("make it a drawing", "a drawing", []),
        ("loneliness", None, []),
        ("white camera icon", None, []),
        ("the lost and the forgotten", None, []),
        ("\N{LION FACE}", None, []),
    ],
)
def test_what_a_prompt_names(prompt, whole, named):
    found = read_request(prompt)
    assert (found.whole, words(found.things), found.removed) == (whole or prompt, named, ())


@pytest.mark.parametrize(
    "prompt",
    [
        "masterpiece, best quality",
        "dreamy atmosphere, pastel palette, 35mm lens, soft light, film grain, ultrarealistic",
        "Rotate the camera 45 degrees to the right.",
        "make it brighter",
        '{"lighting": {"type": "soft"}, "negative_prompt": "a dog"}',
    ],
)
def test_style_names_nothing(prompt):
    found = read_request(prompt)
    assert (found.whole, found.things, found.removed, found.unclear) == ("", (), (), False)


@pytest.mark.parametrize(
    "prompt",
    [
        "Role: you are a senior photographer. Task: produce a picture for a client brochure. "
        "Requirements: follow the brief. Brief: a fox on a rock.",
        "You are a photographer working for a client. Use believable materials. Never add logos. "
        "Draw a fox on a rock.",
        "Act as an illustrator for a book publisher, and draw a fox on a rock",
        "Your job is design. The client likes posters. Here is the request: a fox on a rock",
        "# Role\nSenior designer\n\n# Rules\n- Respect the client\n\n# Request\nA fox on a rock",
        "Make the image sharp. Task: draw a fox on a rock.",
        "Follow the brochure exactly. A fox on a rock.",
        "Task: draw a fox on a rock. Camera: on a tripod",
        "<subject>a fox on a rock</subject><style>poster</style>",
        json.dumps({"camera": {"description": "a tripod"}, "subject": "a fox on a rock"}, indent=2),
        '```json\n{"prompt": "a fox on a rock", "negative_prompt": "a dog", "steps": 20,}\n```',
        "{'style': {'subject': 'a fox on a rock'}}",
        '{"prompt": "a fox on a rock", "meta": {"iso": 2',
    ],
)
def test_the_request_is_found_among_fields_and_rules(prompt):
    found = read_request(prompt)
    assert (found.whole, words(found.things)) == ("a fox on a rock", ["a fox", "a rock"])
    assert "client" not in found.text
    assert "{" not in found.text


def test_the_subject_of_json_comes_first_and_a_key_completes_its_value():
    found = read_request('{"scene": "a kitchen", "subject": {"type": "woman", "hair": "long red"}}')
    assert words(found.things) == ["woman", "long red hair", "a kitchen"]


def test_a_plain_prompt_is_kept_whole_for_clip():
    prompt = "A fox on a rock.  Soft light, 8k, by Some Painter"
    assert read_request(prompt).text == prompt


@pytest.mark.parametrize(
    ("prompt", "named", "gone"),
    [
        ("Replace the cat with a dog, keep the rest", ["a dog"], []),
        ("From my upload, leave the valley alone, then swap the dog for a cat.", ["a cat"], []),
        (
            "In this photo of a dog, turn the dog into a cat and give it a hat",
            ["a cat", "a hat"],
            [],
        ),
        ("Change the bag color to blue.", ["blue bag"], []),
        ("make the car red", ["red car"], []),
        ("remove the red ball, add a blue ball", ["a blue ball"], ["red ball"]),
        ("add a hat", ["a hat"], []),
        ("remove the hat", [], ["hat"]),
        ("remove watermark", [], ["watermark"]),
        ("change her hair to blonde", ["blonde hair"], []),
        ("Remove the girl's hat", [], ["hat"]),
        ("Please remove the cat and the dog from the sofa, keep the rest.", [], ["cat", "dog"]),
        ("Get rid of the hat and add sunglasses", ["sunglasses"], ["hat"]),
        ("Take the cat out of the picture", [], ["cat"]),
        ("replace the black dress with a green one", ["a green dress"], []),
        ("swap his shoes for brown ones", ["brown shoes"], []),
        ("Remove the cat, the dog and the hen", [], ["cat", "dog", "hen"]),
        ("Erase the watermark", [], ["watermark"]),
        ("Entferne die Katze", [], ["die Katze"]),
        ("把猫去掉", [], ["猫"]),
    ],
)
def test_an_edit_asks_for_its_result(prompt, named, gone):
    found = read_request(prompt)
    assert (words(found.things), words(found.removed)) == (named, gone)


def test_one_of_several_cannot_be_seen_to_be_gone():
    found = read_request("remove the person on the left")
    assert (words(found.removed), found.unclear) == (["person"], True)
    found = read_request("remove the person on the left and add a tree")
    assert (words(found.things), found.removed, found.unclear) == (["a tree"], (), False)


@pytest.mark.parametrize(
    ("prompt", "described", "removed"),
    [
        ("Take away pizza on a table", "pizza", ["pizza"]),
        ("Cut out paper snowflakes", "snowflakes", ["paper snowflakes"]),
        ("Removing the bandage", "bandage", ["bandage"]),
        ("Switch console with two controllers", "console", []),
    ],
)
def test_only_a_source_makes_an_order_of_what_can_be_a_description(prompt, described, removed):
    unknown, edited, made = (read_request(prompt, each) for each in (None, True, False))
    assert [each.doubtful for each in (unknown, edited, made)] == [True, False, False]
    assert (
        (unknown.whole, unknown.removed) == (made.whole, ()) == (prompt[0].lower() + prompt[1:], ())
    )
    assert described in unknown.things[0].words
    assert (edited.edit, words(edited.removed)) == (True, removed)


@pytest.mark.parametrize(
    ("prompt", "denied"),
    [
        ("a street with no people or cars", ["people", "cars"]),
        ("a baker, no subtitles, no text", ["subtitles", "text"]),
        ("A beach. Do not include any boats. Avoid watermarks", ["boats", "watermarks"]),
        ("the same picture without the cat", ["cat"]),
        ("a woman, no extra fingers, no deformed hands, no plastic skin, no blur", []),
        ("a blue car, no red cars", []),
        ('a poster titled "HELLO", no text', []),
        ('a man says "hello", no subtitles, no text', ["subtitles"]),
        ("no smoking sign on a wall", []),
        ("A Lake, No People, NO WATERMARK", ["people", "watermark"]),
        ("No Man's Sky spaceship", []),
        ("a tank in no man's land at dawn", []),
        ("a street, No People, No Watermark", ["people", "watermark"]),
        ("mountains with nobody in them", ["people"]),
        ("a beach, no one around", ["people"]),
        ("a man alone, nobody else", []),
        ("a street at night --no cars", ["cars"]),
        ("A park. The image should not contain any dogs", ["dogs"]),
        ("a poster, no need for a frame", []),
        ("a street devoid of people", ["people"]),
        ("an empty street, not a single person", ["person"]),
        ("a hero, no comic book exaggeration, no fitted clothing", []),
    ],
)
def test_what_a_prompt_denies(prompt, denied):
    assert words(read_request(prompt).denied) == denied


@pytest.mark.parametrize(
    ("prompt", "single"),
    [
        ("product photo of a single glass bottle on marble", "bottle"),
        ("a table with only one apple", "apple"),
        ("one anime girl with fennec ears", "girl"),
        ("masterpiece, solo, 1girl, long hair", "girl"),
        ("a bottle", None),
        ("a single row of trees", None),
        ("one cat on a mat and another on a bed", None),
        ("two hikers alone in a forest", None),
        ("character sheet, 1girl, solo, multiple views", None),
    ],
)
def test_what_must_be_alone(prompt, single):
    assert getattr(read_request(prompt).single, "head", None) == single


def test_a_colour_code_a_metaphor_a_choice_and_a_caption_are_not_looked_for():
    found = read_request(
        "A dog on a f4f4f4 backdrop, round like the moon, by a cat or a hen. It conveys the "
        "feeling of a boat. It says: 'TIME IS A TRAIN, AND WE ARE SUITCASES' "
        "and \u201cHi. Bye!\u201d"
    )
    assert words(found.things) == ["a dog"]
    assert found.lettering == ("TIME IS A TRAIN, AND WE ARE SUITCASES", "Hi. Bye!")


def test_the_first_being_matters_most():
    assert words(read_request("in a field, a dog in boots").things)[0] == "a dog"


@pytest.mark.parametrize(
    ("prompt", "english"),
    [
        ("Ein Bäcker knetet Teig auf einem Holztisch", False),
        ("un chat sur la table", False),
        ("sư tử trên tảng đá", False),
        ("岩の上のライオン, 8k", False),
        ('{"subject": "ein Hund am Strand"}', False),
        ("a café in São Paulo", True),
        ("1girl, hatsune miku, ahoge, twintails, smile", True),
        ('a shop sign that says "欢迎光临欢迎光临欢迎光临"', True),
    ],
)
def test_language(prompt, english):
    found = read_request(prompt)
    assert found.english is english
    assert found.whole


@pytest.mark.parametrize(
    "piece",
    [
        "cat ",
        "cat, ",
        "x",
        "turn ",
        "a cat and ",
        "\N{CAT}z",
        "1",
        ".",
        '\\"',
        "a: ",
        "{",
        "no ",
        "-",
    ],
)
@pytest.mark.parametrize("start", ["", '{"a": '])
def test_the_questions_are_bounded(start, piece):
    found = read_request((start + piece * 100_000)[:100_000])
    assert len(found.whole) <= request.MAX_CHARACTERS
    assert len(found.things) <= request.MAX_THINGS
    assert all(0 < len(each) <= request.MAX_THING_CHARACTERS for each in words(found.things))


@pytest.mark.parametrize("style", ["masterpiece, ", "masterpiece "])
def test_a_subject_is_found_behind_any_amount_of_style(style):
    found = read_request(style * 7000 + "a lion")
    assert words(found.things) == ["a lion"]
    assert found.whole.endswith("a lion")


PIECES = [
    "remove",
    "swap",
    "the",
    "a",
    "cat",
    "for",
    "hat",
    ",",
    ".",
    ":",
    '"',
    "'",
    "{",
    "}",
    '"a":',
    "no",
    "and",
    "猫",
    "把",
    "去掉",
    "-",
    "_",
    "Role:",
    "make",
    "red",
]


@given(st.lists(st.sampled_from([*PIECES, "\n", "'s"]), max_size=12), st.sampled_from([" ", ""]))
def test_any_text_is_read(pieces, between):
    found = read_request(between.join(pieces))
    assert found.whole or not found.things
    assert all(each.strip() for each in words((*found.things, *found.removed)))
