"""Real outputs at a small size, and a panel that runs the checks alone."""

from functools import cache

import pytest
from PIL import Image, ImageDraw

from accuracy.outputs import TEMPLATES
from pytest_comfyjudge import BadImage, CouldNotJudge, Panel

NAMES = ("image_chroma_text_to_image", "sdxl_refiner_prompt_example", "image_omnigen2_t2i")


@cache
def _output(number, size):
    return Image.open(TEMPLATES / f"{NAMES[number]}-1.webp").convert("RGB").resize(size)


def output(number=0, size=(256, 192)):
    return _output(number, size).copy()


def pasted(image, box):
    """With a part of another picture in `box`."""
    result = image.copy()
    result.paste(output(1, image.size).rotate(90, expand=True).resize(image.size).crop(box), box)
    return result


def _checks():
    """The screen is to take no credit for a hole, a blur, a patch or frames that are alike."""
    return Panel(panel="screen", allow=("dead", "blur", "noise", "frozen"))


def check(image, **settings):
    return _checks().assert_good_image(image, **settings)


def advice_on(image, **settings):
    return _checks()(image, **settings).advice


def cutout(image, box=(40, 20, 200, 170)):
    """Transparent outside an ellipse."""
    alpha, result = Image.new("L", image.size), image.copy()
    ImageDraw.Draw(alpha).ellipse(box, 255)
    result.putalpha(alpha)
    return result


def on_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _first_line(kind, image, settings):
    with pytest.raises(kind) as caught:
        check(image, **settings)
    return str(caught.value).splitlines()[0]


def why_bad(image, **settings):
    return _first_line(BadImage, image, settings)


def why_unjudged(image, **settings):
    return _first_line(CouldNotJudge, image, settings)
