import numpy as np
import pytest
from PIL import Image

from accuracy import textures
from accuracy.outputs import jpeg
from tests.support.outputs import advice_on, check, output, why_bad, why_unjudged


def texture(kind):
    return textures.drawn(256, np.random.default_rng(0))[kind]


@pytest.mark.parametrize("kind", ["stone", "bricks", "planks", "grid"])
@pytest.mark.parametrize("save", [Image.Image.copy, lambda image: jpeg(image, 85)])
def test_a_texture_that_tiles_passes(kind, save):
    assert check(save(texture(kind)), tileable=True).checks == {"tileable": "good"}


@pytest.mark.parametrize("side", [16, 250, 770])
def test_a_joint_along_the_edge_is_no_seam_at_any_size(side):
    joints = np.arange(side) * 3 % side < max(3, side // 30)
    levels = np.where(
        joints[:, None] | joints, 220, 60 + np.random.default_rng(0).integers(9, size=(side, side))
    )
    assert check(Image.fromarray(levels.astype(np.uint8)), tileable=True)


@pytest.mark.parametrize(
    ("faded", "axes", "words"),
    [
        ((0,), ["x"], "left and right"),
        ((1,), ["y"], "top and bottom"),
        ((), ["x", "y"], "does not tile"),
    ],
)
def test_a_seam_is_named_with_its_axis_and_limit(faded, axes, words):
    image = textures.cross_faded(output(), faded)
    line = why_bad(image, tileable=True)
    assert words in line
    assert "the limit is" in line
    assert [axis for axis in "xy" if f"{axis} axis" in line] == axes
    assert [each.problem for each in advice_on(image, tileable=True)] == ["seam"]


def test_bricks_that_are_cut_through_fail_though_their_joints_are_stronger():
    wall = textures.blocks(256, np.random.default_rng(1), 4, 8, 0.5)
    assert check(wall, tileable=True)
    assert "left and right" in why_bad(wall.crop((16, 0, 208, 256)), tileable=True)


def test_a_grid_must_keep_its_spacing_unless_it_is_mirrored():
    joints = np.arange(256) % 32 < 3
    grain = np.random.default_rng(0).integers(9, size=(256, 256))
    grid = np.where(joints[:, None] | joints, 220, 60 + grain).astype(np.uint8)
    assert check(grid, tileable=True)
    assert "x axis: its 32-pixel pattern is out of step" in why_bad(grid[:, :236], tileable=True)
    assert check(np.hstack([grid[:, :236], grid[:, 235::-1]]), tileable=True)


def test_false_switches_the_check_off():
    assert check(output(), tileable=False).checks == {}


def test_a_tile_too_small_to_measure_is_not_judged():
    assert "at least 8 pixels" in why_unjudged(output(size=(64, 7)), tileable=True)
