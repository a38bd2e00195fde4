"""The report's markup, without a browser."""

import base64
import html
import io
import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pytest_comfyjudge import Advice, Opinion
from pytest_comfyjudge.inputs.source import Rendered, Video
from pytest_comfyjudge.pipeline.registry import BUILT_IN
from pytest_comfyjudge.reports.html import render
from pytest_comfyjudge.reports.html.cards import VoteRow
from pytest_comfyjudge.reports.html.page import histogram
from pytest_comfyjudge.results.tally import Line
from pytest_comfyjudge.settings.table import DEFAULTS
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.panels import picture
from tests.support.report_records import Recording, by_blue, critique, record, scoring, statement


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
    ranking = Recording(panel="aesthetic")
    with scoring(aesthetic=by_blue):
        ranking.rank([picture(25), picture(175)], name="ranked")
    page = render(
        [
            *ranking.kept,
            record("drifted", was=record(aesthetic=7.2)),
            record("bad", aesthetic=5),
            record("worse", aesthetic=4),
            record("error", image=b"not a picture"),
        ]
    )
    order = re.findall(r'<h2 class="name said">([^<]+)', page)
    assert order == ["error", "worse", "bad", "drifted", "ranked[1]", "ranked[0]"]
    assert "<h1>4 of 5 images need a look</h1>" in page


def test_a_card_tells_the_whole_story():
    critic = critique(
        "bad",
        3,
        checks=[statement("One lion"), statement("A mane", "no", "It is bald", expected=True)],
        defects=[
            {"kind": "anatomy", "place": "left", "severity": "major", "description": "5 legs"}
        ],
        fix="Another seed",
    )
    own = [
        ScriptedJudge("ocr", Opinion("bad", reasons=["misspelt"], details={"checks": 3})),
        ScriptedJudge("brand", RuntimeError("no logo file")),
    ]
    judged = record(aesthetic=5.996, llm=critic, judges=own, was=record(aesthetic=7.2))
    text = words(render([judged], [Line("The gate failed")]))
    for phrase in (
        "The gate failed",
        "a teal field prompt passed in",
        "aesthetic bad 5.996 needs 6.00 \u22121.20 from baseline 7.20; limit \u22120.25",
        "clip good 0.300 needs 0.240 +0.000 from baseline 0.300",
        "llm bad 3.0 of 10",
        "no A mane your check It is bald",
        "major 5 legs anatomy, left",
        "anatomy Another seed",
        "1 of 2 checks met; details yes One lion",
        "ocr misspelt",
        "brand failed RuntimeError: no logo file",
        "bad off baseline 1 vote to 3",
    ):
        assert phrase in text


def test_a_card_says_what_to_try():
    advice = [Advice("not_there", "no", "stress it in the `prompt`", x) for x in ("a hat", "a fox")]
    own = ScriptedJudge("own", Opinion("bad", advice=advice))
    page = render([record(aesthetic=None, clip=None, judges=[own])])
    assert "not there a hat, a fox: stress it in the prompt" in words(page)
    assert 'aria-label="What to try"' not in render([record()])


def test_the_fallback_and_a_missing_key_read_calmly():
    panel = Recording()
    with scoring(aesthetic=6.5, clip=0.3, quality=7, match=0.9):
        panel(picture(), "a teal field")
    text = words(render([*panel.kept, record(llm=critique("good", 8))]))
    assert "The critic gave no vote, so the fallback was asked: quality and match." in text
    assert "llm not asked: it has no key" in text
    assert "failed" not in text


def test_a_clip_shows_its_failing_frame_and_time():
    clip = Video([picture(n) for n in (200, 120, 100, 180)], fps=8)
    critic = ScriptedJudge(
        "ocr", "good", Opinion("failed", reasons="timed out"), Opinion("good", 1)
    )
    judged = record(aesthetic=by_blue, clip=None, image=clip, judges=[critic])
    text = words(render([judged]))
    assert "showing 3 of 4, at 0.25 s; judged: 1 good 2 bad 3 bad 4 good" in text
    assert "ocr failed on another frame: timed out" in text
    assert judged.preview["uri"] == record(image=picture(100)).preview["uri"]


def test_a_workflows_output_shows_how_it_was_made():
    picture().save(file := io.BytesIO(), "PNG")
    origin = {"workflow": "portrait.json", "seed": 7, "seconds": 12.345}
    judged = record(image=Rendered(file.getvalue(), "fox.png", origin=origin))
    assert "workflow portrait.json · seed 7 · ran 12.3 s" in words(render([judged]))


def test_a_check_has_a_row_and_no_column_in_the_csv():
    critic = critique("good", 8, checks=[statement("A hat", "no", expected=True)])
    page = render([record(llm=critic, expect="A hat")])
    assert "failed the expect check" in words(page)
    assert "expect bad" in words(page)
    columns = json.loads(html.unescape(re.search('data-columns="(.*?)"', page)[1]))
    assert columns == {"scored": ["aesthetic", "clip", "llm"], "voting": ["llm"]}


