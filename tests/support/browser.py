"""Headless Chromium for the HTML report."""

import os
import shutil
from contextlib import contextmanager

import pytest

from pytest_comfyjudge.reports.html import render
from pytest_comfyjudge.results.tally import Line
from pytest_comfyjudge.settings.table import DEFAULTS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
OFF_THE_PAGE = """
    const edge = document.documentElement.clientWidth;
    return [...document.querySelectorAll("h1, .total, .chart, .differences td, .card")]
        .filter((part) => part.getBoundingClientRect().right > edge)
        .map((part) => part.textContent);
"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Open a report. The test fails on a script error, a refused resource or a request."""
    faults, contexts = [], []

    def show(records=None, remarks=(), *, beside=None, name="report.html", **options):
        """Without `records`, the file as it is. `beside`: in a tab next to that page."""
        file = tmp_path / name
        if records is not None:
            settings = DEFAULTS.updated({"html": file})
            file.write_text(render(records, [*map(Line, remarks)], settings), encoding="utf-8")
        if not beside:
            contexts.append(browser.new_context(offline=True, **options))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url == file.as_uri() or faults.append(r.url))
        page.goto(file.as_uri())
        return page

    show.faults, show.file = faults, tmp_path / "report.html"
    yield show
    for context in contexts:
        context.close()
    assert not faults, faults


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
