import io
import os
import struct
import warnings
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageFile, ImageOps, ImageSequence

from pytest_comfyjudge.core.errors import InputError
from pytest_comfyjudge.inputs.errors import no_warnings
from pytest_comfyjudge.inputs.png import SIGNATURE
from pytest_comfyjudge.inputs.splitting import find_images, split
from pytest_comfyjudge.metadata.embedded import embedded_prompt
from tests.support.files import (
    animation,
    chunk,
    embedded,
    encoded,
    only_frame,
    picture,
    pixels,
    png_with,
    refusal,
)

pytestmark = pytest.mark.filterwarnings("error")

FORMATS = ["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "GIF", "BMP"]
ANIMATED = ["PNG", "WEBP", "AVIF", "TIFF", "GIF"]


def levels(source):
    return [round(frame.image.getpixel((5, 5))[0] / 80) * 80 for frame in source.frames()]


@pytest.mark.parametrize("format", FORMATS)
def test_every_form_of_a_file_gives_the_same_pixels(format, tmp_path):
    data = encoded(picture(), format)
    path = tmp_path / "wrong suffix é.png"
    path.write_bytes(data)
    with Image.open(path) as loaded, Image.open(path) as lazy, path.open("rb") as file:
        expected = np.asarray(loaded.convert("RGB"))
        with Image.open(path) as closed:
            pass
        for form in (path, str(path), data, memoryview(data), file, loaded, lazy, closed):
            frame = only_frame(form)
            assert np.array_equal(frame.image, expected)
            assert (frame.image.mode, frame.image.info, frame.image.format) == ("RGB", {}, None)


def test_path_is_set_only_for_the_files_own_pixels(tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(encoded(picture()))
    with Image.open(path) as image:
        assert split(image)[0].path == path
        image.paste("red", (0, 0, 40, 24))
        (edited,) = split(image)
        assert (edited.name, edited.path, edited.original) == (str(path), None, image)
        frame = next(edited.frames())
        image.paste("blue", (0, 0, 40, 24))
        assert frame.image.getcolors() == [(960, (255, 0, 0))]
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        archive.write(path, "a.png")
        with archive.open("a.png") as member:
            assert (split(member)[0].name, split(member)[0].path) == ("a.png", None)


def test_file_object_keeps_its_position_under_threads():
    buffer = io.BytesIO(encoded(picture()))
    end = buffer.seek(0, io.SEEK_END)
    with ThreadPoolExecutor(4) as pool:
        frames = list(pool.map(lambda source: next(source.frames()), split([buffer] * 40)))
    assert all(np.array_equal(frame.image, picture()) for frame in frames)
    assert buffer.tell() == end


def test_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, png_with(parameters="a lion"))
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        (source,) = split(pipe)
        assert source.frame_count() == len(list(source.frames())) == 1
        assert embedded_prompt(source).text == "a lion"


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bit_grey(format):
    grey = picture()[..., 0]
    assert np.array_equal(pixels(encoded(grey.astype(np.uint16) * 257, format)), pixels(grey))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGBA", "RGBX", "CMYK", "HSV", "I"])
def test_modes(mode):
    board = np.indices((8, 8)).sum(0) % 2 * 255
    image = Image.fromarray(board.astype(np.uint8)).convert("RGB").convert(mode)
    assert np.array_equal(pixels(image), np.dstack([board] * 3))


def test_alpha_is_composited_on_white():
    frame = only_frame(encoded(Image.new("RGBA", (4, 4), (0, 0, 255, 51))))
    assert (frame.image.getpixel((0, 0)), frame.transparent) == ((204, 204, 255), False)


def test_the_picture_before_compositing_is_kept_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    frame = only_frame(encoded(picture(channels=4), exif=exif))
    assert np.array_equal(frame.rgba, np.rot90(picture(channels=4), -1))
    assert only_frame(encoded(Image.new("RGBA", (4, 4), "red"))).rgba is None


@pytest.mark.parametrize(
    ("mode", "colour", "key"),
    [
        ("RGBA", (9, 9, 9, 0), None),
        ("LA", (9, 0), None),
        ("P", 0, b"\0"),
        ("L", 9, 9),
        ("I;16", 900, 900),
        ("RGB", (9, 9, 9), (9, 9, 9)),
    ],
)
def test_fully_transparent(mode, colour, key):
    options = {} if key is None else {"transparency": key}
    frame = only_frame(encoded(Image.new(mode, (4, 4), colour), **options))
    assert frame.transparent
    assert frame.image.getcolors() == [(16, (255, 255, 255))]


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(picture(), format, exif=exif)
    loaded = Image.open(io.BytesIO(data))
    upright = ImageOps.exif_transpose(loaded)
    assert upright.size == ((24, 40) if orientation > 4 else (40, 24))
    for form in (data, loaded, upright):
        assert np.array_equal(pixels(form), upright)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP"])
def test_damaged_exif_is_ignored(format):
    data = encoded(picture(), format, exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0\x12\x01\x03")
    assert pixels(data).shape == (24, 40, 3)


def test_warnings_are_silenced_only_in_the_thread_and_block_that_decode():
    with ThreadPoolExecutor(1) as pool, no_warnings():
        warnings.warn("ours", stacklevel=1)
        theirs = pool.submit(warnings.warn, "theirs")
        assert isinstance(theirs.exception(), UserWarning)
    with pytest.raises(UserWarning):
        warnings.warn("afterwards", stacklevel=1)


@pytest.mark.parametrize("format", ANIMATED)
def test_long_animation_in_memory_is_read_in_several_runs(format, monkeypatch):
    monkeypatch.setattr("pytest_comfyjudge.inputs.pillow_source._BORROWED_PIXELS", 16 * 12)
    image = Image.open(io.BytesIO(animation(format, [0, 80, 160, 240, 80])))
    image.seek(1)
    image.load()
    assert (levels(*split(image)), image.tell()) == ([0, 80, 160, 240, 80], 1)


def test_profiles():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # The same profile with its red and blue primaries exchanged.
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    converted = pixels(encoded(picture(), icc_profile=swapped))
    assert np.abs(converted.astype(int) - picture()[..., ::-1]).max() <= 1
    for harmless in (srgb, b"not a profile"):
        assert np.array_equal(pixels(encoded(picture(), icc_profile=harmless)), picture())


@pytest.mark.parametrize("format", ANIMATED)
def test_animation(format):
    (source,) = split(animation(format))
    assert source.frame_count() == 4
    frames = list(source.frames())
    assert [round(f.image.getpixel((5, 5))[0] / 80) for f in frames] == [0, 1, 2, 3]


@pytest.mark.parametrize("format", ANIMATED)
@pytest.mark.parametrize("on_disk", [True, False])
def test_pil_animation_stays_on_its_frame(format, on_disk, tmp_path):
    path = tmp_path / "moving"
    path.write_bytes(animation(format))
    with Image.open(path if on_disk else io.BytesIO(path.read_bytes())) as image:
        image.seek(2)
        before = image.tobytes()
        (source,) = split(image)
        assert [image.tell() for _ in source.frames()] == [2] * 4
        assert levels(source) == [0, 80, 160, 240]
        assert image.tobytes() == before
        assert levels(*split(ImageSequence.Iterator(image))) == [0, 80, 160, 240]


def test_frames_that_no_viewer_shows_are_left_out():
    assert levels(*split(animation("PNG", default_image=True))) == [80, 160, 240]
    assert levels(*split(animation("MPO"))) == [0]
    assert levels(*split(Image.open(io.BytesIO(animation("MPO"))))) == [0]


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize(
    "data",
    [encoded(picture(), format) for format in FORMATS]
    + [animation(format) for format in ("PNG", "WEBP", "AVIF", "GIF")]
    + [encoded(picture(), "JPEG", progressive=True), encoded(picture(), "TIFF", compression="lzw")],
    ids=lambda data: repr(data[:12]),
)
def test_cut_file_is_refused(data, lenient, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    for length in range(20, len(data) - 12, len(data) // 23):
        assert "truncated" in refusal(data[:length]), length


def test_cut_tiff_gives_no_warning(recwarn):
    data = animation("TIFF", compression="lzw")
    for length in range(8, len(data) - 40):
        assert "truncated" in refusal(data[:length]), length
    assert not recwarn


def test_compressed_tiff_pages_from_disk(tmp_path):
    (tmp_path / "a.tif").write_bytes(animation("TIFF", compression="lzw"))
    assert levels(*split(tmp_path / "a.tif")) == [0, 80, 160, 240]


def test_png_with_too_little_or_damaged_pixel_data(monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    whole = encoded(picture())
    short = whole[:33] + chunk(b"IDAT", whole[41:1000]) + chunk(b"IEND")
    assert "truncated" in refusal(short)
    assert "damaged" in refusal(whole[:45] + bytes(9) + whole[54:])


SAMPLES = [encoded(picture(8, 8), format) for format in FORMATS] + [animation("PNG")]


@given(st.sampled_from(SAMPLES), st.integers(0, 10**6), st.binary(min_size=1, max_size=3))
def test_damage_gives_pixels_or_an_input_error(data, position, junk):
    position %= len(data)
    (source,) = split(data[:position] + junk + data[position + len(junk) :])
    try:
        outcome = {frame.image.mode for frame in source.frames()}
    except InputError as error:
        outcome = {str(error).partition(":")[0]}
    assert outcome in ({"RGB"}, {"image bytes"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "the file is empty"),
        (b"hello", "not an image"),
        (b"<html>502</html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"RIFF\0\0\0\0AVI LIST", "a video in another container"),
        (b'<?xml version="1.0"?>\n<svg/>', "SVG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "not an image"),
    ],
)
def test_bad_file_is_named(content, cause, tmp_path):
    path = tmp_path / "lion.png"
    if content is not None:
        path.write_bytes(content)
    assert refusal(path).startswith(f"{path}: ")
    assert cause in refusal(path)


def test_other_things_that_are_not_files(tmp_path):
    closed = Image.new("RGB", (4, 4))
    closed.close()
    assert "folder" in refusal(tmp_path)
    assert "path is empty" in refusal("")
    assert "URL" in refusal("data:image/png;base64," + "A" * 5000)
    assert refusal("two\nlines\0.png").startswith(r"'two\nlines\x00.png': ")
    assert '"rb"' in refusal(io.StringIO("text"))
    assert "closed" in refusal(closed)


def blank_png(width, height, rows=b"", extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    return SIGNATURE + header + extra + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND")


def test_size_limit_is_checked_from_the_header():
    assert split(blank_png(15_000, 10_000))[0].frame_count() == 1
    for data in (
        blank_png(15_000, 10_001),
        blank_png(60_000, 60_000),
        b"GIF89a\xff\xff\xff\xff" + encoded(picture(), "GIF")[10:],
    ):
        with pytest.raises(InputError, match="limit is 150 megapixels"):
            split(data)[0].frame_count()


@pytest.mark.parametrize("format", FORMATS)
def test_no_warning_where_pillow_would_give_one(format, monkeypatch):
    data = encoded(picture(), format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 24 * 40 - 1)
    assert pixels(data).shape == (24, 40, 3)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "GIF"])
def test_frame_limit(format):
    assert split(animation(format, [0, 255] * 1000))[0].frame_count() == 2000
    with pytest.raises(InputError, match="limit is 2,000 frames"):
        split(animation(format, [0, 255] * 1000 + [0]))[0].frame_count()


def test_large_compressed_text_does_not_block_the_picture():
    data = png_with(compress=True, workflow="x" * 3_000_000, parameters="a lion")
    assert pixels(data).shape == (16, 16, 3)
    assert embedded(data).text == "a lion"


def test_find_images(tmp_path):
    folder = tmp_path / ".output"
    wanted = [folder / name for name in ("a.PNG", "b.png/c.jpeg", "d.webp")]
    for path in [*wanted, folder / "._a.PNG", folder / ".cache/e.png", folder / "a.txt"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert find_images(folder) == wanted
    with pytest.raises(InputError, match="gone: the folder cannot be read"):
        find_images(tmp_path / "gone")


def test_odd_files(data):
    folder = data / "odd-files"
    clean = pixels(folder / "clean.png").astype(int)
    for name in ("cmyk.jpg", "exif_rotated.jpg", "large_compressed_workflow.png"):
        assert np.abs(pixels(folder / name) - clean).mean() < 2
    grey = np.asarray(only_frame(folder / "clean.png").image.convert("L"), int)
    assert np.abs(pixels(folder / "grey16.png")[..., 0] - grey).max() <= 1
    assert only_frame(folder / "fully_transparent.png").transparent
    assert levels(*split(folder / "goes_black.webp"))[-1] == 0
    assert "truncated.png: the file is truncated" in refusal(folder / "truncated.png")


@pytest.mark.parametrize("format", ["PNG", "GIF"])
def test_no_size_warning_between_frames(format, monkeypatch):
    data = animation(format, disposal=1)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 16 * 12 - 1)
    assert levels(*split(data)) == [0, 80, 160, 240]


def test_damaged_tiff_tags_give_no_warning(recwarn):
    data = encoded(
        picture(8, 8), "TIFF", dpi=(72, 72), tiffinfo={0x0112: 1, 0x8769: {0x9286: b"x"}}
    )
    for position in range(8, len(data) - 8 * 8 * 3):
        for junk in (b"\2", b"\xff"):
            with suppress(InputError):
                pixels(data[:position] + junk + data[position + 1 :])
    assert not recwarn.list


def test_big_tiff():
    assert np.array_equal(pixels(encoded(picture(), "TIFF", big_tiff=True)), picture())


@pytest.mark.parametrize("counts", [[0], [2, 2]])
def test_apng_with_an_impossible_frame_count(counts):
    controls = b"".join(chunk(b"acTL", struct.pack(">II", count, 0)) for count in counts)
    assert "frame count" in refusal(blank_png(8, 1, bytes(2), controls))


def test_an_animated_avif_with_the_brand_of_a_still_has_all_its_frames():
    frames, file = [Image.new("RGB", (16, 16), c) for c in ("red", "blue", "green")], io.BytesIO()
    frames[0].save(file, "AVIF", save_all=True, append_images=frames[1:])
    data = file.getvalue()
    assert data[8:12] == b"avis"
    assert len(list(split(data[:8] + b"avif" + data[12:])[0].frames())) == 3
