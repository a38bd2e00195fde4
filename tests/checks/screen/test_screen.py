import gc
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from pytest_comfyjudge import Panel
from pytest_comfyjudge.checks.screen.screen import Screen
from pytest_comfyjudge.core.findings import FINDINGS, Finding
from pytest_comfyjudge.inputs.pixels import Frame
from pytest_comfyjudge.inputs.splitting import split
from tests.support import renders
from tests.support.renders import field, screened, to_image

pytestmark = pytest.mark.filterwarnings("error")

SIZE = (320, 256)
QUICK_SIZES = ((256, 256), (333, 280), (512, 288))
BLACK = Image.new("RGB", SIZE)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scene(seed=0):
    return renders.scene(np.random.default_rng(seed), SIZE)


def names(*frames):
    return [finding.name for finding in screened(*frames)]


def is_broken(image):
    return any(finding.hard for finding in screened(image))


def screened_file(path):
    return screened(*split(path)[0].frames())


@pytest.mark.parametrize("maker", renders.BROKEN)
def test_broken_renders_get_one_hard_finding(maker):
    for seed in range(12):
        findings = screened(renders.broken(maker, seed, QUICK_SIZES))
        assert [finding.hard for finding in findings] == [True], seed


@pytest.mark.parametrize("maker", renders.GOOD)
def test_good_pictures_that_look_broken_pass(maker):
    assert [seed for seed in range(6) if is_broken(renders.good(maker, seed, QUICK_SIZES))] == []


@pytest.mark.parametrize(
    ("colour", "words"),
    [("black", "black"), ("white", "white"), ("#12c0fe", "one colour (#12c0fe)")],
)
def test_blank_names_its_colour(colour, words):
    findings = screened(Image.new("RGB", SIZE, colour))
    assert findings == [Finding("blank", f"the image is entirely {words}")]


def test_blank_survives_the_ripple_of_lossy_webp(rng):
    for colour in rng.integers(0, 256, (30, 3)).tolist():
        image = Image.new("RGB", SIZE, tuple(colour))
        assert names(renders.saved(image, "WEBP", 80)) == ["blank"], colour


def test_faint_grain_is_flat_and_strong_grain_is_noise(rng):
    grain = field(rng, SIZE)
    [flat] = screened(to_image(128 + 3 * grain))
    assert flat.message == "the image is nearly flat: one colour (#808080) with only faint grain"
    assert names(to_image(128 + 8 * grain)) == ["noise"]


def test_a_stuck_pixel_is_no_picture_but_a_dot_is():
    image = Image.new("RGB", (512, 512))
    image.putpixel((9, 9), (40, 40, 40))
    assert names(image) == ["flat"]
    image.putpixel((9, 9), (255, 255, 255))
    assert names(image) == ["flat"]
    ImageDraw.Draw(image).rectangle((9, 9, 10, 10), "white")
    assert names(image) == []


def test_many_dim_stars_are_not_grain(rng):
    assert names(to_image(28 * (rng.random((256, 256)) < 0.02))) == []


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("resample", [Image.Resampling.NEAREST, *renders.SMOOTH])
@pytest.mark.parametrize("grain", [0, 20])
def test_eight_pixel_blotches_are_noise(rng, channels, resample, grain):
    values = 128 + 40 * field(rng, SIZE, 8, channels, resample) + grain * field(rng, SIZE)
    assert names(to_image(values)) == ["noise"]


