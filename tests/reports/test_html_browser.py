"""The report in headless Chromium."""

import io

import pytest

from pytest_comfyjudge import Opinion
from pytest_comfyjudge.inputs.source import Rendered
from pytest_comfyjudge.testing import ScriptedJudge
from tests.cli.test_compare import save
from tests.support.browser import focused, names, press
from tests.support.panels import picture
from tests.support.report_records import critique, record, statement

PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
HOSTILE = (
    "</script></style></p>\"'><img src=x onerror=window.ran=1><script>window.ran=1</script>"
    "{{ 7 * 7 }} &amp; <!--"
)


def three():
    return [
        record("fox", 7.2, 0.25, prompt="a red fox", was=record("fox", 7.3, 0.25)),
        record("owl", 5.0, 0.33, prompt="a snowy owl"),
        record("elk", 6.5, 0.35, prompt="a red elk"),
    ]


def many(count):
    return [record(f"image-{n}", 6 + n / 500) for n in range(count)]


def test_hostile_text_stays_text_even_without_the_policy(show):
    h = HOSTILE
    critic = critique(
        "bad",
        2,
        checks=[statement(h, answer, h) for answer in ("yes", h)],
        defects=[{"kind": h, "place": h, "severity": h, "description": h}],
        fix=h,
        model=h,
    )
    own = [ScriptedJudge("own", Opinion("bad", 1, [h])), ScriptedJudge("broken", RuntimeError(h))]
    picture().save(file := io.BytesIO(), "PNG")
    image = Rendered(file.getvalue(), h, origin={h: h})
    judged = record(h, llm=critic, image=image, prompt=h + "\0\ud800\u202e", judges=own)
    page = show([judged], [h], bypass_csp=True)
    page.click(".picture")
    assert page.text_content("#enlarged .prompt") == h + "\ufffd" * 3
    assert page.text_content(".remarks li") == h
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        2,
        2,
    ]


def test_the_policy_blocks_any_other_script(show):
    page = show(three())
    page.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))"
    )
    assert page.evaluate("window.ran") is None
    assert "Content Security Policy" in show.faults.pop()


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


def test_search_reads_what_was_said_and_no_labels(show):
    defect = {"kind": "anatomy", "place": "left", "severity": "minor", "description": "odd paw"}
    critic = critique("good", 8, defects=[defect], checks=[statement("A hat")], reasons=["crisp"])
    page = show([*three(), record("cat", llm=critic)])
    for word in ("prompt", "passed", "skipped", "model", "below", "details", "essential", "64"):
        page.fill("#search", word)
        assert names(page) == [], word
    for word in ("paw", "anatomy", "hat", "crisp"):
        page.fill("#search", word)
        assert names(page) == ["cat"]


def test_a_filter_or_a_sort_starts_at_its_first_card(show):
    page = show(many(40))
    for change in (
        lambda: page.select_option("#show", "good"),
        lambda: page.fill("#search", "image"),
        lambda: page.select_option("#sort", "-score"),
    ):
        page.evaluate("scrollTo(0, 3000)")
        change()
        page.evaluate(PAINTED)
        assert 0 < page.locator(".card:not([hidden])").first.bounding_box()["y"] < 200


def test_a_key_marks_no_card_that_is_off_screen(show):
    page = show(many(40))
    press(page, "j")
    page.evaluate("scrollTo(0, 3000)")
    page.evaluate(PAINTED)
    press(page, "g")
    assert page.text_content("#marked") == "Nothing marked"
    assert -150 < page.locator(".card:focus").bounding_box()["y"] < 500
    # Marking moves on, and the page must follow for the next key to count.
    press(page, *"g" * 12)
    assert page.text_content("#marked") == "Marked 12 good, 0 bad"


def test_a_double_click_only_enlarges(show):
    page = show(many(12), viewport={"width": 1280, "height": 720})
    page.click(".picture")
    good = page.locator("#enlarged [data-mark=good]").bounding_box()
    x, y = good["x"] + good["width"] / 2, good["y"] + good["height"] / 2
    press(page, "Escape")
    page.wait_for_selector("#enlarged .card", state="detached")
    # Scroll until a picture lies where Good will appear.
    below = page.locator("#cards .picture").nth(5).bounding_box()
    page.evaluate("by => scrollBy(0, by)", below["y"] + 50 - y)
    page.evaluate(PAINTED)
    page.mouse.dblclick(x, y)
    assert page.is_visible("#enlarged .card")
    assert page.text_content("#marked") == "Nothing marked"
    page.mouse.click(x - 20, y)
    assert page.text_content("#marked") == "Marked 1 good, 0 bad"


