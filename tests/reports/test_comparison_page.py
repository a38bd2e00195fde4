"""The pages of `comfyjudge compare`, in a browser."""

import re
import shutil

import pytest

from tests.cli.test_compare import BLACK, cli, folder, render, save  # noqa: F401
from tests.support.browser import names, press

PHONE = {"width": 390, "height": 800}
SCROLLED = "[...document.querySelectorAll('.zoomed')].map((frame) => frame.scrollLeft)"


@pytest.fixture
def compared(cli, show):  # noqa: F811
    def compared(*sides, **options):
        cli(*sides, "--html", str(show.file))
        for side in sides:
            shutil.rmtree(side)  # As when the page is mailed.
        return show(**options)

    return compared


def assert_all_in_view(page):
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for cell in page.locator(".differences td").all():
        box = cell.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE["width"]


def test_every_pair_that_got_worse_is_counted_and_comes_first(compared, monkeypatch):
    monkeypatch.setattr("pytest_comfyjudge.comparison.exports.MOST_SHOWN", 3)
    for n in range(12):
        save(f"old/{n}.png", render(n), f"scene {n}")
        save(f"new/{n}.png", render(n, 6.8 if n > 7 else 9 if n else 7), f"scene {n}")
    page = compared("old", "new")
    assert page.locator(".total").all_text_contents() == ["4 worse", "7 better", "1 unchanged"]
    worse = {"8.png", "9.png", "10.png", "11.png"}
    assert ({*names(page)[:4]}, len(names(page))) == (worse, 8)
    page.click(".total.bad")
    page.reload()
    assert {*names(page)} == worse


def test_old_and_new_are_enlarged_zoomed_and_panned_together(compared):
    folder("old")
    folder("new", 8)
    page = compared("old", "new")
    press(page, "j", "Enter", "ArrowRight")
    assert page.text_content("#position") == "2 of 6"
    assert page.locator("#enlarged figcaption").all_text_contents() == ["old", "new"]
    assert all(each.bounding_box()["width"] > 400 for each in page.locator("#enlarged img").all())
    press(page, "z")
    before = page.evaluate(SCROLLED)
    press(page, "ArrowLeft")
    old, new = page.evaluate(SCROLLED)
    assert old == pytest.approx(new, abs=3)
    assert old < before[0]
    press(page, "Escape")
    page.wait_for_selector("#enlarged .card", state="detached")


def test_a_phone_shows_the_outcomes_the_folders_and_the_date(compared):
    for n in range(6):
        save(f"before/{n}.png", render(n) if n else BLACK)
        save(f"after/{n}.png", render(n, 8))
    page = compared("before", "after", viewport=PHONE)
    assert_all_in_view(page)
    assert re.match(r"old before · new after · \d{4}-\d\d-\d\d ", page.inner_text(".sides"))
    assert "Variety among the images with no prompt" in page.inner_text(".remarks")
    colour = "(part) => getComputedStyle(document.querySelector(part)).color"
    assert page.text_content(".failure").startswith("mended")
    assert page.evaluate(colour, ".failure") == page.evaluate(colour, ".total.good b")


def test_a_leaderboard_shows_each_prompt_by_every_side_best_first(compared):
    for name, score in {"a" * 80: 6, "<b>": 8, "c": 7}.items():
        folder(name, score)
    page = compared("a" * 80, "<b>", "c", viewport=PHONE)
    assert page.inner_text("h1") == "Best: <b> (3 sides, 6 prompts)"
    assert_all_in_view(page)
    page.fill("#search", "scene 4")
    press(page, "Enter", "Enter")
    assert page.locator("#enlarged figcaption").all_text_contents() == ["<b>", "c", "a" * 80]
