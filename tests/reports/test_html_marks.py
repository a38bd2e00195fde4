"""A person's marks, in headless Chromium: what they outlast, and the CSV."""

import csv
import hashlib
import io
import json
import shutil

import pytest

from pytest_comfyjudge import Opinion, Panel
from pytest_comfyjudge.calibration import calibrate, from_records, read_scores
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.inputs.source import Video
from pytest_comfyjudge.testing import ScriptedJudge
from tests.released.project import FILES, SECOND
from tests.reports.marked_suite import TESTS
from tests.support.browser import download, press
from tests.support.panels import picture
from tests.support.report_records import by_blue, critique, record, scoring
from tests.support.tiny_clip import draw

IN_MEMORY = """
import pytest
from tests.support.tiny_clip import draw

@pytest.mark.parametrize("n", range(12))
def test_it(judge, n):
    judge(draw("red" if n < 6 else "blue", "circle", (400, 300), seed=n), f"shape {n}")
"""
CURRENT = {"aesthetic": 6.0, "clip": 0.24}
MARKS = """(part) => Object.fromEntries([...document.querySelectorAll("#cards .card")].map((card) =>
    [card.querySelector(part).textContent, card.querySelector("[aria-pressed=true]")?.dataset.mark]
))"""


def marks(page, by=".name"):
    return page.evaluate(MARKS, by)


def clear(page):
    asked = []
    page.once("dialog", lambda question: asked.append(question.message) or question.accept())
    page.click("#clear")
    return asked[0]


def twins(*names):
    return [record(name, image=picture()) for name in names]


@pytest.fixture
def run_suite(pytester, show):
    pytester.makepyfile(test_it=TESTS)

    def run(aesthetic=by_blue):
        with scoring(aesthetic=aesthetic, clip=0.3):
            options = (
                "--judge-panel=aesthetic,clip",
                "--judge-allow=frozen",
                "--judge-no-cache",
                f"--judge-html={show.file}",
            )
            assert pytester.inline_run(*options).ret == 0

    return run


def test_identical_pictures_keep_their_own_marks(show):
    page = show(twins("a", "b", "c"))
    press(page, "j", *"gb")
    before = download(page, show.file.parent).read_text()
    page.reload()
    assert download(page, show.file.parent).read_text() == before
    expected = {"a": "good", "b": "bad", "c": None}
    assert marks(show(twins("c", "b", "a"), beside=page)) == expected
    assert marks(show(twins("b"), beside=page)) == {"b": "bad"}


def test_a_mark_follows_its_picture_to_a_new_name_and_passes_to_no_other(show):
    page = show([record("a", image=picture(1)), record("b", image=picture(2))])
    press(page, "j", *"gb")
    page = show([record("c", image=picture(1)), record("b", image=picture(3))], beside=page)
    assert marks(page) == {"c": "good", "b": None}
    clear(page)
    page.reload()
    assert page.is_disabled("#download")


@pytest.mark.parametrize("pictures", [(1, 2, 3), (1, 1, 1)], ids=["different", "identical"])
def test_a_correction_holds_under_every_path_to_the_folder(show, pictures):
    def under(folder):
        return [record(f"{folder}/{n}.png", image=picture(x)) for n, x in enumerate(pictures)]

    page = show(under("out"))
    press(page, "j", *"ggg")
    press(show(under("/home/me/out"), beside=page, name="other.html"), "j", *"bu")
    page = show(under("out"), beside=page)
    assert marks(page) == {"out/0.png": "bad", "out/1.png": None, "out/2.png": "good"}
    clear(show(under("../out"), beside=page))
    assert show(under("out"), beside=page).is_disabled("#download")


@pytest.mark.parametrize("cleared", ["monday.html", "tuesday.html"])
def test_clearing_reaches_every_report_of_those_pictures_and_can_be_undone(show, cleared):
    def under(folder, count=2):
        return [record(f"{folder}/{n}.png", image=picture(n)) for n in range(count)]

    first = show(under("out"), name="monday.html")
    press(first, "j", *"gb")
    second = show(under("out"), beside=first, name="tuesday.html")
    page = first if cleared == "monday.html" else second
    page.wait_for_selector("#marked:text('Marked 1 good, 1 bad')")
    asked = clear(page)
    assert asked.startswith("Clear these 2 marks?")
    assert "every report that shows that picture" in asked
    later = show(under("renamed", 3), beside=first, name="wednesday.html")
    # Tabs share their storage through the browser's process, which takes a moment.
    for each in (first, second, later):
        each.wait_for_selector("#marked:text('Nothing marked')")
    page.reload()
    page.click("#undo")
    later.wait_for_selector("#marked:text('Marked 1 good, 1 bad')")
    assert [*marks(later).values()] == ["good", "bad", None]
    assert page.is_hidden("#undo")


