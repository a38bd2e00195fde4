"""The report in headless Chromium."""

import csv
import io
import os

import pytest

from pytest_comfyjudge.calibration import calibrate, from_records, read_scores
from pytest_comfyjudge.reports.html import render
from tests.support.browser import CHROMIUM, chromium
from tests.support.report_records import change, critique, record

HOSTILE = (
    "</script></style></p>\"'><img src=x onerror=window.ran=1><script>window.ran=1</script>"
    "{{ 7 * 7 }} &amp; <!--"
)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Open a report. The test fails on a script error, a refused resource or a request."""
    file, trouble, contexts = tmp_path / "report.html", [], []

    def show(records, remarks=(), **options):
        file.write_text(render(records, remarks), encoding="utf-8")
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda r: r.url == file.as_uri() or trouble.append(r.url))
        page.goto(file.as_uri())
        return page

    show.trouble = trouble
    yield show
    for context in contexts:
        context.close()
    assert trouble == []


def three():
    return [
        record("fox", 7.2, 0.25, prompt="a red fox", baseline={"aesthetic": change(7.3, 7.2)}),
        record("owl", 5.0, 0.33, prompt="a snowy owl"),
        record("elk", 6.5, 0.35, prompt="a red elk"),
    ]


def names(page):
    return page.locator("#cards .card:not([hidden]) .name").all_text_contents()


def focused(page):
    return page.evaluate("document.activeElement.closest('.card').querySelector('.name').innerText")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def download(page, folder):
    with page.expect_download() as event:
        page.click("#download")
    event.value.save_as(folder / "labels.csv")
    return folder / "labels.csv"


def test_hostile_text_stays_text_even_without_the_policy(show):
    h = HOSTILE
    critic = critique(
        "bad",
        2,
        checks=[{"statement": h, "answer": answer, "note": h} for answer in ("yes", h)],
        defects=[{"kind": h, "place": h, "severity": h, "description": h}],
        fix=h,
        model=h,
    )
    texts = dict.fromkeys(["prompt_source", "summary", "test", "phase", "error", "saved_as"], h)
    judged = record(h, llm=critic, prompt=h + "\0\ud800\u202e", reasons=[h], notes=[h], **texts)
    judged.votes[h] = "bad"
    judged.details[h] = {"ok": True, "score_0_10": 1, "reasons": [h]}
    judged.details["screen"]["findings"] = [{"name": h, "message": h}]
    page = show([judged], [h], bypass_csp=True)
    page.select_option("#sort", f"-judge:{h}")
    page.click(".picture")
    assert page.text_content("#enlarged .prompt") == h + "\ufffd" * 3
    assert page.text_content(".remarks li") == h
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        1,
        2,
    ]


def test_the_policy_blocks_any_other_script(show):
    page = show(three())
    page.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))"
    )
    assert page.evaluate("window.ran") is None
    assert "Content Security Policy" in show.trouble.pop()


def test_filter_search_and_sort(show):
    page = show(three())
    assert names(page) == ["owl", "fox", "elk"]
    for order, expected in {
        "index": ["fox", "owl", "elk"],
        "change": ["fox", "owl", "elk"],
        "-score": ["elk", "fox", "owl"],
        "-judge:clip": ["elk", "owl", "fox"],
        "judge:aesthetic": ["owl", "elk", "fox"],
    }.items():
        page.select_option("#sort", order)
        assert names(page) == expected
    page.click(".total.good")
    assert names(page) == ["elk", "fox"]
    page.select_option("#show", "split")
    assert names(page) == ["owl"]
    page.fill("#search", "RED")
    assert page.is_visible("#nothing")
    page.select_option("#show", "all")
    assert names(page) == ["elk", "fox"]


def test_the_keyboard_alone_marks_and_enlarges(show):
    page = show(three())
    press(page, "j", "b")
    assert focused(page) == "fox"
    press(page, "Enter", "g")
    assert page.text_content("#enlarged .name") == "elk"
    press(page, "g", "u", "ArrowLeft")
    assert page.text_content("#enlarged [aria-pressed=true]") == "Good"
    press(page, "ArrowRight", "Escape")
    page.wait_for_selector("#enlarged .card", state="detached")
    assert focused(page) == "elk"
    press(page, "/", *"big")
    assert page.input_value("#search") == "big"
    assert page.text_content("#marked") == "Marked 1 good, 1 bad"


def test_marks_outlast_a_rerun_but_not_a_new_picture(show, tmp_path):
    page = show(three())
    press(page, "j", *"bgg")
    rerun = three()
    rerun[0].pixels = "another picture"
    (tmp_path / "report.html").write_text(render(rerun), encoding="utf-8")
    page.reload()
    page.select_option("#show", "unmarked")
    assert names(page) == ["fox"]
    page.once("dialog", lambda question: question.accept())
    page.click("#clear")
    page.reload()
    assert page.is_disabled("#download")


def test_the_download_calibrates_as_the_records_do(show, tmp_path):
    records = []
    for n in range(12):
        critic = critique("good" if n % 3 else "bad", n % 10) if n % 5 else None
        prompt = f'-a "café", no. {n // 2}'
        records.append(record(f"{n}", 5 + n / 7, n / 31 - 0.01, critic, prompt=prompt))
        records[-1].votes["ocr"] = "good" if n % 4 else "bad"
        records[-1].details["ocr"] = {"ok": True}
    page = show([*records, record("never marked")])
    page.select_option("#sort", "index")
    page.locator("[data-mark=bad]").first.click()
    press(page, "j", *"bbbbggggggg")
    labelled, direct = read_scores(download(page, tmp_path)), from_records(records[5:], records[:5])
    assert labelled.rows == [*direct.rows[7:], *direct.rows[:7]]
    current = {"aesthetic": 6.0, "clip": 0.24}
    assert calibrate(labelled, current).to_dict() == calibrate(direct, current).to_dict()


def test_no_cell_is_a_formula_whatever_the_separator(show, tmp_path):
    texts = ["=1+1", " +1", "\t@A1", "-1+1", "a;=1+1", "a\n=1+1", "a\t=1", 'a;"=1', 'a",=1']
    page = show([record(text, prompt=text) for text in texts])
    press(page, "j", *"g" * len(texts))
    content = download(page, tmp_path).read_text("utf-8-sig")
    assert content.splitlines()[0] == "image,prompt,label,aesthetic,clip"
    assert len(content.splitlines()) == len(texts) + 1
    for separator in ",;\t":
        cells = [c for row in csv.reader(io.StringIO(content), delimiter=separator) for c in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_the_outline_is_the_part_that_clip_saw(show):
    page = show([record()])
    frame, seen = (page.locator(s).bounding_box() for s in (".picture", ".seen rect"))
    assert seen["width"] == pytest.approx(frame["width"] / 2, abs=5)
    assert seen["x"] == pytest.approx(frame["x"] + frame["width"] / 4, abs=3)
    page.uncheck("#crops")
    assert page.is_hidden(".seen")


def test_the_theme_follows_the_system_until_switched(show):
    page = show(three(), color_scheme="dark")
    red = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"
    assert page.evaluate(red) < 60
    page.click("#theme")
    assert page.evaluate(red) > 200


def test_it_reads_on_a_phone_without_scripts(show):
    records = [record("x" * 300, prompt="y" * 300, test="z" * 300), *three()]
    page = show(
        records, ["w" * 300], java_script_enabled=False, viewport={"width": 360, "height": 700}
    )
    assert page.is_visible(".prompt")
    assert page.is_hidden("#download")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_of_a_thousand_cards_only_those_in_view_are_drawn(show):
    page = show([record(f"image-{n}", 6 + n / 500) for n in range(1000)])
    drawn = """[...document.querySelectorAll(".about")]
        .filter((part) => part.checkVisibility({contentVisibilityAuto: true})).length"""
    assert page.evaluate(drawn) < 100
    page.fill("#search", "image-999")
    assert names(page) == ["image-999"]
