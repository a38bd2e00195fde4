import numpy as np
import pytest
from PIL import Image

from pytest_comfyjudge import SettingError, Video
from tests.support.files import encoded
from tests.support.outputs import advice_on, check, cutout, output, why_bad


def clip(frames=5):
    return [output().rotate(n) for n in range(frames)]


@pytest.mark.parametrize(
    "size",
    [
        (256, 192),
        [256, 192],
        ["256", "192"],
        "256x192",
        " 256 X 192",
        "256\u00d7192",
        "256, 192",
        "[256, 192]",
    ],
)
def test_a_size_may_be_written_in_any_usual_way(size):
    assert check(output(), size=size).checks == {"size": "good"}


@pytest.mark.parametrize(
    "size", [256, "256", (256,), (1, 2, 3), (0, 5), "-5x5", (2.5, 3), (True, True), "big"]
)
def test_what_is_no_size_is_refused(size):
    with pytest.raises(SettingError, match="size must be a width and a height"):
        check(output(), size=size)


def test_a_wrong_size_gives_both_sizes():
    assert "its size is 256x192, and must be 256x193" in why_bad(output(), size=(256, 193))
    assert "width first" in advice_on(output(), size=(192, 256))[0].suggestion


def test_the_frames_of_a_clip_are_counted():
    assert check(Video(clip()), frame_count=5).checks == {"frame_count": "good"}
    assert check(output(), frame_count=1)
    assert "it has 5 frames, and must have 4" in why_bad(Video(clip()), frame_count=4)
    assert "it has 1 frame, and must have 5" in why_bad(output(), frame_count=5)


def test_colours_are_counted_exactly():
    sprite = output().quantize(16)
    assert check(encoded(sprite), max_colors=16).details["max_colors"]["found"] == 16
    assert "it has 16 colours, and may have at most 15" in why_bad(sprite, max_colors=15)
    assert "colours" in why_bad(encoded(sprite.convert("RGB"), "JPEG"), max_colors=16)


def test_colours_under_full_transparency_do_not_count():
    sprite = cutout(output().quantize(16).convert("RGB"))
    hidden = Image.composite(sprite, output(1).convert("RGBA"), sprite)
    hidden.putalpha(sprite.getchannel("A"))
    assert check(hidden, max_colors=16)


def test_the_colours_of_a_frame_that_no_voter_sees_count():
    frames = [output().quantize(8).convert("RGB").rotate(180 * n) for n in range(9)]
    assert check(Video(frames), max_colors=8, allow=["flicker"])
    frames[0].putpixel((0, 0), (255, 0, 255))
    assert "9 colours" in why_bad(Video(frames), max_colors=8, allow=["flicker"])


def with_alpha(levels):
    image = output()
    image.putalpha(Image.fromarray(np.broadcast_to(np.uint8(levels), (192, 256)).copy()))
    return image


def one_clear_pixel():
    image = with_alpha(255)
    image.putpixel((0, 0), (0, 0, 0, 0))
    return image


@pytest.mark.parametrize(
    ("image", "has_real", "has_none"),
    [
        (output, False, True),
        (lambda: encoded(with_alpha(255)), False, True),
        (lambda: with_alpha(254), False, False),
        (one_clear_pixel, False, False),
        (lambda: with_alpha(128), True, False),
        (lambda: cutout(output()), True, False),
        (lambda: encoded(cutout(output()), "GIF"), True, False),
    ],
)
def test_alpha_wants_real_transparency_or_none_at_all(image, has_real, has_none):
    for wanted, holds in ((True, has_real), (False, has_none)):
        if holds:
            assert check(image(), alpha=wanted).checks == {"alpha": "good"}
        else:
            assert ("is opaque" if wanted else "has transparency") in why_bad(image(), alpha=wanted)


def test_alpha_names_a_frame_that_lost_it():
    frames = [cutout(frame) for frame in clip(9)]
    assert check(Video(frames), alpha=True)
    frames[0] = Image.alpha_composite(Image.new("RGBA", (256, 192), "white"), frames[0])
    assert "frame 1 is opaque" in why_bad(Video(frames), alpha=True)


@pytest.mark.parametrize(
    "wrong", [{"size": "8x8"}, {"frame_count": 2}, {"max_colors": 2}, {"alpha": True}]
)
def test_no_seed_can_mend_a_fact(wrong):
    assert [each.seed_can_help for each in advice_on(output(), **wrong)] == [False]


def test_every_frame_must_have_the_size_and_not_only_the_judged_ones():
    frames = clip(12)
    frames[1] = frames[1].resize((128, 96))
    assert "the size of frame 2 is 128x96" in why_bad(Video(frames), size=(256, 192), frames=2)
