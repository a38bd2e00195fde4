"""The pages of `comfyjudge compare`, in a browser."""

import re
import shutil
from itertools import product
from pathlib import Path

import pytest

from tests.cli.test_compare import BLACK, cli, folder, render, save  # noqa: F401
from tests.support.browser import OFF_THE_PAGE, names, press
from tests.support.report_records import by_blue, critique, scoring

PHONE = {"width": 390, "height": 800}
SCROLLED = "[...document.querySelectorAll('.zoomed')].map((frame) => frame.scrollLeft)"


@pytest.fixture
def compared(cli, show):  # noqa: F811
    def compared(*sides, flags=(), **options):
        cli(*sides, *flags, "--html", str(show.file))
        for side in sides:
            shutil.rmtree(side)  # As when the page is mailed.
        return show(**options)

    return compared


def long_leaderboard(cli, page):  # noqa: F811
    """Eight checkpoints in deep folders. The first has two black pictures among three seeds."""
    sides = [f"experiments/2027/portrait-lora-rank32/step-{n}000/samples" for n in range(1, 9)]
    for (n, side), prompt, seed in product(enumerate(sides), range(4), range(3)):
        image = BLACK if (n, prompt) == (0, 0) and seed else render(seed, 2 + n + prompt / 25)
        name, text = f"{side}/{prompt}_{seed}.png", f"a café, take {prompt}"
        save(name, image, text, 100 + 10 * prompt + seed)
    with scoring(quality=by_blue, match=0.9, llm=critique("good", 8)):
        panel = "--panel=aesthetic,clip,quality,match,llm"
        assert cli(*sides, panel, "--size=32x32", "--html", str(page))[0] == 0


def assert_all_in_view(page):
    assert page.evaluate(f"(() => {{{OFF_THE_PAGE}}})()") == []


def test_every_pair_that_got_worse_is_counted_and_comes_first(compared, monkeypatch):
    monkeypatch.setattr("pytest_comfyjudge.comparison.page.MOST_SHOWN", 3)
    for n in range(12):
        save(f"old/{n}.png", render(n), f"scene {n}")
        save(f"new/{n}.png", render(n, 6.8 if n > 7 else 9 if n else 7), f"scene {n}")
    page = compared("old", "new")
    assert page.locator(".total").all_text_contents() == ["4 worse", "7 better", "1 unchanged"]
    worse = {"8.png", "9.png", "10.png", "11.png"}
    assert ({*names(page)[:4]}, len(names(page))) == (worse, 8)
    page.click(".total.good")
    assert page.inner_text("#shown") == "3 of 7 shown"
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
    assert page.locator(".sides li").all_inner_texts() == ["old before", "new after"]
    assert re.match(r"\d{4}-\d\d-\d\d .*comfyjudge \d", page.inner_text(".run"))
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
    assert page.locator("#enlarged figcaption > span").all_text_contents() == ["<b>", "c", "a" * 80]


def test_a_page_that_could_not_judge_has_no_green_and_shows_every_broken_picture(compared):
    folder("old", count=9)
    folder("new", 8, count=9)
    for name in ("old/0.png", "new/0.png", "new/1.png", "old/gone.png"):
        save(name, BLACK, f"scene {name[4]}")
    Path("old/1.png").write_bytes(b"")
    page = compared("old", "new")
    assert page.inner_text("h1").startswith("Could not judge")
    assert not page.locator(".good").count()
    assert page.inner_text("[data-title=outcome]") == "better, on incomplete evidence"
    totals = ["0 worse", "1 still broken", "2 not compared", "7 better", "0 unchanged"]
    assert page.locator(".total").all_text_contents() == totals
    assert "Broken images: 2 old, 2 new" in page.inner_text(".remarks")
    page.select_option("#show", "anyBroken")
    assert names(page) == ["0.png", "1.png", "gone.png"]
    assert page.locator(".card:not([hidden]) img").count() == 4


def test_different_pictures_under_the_screen_alone_are_not_scored(compared):
    folder("old")
    folder("new", first=10)
    page = compared("old", "new", flags=["--panel=screen"])
    assert page.inner_text("h1").startswith("Not scored")
    assert page.locator(".total").all_text_contents() == ["6 not scored"]


def test_a_long_leaderboard_of_six_judges_is_readable(cli, show):  # noqa: F811
    long_leaderboard(cli, show.file)
    assert str(Path.cwd()) not in show.file.read_text()
    page = show(viewport=PHONE)
    assert page.inner_text("h1") == "Best: 8000 (8 sides, 4 prompts)"
    assert page.inner_text("header").count("experiments/") == 1
    card = page.locator(".card").first
    assert "2 of 3 broken" in card.locator("figcaption").last.inner_text()
    assert re.findall(r"1000: (\S+), seed (\d+) is broken", card.inner_text()) == [
        ("0_1.png", "101"),
        ("0_2.png", "102"),
    ]
    frame, caption = (card.locator(part).first.bounding_box() for part in (".frame", "figcaption"))
    assert caption["y"] >= frame["y"] + frame["height"]
    for typed in ("2_1.png", "seed 121", "cafe 2 121"):
        page.fill("#search", typed)
        assert names(page) == ["a café, take 2"]
    for width, height in ((390, 800), (800, 800), (1280, 720)):
        page.set_viewport_size({"width": width, "height": height})
        assert_all_in_view(page)
        page.locator(".card:not([hidden]) .picture").last.click()
        boxes = [each.bounding_box() for each in page.locator("#enlarged .frame").all()]
        assert min(min(box["width"], box["height"]) for box in boxes) >= 340
        assert 0 <= boxes[-1]["y"] < height - 340
        press(page, "Escape")
        page.wait_for_selector("#enlarged .card", state="detached")
