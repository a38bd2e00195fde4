"""A video from file or frames to verdict."""

import gc
import weakref

import numpy as np
import pytest
from PIL import Image

from pytest_comfyjudge import BadImage, CouldNotJudge, Panel
from pytest_comfyjudge.inputs import video_files
from pytest_comfyjudge.inputs.source import Video
from pytest_comfyjudge.inputs.splitting import split
from pytest_comfyjudge.pipeline.cache import Cache
from pytest_comfyjudge.pipeline.screening import screened
from pytest_comfyjudge.settings.table import DEFAULTS
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.clips import pan, video, with_flash
from tests.support.renders import with_tiles

pytest.importorskip("av")

FRAMES = pan(12)
BLACK = Image.new("RGB", FRAMES[0].size)
FAULTS = {
    "blank": [*FRAMES[:4], BLACK, *FRAMES[5:]],
    "flicker": with_flash(FRAMES, 4),
    "frozen": pan(5, speed=6) + pan(5, speed=6)[-1:] * 7,
}
screen = Panel(panel="screen")


@pytest.fixture
def decodes(monkeypatch):
    calls, read = [], video_files.read_frames
    monkeypatch.setattr(video_files, "read_frames", lambda *given: calls.append(1) or read(*given))
    return calls


def surveyed(clip, cache=None, **settings):
    (source,) = split(clip)
    return screened(source, source.frame_count(), DEFAULTS.updated(settings), Cache(cache, 1))


@pytest.mark.parametrize(
    "clip", [video(FRAMES, "webm"), Video(FRAMES, fps=8)], ids=["file", "list"]
)
def test_the_voters_see_some_frames_and_a_bad_one_is_named_with_its_time(clip):
    eye = ScriptedJudge("eye", "good", "bad", "good")
    with pytest.raises(BadImage, match=r"frame 8 of 12 at 0\.88 s"):
        Panel([eye], panel="eye", frames=3).assert_good_image(clip, "x")
    assert len(eye.calls) == 3
    assert np.abs(np.asarray(eye.calls[1][0], int) - FRAMES[7]).mean() < 7


@pytest.mark.parametrize("name", ["flicker", "frozen"])
def test_a_clip_that_flashes_or_freezes_is_bad_unless_allowed(name):
    data = video(FAULTS[name])
    assert screen.assert_good_image(data, allow=name).reasons == []
    with pytest.raises(BadImage, match=r"frame 5 of 12 at 0\.50 s"):
        screen.assert_good_image(data)


@pytest.mark.parametrize("name", FAULTS)
def test_the_frame_that_broke_is_the_one_shown_from_the_cache_too(name, tmp_path):
    data = video(FAULTS[name])
    for _ in ("read", "recalled"):
        [picture] = surveyed(data, tmp_path).pictures
        assert (picture.index, picture.time) == (4, 0.5)
        assert np.abs(np.asarray(picture.pixels(), int) - FAULTS[name][4]).mean() < 7


def test_a_dead_area_in_one_frame_is_shown():
    frames = pan(6, size=(320, 256))
    frames[1] = with_tiles(frames[1], [[0, 1], [1, 1]])
    allowed = surveyed(Video(frames), frames=2, allow="dead,flicker")
    assert [each.index for each in allowed.pictures] == [2, 5]
    assert [each.index for each in surveyed(Video(frames)).pictures] == [1]


def test_a_video_is_decoded_once_and_then_not_at_all(decodes, tmp_path):
    for frames in (FRAMES, FAULTS["blank"]):
        data = video(frames)
        decodes.clear()
        assert surveyed(data, tmp_path).findings == surveyed(data, tmp_path).findings
        assert len(decodes) == 1


def test_frames_are_let_go_while_the_video_is_read(monkeypatch):
    images, alive, read = [], [], video_files.read_frames

    def watched(*given):
        for frame in read(*given):
            images.append(weakref.ref(frame.image))
            alive.append(sum(image() is not None for image in images))
            yield frame

    monkeypatch.setattr(video_files, "read_frames", watched)
    gc.disable()  # Frames in a cycle would pile up between collections.
    try:
        surveyed(video(FRAMES + [BLACK] * 30), frames=2)
    finally:
        gc.enable()
    assert len(alive) == 42
    assert max(alive) <= 4


def test_a_cut_file_could_not_be_judged(tmp_path):
    data = video(FRAMES, "webm")
    (tmp_path / "cut.webm").write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(CouldNotJudge, match=r"cut\.webm: the file is truncated"):
        screen.assert_good_image(tmp_path / "cut.webm")
