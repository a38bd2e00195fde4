"""Both pages in the system's Firefox, which Playwright cannot drive."""

import shutil
import socket

import pytest

from tests.cli.test_compare import cli, folder  # noqa: F401

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = pytest.mark.skipif(not FIREFOX, reason="no firefox on PATH")
ENTER, RIGHT = "\ue007", "\ue014"


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def press(self, keys):
        self.driver.actions.sequence("key", "keyboard").send_keys(keys).perform()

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
    tab.driver.execute_async_script(
        "document.getElementById('viewer').addEventListener('close', () => arguments[0]());"
        "history.back()"
    )
    assert tab.each("#viewer", "open") == [False]
    assert tab.each(".total.bad") == ["3 worse"]
