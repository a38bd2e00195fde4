"""What only a run of frames can show: flicker, freezes, cuts and overlays."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from pytest_comfyjudge.core.findings import Finding
from pytest_comfyjudge.inputs.pixels import Frame
from pytest_comfyjudge.inputs.splitting import split
from tests.support.clips import FLASHES, faded, pan, video, washed, with_flash, with_overlay
from tests.support.renders import screened, to_image, with_blur, with_seams

pytestmark = pytest.mark.filterwarnings("error")

SLOW, FAST, OTHER = pan(12, 2), pan(12, 40), pan(12, 2, seed=1)
BLACK = Image.new("RGB", SLOW[0].size)


def found(frames, **options):
    return [(finding.name, finding.frame) for finding in screened(*frames, **options)]


def timed(frames):
    return [Frame(image, time=index / 8) for index, image in enumerate(frames)]


@pytest.mark.parametrize("flash", FLASHES)
@pytest.mark.parametrize("index", [1, 5, 10])
def test_a_lone_frame_out_of_line_is_flicker(flash, index):
    assert found(with_flash(SLOW, index, flash)) == [("flicker", index)]


@pytest.mark.parametrize("flash", ["grey", "near-white"])
@pytest.mark.parametrize(
    ("frames", "index"),
    [(SLOW, 0), (SLOW, 11), (FAST, 5), (SLOW + OTHER, 11), (SLOW + OTHER, 10), ([SLOW[0]] * 9, 4)],
    ids=["first", "last", "in fast motion", "at a cut", "near a cut", "in a still"],
)
def test_a_flash_is_found_anywhere(frames, index, flash):
    assert found(with_flash(frames, index, flash), prompt="a montage") == [("flicker", index)]


@pytest.mark.parametrize(
    ("flash", "words"),
    [
        ("grey", "grey"),
        ("near-white", "near-white"),
        ("brighter by 40 levels", "40 levels brighter"),
        ("upside down", "a picture unlike the frames around it"),
    ],
)
def test_flicker_names_the_frame_its_time_and_what_it_shows(flash, words):
    message = f"frame 6 of 12 at 0.62 s flickers: it flashes {words}"
    assert screened(*timed(with_flash(SLOW, 5, flash))) == [Finding("flicker", message, 5)]


def test_repeated_flashes_are_counted():
    [finding] = screened(*with_flash(with_flash(with_flash(SLOW, 3), 5), 9))
    assert finding.message.endswith("3 frames are affected, up to frame 10 of 12")


@pytest.mark.parametrize("flash", ["grey", "brighter by 40 levels", "tinted"])
@pytest.mark.parametrize("run", [range(4), range(9, 12), range(19, 24)])
def test_a_flash_of_several_frames_is_flicker(flash, run):
    frames = [FLASHES[flash](each) if n in run else each for n, each in enumerate(pan(24))]
    [finding] = screened(*frames)
    assert (finding.name, finding.frame) == ("flicker", run.start)
    assert f"{len(run)} frames are affected, up to frame {run.stop} of 24" in finding.message


@pytest.mark.parametrize("levels", [[0, 40], [0, 0, 40, 40], [0, 12, 24, 36, 24, 12]])
def test_a_strobe_is_flicker_unless_it_was_asked_for(levels):
    frames = [to_image(np.asarray(f, int) + levels[n % len(levels)]) for n, f in enumerate(pan(24))]
    assert [finding.name for finding in screened(*frames)] == ["flicker"]
    assert found(frames, prompt="a dancer under a strobe light") == []


def test_a_blank_flash_is_flicker_where_blank_is_allowed():
    frames = [*SLOW[:5], BLACK, *SLOW[6:]]
    assert found(frames) == [("blank", 5)]
    assert found(frames, allow=["blank"]) == [("blank", 5), ("flicker", 5)]
    assert found([*SLOW, BLACK], allow=["blank"]) == [("blank", 12)]


def lit_in_part(frame):
    frame.paste(frame.crop((0, 0, 96, 18)).point(lambda level: level + 70))
    return frame


DIP = [0, 0, 0, 0.2, 0.4, 0.6, 0.8, 0.6, 0.4, 0.2, 0, 0]
ORDINARY = {
    "a cut": SLOW + OTHER,
    "a short shot between cuts": SLOW + OTHER[:4] + SLOW,
    "a third of it lit near the end": SLOW + [lit_in_part(frame) for frame in pan(15)[12:]],
    "a cut near the start": OTHER[:3] + SLOW,
    "a light that is switched on": SLOW[:6] + faded(SLOW[6:], [0.3] * 6, "white"),
    "a cut between stills": [SLOW[0]] * 10 + [OTHER[0]] * 10,
    "a cut to a much darker scene": SLOW + faded(OTHER, [0.7] * 12),
    "a fade out": faded(SLOW, [n / 13 for n in range(12)]),
    "a dip to black": faded(SLOW, DIP),
    "a dip to white": faded(SLOW, DIP, "white"),
    "a still that fades in": [washed(SLOW[0], "black", max(0, 0.8 - n / 10)) for n in range(24)],
    "a dissolve": [Image.blend(SLOW[0], OTHER[0], min(1, n / 8)) for n in range(24)],
    "fast motion": FAST,
    "fast motion there and back": FAST + FAST[-2::-1],
    "every frame held twice": [frame for frame in FAST for _ in range(2)],
    "a short pause": SLOW + [SLOW[-1]] * 4,
    "dim and slow": faded(pan(12, 1), [0.9] * 12),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_cuts_fades_and_motion_are_neither(kind):
    assert found(ORDINARY[kind], prompt="a montage" if "cut" in kind else None) == []


def subject(colour, seed, count=12):
    """A pan over a scene with a palette of its own."""
    return faded(pan(count, seed=seed), [0.4] * count, colour)


RED, BLUE = subject("red", 0), subject("blue", 1)


def test_a_cut_to_another_subject_is_named():
    message = "frame 13 of 24 at 1.50 s cuts to another subject"
    assert screened(*timed(RED + BLUE)) == [Finding("cut", message, 12)]
    assert found([*RED, Image.blend(RED[-1], BLUE[0], 0.5), *BLUE]) == [("cut", 12)]
    assert found(RED + BLUE[:3]) == [("cut", 12)]


@pytest.mark.parametrize(
    ("prompt", "asked"),
    [
        ("a fox runs, then cut to an owl", True),
        ("Shot 1: a fox. Shot 2: an owl", True),
        ("a montage of animals", True),
        ("a fox in one take, no jump cuts", False),
        ("a chef cuts an onion", False),
    ],
)
def test_a_cut_is_fine_where_the_prompt_asks_for_one(prompt, asked):
    assert found(RED + BLUE, prompt=prompt) == ([] if asked else [("cut", 12)])


def test_a_pan_a_dissolve_or_a_change_of_light_is_no_cut():
    strip = np.hstack([RED[0], BLUE[0], RED[-1]])
    assert found([Image.fromarray(strip[:, x : x + 96]) for x in range(0, 192, 24)]) == []
    mixed = [Image.blend(RED[-1], BLUE[0], n / 9) for n in range(1, 9)]
    assert found(RED + mixed + BLUE) == []
    assert found(subject("red", 0, 24)[:12] + subject("blue", 0, 24)[12:]) == []


def test_something_that_rushes_into_view_is_no_cut():
    edges = [0] * 10 + [32, 64] + [96] * 12
    frames = zip(subject("red", 0, 24), subject("blue", 1, 24), edges, strict=True)
    wiped = [np.hstack([np.array(b)[:, :x], np.array(a)[:, x:]]) for a, b, x in frames]
    assert found([*map(Image.fromarray, wiped)]) == []


def covered(frames, opacities, **options):
    return [with_overlay(*each, **options) for each in zip(frames, opacities, strict=True)]


DIM = faded(pan(30, 1), [0.4] * 30)


@pytest.mark.parametrize(
    "options",
    [{}, {"box": (0.6, 0, 1, 0.4), "colour": "yellow"}, {"box": (-1, -1, 2, 2)}],
    ids=["a patch", "a logo", "a veil"],
)
def test_a_clip_that_ends_under_an_overlay(options):
    frames = covered(DIM, [0] * 18 + [0.4] + [0.75] * 11, **options)
    assert found(frames) == [("overlay", 18)]
    assert found(frames, prompt="a city, and then a logo appears") == []


def test_a_fade_to_white_or_a_bright_thing_that_moves_in_is_no_overlay():
    assert found(faded(DIM, [0] * 15 + [n / 18 for n in range(15)], "white")) == []
    lefts = [max(1 - n / 24, 0.25) for n in range(30)]
    moving = [with_overlay(f, 1, (x, 0.2, x + 0.5, 0.8)) for f, x in zip(DIM, lefts, strict=True)]
    assert found(moving) == []
    assert found(covered(DIM, [1] * 30)) == []


def test_a_real_clip_that_ends_under_an_overlay(data):
    pytest.importorskip("av")
    [finding] = screened(*split(data / "unnamed" / "end_overlay.mp4")[0].frames())
    assert finding.message.startswith("frame 24 of 33")
    assert (finding.name, finding.hard) == ("overlay", True)


def test_a_clip_that_never_moves_is_frozen():
    still, moved = pan(1, size=(320, 256))[0], pan(1, size=(320, 256))[0]
    ImageDraw.Draw(moved).circle((50, 50), 2, "white")
    message = "the animation is frozen: its 3 frames show the same picture"
    assert screened(still, still, still) == [Finding("frozen", message)]
    assert found([still, moved, still]) == []
    assert found([still, still.resize((200, 200))]) == []


def test_a_clip_that_stops_or_starts_late_is_frozen_there():
    [finding] = screened(*timed(SLOW + [SLOW[-1]] * 8))
    assert (finding.frame, finding.message) == (
        11,
        "frame 12 of 20 at 1.38 s is frozen: it stays for 9 frames,"
        " up to frame 20 of 20 (the last) at 2.38 s",
    )
    assert found([SLOW[0]] * 8 + SLOW) == [("frozen", 0)]


def test_a_still_whose_light_drifts_is_frozen():
    still = np.asarray(SLOW[0], float)
    assert found([to_image(still * (1 + n / 100) + n / 2) for n in range(12)]) == [("frozen", None)]


@pytest.mark.parametrize("format", ["WEBP", "PNG", "GIF"])
@pytest.mark.parametrize("moving", [2, 8])
def test_repeats_that_an_encoder_merged_are_frozen(format, moving):
    def saved(frames):
        file = io.BytesIO()
        frames[0].save(file, format, save_all=True, append_images=frames[1:], duration=60)
        return screened(*split(file)[0].frames())

    [finding] = saved(FAST[:moving] + [FAST[moving - 1]] * 20)
    assert finding.message.endswith("(the last) is frozen: it stays for as long as 21 frames")
    assert saved([frame for frame in SLOW for _ in range(3)]) == []


def test_blur_and_seams_block_a_clip_only_if_they_last():
    frames = pan(20, 6, size=(320, 256))
    for spoil in (with_blur, with_seams):
        spoilt = [spoil(np.random.default_rng(0), frame) for frame in frames]
        for start, hard in ((17, False), (4, True)):
            assert [each.hard for each in screened(*frames[:start], *spoilt[start:])] == [hard]


def test_blank_frames_are_not_also_frozen():
    assert found(SLOW + [BLACK] * 12) == [("blank", 12)]


@pytest.mark.parametrize("format", ["mp4", "webm"])
def test_a_codec_hides_neither(format):
    pytest.importorskip("av")

    def encoded(frames):
        return found(split(video(frames, format, tuning={"g": "8"}))[0].frames())

    assert encoded([SLOW[0]] * 12) == [("frozen", None)]
    assert encoded(with_flash(SLOW, 5)) == [("flicker", 5)]
    assert encoded(SLOW) == []


def test_real_clips_are_neither_until_a_frame_is_spoilt(data):
    pytest.importorskip("av")
    for name in ("save_video.mp4", "save_webm.webm"):
        frames = [frame.image for frame in split(data / "comfyui-server" / name)[0].frames()]
        assert found(frames) == []
        assert found(with_flash(frames, 20)) == [("flicker", 20)]
        assert found(frames[:16] + frames[16:17] * 17) == [("frozen", 16)]


def test_real_clips_that_drift_or_flash(data):
    pytest.importorskip("av")
    for name, finding in (("still_drift", ("frozen", None)), ("long_flash", ("flicker", 0))):
        assert found(split(data / "reported" / f"{name}.mp4")[0].frames()) == [finding]