@pytest.mark.parametrize("side", range(4, 17))
@pytest.mark.parametrize(("tones", "channels"), [(256, 3), (256, 1), (2, 3), (2, 1)])
def test_blocks_of_4_to_16_pixels_are_noise(rng, side, tones, channels):
    cells = rng.integers(0, tones, (SIZE[1] // side, SIZE[0] // side, channels)) * 255 / (tones - 1)
    image = to_image(cells).resize(SIZE, Image.Resampling.NEAREST)
    assert names(image) == names(renders.saved(image, "JPEG", 80)) == ["noise"]


@pytest.mark.parametrize("cell", [4, 8, 16])
def test_a_qr_code_with_no_margin_is_not_noise(rng, cell):
    modules = rng.integers(0, 2, (25, 25))
    modules[:7, :7] = modules[:7, -7:] = modules[-7:, :7] = renders.QR_FINDER
    for tones in (modules, 1 - modules):
        assert not is_broken(to_image(255 * tones.repeat(cell, 0).repeat(cell, 1)))


def test_a_picture_under_heavy_noise_is_not_noise(rng):
    found = screened(to_image(np.asarray(scene()) + 60 * field(rng, SIZE, 1, 3)))
    assert not any("no picture" in finding.message for finding in found)


@pytest.mark.parametrize("side", [16, 32, 64, 128])
def test_a_tiny_picture_is_not_noise(side):
    assert [seed for seed in range(10) if is_broken(scene(seed).resize((side, side)))] == []


@pytest.mark.parametrize(
    ("share", "words"),
    [(1, "100%"), (0.125, "12.5%"), (1e-7, "under 0.1%"), (0.99999, "over 99.9%")],
)
def test_nan_gives_its_share_and_is_not_also_blank(share, words):
    findings = screened(Frame(BLACK, nonfinite=share))
    assert findings == [Finding("nan", f"the image has NaN or Inf in {words} of its values")]


def test_transparent_is_not_also_blank():
    findings = screened(Frame(Image.new("RGB", SIZE, "white"), transparent=True))
    assert findings == [Finding("transparent", "the image is fully transparent")]


@pytest.mark.parametrize("name", renders.ARTIFACTS)
def test_an_artifact_is_found_by_name(name):
    for seed in range(5):
        assert names(scene(seed)) == []
        assert name in names(renders.ARTIFACTS[name](np.random.default_rng(seed), scene(seed)))


def spoilt(name):
    rng = np.random.default_rng(0)
    if name == "collapsed":
        return renders.collapsed(rng, SIZE)
    if name == "dead":
        return renders.with_tiles(scene(), [[0, 0], [0, 1]], "grey")
    return renders.ARTIFACTS[name](rng, scene())


@pytest.mark.parametrize(
    ("name", "problem", "wish"),
    [
        ("collapsed", "collapsed", "a colour field painting"),
        ("dead", "dead", "a cat beside a blank panel"),
        ("seams", "seams", "a patchwork landscape"),
        ("noise", "noise", "a screen full of TV static"),
        ("noisy", "noisy", "a cat, film grain"),
        ("blur", "unfinished", "an out of focus street"),
        ("grid", "grid", "a cat on a CRT"),
    ],
)
def test_a_fault_blocks_with_its_advice_unless_it_was_asked_for(name, problem, wish):
    judge, image = Panel(panel="screen"), spoilt(name)
    verdict = judge(image, "a cat, no film grain")
    assert not verdict
    assert verdict.advice[0].problem == problem
    assert verdict.advice[0].evidence == verdict.summary
    assert judge(image, "a cat", allow=name)
    assert judge(image, wish)
    assert not judge(image, wish, forbid=name)


def test_no_prompt_excuses_an_empty_picture(rng):
    assert not Panel(panel="screen")(renders.uniform_noise(rng, SIZE), "TV static")


def test_every_finding_has_advice_and_black_blames_the_vae(rng):
    assert all(Finding(name, "").advice.suggestion for name in FINDINGS)
    for frame in (BLACK, Frame(BLACK, nonfinite=1), renders.with_black_quarter(rng, scene())):
        [finding] = screened(frame)
        assert finding.advice.problem == "black"
        assert "VAE" in finding.advice.suggestion
    assert screened(Image.new("RGB", SIZE, "white"))[0].advice.problem == "blank"


def test_a_slight_case_is_only_reported_unless_forbidden():
    judge, vivid = Panel(panel="screen"), scene().point(lambda level: 3 * level - 330)
    verdict = judge(vivid)
    assert verdict
    assert "burnt colour" in verdict.reasons[0]
    assert not judge(vivid, forbid="burnt")


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ((240, 0, 320, 256), "at the right"),
        ((0, 128, 160, 256), "at the bottom left"),
        ((80, 64, 240, 192), "in the middle"),
    ],
)
@pytest.mark.parametrize(("cell", "channels"), [(1, 3), (1, 1), (4, 3)])
def test_a_part_that_is_noise_is_placed(rng, box, words, cell, channels):
    image = scene()
    image.paste(to_image(128 + 50 * field(rng, SIZE, cell, channels)).crop(box), box)
    [finding] = screened(image)
    assert finding.message == f"the image is random noise {words}, in about 25% of it"


@pytest.mark.parametrize("maker", [renders.sand, renders.gravel, renders.short_fur, renders.fabric])
def test_a_textured_ground_is_not_noise(rng, maker):
    image = scene()
    image.paste(maker(rng, (320, 100)), (0, 156))
    assert names(image) == []


