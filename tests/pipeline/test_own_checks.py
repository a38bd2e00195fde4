"""A user's checks and judges are given a `Sample`."""

import functools

import numpy as np
import pytest

from pytest_comfyjudge import Advice, BadImage, CouldNotJudge, Opinion, Panel, SettingError, Video
from tests.support.panels import picture, scripted


def cutout(alpha):
    image = picture().convert("RGBA")
    image.putpixel((0, 0), (0, 0, 0, alpha))
    return image


def corners_are_clear(sample):
    assert sample.image.getpixel((0, 0))[3] == 0, "the corner is not transparent"


def check(*functions, image=None, **settings):
    return Panel(panel="screen")(image or picture(), checks=list(functions), **settings)


def test_a_function_that_asserts_is_a_check_under_any_panel():
    assert check(corners_are_clear, image=cutout(0)).checks == {"corners_are_clear": "good"}
    headline = r"^image is bad, corners_are_clear fails: the corner is not transparent"
    for alpha in (128, 255):
        with pytest.raises(BadImage, match=headline) as bad:
            scripted().assert_good_image(cutout(alpha), "x", checks=[corners_are_clear])
        assert bad.value.verdict.decided_by == "corners_are_clear"


@pytest.mark.parametrize(
    ("answer", "vote"),
    [
        (None, "good"),
        (True, "good"),
        (False, "bad"),
        (np.False_, "bad"),
        (Opinion("bad"), "bad"),
        (Opinion("skipped"), "skipped"),
        (0, "failed"),
        ("too small", "failed"),
    ],
)
def test_what_it_may_return(answer, vote):
    verdict = check(lambda sample: answer)
    assert verdict.checks == {"lambda": vote}
    assert (bool(verdict), verdict.ok) == (vote == "good", vote in ("good", "bad"))


def test_any_other_exception_leaves_the_image_unjudged():
    with pytest.raises(CouldNotJudge, match="corners_are_clear could not be checked; IndexError"):
        scripted().assert_good_image(picture(), "x", checks=corners_are_clear)


def test_no_check_hides_another_of_the_same_name():
    def clip(sample, good):
        return good

    verdict = check(lambda s: False, lambda s: True, functools.partial(clip, good=True))
    assert verdict.checks == {"lambda": "bad", "lambda_2": "good", "clip_2": "good"}


def test_a_panels_checks_and_a_calls_add_up_and_text_is_refused():
    panel = Panel(panel="screen", checks=[corners_are_clear])
    assert [*panel(cutout(0), checks=[lambda s: True]).checks] == ["corners_are_clear", "lambda"]
    with pytest.raises(SettingError, match="functions that take a Sample"):
        panel(picture(), checks=["os:system"])


def test_a_sample_has_all_that_the_call_was_given():
    seen, clip = [], [picture(10 * n) for n in range(6)]
    mask = np.zeros((48, 48), "uint8")
    mask[:20] = 255
    check(seen.append, reference=picture(9), mask=mask, negative="people")
    check(seen.append, image=Video(clip), frames=1)
    still, frame = seen
    assert (still.negative, still.reference, still.frames) == ("people", picture(9), [picture()])
    assert np.array_equal(still.mask, mask)
    assert (frame.image, frame.frames, frame.reference) == (clip[-1], clip, None)


def test_drawing_on_a_sample_changes_nothing_for_the_next_check():
    assert check(lambda s: s.image.paste(0, (0, 0, 48, 48)), lambda s: s.image == picture())


def test_a_call_with_a_check_needs_no_prompt():
    panel = scripted(clip=None)
    assert "pass a prompt" in panel(picture()).error
    assert panel(picture(), checks=[lambda s: True]).voters == ["aesthetic", "llm"]


def test_a_judge_of_a_sample_is_cached_by_all_that_it_can_see(tmp_path):
    class Corner:
        name, fingerprint, calls = "corner", "v1", 0

        def judge(self, sample):
            self.calls += 1
            return Opinion("bad" if sample.image.getpixel((0, 0))[3] else "good")

    clear, white = cutout(0), cutout(0)
    white.putpixel((0, 0), (255, 255, 255, 255))
    panel = Panel([judge := Corner()], panel="corner", cache_dir=tmp_path)
    assert [bool(panel(each)) for each in (clear, white, clear)] == [True, False, True]
    assert judge.calls == 2
    panel(clear, negative="people")
    assert judge.calls == 3


def test_lists_of_verdicts_are_false_unless_they_are_good():
    panel, black = Panel(panel="screen"), picture().point(lambda _: 0)
    assert panel.each([picture(), picture(9)])
    assert not panel.each([picture(), black])
    assert panel.rank([black, picture()])
    assert not panel.rank([black])


def test_improve_stops_where_no_seed_can_help():
    advice = Advice("wrong_size", "it is small", "change the latent", seed_can_help=False)
    panel = Panel(panel="screen", checks=[lambda s: Opinion.bad(advice)])
    assert len(panel.improve(lambda last: picture()).tries) == 1
