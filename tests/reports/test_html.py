"""The report's markup, without a browser."""

import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_comfyjudge.reports.html import render
from pytest_comfyjudge.reports.html.cards import Row
from pytest_comfyjudge.reports.html.histogram import histogram
from tests.support.report_records import change, critique, record


def words(page):
    page = re.sub(r"<(style|script).*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


def test_it_imports_nothing_heavy():
    code = (
        "import sys, pytest_comfyjudge.reports.html as html; html.render([]);"
        "print(*{'numpy', 'PIL', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_failures_come_first_and_losing_candidates_last():
    page = render(
        [
            record("lost", aesthetic=1, counted=False),
            record("good"),
            record("drifted", baseline={"aesthetic": change(7.2, 6.5, "dropped")}),
            record("bad", aesthetic=5),
            record("worse", aesthetic=4),
            record("error", ok=False, error="truncated", preview=None),
        ]
    )
    order = re.findall(r'<h2 class="name">(\w+)', page)
    assert order == ["error", "worse", "bad", "drifted", "good", "lost"]
    assert "<h1>4 of 5 images need a look</h1>" in page


def test_a_card_tells_the_whole_story():
    critic = critique(
        "bad",
        3,
        checks=[
            {"statement": "One lion", "answer": "yes", "essential": True, "expected": False},
            {"statement": "A mane", "answer": "no", "expected": True, "note": "It is bald"},
        ],
        defects=[
            {"kind": "anatomy", "place": "left", "severity": "major", "description": "5 legs"}
        ],
        fix="Another seed",
    )
    judged = record(
        aesthetic=5.996,
        llm=critic,
        prompt_source="its graph",
        summary="vetoed by llm",
        baseline={"aesthetic": change(7.2, 5.996, "dropped"), "clip": change(0.3, 0.3, "outdated")},
    )
    judged.votes |= {"ocr": "bad", "brand": "failed"}
    judged.details |= {
        "ocr": {"ok": True, "reasons": ["misspelt"]},
        "brand": {"ok": False, "error": "no logo file"},
        "animation": {
            "frames": 9,
            "failures": {"llm": "timed out"},
            "shown": 8,
            "judged": [{"index": 8, "verdict": "bad", "votes": {}}],
        },
        "screen": {"alone": False, "findings": [{"name": "grid", "message": "a mesh"}]},
    }
    text = words(render([judged], ["The gate failed"]))
    for phrase in (
        "The gate failed",
        "a teal field prompt from its graph",
        "aesthetic bad 5.996 needs 6.00 \u22121.20 from baseline 7.20; limit \u22120.25",
        "clip good 0.300 needs 0.240 +0.000 from baseline 0.300; the judge has changed",
        "no A mane your check It is bald",
        "major 5 legs anatomy, left",
        "try Another seed",
        "1 of 2 checks met; details yes One lion",
        "ocr misspelt",
        "brand failed no logo file",
        "grid a mesh",
        "bad off baseline vetoed by llm",
        "llm failed on another frame: timed out",
        "showing 9 of 9; judged: 9 bad",
    ):
        assert phrase in text


def test_the_screen_alone_is_never_shown_as_a_plain_pass():
    screened = record(aesthetic=None, clip=None, verdict="good")
    screened.details["screen"]["alone"] = True
    assert "All 2 images passed (screen only)" in words(render([screened] * 2))
    assert "Screen only for 1 of 2 images" in words(render([screened, record()]))
    assert render([screened], ["Screen only (panel=screen)"]).count("panel=screen") == 1
    assert "screen only" not in words(render([record()])).lower()


def test_an_empty_run_is_no_pass():
    assert "<h1>No images were judged</h1>" in render([])


def chart(*pairs):
    rows = [Row(record(aesthetic=x, threshold=t, preview=None), "aesthetic") for x, t in pairs]
    return histogram("aesthetic", rows)


@given(st.lists(st.tuples(st.floats(-2, 12), st.floats(0, 10)), min_size=1, max_size=8))
def test_a_histogram_counts_every_score_and_shows_its_lines(pairs):
    drawn = chart(*pairs)
    assert sum(each.good for each in drawn.bins) == sum(x >= t for x, t in pairs)
    assert sum(each.bad for each in drawn.bins) == sum(x < t for x, t in pairs)
    assert all(0 <= place <= 100 for place, _ in drawn.thresholds + drawn.ticks)
    assert len(drawn.thresholds) + drawn.more_thresholds == len({t for _, t in pairs})


@pytest.mark.parametrize("threshold", [5.1, 6.0, 6.3])
def test_the_threshold_line_parts_the_bars(threshold):
    drawn = chart((threshold - 0.001, threshold), (threshold, threshold))
    ((place, _),) = drawn.thresholds
    edge = round(place / 100 * len(drawn.bins))
    assert (drawn.bins[edge - 1].bad, drawn.bins[edge].good) == (1, 1)