def test_clearing_leaves_the_marks_of_other_pictures(show):
    page = show([record("a"), record("b")])
    press(page, "j", *"gb")
    clear(show([record("a")], beside=page, name="other.html"))
    page.wait_for_selector("#marked:text('Marked 0 good, 1 bad')")


def test_a_mark_that_3ee5a18_cleared_in_one_report_stays_in_its_others(show):
    page = show([record("a"), record("b")])
    page.evaluate("""() => {
        const cleared = [{}, {2: 9}];
        document.querySelectorAll(".card").forEach((card, n) => {
            const entry = JSON.stringify({mark: "good", by: 1, at: 5, cleared: cleared[n]});
            for (const key of JSON.parse(card.dataset.facts).keys)
                localStorage.setItem(`comfyjudge.mark:${key}`, entry);
        });
        localStorage.setItem(`comfyjudge.report:${location.pathname}`, 1);
    }""")
    page.reload()
    assert marks(page) == {"a": "good", "b": "good"}
    later = show([record("a"), record("b")], beside=page, name="later.html")
    assert marks(later) == {"a": "good", "b": None}


def test_learn_works_on_a_report_of_images_that_have_no_file(
    show, pytester, monkeypatch, tiny_siglip, capsys
):
    monkeypatch.setenv("COMFYJUDGE_SIGLIP_MODEL", str(tiny_siglip))
    pytester.makepyfile(test_it=IN_MEMORY)
    with scoring(aesthetic=7):
        pytester.inline_run("--judge-panel=aesthetic", f"--judge-html={show.file}")
    page = show()
    page.select_option("#sort", "index")
    press(page, "j", *"g" * 6, *"b" * 6)
    download(page, pytester.path)
    assert main(page.inner_text("#learn code").split()[1:]) == 0
    assert "12 marks: 6 liked, 6 disliked" in capsys.readouterr().out
    assert Panel(panel="taste", taste="taste.npz")(draw("red", "square", (400, 300), seed=99))
    assert not read_scores("labels.csv").notes


def test_enough_marks_of_each_kind_bring_the_command_that_learns_from_them(show, tmp_path):
    files = [tmp_path / f"é {n}.png" for n in range(11)]
    for n, file in enumerate(files):
        picture(n).save(file)
    page = show([*(record(file.name, image=file) for file in files), record()])
    press(page, "j", *"ggggggggbb")
    assert page.is_hidden("#learn")
    press(page, *"bg")
    assert page.inner_text("#learn code") == "comfyjudge learn labels.csv --out taste.npz"
    rows = csv.DictReader(download(page, tmp_path).read_text("utf-8-sig").splitlines())
    assert [row["file"] for row in rows] == [*(file.as_uri() for file in files), ""]


def test_a_mark_outlasts_a_change_of_the_worst_frame(show):
    clip = Video([picture(100), picture(200)])
    first, second = (
        record(aesthetic=score, image=clip) for score in (by_blue, lambda x: 10 - by_blue(x))
    )
    assert first.pixels != second.pixels
    page = show([first])
    press(page, "j", "b")
    assert marks(show([second], beside=page)) == {"a.png": "bad"}


@pytest.mark.parametrize("first_page", [FILES, SECOND, None], ids=["first", "second", "current"])
def test_marks_outlast_an_upgrade_and_a_change_of_order(show, run_suite, monkeypatch, first_page):
    if first_page:
        shutil.copy(first_page / "report.html", show.file)
    else:
        run_suite()
    page = show()
    for number, mark in enumerate(["good", "bad", "bad", "good", "good", "bad", "good"]):
        page.locator(f"[data-mark={mark}]").nth(number).click()
    before = read_scores(download(page, show.file.parent))
    assert calibrate(before, CURRENT).settings.keys() == {"judge_threshold", "judge_clip_threshold"}

    monkeypatch.setenv("REVERSED", "1")
    run_suite()
    page.reload()
    after = read_scores(download(page, show.file.parent))
    assert len(after.rows) == 7
    assert sorted(map(repr, after.rows)) == sorted(map(repr, before.rows))

    press(page, "j", "u")
    page.reload()
    assert page.text_content("#marked") == "Marked 3 good, 3 bad"


