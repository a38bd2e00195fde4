"""Near copies are found, and pictures that differ in one place are not."""

import random
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pytest_comfyjudge.core.perceptual_hash import PATTERN, near_copies, perceptual_hash
from tests.support.near_copies import COPIES, posters, shapes


def scene(seed):
    tiles = np.random.default_rng(seed).integers(30, 220, (7, 9, 3), "uint8")
    return Image.fromarray(tiles).resize((400, 300))


@pytest.mark.parametrize("change", COPIES)
def test_a_near_copy_is_found_from_either_side(change):
    original, copy = perceptual_hash(scene(0)), perceptual_hash(COPIES[change](scene(0)))
    assert near_copies(copy, [perceptual_hash(scene(1)), "", original, copy]) == [2, 3]
    assert near_copies(original, [copy]) == [0]


@pytest.mark.parametrize(
    "pictures",
    [
        shapes(),
        shapes(0.15, "gold"),
        [shapes(colour=colour)[5] for colour in ("red", "orange", "green", "black", "grey")],
        posters(Image.new("RGB", (256, 384), "navy"), 0.05),
        posters(scene(0)),
        [Image.new("RGB", (8, 8), colour) for colour in ("white", "black", "red")],
    ],
    ids=["shapes", "pale shapes", "colours", "headlines", "headlines on a scene", "flat"],
)
def test_pictures_that_differ_in_one_place_are_different(pictures):
    prints = [*map(perceptual_hash, pictures)]
    assert [near_copies(each, prints) for each in prints] == [[n] for n in range(len(prints))]


def test_no_change_of_tone_passes_for_another_headline():
    draw, font, prints = random.Random(0), ImageFont.load_default(24), []
    for _ in range(25):
        pen = ImageDraw.Draw(poster := Image.new("RGB", (256, 384), "navy"))
        pen.ellipse((60, 160, 200, 300), "gold")
        headline = "".join(draw.choices("ABCDEFGHIJKLMNOP ", k=draw.randint(6, 12)))
        pen.text((128, 60), headline, "white", font, anchor="mm")
        assert near_copies(perceptual_hash(poster), prints) == []
        prints.append(perceptual_hash(poster))


def test_a_stored_thumbprint_of_tiles_alone_still_compares():
    first, second = perceptual_hash(scene(0)), perceptual_hash(scene(1))
    assert near_copies(first[:384], [second, first]) == near_copies(first, ["", first[:384]]) == [1]
    assert near_copies("", [""]) == near_copies(first, []) == []
    assert re.match(PATTERN, first)
    assert re.match(PATTERN, first[:384])
    assert not re.match(PATTERN, first[:-4])
