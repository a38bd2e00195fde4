import numpy as np
import pytest
from PIL import Image, ImageChops, ImageEnhance, ImageFilter, ImageOps

from accuracy.changes import HARMFUL, HARMLESS
from accuracy.outputs import grain
from pytest_comfyjudge import BadImage, Panel
from pytest_comfyjudge.core.findings import FINDINGS
from pytest_comfyjudge.models.dino import Dino
from tests.support.outputs import (
    advice_on,
    check,
    cutout,
    on_white,
    output,
    pasted,
    why_bad,
    why_unjudged,
)
from tests.support.panels import scripted

RANDOM = np.random.default_rng
OTHER_CHANGES = {
    "upside down": ImageOps.flip,
    "rotated by 180": lambda image: image.rotate(180),
    "shifted 20 px right and 9 px up": lambda image: ImageChops.offset(image, 20, -9),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.4),
    "colours are gone": lambda image: image.convert("L"),
    "contrast changed": lambda image: ImageEnhance.Contrast(image).enhance(0.5),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(10)),
    "zoomed in by 3%": lambda image: image.resize(image.size, box=(4, 3, 252, 189)),
    "zoomed out by 3%": lambda image: ImageOps.expand(image, (4, 3)).resize(image.size),
    "stretched by 3% in width": lambda image: image.resize(image.size, box=(4, 0, 252, 192)),
    "more saturated": lambda image: ImageEnhance.Color(image).enhance(1.4),
    "noisier": lambda image: grain(image, 30, RANDOM(0)),
    "most of the picture changed": lambda image: output(1),
    "its size is 192x256, not 256x192": lambda image: image.resize((192, 256)),
}


@pytest.mark.parametrize("size", [(400, 400), (640, 360), (333, 517)])
@pytest.mark.parametrize("name", [name for name in HARMLESS if name != "details moved"])
def test_noise_passes_without_the_model(name, size):
    image = output(0, size)
    assert check(HARMLESS[name](image, RANDOM(1)), reference=image).checks == {"reference": "good"}


@pytest.mark.parametrize("word", HARMFUL)
def test_a_harmful_change_is_named(word):
    assert word in why_bad(HARMFUL[word](output(), RANDOM(0)), reference=output())


@pytest.mark.parametrize("words", OTHER_CHANGES)
def test_other_changes_are_named(words):
    assert words in why_bad(OTHER_CHANGES[words](output()), reference=output())


@pytest.mark.parametrize(
    ("left", "top", "place"),
    [(0, 0, "at the top left"), (296, 60, "in the centre"), (590, 60, "on the right")],
)
def test_a_patch_is_found_anywhere_in_a_wide_picture(left, top, place):
    image, box = output(2, (650, 180)), (left, top, left + 60, top + 60)
    verdict = Panel(panel="screen")(pasted(image, box), reference=image)
    assert f"a region changed {place} (about" in verdict.summary
    found = np.array(verdict.details["reference"]["regions"][0]) * (650, 180, 650, 180)
    assert found == pytest.approx(box, abs=12)


def test_the_failure_gives_the_figure_the_limit_the_place_and_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output().save("old.png")
    with pytest.raises(BadImage) as caught:
        check(pasted(output(), (0, 0, 48, 48)), reference="old.png")
    pytest.LineMatcher(str(caught.value).splitlines()).fnmatch_lines(
        ["*measured*levels of 255; the limit is 36", "*where*x 0 to *, y 0 to *", "*file*old.png"]
    )


def test_a_shift_that_changes_few_levels_is_still_found():
    smooth = output(0, (320, 240)).filter(ImageFilter.GaussianBlur(6))
    image, reference = (smooth.crop((left, 20, left + 256, 212)) for left in (20, 26))
    assert why_bad(image, reference=reference).endswith("shifted 6 px right")
    assert check(image, reference=reference, look_tolerance=4)


def test_coloured_grain_does_not_saturate_a_grey_picture():
    grey = output().convert("L").convert("RGB")
    assert check(grain(grey, 6, RANDOM(0)), reference=grey)


