import pytest
from PIL import Image, ImageDraw, ImageFilter

from accuracy.outputs import jpeg
from accuracy.skills import template_pair
from tests.support.outputs import advice_on, check, output, why_bad

KEPT = (40, 0, 216, 160)


def border(kept=KEPT, size=(256, 192)):
    mask = Image.new("L", size, 255)
    mask.paste(0, kept)
    return mask


def padded(colour, mask=None, image=None):
    return Image.composite(
        Image.new("RGB", (256, 192), colour), image or output(), mask or border()
    )


@pytest.mark.parametrize("source", [lambda: padded("grey"), lambda: output().crop(KEPT)])
@pytest.mark.parametrize(
    ("colour", "words"), [("black", "black"), ("grey", "one flat colour (#808080)")]
)
def test_a_border_must_be_filled(source, colour, words):
    settings = {"reference": source(), "mask": border()}
    assert check(output(), **settings).checks == {"mask": "good"}
    line = why_bad(jpeg(padded(colour), 90), **settings)
    assert f"the border was not filled: it is {words} at the right, bottom and left" in line
    assert [(a.problem, a.seed_can_help) for a in advice_on(padded(colour), **settings)] == [
        ("unfilled", False)
    ]


def test_one_side_that_was_left_out_is_named():
    result = padded("black", border((40, 0, 256, 192)).filter(ImageFilter.BoxBlur(2)))
    assert "black at the left" in why_bad(result, reference=padded("grey"), mask=border())


def test_a_plain_background_may_go_on_plain():
    product = padded("white", border((70, 30, 190, 130)))
    assert check(product, reference=padded("grey", image=product), mask=border())


def test_a_background_that_is_replaced_by_one_colour_is_no_outpaint():
    background = Image.new("L", (256, 192), 255)
    ImageDraw.Draw(background).ellipse((60, 30, 200, 170), 0)
    assert check(padded("white", background), reference=output(), mask=background)


def test_a_real_outpaint_passes_though_its_model_fades_the_picture():
    result, source = template_pair("flux_fill_outpaint_example")
    assert check(result, reference=source, mask=border((56, 0, 346, 289), source.size))


@pytest.mark.parametrize("radius", [6, 10])
def test_a_blurred_mask_does_not_hide_an_unfilled_border(radius):
    mask = border().filter(ImageFilter.GaussianBlur(radius))
    settings = {"reference": padded("grey"), "mask": mask}
    assert check(output(), **settings)
    assert "the border was not filled" in why_bad(padded("black"), **settings)
