"""The checks: the same picture, the same subject, an edit inside its mask, legible text.

The pictures are real outputs from ComfyUI's templates. See docs/reference.md.
"""

import os

import pytest
from gallery import FOLDER, LEOPARD, OUTPUTS
from PIL import Image, ImageChops, ImageDraw

from pytest_comfyjudge import BadImage, assert_good_image

# Checks run under any panel. This one asks no voter, so there is no need for a key or a prompt.
pytestmark = pytest.mark.judge(panel="screen", require=[])


def test_a_shift_is_harmless_and_a_patch_is_not():
    image = Image.open(OUTPUTS[LEOPARD]).convert("RGB")
    assert_good_image(ImageChops.offset(image, 2, 0), reference=OUTPUTS[LEOPARD])
    image.paste(image.crop((160, 240, 240, 320)), (0, 0))
    with pytest.raises(BadImage, match="a region changed at the top left"):
        assert_good_image(image, reference=OUTPUTS[LEOPARD])


def test_an_edit_keeps_the_subject(pytestconfig):
    if os.environ.get("HF_HUB_OFFLINE") or pytestconfig.getoption("--judge-panel") == "screen":
        pytest.skip("it downloads DINOv2-small")
    city, coast = (FOLDER / f"image_flux2_klein_image_edit_9b_distilled-{n}.webp" for n in (1, 2))
    assert_good_image(city, reference=coast, keep="subject")
    with pytest.raises(BadImage, match="another subject"):
        assert_good_image(OUTPUTS[LEOPARD], reference=coast, keep="subject")


def test_an_inpaint_stays_inside_its_mask():
    source, inpainted = (FOLDER / f"flux_fill_inpaint_example-{n}.webp" for n in (1, 2))
    mask = Image.new("L", Image.open(source).size)
    ImageDraw.Draw(mask).rectangle((330, 410, 1010, 810), "white")
    assert_good_image(inpainted, reference=source, mask=mask)
    with pytest.raises(BadImage, match="nothing changed inside the mask"):
        assert_good_image(source, reference=source, mask=mask)


def test_the_poster_is_spelt_right():
    pytest.importorskip("rapidocr", reason="it needs the extra [text]")
    poster = FOLDER / "api_grok_imagine_image_quality_image_generation-1.webp"
    assert_good_image(poster, text="GROK IMAGINE")
    with pytest.raises(BadImage, match="is not legible"):
        assert_good_image(poster, text="GROK IMAGINED")


def test_the_upgrade_changed_nothing(assert_looks_like):
    """Move the sun, see the test fail, and accept the change with --judge-approve."""
    image = Image.linear_gradient("L").convert("RGB")
    ImageDraw.Draw(image).circle((170, 80), 40, "orange")
    assert_looks_like(image)
