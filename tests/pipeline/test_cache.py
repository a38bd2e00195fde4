import errno
import os
from pathlib import Path

import pytest

from pytest_comfyjudge import Panel, judge_image
from pytest_comfyjudge.core.files import digest
from pytest_comfyjudge.pipeline.cache import Cache
from tests.support.fake_api import FakeApi, message, says, serving
from tests.support.panels import picture


@pytest.fixture
def ask(api, tmp_path):
    def ask(image=None, prompt="x", **settings):
        panel = Panel(panel="llm", cache_dir=tmp_path / "cache")
        return panel(picture() if image is None else image, prompt, **settings)

    return ask


def test_the_same_pixels_in_another_form_are_a_hit(ask, api, tmp_path):
    api.answers = [says(verdict="bad"), message()]
    picture().save(tmp_path / "a.png")
    assert ask().to_dict() == ask(tmp_path / "a.png", threshold=3).to_dict()
    assert len(api.requests) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"image": picture(1)},
        {"prompt": "y"},
        {"model": "other"},
        {"expect": "z"},
        {"no_cache": True},
    ],
)
def test_what_could_change_the_answer_is_a_miss(ask, api, change):
    ask()
    ask(**change)
    assert len(api.requests) == 2


def test_another_rubric_or_server_is_a_miss(ask, api, monkeypatch):
    ask()
    monkeypatch.setattr("pytest_comfyjudge.judges.critic.protocol.rubric", lambda: "be kind")
    ask()
    assert len(api.requests) == 2
    with serving(FakeApi()) as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        ask()
    assert len(other.requests) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: b"",
        lambda entry: entry[:-20],
        lambda entry: entry.replace(b'"bad"', b'"good"'),
        lambda entry: b"\xff" * 300,
    ],
)
def test_a_damaged_entry_is_computed_again(ask, api, tmp_path, damage):
    api.answers = [says(verdict="bad")]
    first = ask()
    (entry,) = tmp_path.rglob("*.json")
    entry.write_bytes(damage(entry.read_bytes()))
    assert ask() == first == ask()
    assert len(api.requests) == 2


def test_an_entry_under_another_key_is_not_believed(tmp_path):
    cache = Cache(tmp_path, 1)
    cache.put(digest(1), "one")
    (entry,) = tmp_path.rglob("*.json")
    entry.rename(entry.with_stem(digest(2)))
    assert cache.get(digest(2)) is None


def test_a_folder_that_cannot_be_written_changes_nothing(ask, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert ask()


def test_a_full_disk_changes_nothing_and_leaves_nothing(ask, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    assert ask()
    assert not [*tmp_path.rglob("*.json"), *tmp_path.rglob("*.partial")]


def test_the_bound_evicts_the_least_recently_used_and_only_our_files(tmp_path):
    cache = Cache(tmp_path, megabytes=0.1)
    cache.put(digest("kept"), "x")
    (folder,) = tmp_path.iterdir()
    (folder / "notes.json").write_text("not ours")
    (folder / f"{digest('killed')}.json.abc.partial").write_text("left by a kill")
    os.utime(folder / "notes.json", (0, 0))
    for n in range(200):
        cache.put(digest(n), "x" * 4000)
        assert cache.get(digest("kept")) == "x"
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 100_000
    assert cache.get(digest(199))
    assert not cache.get(digest(0))
    assert not list(folder.glob("*.partial"))
    assert (folder / "notes.json").exists()


def test_judge_image_stores_nothing_unless_told_where(api, tmp_path):
    for _ in range(2):
        judge_image(picture(), "x", panel="llm")
    assert len(api.requests) == 2
    assert not list(Path.home().iterdir())
    for _ in range(2):
        judge_image(picture(), "x", panel="llm", cache_dir=tmp_path)
    assert len(api.requests) == 3
