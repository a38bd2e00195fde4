import pytest
from PIL import Image, ImageColor, ImageDraw, ImageOps

from accuracy.skills import line_map, template_pair
from tests.support.outputs import advice_on, check, output, why_bad, why_unjudged


@pytest.mark.parametrize(
    "name", ["image_z_image_turbo_fun_union_controlnet", "image_lotus_depth_v1_1"]
)
@pytest.mark.parametrize("polarity", [Image.Image.copy, ImageOps.invert])
def test_a_real_map_tells_its_picture_from_a_mirrored_or_another_one(name, polarity):
    image, control = template_pair(name)
    settings = {"reference": polarity(control), "keep": "structure"}
    assert check(image, **settings).checks == {"structure": "good"}
    assert "mirrored left to right" in why_bad(ImageOps.mirror(image), **settings)
    assert "mirrored upside down" in why_bad(ImageOps.flip(image), **settings)
    assert "does not follow its control map" in why_bad(output(size=image.size), **settings)


def test_a_map_of_another_shape_may_be_cropped_or_stretched():
    control = line_map(output(), 1.5, 0.2)
    for image in (ImageOps.fit(output(), (200, 200)), output().resize((200, 200))):
        assert check(image, reference=control, keep="structure")


def test_a_scribble_may_be_drawn_on_a_transparent_canvas():
    scribble = Image.new("RGBA", output().size)
    scribble.putalpha(line_map(output(), 3, 0.2))
    assert check(output(), reference=scribble, keep="structure")


@pytest.mark.parametrize("polarity", [Image.Image.copy, ImageOps.invert])
def test_the_map_itself_is_no_result(polarity):
    _, control = template_pair("image_lotus_depth_v1_1")
    result = polarity(control)
    assert "its control map again" in why_bad(result, reference=control, keep="structure")


def test_a_seed_can_help_a_weak_control_but_not_a_flip():
    settings = {"reference": line_map(output(), 1.5, 0.2), "keep": "structure"}
    assert advice_on(output(1), **settings)[0].seed_can_help
    assert not advice_on(ImageOps.mirror(output()), **settings)[0].seed_can_help


def test_a_pose_skeleton_is_refused_by_name():
    skeleton = Image.new("RGB", (512, 512))
    for limb in range(8):
        colour = ImageColor.getrgb(f"hsv({45 * limb},100%,60%)")
        ImageDraw.Draw(skeleton).line((256, 100 + 30 * limb, 60 + 55 * limb, 480), colour, 8)
    assert "pose skeleton" in why_unjudged(output(), reference=skeleton, keep="structure")


def test_a_blank_map_is_refused():
    assert "blank" in why_unjudged(output(), reference=Image.new("L", (64, 64)), keep="structure")