def test_seams_are_placed_also_off_the_grid(rng):
    for x, y in ((160, 128), (201, 97)):
        values = np.asarray(scene().filter(ImageFilter.BoxBlur(1))) + 10 * field(rng, SIZE, 14)
        values[:, x:] += 20
        values[y:] -= 20
        [finding] = screened(to_image(values))
        assert finding.message.endswith(f"seams: its colour steps near x = {x} and y = {y}")


def test_layouts_and_patterns_are_deliberate(rng):
    y, x = np.indices((256, 320))
    lines = (x % 16 == 0) | (y % 16 == 0)
    cutout = scene().convert("RGBA")
    cutout.paste((0, 0, 0, 0), (200, 0, 320, 128))
    insets = BLACK.copy()
    insets.paste(scene().resize((320, 150)))
    insets.paste(scene(1).resize((200, 80)), (60, 162))
    square, card = scene(), scene()
    square.paste("#d72828", (160, 0, 320, 128))
    card.paste("white", (80, 64, 240, 192))
    images = [
        renders.with_tiles(scene(), np.add.outer(*[[0, 0, 1, 0, 0]] * 2), "white"),
        square,
        card,
        *(renders.collage(rng, [scene(seed) for seed in range(9)]) for _ in range(6)),
        to_image(255 * ((x // 8 + y // 8) % 2)),
        to_image(250 - 30 * lines),
        to_image(np.asarray(scene()) * ~lines[..., None]),
        to_image(np.asarray(scene()) + 20 * (x >= 160)[..., None]),
        insets,
        next(split(cutout)[0].frames()),
    ]
    assert [index for index, image in enumerate(images) if is_broken(image)] == []


def test_bright_backdrops_flat_fills_and_plain_grain_are_no_faults(rng):
    product = to_image(np.array([255, 212, 0]) + 2 * field(rng, SIZE, 2))
    product.paste(scene().resize((70, 60)), (120, 110))
    flag = Image.new("RGB", SIZE, "cyan")
    ImageDraw.Draw(flag).polygon([(0, 0), (200, 128), (0, 256)], "red")
    grainy = (to_image(np.asarray(scene()) + n * field(rng, SIZE, 1, 3)) for n in (3, 6, 12))
    assert [is_broken(image) for image in (product, flag, *grainy)] == [False] * 5


@pytest.mark.parametrize("period", [2, 4, 8, 16])
def test_grid_gives_its_period(period):
    y, x = np.indices(SIZE[::-1]) * 2 * np.pi / period
    [finding] = screened(to_image(np.asarray(scene()) + 4 * (np.cos(x) + np.cos(y))[..., None]))
    assert finding.message == f"the image has a grid pattern that repeats every {period} pixels"


def test_dead_gives_its_share_and_colour():
    image = scene()
    image.paste("black", (0, 192, 320, 256))
    [finding] = screened(image)
    assert finding.message.endswith("at the bottom: 25% of it is a rectangle of #000000")


@pytest.mark.parametrize(
    "layout",
    ["o# ##", "#o ##", "## o#", "## #o", "#o o#", "o## ### ###", "#o# #o# ###", "o#o ### o#o",
     "#o#o o#o# #o#o o#o#", "#### #o## #### ####", "o # o # o", "oooo o#oo oooo ooo#"],
)  # fmt: skip
def test_dead_tiles_in_any_arrangement(layout):
    dead = np.array([[tile == "#" for tile in row] for row in layout.split()])
    image = renders.with_tiles(scene(), dead, "grey")
    [finding] = screened(image)
    share, words = finding.message.split(": ")[1].split("% ")
    assert (finding.name, words) == ("dead", "of it is rectangles of #808080")
    assert int(share) == pytest.approx(100 * dead.mean(), abs=1)
    assert "dead" in names(renders.saved(renders.with_tiles(scene(), dead), "JPEG", 80))


def test_an_uneven_l_shape_and_a_tile_under_a_plain_sky_are_dead():
    corner, landscape = BLACK.copy(), scene()
    corner.paste(scene().crop((0, 0, 187, 101)))
    ImageDraw.Draw(landscape).ellipse((-100, -120, 420, 120), "white")
    landscape.paste("black", (200, 170, 320, 256))
    assert names(corner) == names(landscape) == ["dead"]


def test_borders_backdrops_and_gutters_are_not_dead():
    cutout, sheet, bar, lettered = BLACK.copy(), scene(), BLACK.copy(), scene()
    cutout.paste(
        scene(), mask=Image.radial_gradient("L").resize(SIZE).point(lambda v: v < 150 and 255)
    )
    sheet.paste("white", (157, 0, 163, 256))
    sheet.paste("white", (0, 125, 320, 131))
    bar.paste("teal", (0, 0, 100, 256))
    lettered.paste("black", (0, 226, 320, 256))
    lettered.paste("white", (0, 230, 12, 252))
    borders = [ImageOps.expand(scene(), sides) for sides in (40, (160, 0), (0, 30, 0, 45))]
    assert [names(image) for image in (cutout, sheet, bar, lettered, *borders)] == [[]] * 7


def test_plain_grounds_get_no_advice(rng):
    makers = (renders.small_logo, renders.thin_line, renders.pose_map, renders.gradient)
    letterbox = ImageOps.expand(scene(), (0, 60))
    for image in (letterbox, *(maker(rng, SIZE) for maker in makers)):
        assert names(image) == []


@pytest.mark.parametrize(
    ("black", "message"),
    [
        ([3], "frame 4 of 4 (the last) is entirely black"),
        ([0], "frame 1 of 4 is entirely black"),
        ([0, 2], "frame 1 of 4 is entirely black; 2 frames are affected, up to frame 3 of 4"),
        (
            [0, 1, 2, 3],
            "frame 1 of 4 is entirely black; 4 frames are affected, up to frame 4 of 4 (the last)",
        ),
    ],
)
def test_an_animation_names_its_frames(black, message):
    frames = [BLACK if index in black else scene(index) for index in range(4)]
    assert screened(*frames) == [Finding("blank", message, black[0])]


def test_the_gravest_finding_comes_first(rng):
    frames = (renders.with_blur(rng, scene()), renders.pixel_noise(rng, SIZE), BLACK)
    assert [(f.name, f.frame) for f in screened(*frames)] == [
        ("blank", 2),
        ("noise", 1),
        ("blur", 0),
    ]


def test_frames_are_neither_kept_nor_changed():
    image, screen = scene(), Screen(2)
    screen.look(Frame(image))
    assert image == scene()
    reference = weakref.ref(image)
    del image
    gc.collect()
    assert reference() is None


SIDES = st.integers(1, 140) | st.sampled_from([1, 2, 3, 1025, 2000])


@settings(max_examples=50)
@given(st.tuples(SIDES, SIDES).filter(lambda size: min(size) < 1000), st.integers(0, 99))
def test_any_size_is_screened(size, seed):
    rng = np.random.default_rng(seed)
    assert names(renders.blank(rng, size)) == ["blank"]
    for maker in (renders.pixel_noise, renders.smooth_blotches, renders.faint_grain):
        screened(maker(rng, size), maker(rng, size))
    static = to_image(rng.integers(0, 256, (*size[::-1], 3)))
    if min(size) >= 32:
        assert names(static) == ["noise"]
    elif size[0] * size[1] < 32 * 32:
        assert "noise" not in names(static)


def test_real_outputs_are_neither_broken_nor_dead(data):
    paths = [path for path in (data / "comfyui").iterdir() if path.suffix in (".png", ".webp")]
    assert paths
    found = [(path.name, finding) for path in paths for finding in screened_file(path)]
    assert [(name, f) for name, f in found if f.hard or f.name == "dead"] == []


def test_a_real_file_that_goes_black_names_its_last_frame(data):
    [finding] = screened_file(data / "odd-files" / "goes_black.webp")
    assert finding.message == "frame 4 of 4 (the last) is entirely black"


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("reported/partly_noise.jpg", "is random noise at the right"),
        ("reported/tile_seams.jpg", "has tile seams"),
        ("reported/goes_black.avif", "frame 2 of 12 is entirely black"),
        ("reported/stalls.webp", "is frozen"),
        ("renders/samplers/res_multistep_cfg_pp-parrot-1.webp", "has collapsed"),
        ("renders/samplers/dpmpp_2s_ancestral_cfg_pp-flower-1.webp", "has collapsed"),
        ("renders/samplers/ddpm-flower-2.webp", "has burnt colour"),
        ("renders/samplers/dpm_fast-parrot-2.webp", "has sampler noise"),
    ],
)
def test_real_faults_block_under_one_name(data, file, words):
    [finding] = screened_file(data / file)
    assert finding.hard
    assert words in finding.message


@pytest.mark.parametrize("side", [64, 96, 200, 512])
def test_a_drawn_gradient_in_pure_colours_has_not_collapsed(side):
    y, x = np.mgrid[:side, :side] / side
    for channels in ((240 * x, 240 * y, 0 * x), (127 * (x + y), 255 + 0 * x, 255 * x)):
        assert Panel(panel="screen")(Image.fromarray(np.dstack(channels).astype("uint8")))
