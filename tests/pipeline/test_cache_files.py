"""A file that the cache knows is not decoded again, and that never changes a result."""

import os
import shutil

import pytest
from PIL import Image

from pytest_comfyjudge import Opinion, Panel
from pytest_comfyjudge.inputs import image_files
from pytest_comfyjudge.inputs.splitting import split
from pytest_comfyjudge.pipeline import screening
from pytest_comfyjudge.pipeline.cache import Cache
from pytest_comfyjudge.settings.table import Settings
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.panels import animation, picture

BLACK = Image.new("RGB", (48, 48))


@pytest.fixture
def decodes(monkeypatch):
    calls, read = [], image_files.read_frames
    monkeypatch.setattr(image_files, "read_frames", lambda stream: calls.append(1) or read(stream))
    return calls


@pytest.fixture
def eye():
    judge = ScriptedJudge("eye", "good")
    judge.fingerprint = "1"
    return judge


@pytest.fixture
def ask(eye, tmp_path):
    def ask(image, prompt="x", **settings):
        return Panel([eye], panel="eye", cache_dir=tmp_path / "cache")(image, prompt, **settings)

    return ask


@pytest.fixture
def file(tmp_path):
    picture().save(tmp_path / "a.bmp")
    return tmp_path / "a.bmp"


@pytest.mark.parametrize(
    "frames",
    [[picture()], [BLACK], [picture(n * 30) for n in range(6)], [picture(), BLACK, picture(90)]],
    ids=["still", "broken", "animation", "broken frame"],
)
def test_a_known_file_gets_the_same_verdict_without_decoding(ask, decodes, tmp_path, frames):
    path = animation(tmp_path / "a.webp", frames)
    first = ask(path)
    assert decodes
    decodes.clear()
    assert ask(path) == first
    assert ask(path.read_bytes()).to_dict() == first.to_dict()
    assert not decodes


def test_a_new_question_gets_the_right_frames_from_one_decoding(ask, eye, decodes, tmp_path):
    path = animation(tmp_path / "a.webp", [picture(n * 30) for n in range(8)])
    ask(path)
    ask(path, "another prompt")
    blues = [image.getpixel((0, 0))[2] for image, _ in eye.calls]
    assert (blues, len(decodes)) == ([30, 90, 150, 210] * 2, 2)


def test_a_rewrite_with_the_same_size_and_time_is_seen(ask, file):
    assert ask(file)
    before = file.stat()
    BLACK.save(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert ask(file).summary == "the image is entirely black"


def test_settings_that_choose_the_frames_are_obeyed(ask, eye, tmp_path):
    path = animation(tmp_path / "a.webp", [picture(), BLACK, picture(90)])
    assert not ask(path, frames=1)
    assert ask(path, frames=1, allow="blank")
    assert [image.getpixel((0, 0))[2] for image, _ in eye.calls] == [90]
    assert ask(path, frames=3, allow="blank")
    assert len(eye.calls) == 3


@pytest.mark.parametrize(
    ("module", "readings"),
    [
        ("checks/screen/noise.py", 2),
        ("inputs/pixels.py", 2),
        ("pipeline/screening.py", 2),
        ("core/perceptual_hash.py", 2),
        ("reports/table.py", 1),
    ],
)
def test_other_screening_code_looks_at_the_file_again(
    ask, file, decodes, monkeypatch, tmp_path, module, readings
):
    later = shutil.copytree(
        screening._PACKAGE, tmp_path / "later", ignore=shutil.ignore_patterns("__pycache__")
    )
    with (later / module).open("a") as code:
        code.write("LIMIT = 2\n")
    ask(file)
    monkeypatch.setattr(screening, "_PACKAGE", later)
    ask(file)
    assert len(decodes) == readings


def test_a_rewrite_during_decoding_is_not_stored_for_the_old_bytes(ask, file, monkeypatch):
    good = file.read_bytes()
    BLACK.save(file)
    with monkeypatch.context() as patch:
        read = screening._read
        patch.setattr(screening, "_read", lambda *given: file.write_bytes(good) and read(*given))
        assert ask(file)
    BLACK.save(file)
    assert not ask(file)


def test_a_rewrite_before_a_late_decoding_is_no_vote(ask, file, tmp_path):
    class Overwriter:
        name = "first"

        def judge(self, image, prompt):
            BLACK.save(tmp_path / "b.bmp")
            return Opinion("good")

    picture(7).save(tmp_path / "b.bmp")
    ask(tmp_path / "b.bmp")
    panel = Panel([Overwriter()], panel="first", cache_dir=tmp_path / "cache")
    _, late = panel.each([file, tmp_path / "b.bmp"], "x")
    assert not late.ok
    assert "b.bmp changed while it was being judged" in late.details["first"]["error"]


def test_a_known_file_still_has_its_alpha(tmp_path, file):
    cutout = picture().convert("RGBA")
    cutout.paste((9, 9, 9, 0), (0, 0, 10, 10))
    cutout.save(tmp_path / "a.png")
    settings, cache = Settings(), Cache(tmp_path / "cache", 100)

    def only_picture(path):
        return screening.screened(*split(path), 1, settings, cache).pictures[0]

    fresh, recalled = only_picture(tmp_path / "a.png"), only_picture(tmp_path / "a.png")
    assert fresh.rgba().tobytes() == recalled.rgba().tobytes() == cutout.tobytes()
    assert fresh.alpha_digest == recalled.alpha_digest != ""
    assert only_picture(file).rgba is only_picture(file).rgba is None
