import numpy as np
import pytest

from accuracy.outputs import TEMPLATES, jpeg
from pytest_comfyjudge import Panel
from pytest_comfyjudge.checks.reference import subject
from pytest_comfyjudge.models.dino import Dino
from tests.support.outputs import advice_on, check, output, why_bad, why_unjudged


@pytest.fixture
def embedded(monkeypatch):
    seen, embed = [], Dino.embed
    monkeypatch.setattr(Dino, "embed", lambda *given: seen.append(given) or embed(*given))
    subject.view.cache_clear()
    return seen


@pytest.fixture
def similarity(tiny_dino):
    def measure(image, reference, **settings):
        panel = Panel(panel="screen", dino_model=tiny_dino, **settings)
        return panel(image, reference=reference, keep="subject").details["reference"]["score_0_1"]

    return measure


def test_several_references_and_a_folder_give_the_mean(similarity, tmp_path):
    each = [similarity(output(0), output(n)) for n in (0, 1, 2)]
    assert each[0] == 1 > max(each[1:])
    for n in (0, 1, 2):
        output(n).save(tmp_path / f"{n}.png")
    (tmp_path / "0.txt").write_text("a caption, as beside a LoRA's training pictures")
    mean = pytest.approx(np.mean(each), abs=1e-3)
    assert similarity(output(0), [output(n) for n in (0, 1, 2)]) == mean
    assert similarity(output(0), tmp_path) == mean


def test_the_threshold_decides(tiny_dino):
    settings = {"reference": output(1, (90, 200)), "keep": "subject", "dino_model": tiny_dino}
    assert check(output(), subject_threshold=0, **settings)
    line = why_bad(output(), subject_threshold=1, **settings)
    assert "another subject than in its reference: the similarity is 0." in line
    assert line.endswith("and needs 1.00")
    assert advice_on(output(), subject_threshold=1, **settings)[0].problem == "wrong_subject"


def test_a_near_copy_of_a_reference_is_named(tiny_dino, tmp_path):
    for n in (0, 1):
        output(n).save(tmp_path / f"{n}.png")
    panel = Panel(panel="screen", dino_model=tiny_dino, reference=tmp_path, keep="subject")
    copy, new = panel.each([jpeg(output(1, (400, 300)), 85), output(2)])
    assert copy.details["reference"]["copy_of"].endswith("1.png")
    assert [each.details["reference"]["near_copy"] for each in (copy, new)] == [True, False]
    assert ["near copy" in each.notes for each in (copy, new)] == [True, False]


def test_a_shared_reference_is_embedded_once_and_cached(similarity, embedded, tmp_path):
    for n in (1, 2):
        similarity(output(n), output(0), cache_dir=tmp_path)
    assert len(embedded) == 2 * 3  # The whole and the close-up of each of three pictures.
    subject.view.cache_clear()  # As in another process.
    similarity(output(1), output(0), cache_dir=tmp_path)
    assert len(embedded) == 2 * 3


def test_without_the_model_nothing_passes(tmp_path):
    line = why_unjudged(output(), reference=output(), keep="subject", dino_model=tmp_path)
    assert "reference could not be checked" in line


def test_the_subject_is_what_the_borders_do_not_show():
    patches = np.tile(np.float32([1, 0]), (20, 20, 1))
    patches[4:10, 12:20] = [0, 1]  # It reaches one border, as a portrait does.
    box = subject._find_subject(subject._saliency(patches))
    assert box == pytest.approx([0.6, 0.2, 1, 0.5], abs=0.051)
    assert subject._find_subject(subject._saliency(patches[12:])) == [0, 0, 1, 1]


@pytest.mark.live
def test_a_new_scene_leaves_the_subject_the_same():
    city, coast = (TEMPLATES / f"image_flux2_klein_image_edit_9b_distilled-{n}.webp" for n in "12")
    assert check(city, reference=coast, keep="subject", subject_threshold=0.6)


@pytest.mark.live
def test_a_dog_is_told_from_another(data):
    folder = data / "rated" / "subjects"
    rex, *others = sorted(folder.glob("dog2_*"))
    assert check(rex, reference=others, keep="subject")
    assert "another subject" in why_bad(folder / "dog3_00.jpg", reference=others, keep="subject")
