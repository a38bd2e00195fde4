"""Both pages in the system's Firefox, which Playwright cannot drive."""

import shutil
import socket

import pytest

from tests.cli.test_compare import BLACK, cli, folder, save  # noqa: F401
from tests.reports.test_comparison_page import long_leaderboard
from tests.support.browser import OFF_THE_PAGE
from tests.support.report_records import by_blue, critique, scoring

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = pytest.mark.skipif(not FIREFOX, reason="no firefox on PATH")
ENTER, RIGHT = "\ue007", "\ue014"


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def press(self, keys):
        self.driver.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def each(self, selector, what="textContent"):
        found = f"return [...document.querySelectorAll(arguments[0])].map((part) => part.{what})"
        return self.driver.execute_script(found, [selector])


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    scratch = str(tmp_path_factory.mktemp("firefox"))
    offline = {"network.dns.disabled": True}
    driver = Marionette(
        bin=FIREFOX, port=port, headless=True, prefs=offline, workspace=scratch, gecko_log=scratch
    )
    try:
        driver.start_session()
        yield Tab(driver)
    finally:
        driver.cleanup()


def test_the_report_keeps_its_marks_and_its_search(cli, tab, tmp_path):  # noqa: F811
    folder("out", count=3)
    cli("out", "--html", "report.html", command="check")
    tab.driver.navigate((tmp_path / "report.html").as_uri())
    tab.press("jgb/2.png")
    tab.driver.refresh()
    assert tab.each("#marked") == ["Marked 1 good, 1 bad"]
    assert tab.each(".card:not([hidden]) .name") == ["out/2.png"]


def test_a_pair_is_enlarged_and_panned_and_back_closes_it(cli, tab, tmp_path):  # noqa: F811
    folder("old", count=3)
    folder("new", 6, count=3)
    cli("old", "new", "--html", "pairs.html")
    tab.driver.navigate((tmp_path / "pairs.html").as_uri())
    tab.press(f"j{ENTER}z")
    before = tab.each(".zoomed", "scrollLeft")
    tab.press(RIGHT)
    old, new = tab.each(".zoomed", "scrollLeft")
    assert before[0] < old == pytest.approx(new, abs=3)
    frame = tab.driver.find_element("css selector", ".zoomed")
    mouse = tab.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=frame).pointer_down()
    mouse.pointer_move(60, 0, origin="pointer").pointer_up().perform()
    assert tab.each(".zoomed", "scrollLeft")[0] == pytest.approx(old - 60, abs=3)
    tab.driver.execute_async_script(
        "document.getElementById('viewer').addEventListener('close', () => arguments[0]());"
        "history.back()"
    )
    assert tab.each("#viewer", "open") == [False]
    assert tab.each(".total.bad") == ["3 worse"]


def test_the_report_of_a_whole_panel(cli, tab, tmp_path):  # noqa: F811
    folder("out", count=3, prompt="a café {}")
    save("out/black.png", BLACK, "the night")
    judges = ["aesthetic", "clip", "quality", "match", "llm"]
    with scoring(quality=by_blue, match=0.9, llm=critique("good", 8)):
        cli("out", "--panel", ",".join(judges), "--size=32x32", "--html=r.html", command="check")
    tab.driver.navigate((tmp_path / "r.html").as_uri())
    assert {*tab.each(".votes tr", "dataset.judge")} >= {*judges, "size"}
    assert {*tab.each(".chart", "dataset.judge")} >= {*judges}
    assert tab.driver.execute_script(OFF_THE_PAGE) == []
    tab.press("jbg")
    tab.click("#clear")
    tab.driver.switch_to_alert().accept()
    tab.click("#theme")
    theme = tab.each(":root", "dataset.theme")
    tab.driver.refresh()
    assert tab.each(":root", "dataset.theme") == theme != [None]
    assert tab.each("#marked") == ["Nothing marked"]
    tab.click("#undo")
    assert tab.each("#marked") == ["Marked 1 good, 1 bad"]
    tab.press("/cafe")
    assert tab.each("#shown") == ["3 of 4 shown"]


def test_a_long_leaderboard_of_six_judges(cli, tab, tmp_path):  # noqa: F811
    long_leaderboard(cli, tmp_path / "board.html")
    tab.driver.set_window_rect(width=800, height=800)
    tab.driver.navigate((tmp_path / "board.html").as_uri())
    assert tab.driver.execute_script(OFF_THE_PAGE) == []
    assert "2 of 3 broken" in tab.each("figcaption .badge")
    tab.click(".picture")
    assert min(tab.each("#enlarged .frame", "offsetHeight")) >= 340
