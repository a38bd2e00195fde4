import json

import numpy as np
import pytest
from PIL import ImageOps

from pytest_comfyjudge import Panel, SettingError, Video
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.inputs.source import PathSource
from tests.support.outputs import check, output, why_bad, why_unjudged
from tests.support.panels import animation

THREE = [output(n) for n in range(3)]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(tmp_path, files):
    for name, image in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / name, quality=95)


@pytest.mark.parametrize("setting", [{"keep": "look"}, {"keep": "subject"}, {"mask": "m.png"}])
def test_keep_and_mask_need_a_reference(setting):
    with pytest.raises(SettingError, match="needs a reference"):
        check(output(), **setting)


def test_a_batch_is_paired_with_a_batch():
    references = np.stack(THREE).astype(np.float32) / 255
    verdicts = Panel(panel="screen").each([*THREE[:2], THREE[0]], reference=references)
    assert [bool(verdict) for verdict in verdicts] == [True, True, False]


def test_a_clip_is_paired_frame_by_frame(tmp_path):
    for reference in (animation(tmp_path / "old.webp", THREE), THREE, Video(THREE)):
        assert check(Video(THREE), reference=reference)
        changed = Video([THREE[0], ImageOps.mirror(THREE[1]), THREE[2]])
        assert "mirrored left to right on frame 2 of 3" in why_bad(changed, reference=reference)
    assert "it has 3 frames, and the image 2" in why_unjudged(
        Video(THREE[:2]), reference="old.webp"
    )


def test_files_are_paired_with_their_namesakes_in_a_folder(tmp_path):
    names = ["a/x", "b/x", "y"]
    saved(tmp_path, {f"old/{name}.jpg": image for name, image in zip(names, THREE, strict=True)})
    saved(tmp_path, {"new/a/x.png": THREE[0], "new/b/x.png": THREE[0], "new/z.png": THREE[2]})
    flags = ["--panel=screen", "--reference=old", "--json=r.json"]
    assert main(["check", "new", *flags]) == 3
    same, changed, alone = json.loads((tmp_path / "r.json").read_text())["results"]
    assert (same["checks"], changed["checks"]) == ({"reference": "good"}, {"reference": "bad"})
    assert "no picture named like z.png" in alone["error"]


def test_the_only_picture_in_a_folder_serves_every_file(tmp_path):
    saved(tmp_path, {"old/a.png": THREE[0], "b.png": THREE[0]})
    assert check("b.png", reference="old")


def test_a_file_is_decoded_once_and_again_when_it_changes(monkeypatch):
    decoded, frames = [], PathSource.frames
    monkeypatch.setattr(PathSource, "frames", lambda self: decoded.append(1) or frames(self))
    output().save("once.png")
    for _ in range(2):
        assert check([output()] * 3, reference="once.png")
    assert len(decoded) == 1
    ImageOps.mirror(output()).save("once.png")
    assert "mirrored" in why_bad(output(), reference="once.png")


@pytest.mark.parametrize("keep", ["look", "subject"])
@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("gone.png", "gone.png: "),
        ("notes.png", "notes.png: not an image"),
        ("empty", "empty: the folder holds no image"),
        ([], "the batch is empty"),
        (7, "not an image"),
        ([THREE[0]] * 101, "101 pictures"),
    ],
    ids=range(6),
)
def test_an_unusable_reference_is_named(tmp_path, reference, cause, keep):
    (tmp_path / "notes.png").write_text("notes")
    (tmp_path / "empty").mkdir()
    line = why_unjudged(output(), reference=reference, keep=keep)
    assert "the reference cannot be used" in line
    assert cause in line
