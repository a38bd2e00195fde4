import numpy as np
import pytest
from PIL import Image

from pytest_comfyjudge.core.errors import InputError
from pytest_comfyjudge.inputs.source import Rendered, Video
from pytest_comfyjudge.inputs.splitting import split
from tests.support.files import embedded, encoded, graph, picture, pixels, png_with, refusal


def test_a_rendered_file_brings_its_name_prompt_and_origin():
    file = Rendered(encoded(picture()), "fox_00001_.png", "a fox", {"seed": 7})
    source, plain = split([file, file.data])
    assert (source.name, source.prompt, source.origin) == ("fox_00001_.png", "a fox", {"seed": 7})
    assert (source.original, source.path) == (file, None)
    assert (plain.name, plain.prompt, plain.origin) == (None, None, {})
    assert np.array_equal(pixels(file), picture())
    assert refusal(Rendered(b"", "fox.png")) == "fox.png: the file is empty"


def test_running_out_of_memory_is_a_message(monkeypatch):
    def exhausted(image):
        raise MemoryError

    data = encoded(picture())
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load_prepare", exhausted)
    assert refusal(data) == "image bytes: there is not enough memory to read it"


FRAMES = np.stack([picture(seed=seed) for seed in range(5)])


def tensor():
    import torch

    return torch.from_numpy(FRAMES).permute(0, 3, 1, 2) / 255


def refilled():
    buffer = FRAMES[0].copy()
    for frame in FRAMES:
        buffer[:] = frame
        yield buffer


@pytest.mark.parametrize(
    "frames",
    [
        lambda: FRAMES,
        lambda: FRAMES[None],
        lambda: [*map(Image.fromarray, FRAMES)],
        lambda: [*map(encoded, FRAMES)],
        lambda: (FRAMES / 255,),
        tensor,
        refilled,
    ],
    ids=["array", "batch of one", "images", "files", "node output", "tensor", "generator"],
)
def test_a_video_is_one_source(frames):
    clip = Video(frames())
    (source,) = split(clip)
    assert (source.original, source.frame_count()) == (clip, 5)
    assert np.array_equal([frame.image for frame in source.frames()], FRAMES)


def test_a_video_has_times_only_with_a_rate():
    timed, untimed = split([Video(FRAMES, fps=4), Video(FRAMES)])
    assert [frame.time for frame in timed.frames()] == [0, 0.25, 0.5, 0.75, 1]
    assert {frame.time for frame in untimed.frames()} == {None}
    for fps in (0, -1, "8", float("nan")):
        with pytest.raises(InputError, match="fps must be a number above 0"):
            Video(FRAMES, fps)


def test_a_video_of_saved_frames_has_their_prompt():
    (source,) = split(Video([Rendered(encoded(f), "a.png", "a fox", {"seed": 7}) for f in FRAMES]))
    assert (source.prompt, source.origin) == ("a fox", {"seed": 7})
    assert embedded(Video([png_with(prompt=graph())] * 2)).text == "a lion"


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        ([], "Video: the batch is empty"),
        (None, "Video: there is no image"),
        ([FRAMES[0], "gone.png"], "Video: frame 2 (gone.png): no such file"),
        ([FRAMES[0], FRAMES[1] * 1.0], "frame 2 (float64 array of shape (24, 40, 3)): the floats"),
        (np.stack([FRAMES, FRAMES]), "2 videos; pass the batch without Video"),
        (np.broadcast_to(FRAMES[0], (10_001, 24, 40, 3)), "the limit is 10,000 frames"),
    ],
)
def test_an_unusable_video_names_the_cause(frames, words):
    assert words in refusal(Video(frames))


def test_a_source_knows_the_files_that_it_came_from(tmp_path):
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path in paths:
        path.write_bytes(encoded(picture()))
    with (
        Image.open(paths[0]) as opened,
        Image.open(paths[0]) as loaded,
        paths[0].open("rb") as file,
    ):
        loaded.load()
        assert [each.location() for each in split([opened, loaded, file])] == paths[:1] * 3
    assert split(Video([picture(), *paths]))[0].locations() == paths


def test_an_opaque_alpha_channel_is_noted():
    opaque = np.dstack([picture(), np.full((24, 40), 255, np.uint8)])
    sources = split([opaque, encoded(opaque), picture()])
    assert [next(each.frames()).has_alpha for each in sources] == [True, True, False]


@pytest.mark.parametrize(("level", "background"), [(255, 48), (200, 255)])
def test_a_white_shape_is_shown_on_a_dark_background(level, background):
    shape = np.zeros((24, 40, 4), np.uint8)
    shape[8:16, 8:16] = level, level, level, 255
    assert np.unique(pixels(shape)).tolist() == sorted([level, background])
