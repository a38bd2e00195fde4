import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

from accuracy.outputs import grain, jpeg
from accuracy.skills import template_pair
from pytest_comfyjudge import SettingError
from tests.support.outputs import advice_on, check, output, why_bad

SIZE = (256, 192)


def upscaling(size=(128, 96)):
    return {"reference": output().resize(size, Image.Resampling.LANCZOS), "keep": "upscale"}


@pytest.mark.parametrize(
    "name", ["utility_recraft_crisp_image_upscale", "utility_nanobanana_pro_illustration_upscale"]
)
def test_a_real_upscale_passes(name):
    after, before = template_pair(name)
    verdict = check(after, reference=before.reduce(2), keep="upscale")
    assert verdict.checks == {"upscale": "good"}
    assert verdict.details["upscale"]["scale"] == 2


@pytest.mark.parametrize("size", [(171, 128), (128, 96), (64, 48)])
@pytest.mark.parametrize("method", ["LANCZOS", "BICUBIC", "BILINEAR", "NEAREST"])
def test_an_interpolation_fails_and_the_original_passes(size, method):
    settings = upscaling(size)
    assert check(output(), **settings)
    enlarged = settings["reference"].resize(SIZE, Image.Resampling[method])
    assert "no detail was added" in why_bad(enlarged, **settings)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda image: jpeg(image, 80),
        lambda image: image.filter(ImageFilter.UnsharpMask(2, 150)),
        lambda image: grain(image, 4, np.random.default_rng(0)),
    ],
)
def test_artifacts_sharpening_and_grain_are_no_detail(disguise):
    enlarged = disguise(upscaling()["reference"].resize(SIZE, Image.Resampling.LANCZOS))
    (advice,) = advice_on(enlarged, **upscaling())
    assert (advice.problem, advice.seed_can_help) == ("no_detail", False)


def test_a_large_picture_is_measured_where_it_has_detail():
    large = Image.new("RGB", (1500, 900), "grey")
    large.paste(output(), (1240, 700))
    small = large.reduce(3)
    assert check(large, reference=small, keep="upscale")
    assert "no detail" in why_bad(small.resize(large.size), reference=small, keep="upscale")


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda: upscaling()["reference"], "not enlarged: it is 128x96, and its reference 128x96"),
        (lambda: output(size=(256, 256)), "its shape changed"),
        (lambda: output(1), "another picture than its reference: their edges agree by"),
        (lambda: ImageOps.invert(output()), "their colours differ by"),
        (lambda: ImageOps.mirror(output()), "mirrored left to right"),
    ],
)
def test_what_is_not_the_reference_enlarged_fails(result, words):
    assert words in why_bad(result(), **upscaling())


def test_it_needs_a_reference_and_takes_no_mask():
    with pytest.raises(SettingError, match="keep needs a reference"):
        check(output(), keep="upscale")
    with pytest.raises(SettingError, match="keep=upscale"):
        check(output(), mask=output().convert("L"), **upscaling())
