import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from accuracy.outputs import grain, jpeg
from pytest_comfyjudge import Video
from tests.support.files import encoded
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

BOX, ELSEWHERE = (30, 40, 100, 110), (200, 150, 240, 190)


def mask(box=BOX, size=(256, 192)):
    drawn = Image.new("L", size)
    ImageDraw.Draw(drawn).rectangle(box, 255)
    return drawn


def round_trip(image):
    softened = image.filter(ImageFilter.GaussianBlur(0.8)).point(lambda level: level + 3)
    return jpeg(grain(softened, 2, np.random.default_rng(0)), 80)


def with_hole(image):
    """As ComfyUI's mask editor saves it."""
    holed = image.convert("RGBA")
    holed.putalpha(ImageOps.invert(mask()))
    return holed


def tensor(values):
    import torch

    return torch.from_numpy(values)


FLOATS = np.asarray(mask(), np.float32) / 255
FORMS = {
    "grey file": lambda: encoded(mask()),
    "grey JPEG": lambda: encoded(mask().convert("RGB"), "JPEG"),
    "one bit": lambda: mask().convert("1"),
    "16 bits": lambda: (FLOATS * 65535).astype(np.uint16),
    "opaque RGBA": lambda: mask().convert("RGBA"),
    "alpha": lambda: with_hole(output()),
    "alpha in a file": lambda: encoded(with_hole(output())),
    "HW": lambda: FLOATS,
    "1HW": lambda: tensor(FLOATS[None]),
    "11HW": lambda: FLOATS[None, None],
    "bool": lambda: FLOATS > 0,
    "0 and 1": lambda: FLOATS.astype(np.uint8),
    "weak": lambda: FLOATS * 0.3,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_mask_means_the_same(form):
    settings = {"reference": output(), "mask": FORMS[form]()}
    assert check(pasted(output(), BOX), **settings).checks == {"mask": "good"}
    assert "nothing changed inside the mask on the left" in why_bad(output(), **settings)


def test_a_round_trip_and_a_feathered_edge_are_allowed_for():
    feathered = mask().filter(ImageFilter.GaussianBlur(8))
    edited = round_trip(Image.composite(output(1), output(), feathered))
    assert check(edited, reference=output(), mask=mask(), keep="look")
    assert "nothing changed" in why_bad(round_trip(output()), reference=output(), mask=mask())


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda image: pasted(image, ELSEWHERE), "a region changed at the bottom right"),
        (lambda image: ImageEnhance.Brightness(image).enhance(0.7), "30% darker"),
        (lambda image: image.filter(ImageFilter.GaussianBlur(3)), "blurred"),
        (lambda image: ImageEnhance.Color(image).enhance(0.8), "the colours faded"),
        (lambda image: image.resize(image.size, box=(0, 0, 251, 188.25)), "zoomed in by 2%"),
    ],
)
def test_a_change_outside_is_named(harm, words):
    line = why_bad(harm(pasted(output(), BOX)), reference=output(), mask=mask())
    assert f"outside the mask, {words}" in line


def test_a_part_that_is_blurred_outside_is_found():
    edited = pasted(output(), BOX)
    edited.paste(edited.filter(ImageFilter.GaussianBlur(2)).crop((130, 0, 190, 192)), (130, 0))
    line = why_bad(round_trip(edited), reference=output(), mask=mask())
    assert "outside the mask, a region is blurred" in line


def test_colour_that_fades_only_near_the_edit_is_found():
    source = Image.blend(output(), Image.new("RGB", (256, 192), (145, 120, 100)), 0.9)
    edited = pasted(source, BOX)
    edited.paste(ImageEnhance.Color(edited).enhance(0.4).crop((0, 0, 50, 192)))
    assert "the colours faded" in why_bad(edited, reference=source, mask=mask())


def test_transparency_outside_is_kept():
    source = cutout(output())
    edited = cutout(pasted(output(), BOX))
    assert check(edited, reference=source, mask=mask())
    line = why_bad(on_white(edited), reference=source, mask=mask())
    assert "outside the mask, its transparency is lost" in line


def test_a_leak_and_an_idle_edit_say_what_to_try():
    for image, problem in ((output(1), "leaked"), (output(), "unedited")):
        assert advice_on(image, reference=output(), mask=mask())[0].problem == problem


def test_a_kept_part_smaller_than_the_feather_is_still_held():
    kept = (116, 84, 140, 108)
    settings = {"reference": output(), "mask": ImageOps.invert(mask(kept))}
    edited = output(1)
    assert "outside the mask" in why_bad(edited, **settings)
    edited.paste(output().crop(kept), kept)
    assert check(edited, **settings)


def test_an_inverted_mask_is_suspected():
    edited = Image.composite(output(), output(1), mask((20, 30, 110, 120)))
    assert "is the mask inverted?" in why_bad(edited, reference=output(), mask=mask())


def test_small_and_whole_masks():
    dot = output()
    ImageDraw.Draw(dot).rectangle((100, 100, 107, 107), "magenta")
    for marked in (mask((100, 100, 107, 107)), mask((0, 0, 256, 192))):
        assert check(dot, reference=output(), mask=marked)
        assert "nothing changed" in why_bad(output(), reference=output(), mask=marked)


def test_a_source_that_is_its_own_mask():
    source = encoded(with_hole(output()))
    assert check(pasted(output(), BOX), reference=source, mask=source)
    for unedited in (output(), source):
        assert "nothing changed" in why_bad(unedited, reference=source, mask=source)


@pytest.mark.parametrize(
    "fit", [lambda image: image.crop((3, 2, 259, 194)), lambda image: image.resize((256, 192))]
)
def test_a_source_cut_or_scaled_to_a_multiple_of_8(fit):
    source = output(0, (263, 197))
    settings = {"reference": source, "mask": mask(size=source.size)}
    assert check(fit(pasted(source, BOX)), **settings)
    assert "nothing changed" in why_bad(fit(source), **settings)


@pytest.mark.parametrize("frames", [2, 3])
def test_a_batch_or_a_clip_takes_a_mask_for_each(frames):
    boxes = [BOX, ELSEWHERE, BOX][:frames]
    masks = np.stack([np.asarray(mask(box), np.float32) / 255 for box in boxes])
    edits = [pasted(output(), box) for box in boxes]
    assert check(edits, reference=output(), mask=masks)
    assert check(Video(edits), reference=output(), mask=masks)
    edits[1] = pasted(output(), BOX)
    assert why_bad(edits, reference=output(), mask=masks).startswith("image[1] is bad")
    assert f"frame 2 of {frames}" in why_bad(Video(edits), reference=output(), mask=masks)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (Image.new("L", (256, 192)), "it is empty"),
        (np.zeros((1, 64, 64), np.float32), "LoadImage gives this 64x64 mask"),
        (mask(size=(128, 96)), "its size is 128x96, and the reference's is 256x192"),
        (output(), "in colour and has no transparency"),
        (np.stack([FLOATS] * 2), "2 pictures for 1 image"),
        (FLOATS * np.nan, "NaN"),
        ("gone.png", "gone.png"),
    ],
    ids=range(7),
)
def test_an_unusable_mask_is_named(given, cause):
    line = why_unjudged(pasted(output(), BOX), reference=output(), mask=given)
    assert "the mask cannot be used" in line
    assert cause in line
