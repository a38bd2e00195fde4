"""Real failures, for `make demo`. pytest collects this file only when it is named."""

from gallery import LEOPARD, OUTPUTS
from PIL import Image, ImageEnhance

from pytest_comfyjudge import assert_good_image


def test_leopard_with_an_umbrella():
    assert_good_image(OUTPUTS[LEOPARD], "a leopard under a red umbrella", name="leopard")


def test_leopard_washed_out():
    # What a wrong VAE makes of it.
    faded = ImageEnhance.Contrast(Image.open(OUTPUTS[LEOPARD]).convert("RGB")).enhance(0.3)
    assert_good_image(faded, LEOPARD, name="leopard")