def test_a_released_mark_outlasts_another_worst_frame(show, run_suite):
    shutil.copy(FILES / "report.html", show.file)
    page = show()
    page.locator(".card:has(.name:text-is('clip')) [data-mark=bad]").click()
    run_suite(lambda image: 14 - by_blue(image))
    page.reload()
    assert "showing 2 of 2" in page.text_content(".frames")
    assert {name for name, mark in marks(page).items() if mark} == {"clip"}


def test_a_released_mark_outlasts_a_prompt_that_is_now_read_better(show, tmp_path):
    then_and_now = [(None, "a fox"), ("a fox", "a fox\nan owl"), ("a cafÃ©", "a café")]
    records, keys = [], []
    for n, (then, now) in enumerate(then_and_now):
        picture(n).save(file := tmp_path / f"{n}.png")
        file.with_suffix(".txt").write_text(now, "utf-8")
        records.append(record(file.name, image=file, prompt=None))
        # As 1d974d3 stored it for a file in a folder, which has no test and no slot.
        facts = json.dumps([None, None, then, records[-1].pixels])
        keys.append(f"comfyjudge:{hashlib.sha256(facts.encode()).hexdigest()[:20]}")
    page = show(records)
    page.evaluate("keys => keys.forEach((key) => localStorage.setItem(key, 'bad'))", keys)
    page.reload()
    assert marks(page, by=".prompt") == {now: "bad" for _, now in then_and_now}


def test_two_tabs_share_their_marks(show):
    first = show([record("a"), record("b")])
    second = show(beside=first)
    press(first, "j", "g")
    press(second, "j", "j", "b")
    for page in (first, second):
        page.wait_for_selector("#marked:text('Marked 1 good, 1 bad')")
        assert marks(page) == {"a": "good", "b": "bad"}
    assert len(read_scores(download(first, show.file.parent)).rows) == 2


def test_full_storage_is_announced_and_the_csv_still_has_the_mark(show):
    page = show([record("a"), record("b")])
    page.evaluate("""() => {
        for (let size = 2 ** 22, n = 0; size >= 1; )
            try { localStorage.setItem(n++, "x".repeat(size)) } catch { size /= 2 }
    }""")
    press(page, "j", "Enter", "g")
    assert "1 mark is not saved" in page.inner_text("#viewer .unsaved")
    press(page, "Escape")
    assert page.is_visible("#tools .unsaved")
    assert [row.good for row in read_scores(download(page, show.file.parent)).rows] == [True]


@pytest.mark.parametrize("own_clip", [False, True])
def test_the_download_calibrates_as_the_records_do(show, tmp_path, own_clip):
    records = []
    for n in range(12):
        critic = critique("good" if n % 3 else "bad", n % 10) if n % 5 else None
        own = [ScriptedJudge("ocr", "good" if n % 4 else "bad")]
        own += [ScriptedJudge("clip", Opinion("good", n / 20))] * own_clip
        clip, prompt = None if own_clip else n / 31 - 0.01, f'-a "café", no. {n // 2}'
        records.append(record(f"{n}", 5 + n / 7, clip, critic, prompt=prompt, judges=own))
    page = show([*records, record("never marked", clip=None)])
    page.select_option("#sort", "index")
    page.locator("[data-mark=bad]").first.click()
    press(page, "j", *"bbbbggggggg")
    labelled, direct = read_scores(download(page, tmp_path)), from_records(records[5:], records[:5])
    assert labelled.rows == [*direct.rows[7:], *direct.rows[:7]]
    assert ("judge_clip_threshold" in calibrate(labelled, CURRENT).settings) != own_clip


def test_no_cell_is_a_formula_whatever_the_separator(show, tmp_path):
    texts = ["=1+1", " +1", "\t@A1", "-1+1", "a;=1+1", "a\n=1+1", "a\t=1", 'a;"=1', 'a",=1']
    page = show([record(text, prompt=text) for text in texts])
    press(page, "j", *"g" * len(texts))
    content = download(page, tmp_path).read_text("utf-8-sig")
    assert content.splitlines()[0] == "image,prompt,label,aesthetic,clip,file,thumbnail"
    assert len(content.splitlines()) == len(texts) + 1
    for separator in ",;\t":
        cells = [c for row in csv.reader(io.StringIO(content), delimiter=separator) for c in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
