"""Objects that change: buffers that a generator refills, and images edited in place."""

import io

import numpy as np
import pytest
from PIL import Image

from pytest_comfyjudge.inputs.splitting import split
from tests.support.files import animation, encoded, refusal

pytestmark = pytest.mark.filterwarnings("error")

LEVELS = (0, 80, 160)


def levels(images):
    frames = (frame for source in split(images) for frame in source.frames())
    return [round(frame.image.getpixel((5, 5))[0] / 40) * 40 for frame in frames]


def plain(level):
    return np.full((8, 8, 3), level, np.uint8)


def array():
    buffer = plain(0)
    for level in LEVELS:
        buffer[:] = level
        yield buffer


def tensor_in_a_tuple():
    import torch

    buffer = torch.zeros(1, 8, 8, 3)
    return ((buffer.fill_(level / 255),) for level in LEVELS)


def canvas():
    image = Image.new("RGB", (8, 8))
    for level in LEVELS:
        image.paste((level,) * 3, (0, 0, 8, 8))
        yield image


def stream():
    buffer = io.BytesIO()
    for level in LEVELS:
        buffer.seek(0)
        buffer.write(encoded(plain(level), "BMP"))
        yield buffer


def byte_array():
    buffer = bytearray()
    for level in LEVELS:
        buffer[:] = encoded(plain(level))
        yield buffer


def opened_and_closed():
    for level in LEVELS:
        with io.BytesIO(encoded(plain(level))) as file, Image.open(file) as image:
            yield image


@pytest.mark.parametrize(
    "generator", [array, tensor_in_a_tuple, canvas, stream, byte_array, opened_and_closed]
)
def test_each_item_is_seen_as_it_was_yielded(generator):
    assert levels(generator()) == list(LEVELS)


def test_nested_lists_of_numbers_are_one_refusal():
    assert "holds numbers" in refusal([plain(0).tolist()])


def test_overwritten_file_is_refused(tmp_path):
    def renders():
        for side in (8, 16):
            Image.new("RGB", (side, side)).save(tmp_path / "out.bmp")
            yield tmp_path / "out.bmp"

    assert "a later image overwrote the file" in refusal(renders())
    assert levels(tmp_path.glob("*.bmp")) == [0]


@pytest.mark.parametrize("format", ["PNG", "WEBP", "AVIF", "TIFF", "GIF"])
@pytest.mark.parametrize("on_disk", [True, False])
@pytest.mark.parametrize(("made", "edited"), [((0,), 0), (LEVELS, 0), (LEVELS, 1), (LEVELS, 2)])
def test_edited_frame_is_judged_and_kept(format, on_disk, made, edited, tmp_path):
    path = tmp_path / "moving"
    path.write_bytes(animation(format, made))
    expected = [*made[:edited], 240, *made[edited + 1 :]]
    with Image.open(path if on_disk else io.BytesIO(path.read_bytes())) as image:
        image.seek(edited)
        if image.mode == "P":
            image.putpalette([240] * 768)
        else:
            image.paste((240, 240, 240), (0, 0, 16, 12))
        assert levels(image) == expected
        assert split(image)[0].path is None
        assert (image.tell(), image.convert("RGB").getpixel((5, 5))) == (edited, (240, 240, 240))
