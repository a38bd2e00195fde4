import io
import sys

import numpy as np
import pytest
from PIL import Image

from pytest_comfyjudge.core.errors import InputError
from pytest_comfyjudge.inputs.source import Rendered
from pytest_comfyjudge.inputs.splitting import split
from tests.support.clips import pan, video
from tests.support.files import refusal

av = pytest.importorskip("av")
pytestmark = pytest.mark.filterwarnings("error")

FRAMES = pan(8, speed=8)
FRAGMENTS = {"options": {"movflags": "frag_keyframe+empty_moov"}, "tuning": {"g": "4"}}
KINDS = {
    "mp4": {},
    "fragmented mp4": FRAGMENTS,
    "mov": {"format": "mov"},
    "mkv": {"format": "matroska"},
    "webm": {"format": "webm"},
    "piped webm": {"format": "webm", "piped": True},
    "vp8": {"format": "webm", "codec": "libvpx"},
    "10 bits": {"pixels": "yuv420p10le"},
}


def read(data):
    (source,) = split(data)
    frames = list(source.frames())
    assert source.frame_count() == len(frames)
    return frames


def error(frame, image):
    return np.abs(np.asarray(frame.image, int) - np.asarray(image)).mean()


@pytest.mark.parametrize("kind", KINDS)
def test_every_frame_comes_in_order_with_its_time(kind):
    frames = read(video(FRAMES, **KINDS[kind]))
    assert [frame.time for frame in frames] == [n / 8 for n in range(8)]
    assert max(map(error, frames, FRAMES)) < 7 < error(frames[0], FRAMES[1])


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p10le"])
def test_the_quick_thumbnail_is_that_of_the_pixels(pixels):
    [frame] = read(video(pan(1, size=(650, 400)), pixels=pixels))
    slow = np.asarray(frame.image.reduce((5, 2)), int).transpose(2, 0, 1)
    assert np.abs(frame.shrunk(130, 200) - slow).mean() < 2


def test_every_form_of_a_file_gives_the_same_frames(tmp_path):
    data = video(FRAMES)
    (tmp_path / "misnamed.png").write_bytes(data)
    with (tmp_path / "misnamed.png").open("rb") as file:
        for form in (tmp_path / "misnamed.png", file, io.BytesIO(data), Rendered(data, "a.mp4")):
            assert read(form) == read(data)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_file_is_refused(kind):
    data = video(FRAMES, **KINDS[kind])
    for share in (0.02, 0.3, 0.5, 0.7, 0.9):
        assert "truncated" in refusal(data[: int(share * len(data))])


@pytest.mark.parametrize("format", ["mp4", "matroska"])
def test_a_cut_between_frames_is_refused_though_it_decodes(format, tmp_path):
    path = tmp_path / "whole"
    with (
        av.open(io.BytesIO(video(FRAMES))) as source,
        av.open(path, "w", format=format, options={"movflags": "faststart"}) as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            copy.mux(packet)
    with av.open(path) as whole:
        cut = path.read_bytes()[: [packet.pos for packet in whole.demux()][5]]
    with av.open(io.BytesIO(cut)) as short:
        assert len(list(short.decode())) == 5
    assert len(read(path)) == 8
    assert refusal(cut) == "image bytes: the file is truncated: it ends before the video does"


@pytest.mark.parametrize("format", ["mp4", "webm"])
def test_a_file_with_a_hole_is_refused(format):
    data = bytearray(video(FRAMES, format))
    with av.open(io.BytesIO(data)) as whole:
        start = [packet.pos for packet in whole.demux()][3]
    data[start - 8 : start + 40] = bytes(48)
    assert "damaged" in refusal(data)


def test_a_hole_inside_one_frame_is_refused():
    data = bytearray(video(FRAMES, "webm", tuning={"lossless": "1"}))
    data[1500:2100] = bytes(600)
    assert refusal(data).endswith("a frame is incomplete")


def test_frames_that_do_not_decode_are_not_passed_over():
    data = video(FRAMES, tuning={"g": "4", "bf": "0"})
    with av.open(io.BytesIO(data)) as whole:
        first = next(whole.demux())
    # One filler unit in place of the first key frame: valid H.264 that shows nothing.
    filler = (first.size - 4).to_bytes(4) + b"\x0c" + b"\xff" * (first.size - 6) + b"\x80"
    assert "damaged" in refusal(data[: first.pos] + filler + data[first.pos + first.size :])


def test_frames_trimmed_off_by_an_edit_list_are_not_counted():
    frames = read(video(FRAMES, first=-3))
    assert [frame.time for frame in frames] == [n / 8 for n in range(5)]
    assert error(frames[0], FRAMES[3]) < 7


@pytest.mark.parametrize("format", ["mp4", "webm"])
def test_data_after_the_video_is_no_damage(format):
    assert len(read(video(FRAMES, format) + b"a phone's own notes")) == 8


def with_sound(container, stream=None):
    sound = container.add_stream("libopus", 48_000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 96_000), np.int16), layout="mono")
    silence.sample_rate, silence.pts = 48_000, 0
    container.mux([*sound.encode(silence), *sound.encode()])