def test_every_check_has_a_row_with_its_reason():
    def corners_are_clear(sample):
        assert sample.image.mode == "RGBA", "the corner is opaque"

    def odd_details(sample):
        return Opinion("good", details={"checks": 3, "defects": "no", "regions": 1})

    page = render([record(size="64x64", max_colors=9999, checks=[corners_are_clear, odd_details])])
    rows = {judge: vote for vote, judge in re.findall(r'<tr class="(\w+)" data-judge="(\w+)', page)}
    expected = {
        "size": "bad",
        "max_colors": "good",
        "corners_are_clear": "bad",
        "odd_details": "good",
    }
    assert rows.items() >= expected.items()
    assert "its size is 64x32, and must be 64x64" in words(page)
    assert "the corner is opaque" in words(page)


@pytest.mark.usefixtures("real_defects")
def test_a_check_with_a_score_has_a_meter_and_a_histogram(monkeypatch):
    monkeypatch.setattr(BUILT_IN["defects"], "asked", lambda _: True)
    details = {"score_0_1": 0.12, "threshold": 0.5}
    with scoring(defects=Opinion("bad", reasons=["the image is burnt"], details=details)):
        text = words(render([record()]))
    for phrase in ("defects bad 0.12 needs 0.50", "defects the image is burnt", "defects 0 of 1"):
        assert phrase in text


def test_the_page_names_its_run(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_SHA", "abcdef0123456789")
    page = render([], (), DEFAULTS.updated({"label": "<nightly>"}))
    assert re.search(r"&lt;nightly&gt;, 2\S+ \d\d:\d\d \S+, commit abcdef0, comfyjudge \d", page)


def test_no_absolute_path_is_in_the_page(monkeypatch, tmp_path):
    (here := tmp_path / "Jo's R&D" / "project").mkdir(parents=True)
    monkeypatch.chdir(here)
    picture().save("../a.png")
    failing = ScriptedJudge("own", OSError(f"no {here / 'logo.png'} or {here.parent / 'x'}"))
    judged = record("../a.png", image="../a.png", judges=[failing], reference="../a.png")
    judged = replace(judged, saved_as=str(here / "failed" / "a.png"))
    page = render([judged], (), DEFAULTS.updated({"html": "pages/report.html"}))
    assert tmp_path.name not in page
    assert "project" not in page
    assert 'href="../../a.png"' in page
    assert "no logo.png or ../x" in page


def test_a_run_that_failed_has_no_passing_headline():
    assert "<h1>The run failed" in render([record()], passed=False)


def test_a_replacement_for_clip_is_not_shown_as_a_cosine():
    own = ScriptedJudge("clip", Opinion("good", 7.5))
    text = words(render([record(clip=None, judges=[own])]))
    assert "clip good 7.50 of 10" in text
    assert "--clip-threshold" not in text


def test_the_calibrate_hint_has_the_runs_settings():
    own = [ScriptedJudge("brand", "good")]
    records = [record(preset="relaxed", judges=own), record(threshold=7), record(preset="relaxed")]
    text = words(render(records, (), DEFAULTS.updated({"veto": "clip,brand"})))
    assert "calibrate --scores labels.csv --threshold 5 --clip-threshold 0.18 --veto clip " in text


def test_the_screen_alone_is_never_shown_as_a_plain_pass():
    screened = record(aesthetic=None, clip=None)
    assert "All 2 images passed (screen only)" in words(render([screened] * 2))
    assert "Screen only for 1 of 2 images" in words(render([screened, record()]))
    assert render([screened], [Line("Screen only (panel=screen)")]).count("Screen only") == 1
    assert "screen only" not in words(render([record()])).lower()


def test_a_spared_image_is_neither_good_nor_an_error():
    spared = replace(record("b"), ok=False, verdict="spared", spared=("llm",), counted=False)
    page = render([spared, record()])
    assert re.findall('data-status="(.*?)"', page) == ["good", "spared"]
    assert re.search(r"report The image passed .* 0 bad 1 good 1 spared", words(page))
    assert "spared far from the top, so not judged by llm" in words(page)


def test_an_empty_run_is_no_pass():
    assert "<h1>No images were judged</h1>" in render([])


def chart(*pairs):
    records = [record(aesthetic=x, clip=None, threshold=t) for x, t in pairs]
    return histogram([VoteRow(each, "aesthetic") for each in records])


@settings(max_examples=25)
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


def test_past_the_first_cards_pictures_are_halved(monkeypatch):
    monkeypatch.setattr("pytest_comfyjudge.reports.html.page.FULL_SIZE", 1)
    page = render(
        [record(aesthetic=x, image=picture(size=(w, 64))) for x, w in ((7, 600), (5, 500))]
    )
    files = (io.BytesIO(base64.b64decode(each)) for each in re.findall('base64,(.*?)"', page))
    assert [Image.open(file).width for file in files] == [500, 256]
