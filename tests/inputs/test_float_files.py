import json

import numpy as np
import OpenImageIO as oiio
import pytest

from pytest_comfyjudge import judge_image
from pytest_comfyjudge.inputs.splitting import split
from tests.support.files import embedded, graph, only_frame, picture, pixels, refusal

SRGB = picture().astype(np.float32) / 255
REC_2020 = (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, 0.3127, 0.3290)


def linear(values):
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


@pytest.fixture
def saved(tmp_path):
    def save(suffix, *pages, depth="float", names=None, tile=0, **attributes):
        path = str(tmp_path / f"a.{suffix}")
        file = oiio.ImageOutput.create(path)
        for number, values in enumerate(pages):
            height, width, channels = values.shape
            spec = oiio.ImageSpec(width, height, channels, depth)
            spec.channelnames = names or spec.channelnames
            spec.tile_width = spec.tile_height = tile
            for name, value in attributes.items():
                spec.attribute(name, *(["float[8]"] * (name == "chromaticities")), value)
            assert file.open(path, spec, "AppendSubimage" if number else "Create")
            assert file.write_image(np.ascontiguousarray(values, np.float32))
        file.close()
        return (tmp_path / f"a.{suffix}").read_bytes()

    return save


@pytest.mark.parametrize(
    "options",
    [{}, {"depth": "half"}, {"compression": "piz"}, {"compression": "none"}, {"tile": 16}],
)
def test_an_exr_is_linear_light(saved, options):
    assert np.array_equal(pixels(saved("exr", linear(SRGB), **options)), picture())


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "lzw"}, {"tile": 16}, {"planarconfig": "separate"}, {"tiff:bigtiff": 1}],
)
def test_a_float_tiff_is_srgb(saved, options):
    assert np.array_equal(pixels(saved("tif", SRGB, **options)), picture())


def test_grey_and_layered_files(saved):
    grey = saved("exr", linear(SRGB[..., :1]), names=["Y"])
    assert np.array_equal(pixels(grey), picture()[..., [0, 0, 0]])
    names = ["View.Combined.R", "View.Combined.G", "View.Combined.B", "View.Depth.Z"]
    layered = saved("exr", np.dstack([linear(SRGB), 50 * SRGB[..., 0]]), names=names)
    assert np.array_equal(pixels(layered), picture())
    assert "no RGB or grey picture, only U, V" in refusal(
        saved("exr", SRGB[..., :2], names=[*"UV"])
    )


def test_other_primaries_are_converted(saved):
    red = np.tile([0.6274, 0.0691, 0.0164], (4, 6, 1))  # sRGB's red, in Rec. 2020.
    assert pixels(saved("exr", red, chromaticities=REC_2020))[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize("premultiplied", [True, False])
def test_alpha_is_kept_in_either_convention(saved, premultiplied):
    alpha = np.full((24, 40, 1), 0.4)
    colour = linear(SRGB) * (alpha if premultiplied else 1)
    rgba = np.asarray(only_frame(saved("exr", np.dstack([colour, alpha]))).rgba)
    assert np.array_equal(rgba, np.dstack([picture(), np.full((24, 40), 102)]))


@pytest.mark.parametrize("suffix", ["exr", "tif"])
def test_highlights_are_clipped_and_nan_is_a_bad_image(saved, suffix):
    values = SRGB.copy()
    values[0] = 40
    assert (pixels(saved(suffix, values))[0] == 255).all()
    values[1], values[2] = np.nan, np.inf
    assert only_frame(saved(suffix, values)).nonfinite == pytest.approx(2 / 24)
    assert judge_image(saved(suffix, values), panel="screen")["verdict"] == "bad"


def test_a_tiff_on_another_scale_is_refused(saved):
    assert "range 0..255" in refusal(saved("tif", 255 * SRGB))
    assert "range -1..1" in refusal(saved("tif", 2 * SRGB - 1))


def test_a_tiffs_pages_are_a_clip_and_are_turned_upright(saved):
    (source,) = split(saved("tif", SRGB, SRGB, SRGB, Orientation=6))
    assert source.frame_count() == 3
    assert [frame.image.size for frame in source.frames()] == [(24, 40)] * 3


def test_comfyuis_graph_is_read_from_an_exr(saved):
    assert embedded(saved("exr", SRGB, prompt=json.dumps(graph()))).text == "a lion"


@pytest.mark.parametrize("suffix", ["exr", "tif"])
@pytest.mark.parametrize("share", [0.001, 0.01, 0.5, 0.98])
def test_a_cut_file_is_refused_quietly(saved, suffix, share, capfd):
    data = saved(suffix, SRGB)
    assert "truncated" in refusal(data[: round(share * len(data))])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", ["exr", "tif"])
def test_the_size_limit_holds_before_any_pixel_is_read(saved, suffix, monkeypatch):
    monkeypatch.setattr("pytest_comfyjudge.inputs.limits.MAX_PIXELS", 900)
    monkeypatch.delattr("pytest_comfyjudge.inputs.float_files._values")
    assert "40x24 is too large" in refusal(saved(suffix, SRGB))


def test_layers_count_towards_the_size_limit(saved, monkeypatch):
    monkeypatch.setattr("pytest_comfyjudge.inputs.float_files.MAX_PIXELS", 1000)
    assert "6 channels are too many" in refusal(saved("exr", np.dstack([SRGB, SRGB])))


def test_the_shared_files_are_good(data):
    exr, tiff = (data / "unnamed" / name for name in ("float.exr", "float.tiff"))
    assert np.abs(pixels(exr).astype(int) - pixels(tiff)).max() <= 1
    assert judge_image(exr, panel="screen")["verdict"] == "good"
    assert judge_image(tiff, panel="screen")["verdict"] == "good"
