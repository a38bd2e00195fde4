"""The code in the manual's pages on comparing, calibrating and the HTML report runs."""

import json
import re
import shlex
from pathlib import Path

import pytest

from pytest_comfyjudge import leaderboard
from pytest_comfyjudge.cli import main
from tests import test_manual
from tests.cli.test_compare import folder
from tests.support.report_records import by_blue, scoring

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    found = test_manual.blocks(DOCS / page, language)
    assert found
    return found


@pytest.fixture(autouse=True)
def judges(pytester, monkeypatch):
    """An image's score is its blue level, over 25."""
    monkeypatch.setenv("COMFYJUDGE_SKIP_LLM", "1")
    monkeypatch.setenv("COMFYJUDGE_NO_CACHE", "1")
    with scoring(aesthetic=by_blue, clip=0.3, quality=by_blue, match=0.9):
        yield


def run_commands(pytester, page):
    for line in "".join(blocks(page, "console")).splitlines():
        program, *arguments = shlex.split(line)
        code = pytester.inline_run(*arguments).ret if program == "pytest" else main(arguments)
        assert code == 0, line


def test_compare(pytester, capsys):
    folder("old")
    folder("new", 8, first=10)
    for epoch, score in {4: 6, 8: 8, 12: 7}.items():
        folder(f"epoch{epoch}", score)
    run_commands(pytester, "compare.md")
    assert "Best: epoch8" in Path("epochs.html").read_text()
    assert "Better: by quality" in Path("compare.html").read_text()
    found = json.JSONDecoder().raw_decode("{" + capsys.readouterr().out.partition("\n{")[2])[0]
    assert found["outcome"] == "better"
    page = (DOCS / "compare.md").read_text()
    keys = [*found, *found["judges"]["quality"], *found["pairs"][0]["new"]]
    ranked = leaderboard(["old", "new"]).to_dict()
    keys += [*ranked, *ranked["ranking"][0]]
    assert [key for key in keys if f"`{key}" not in page] == []

    pytester.makepyfile(test_it=blocks("compare.md", "python")[0])
    pytester.inline_run().assertoutcome(passed=1)
    folder("new", 6, first=10)
    (failure,) = pytester.inline_run().getfailures()
    assert "Worse: by quality (6 pairs from 6 prompts)" in failure.longreprtext


def test_taste(pytester, capsys, monkeypatch, tiny_siglip):
    monkeypatch.setenv("COMFYJUDGE_SIGLIP_MODEL", str(tiny_siglip))
    Path("labels.csv").write_text(blocks("taste.md", "csv")[0])
    folder("keep", 9)
    folder("reject", 2)
    run_commands(pytester, "taste.md")
    assert re.findall(r"(\d+) labelled images", capsys.readouterr().out) == ["2", "12"]


def test_the_html_report(pytester):
    folder("output", count=2)
    pytester.makepyfile(test_it="def test_it(judge): assert judge('output/0.png')")
    run_commands(pytester, "html-report.md")
    assert "All 2 images passed" in Path("report.html").read_text()
