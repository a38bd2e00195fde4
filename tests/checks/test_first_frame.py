import numpy as np
from PIL import ImageDraw, ImageEnhance, ImageOps

from accuracy.outputs import grain, jpeg
from pytest_comfyjudge import Video
from pytest_comfyjudge.core.findings import FINDINGS
from tests.support.outputs import check, output, why_bad, why_unjudged


def starting():
    return {"reference": output(), "keep": "first_frame"}


def turning(degrees=2.0):
    return [output().rotate(degrees * n) for n in range(9)]


def test_a_clip_may_start_on_a_cropped_and_compressed_copy():
    frames = [jpeg(ImageOps.fit(frame, (160, 160)), 60) for frame in turning()]
    assert check(Video(frames), **starting()).checks == {"first_frame": "good"}


def test_a_clip_that_starts_on_another_picture_fails():
    line = why_bad(Video([output(2), *turning()]), allow=FINDINGS, **starting())
    assert "its first frame is not its reference: their edges agree by" in line


def test_a_clip_that_only_ends_on_its_reference_fails():
    assert "reaches its reference only at frame" in why_bad(
        Video(turning(0.12)[::-1]), **starting()
    )


def test_grain_and_a_change_of_exposure_are_no_motion():
    random = np.random.default_rng(0)
    frames = [
        grain(ImageEnhance.Brightness(output()).enhance(1 - n / 100), 4, random) for n in range(9)
    ]
    assert "never leaves its first frame" in why_bad(Video(frames), **starting())


def test_a_blink_in_one_frame_is_motion():
    frames = turning(0)
    ImageDraw.Draw(frames[2]).circle((100, 20), 5, "black")
    assert check(Video(frames), **starting())


def test_a_still_fails():
    assert "a still, not a clip" in why_bad(output(), **starting())


def test_a_clip_is_no_first_frame():
    line = why_unjudged(Video(turning()), reference=Video(turning()), keep="first_frame")
    assert "takes one picture" in line


def test_the_reference_pasted_before_another_clip_fails():
    other = [output(2).rotate(n / 2) for n in range(9)]
    line = why_bad(Video([output(), *other]), allow=FINDINGS, **starting())
    assert "only its first frame is its reference: frame 2 is another picture" in line