def test_white_is_not_transparent():
    cut = cutout(output())
    assert check(cut.resize((512, 384)), reference=cut)
    for lost in (on_white(cut), output()):
        assert why_bad(lost, reference=cut).endswith("its transparency is lost")
    assert "has become transparent" in why_bad(cut, reference=on_white(cut))
    assert "mirrored" in why_bad(ImageOps.mirror(cut), reference=cut)
    patched = cut.copy()
    patched.paste("white", (0, 0, 30, 30))
    assert why_bad(patched, reference=cut).endswith("its transparency changed at the top left")


@pytest.mark.parametrize(
    ("image", "problem"),
    [
        (pasted(output(), (0, 0, 48, 48)), "changed"),
        (ImageOps.mirror(output()), "reframed"),
        (output(0, (192, 256)), "wrong_size"),
        (output().convert("L"), "recoloured"),
        (output().filter(ImageFilter.GaussianBlur(3)), "detail_changed"),
        (cutout(output()), "alpha_changed"),
    ],
)
def test_each_kind_of_change_says_what_to_try(image, problem):
    assert [each.problem for each in advice_on(image, reference=output())] == [problem]


def test_the_reported_pictures(data):
    folder = data / "reported"
    cat, dough, mask, cut = (
        folder / "sources" / name for name in ("cat.jpg", "dough.jpg", "mask.png", "cutout.png")
    )
    assert "zoomed in by 3%" in why_bad(folder / "zoom.jpg", reference=cat)
    assert "transparency is lost" in why_bad(folder / "alpha_lost.png", reference=cut)
    line = why_bad(folder / "inpaint_fade.jpg", reference=dough, mask=mask)
    assert "outside the mask, the colours faded" in line


def test_another_size_of_the_same_shape_passes_with_a_note():
    verdict = check(output().resize((512, 384)), reference=output())
    assert verdict.reasons == ["it is 512x384, and the reference 256x192"]


def test_a_thumbnail_does_not_pass_for_the_picture():
    assert "its size is 32x24, not 256x192" in why_bad(output(0, (32, 24)), reference=output())


def test_good_votes_do_not_outweigh_it():
    verdict = scripted()(ImageOps.mirror(output()), "a leopard", reference=output())
    assert (verdict.verdict, verdict.decided_by) == ("bad", "reference")


def test_the_tolerance_moves_the_limits():
    darker = ImageEnhance.Brightness(output(2)).enhance(0.85)
    assert "15% darker" in why_bad(darker, reference=output(2))
    assert check(darker, reference=output(2), look_tolerance=8)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (9, 7)])
def test_tiny_pictures(size):
    red, blue = (Image.new("RGB", size, colour) for colour in ("red", "blue"))
    assert "swapped" in why_bad(red, reference=blue, allow=FINDINGS)


class TestInDoubt:
    """A faint change, which pixel statistics neither pass nor fail."""

    @pytest.fixture
    def faint(self):
        return Image.blend(output(), pasted(output(), (190, 130, 250, 190)), 0.12)

    def test_a_missing_model_is_no_pass(self, faint, tmp_path):
        assert "dino_model" in why_unjudged(faint, reference=output(), dino_model=tmp_path)

    def test_the_model_decides_and_sees_each_picture_once(
        self, faint, tiny_dino, tmp_path, monkeypatch
    ):
        seen, embed = [], Dino.embed
        monkeypatch.setattr(Dino, "embed", lambda *given: seen.append(given) or embed(*given))
        settings = {"reference": output(), "dino_model": tiny_dino, "cache_dir": tmp_path}
        limit = "pytest_comfyjudge.checks.reference.look.MOST_DISTANCE"
        monkeypatch.setattr(limit, 1.0)
        assert check([faint, grain(faint, 1, RANDOM(0))], **settings)
        monkeypatch.setattr(limit, 1e-4)
        assert "a region changed at the bottom right" in why_bad(faint, **settings)
        assert len(seen) == 3

    @pytest.mark.live
    def test_the_real_model_tells_moved_details_from_new_content(self):
        image = output(0, (512, 512))
        assert check(HARMLESS["details moved"](image, RANDOM(0)), reference=image)
        smeared = image.copy()
        smeared.paste(image.filter(ImageFilter.GaussianBlur(4)).crop((0, 0, 120, 120)))
        assert "at the top left" in why_bad(smeared, reference=image)
