import pytest

from pytest_comfyjudge.inputs.splitting import find_images
from tests.support.files import refusal


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def found(folder):
    return [path.relative_to(folder).as_posix() for path in find_images(folder)]


def test_a_linked_subfolder_is_searched(tmp_path):
    touch(tmp_path, "out/a.png", "disk/b.png", "disk/deep/c.png")
    (tmp_path / "out/more").symlink_to("../disk")
    assert found(tmp_path / "out") == ["a.png", "more/b.png", "more/deep/c.png"]


@pytest.mark.parametrize("target", [".", "..", "../..", "loop"])
def test_a_loop_adds_nothing(tmp_path, target):
    touch(tmp_path, "out/sub/a.png", "outside.png")
    (tmp_path / "out/sub/loop").symlink_to(target)
    assert found(tmp_path / "out") == ["sub/a.png"]


def test_a_file_reached_twice_is_listed_once_by_its_own_name(tmp_path):
    touch(tmp_path, "out/runs/z.png", "disk/b.png")
    links = {"a.png": "runs/z.png", "latest": "runs", "one": "../disk", "two": "../disk"}
    for name, target in links.items():
        (tmp_path / "out" / name).symlink_to(target)
    assert found(tmp_path / "out") == ["one/b.png", "runs/z.png"]


def test_a_broken_link_to_a_picture_is_named(tmp_path):
    (tmp_path / "a.png").symlink_to("gone.png")
    [link] = find_images(tmp_path)
    assert refusal(link) == f"{link}: no such file"


@pytest.mark.parametrize(
    ("name", "head", "words"),
    [
        ("a.HEIC", b"\0\0\0\x18ftypheic", "HEIC; save it as PNG"),
        ("a.jxl", b"\xff\x0a", "JPEG XL; save it as PNG"),
        ("a.psd", b"8BPS", "expected PNG"),
    ],
)
def test_a_picture_that_cannot_be_read_is_found_and_named(tmp_path, name, head, words):
    touch(tmp_path, "caption.txt", "workflow.json")
    (tmp_path / name).write_bytes(head + bytes(64))
    [path] = find_images(tmp_path)
    assert refusal(path).startswith(f"{tmp_path / name}: ")
    assert words in refusal(path)


def test_a_name_too_long_for_the_file_system_is_a_message(tmp_path):
    assert "name too long" in refusal(tmp_path / f"{'a' * 300}.png")