@pytest.mark.parametrize("size", [(1280, 720), (320, 568), (568, 320)], ids=str)
def test_the_viewer_shows_scores_and_the_undimmed_picture(show, tmp_path, size):
    file = tmp_path / "out" / "a #1 é%.png"
    file.parent.mkdir()
    picture(size=(96, 64)).save(file)
    width, height = size
    long = record("x" * 200, image=file, prompt="a long prompt " * 500)
    page = show([long], viewport={"width": width, "height": height})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(
        "(about = document.querySelector('.about')).scrollWidth <= about.clientWidth"
    )
    page.click(".picture")
    for part in (".votes", ".mark", ".picture"):
        box = page.locator(f"#enlarged {part}").bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= width
        assert 0 <= box["y"] <= box["y"] + box["height"] <= height
    assert page.is_hidden("#enlarged .seen path")
    assert page.get_attribute("#enlarged a", "href") == "out/a%20%231%20%C3%A9%25.png"
    page.click("#enlarged .picture", position={"x": 5, "y": 5})
    assert page.locator("#enlarged .picture").bounding_box()["width"] > 2 * box["width"]


def test_the_outline_is_the_part_that_was_judged(show):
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
    page.reload()
    assert page.evaluate(red) > 200


def test_it_reads_on_a_phone_without_scripts(show):
    records = [record("x" * 300, prompt="y" * 300), *three()]
    page = show(
        records, ["w" * 300], java_script_enabled=False, viewport={"width": 320, "height": 700}
    )
    assert page.is_visible(".prompt")
    assert page.is_hidden("#download")
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_of_many_cards_only_those_in_view_are_drawn(show):
    page = show(many(150))
    drawn = """[...document.querySelectorAll(".about")]
        .filter((part) => part.checkVisibility({contentVisibilityAuto: true})).length"""
    assert page.evaluate(drawn) < 40
    page.fill("#search", "image-149")
    assert names(page) == ["image-149"]


def test_a_critics_answers_stand_on_the_card_and_in_the_viewer(show):
    defect = {"kind": "anatomy", "place": "left", "severity": "major", "description": "five legs"}
    checks = [statement("One lion"), statement("A mane", "no", "It is bald")]
    critic = critique("bad", 2, checks=checks, defects=[defect], fix="Prune the prompt")
    page = show([record(aesthetic=5, llm=critic)], viewport={"width": 390, "height": 800})
    for shown in ("A mane", "It is bald", "five legs", "Prune the prompt"):
        assert page.inner_text(".card").count(shown) == 1
    assert "Prune the prompt" in page.inner_text(".advice")
    assert page.is_hidden(":text-is('One lion')")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("[data-mark=good]").bounding_box()["height"] >= 44
    page.click(".picture")
    assert page.is_visible("#enlarged :text-is('One lion')")


def test_arrows_pan_a_zoomed_picture(show):
    page = show(three())
    press(page, "j", "Enter", "z")
    place = "[(frame = document.querySelector('.zoomed')).scrollLeft, frame.scrollTop]"
    left, top = page.evaluate(place)
    press(page, "ArrowRight", "ArrowUp")
    assert page.evaluate(place)[0] > left
    assert page.evaluate(place)[1] < top
    press(page, "z", "ArrowRight")
    assert page.text_content("#enlarged .name") == "fox"


def test_dragging_pans_a_zoomed_picture_and_a_click_zooms_out(show):
    page = show(three())
    press(page, "j", "Enter", "z")
    place = "[(frame = document.querySelector('.zoomed')).scrollLeft, frame.scrollTop]"
    left, top = page.evaluate(place)
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(300, 350, steps=3)
    page.mouse.up()
    assert page.evaluate(place) == pytest.approx([left + 100, top - 50], abs=2)
    page.mouse.click(300, 350)
    assert not page.locator(".zoomed").count()


def test_search_finds_a_files_name_a_seed_and_a_word_without_its_accent(show, tmp_path):
    save(tmp_path / "ComfyUI_0042.png", picture(), "a café", 991)
    page = show([*three(), record("poster", image=tmp_path / "ComfyUI_0042.png", prompt=None)])
    for typed in ("comfyui_0042.png", "991", "seed 991", "cafe", "CAFE\u0301"):
        page.fill("#search", typed)
        assert names(page) == ["poster"], typed


def test_back_closes_the_viewer_and_closing_leaves_nothing_to_go_back_through(show):
    page = show(many(30))
    press(page, "j", "Enter", *"j" * 20)
    page.go_back()
    page.wait_for_selector("#enlarged .card", state="detached")
    page.evaluate(PAINTED)
    assert focused(page) == "image-20"
    assert 0 <= page.locator(".card:focus").bounding_box()["y"] < 720
    page.evaluate("void (left = new Promise((done) => addEventListener('popstate', () => done())))")
    press(page, "Enter", "Escape")
    page.evaluate("left")
    page.go_back()
    assert page.url == "about:blank"


def test_a_reload_keeps_the_search_the_filter_and_the_order(show):
    page = show(three())
    page.fill("#search", "red")
    page.select_option("#show", "unmarked")
    page.select_option("#sort", "-score")
    page.reload()
    assert names(page) == ["elk", "fox"]
    assert [page.input_value(each) for each in ("#search", "#show")] == ["red", "unmarked"]


def test_the_banner_shows_a_command_as_code(show):
    page = show(three(), ["run `fetch <b>` first", "one ` alone"])
    assert page.locator(".remarks li").all_inner_texts() == ["run fetch <b> first", "one ` alone"]
    assert page.inner_text(".remarks code") == "fetch <b>"