@pytest.mark.parametrize("format", ["mp4", "webm"])
def test_longer_sound_is_no_cut_and_sound_alone_is_no_video(format):
    assert len(read(video(FRAMES, format, prepare=with_sound))) == 8
    file = io.BytesIO()
    with av.open(file, "w", format=format) as container:
        with_sound(container)
    assert refusal(file).endswith("the file has no video in it")


@pytest.mark.parametrize("format", ["mp4", "matroska"])
@pytest.mark.parametrize(("degrees", "mirror"), [(90, 0), (180, 0), (270, 0), (0, 1), (90, 1)])
def test_the_picture_is_turned_upright(format, degrees, mirror):
    def turned(container, stream):
        stream.set_display_rotation(degrees, hflip=bool(mirror))

    shown = FRAMES[1].rotate(degrees, expand=True)
    shown = shown.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirror else shown
    assert error(read(video(FRAMES[:2], format, prepare=turned))[1], shown) < 7


@pytest.mark.parametrize(
    ("format", "codec", "pixels"),
    [("webm", "libvpx-vp9", "yuva420p"), ("mov", "prores_ks", "yuva444p10le")],
)
def test_alpha_is_composited_on_white(format, codec, pixels):
    half, hidden = FRAMES[0].convert("RGBA"), FRAMES[1].convert("RGBA")
    half.paste((255, 0, 0, 0), (0, 0, 48, 64))
    hidden.putalpha(0)
    shown = Image.alpha_composite(Image.new("RGBA", half.size, "white"), half).convert("RGB")
    frames = read(video([half, hidden], format, codec, pixels=pixels, tuning={"lossless": "1"}))
    assert error(frames[0], shown) < 7
    assert [frame.transparent for frame in frames] == [False, True]


@pytest.mark.parametrize("format", ["mp4", "webm"])
def test_tags_have_lower_case_keys_and_survive_bad_text(format):
    tags = {"prompt": '{"text": "猫"}', "workflow": "caf##"}
    data = video(FRAMES[:2], format, tags=tags, options={"movflags": "use_metadata_tags"})
    metadata = split(data.replace(b"caf##", b"caf\xe9!"))[0].metadata()
    assert metadata.texts["prompt"] == tags["prompt"]
    assert metadata.texts["workflow"] == "caf\ufffd!"
    assert (metadata.size, metadata.animated) == ((96, 64), True)


def test_a_playlist_is_not_followed(tmp_path):
    (tmp_path / "other.mp4").write_bytes(video(FRAMES))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    assert "not an image" in refusal(tmp_path / "list.mp4")


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [("MAX_VIDEO_FRAMES", 7, "the limit is 7 frames"), ("MAX_PIXELS", 6000, "96x64 is too large")],
)
def test_limits_are_checked_without_decoding(limit, value, words, monkeypatch):
    (source,) = split(video(FRAMES, "webm"))
    monkeypatch.setattr(f"pytest_comfyjudge.inputs.limits.{limit}", value)
    with pytest.raises(InputError, match=words):
        source.frame_count()


def test_without_the_extra_the_remedy_is_given(monkeypatch):
    data = video(FRAMES[:2])
    monkeypatch.setitem(sys.modules, "av", None)
    assert refusal(data).endswith("pip install 'pytest-comfyjudge[video]'")


@pytest.mark.parametrize("name", ["save_video.mp4", "save_webm.webm"])
def test_clips_that_comfyui_saved(data, name):
    path = data / "comfyui-server" / name
    frames = read(path)
    assert (len(frames), frames[-1].time, frames[0].image.size) == (33, 2.0, (320, 320))
    assert "class_type" in split(path)[0].metadata().texts["prompt"]
    assert "truncated" in refusal(path.read_bytes()[:60_000])
