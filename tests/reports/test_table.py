import json
from dataclasses import replace

import pytest
from wcwidth import wcswidth

from pytest_comfyjudge import Advice, Opinion
from pytest_comfyjudge.core.text import one_line
from pytest_comfyjudge.judges.contract import Scale
from pytest_comfyjudge.reports import junit
from pytest_comfyjudge.reports.failure import failure_text
from pytest_comfyjudge.reports.formats.csv_sheet import records_csv
from pytest_comfyjudge.reports.outputs import FORMATS
from pytest_comfyjudge.reports.summary import plain
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.panels import picture, records_of, run_of, scripted


def record(*votes, name="a.png", test="t.py::test_it", **settings):
    return replace(*records_of(scripted(*votes, **settings), picture(), "x", name), test=test)


def said(records, **settings):
    return " ".join(plain(run_of(records, **settings)).split())


def test_a_thousand_images_stay_short_with_failures_first():
    records = [record()] * 997 + [record("bad", "bad", name="ugly.png")] * 3
    lines = plain(run_of(records)).splitlines()
    assert len(lines) < 30
    assert ["ugly.png" in line for line in lines[2:6]] == [True, True, True, False]
    assert "... and 980 more, 0 failing; -v lists all" in lines
    assert "1,000 images: 997 good, 3 bad" in lines


@pytest.mark.parametrize("name", ["x" * 300, "獅子" * 100, "a\x1b[2J\r\nb\u202e.png"])
@pytest.mark.parametrize("test", [None, "t.py::test_" + "long_" * 40 + "[7]"])
def test_a_name_is_whole_and_plain_and_its_votes_stay_in_their_columns(name, test):
    scores = [Opinion("good", 10), Opinion("bad", 0.2), Opinion("good", 10)]
    lines = plain(run_of([record(*scores, name=name, test=test)])).splitlines()
    whole = one_line(f"{(test or '').removeprefix('t.py::')} {name}")
    assert sum(line.startswith(whole) for line in lines) == 1
    assert all(0 <= wcswidth(line) <= 80 for line in lines if line != whole)
    head, row = (next(line for line in lines if word in line) for word in ("aesthetic", "10.00"))
    assert wcswidth(row.partition("10.00 good")[0]) == head.index("aesthetic")


def test_an_in_memory_image_goes_by_its_test_and_tests_of_two_files_by_their_ids():
    calls = [("a.py::test_it", "image", "#1"), ("a.py::test_it", "image[1]", "#2[1]")]
    calls += [("b.py::test_it", "image", "#1")]
    records = [replace(record(name=name, test=test), slot=slot) for test, name, slot in calls]
    labels = [line.split("  ")[0] for line in plain(run_of(records)).splitlines()[1:4]]
    assert labels == ["a.py::test_it", "a.py::test_it #2[1]", "b.py::test_it"]


def test_an_outvoted_critic_is_pointed_out():
    assert "outvoted on 1 image. --judge-veto=llm" in said([record("good", "good", "bad")])
    assert "outvoted" not in said([record("bad", "good", "bad")])


def test_lower_thresholds_are_never_suggested():
    def scored(aesthetic, *others):
        details = {"aesthetic": {"ok": True, "score_0_10": aesthetic, "threshold": 6.0}}
        own = record("bad", *others)
        return replace(own, custom=("clip", "llm"), details=own.details | details)

    assert "relaxed" not in said([scored(5.5, "good", "bad")])


def test_no_text_starts_a_line_as_a_command_to_the_ci_server():
    evil = Opinion("bad", 1, ["x" * 90 + " ::error::boom ##[error]boom"])
    records = [record(evil, evil, evil, name="::error::a.png", test=None)]
    for text in (plain(run_of(records)), failure_text(records)):
        assert "error" in text
        assert not any(line.lstrip().startswith("::") for line in text.splitlines())
        assert "##[" not in text


def test_the_csv_holds_the_advice():
    burnt = Opinion("bad", advice=[Advice("burnt", "it is burnt", "lower the guidance")])
    assert "burnt: lower the guidance" in records_csv([record(burnt, "bad")], ranked=False)


def test_the_screen_alone_is_pointed_out():
    assert "Screen only (panel=screen)" in said([record(panel="screen")])


def test_rounding_never_contradicts_a_vote():
    assert Scale().figure(5.9996, 6.0) == "5.9996"
    assert Scale().figure(6.0004, 6.0) == "6.00"
    assert Scale(digits=3).exact_figure(0.2375) == "0.2375"
    nearly = [record()] * 2999 + [record("bad", "bad")]
    assert "FAILED --judge-fail-under=100: 99.9% good" in said(nearly, fail_under=100)


def test_long_paths_can_be_told_apart():
    folder = "renders/2026/" + "a-long-project-name/" * 4
    names = [f"{folder}{'x' * 40}/seed_{n}/{'y' * 40}.png" for n in (1, 2)]
    lines = plain(run_of([record(name=name, test=None) for name in names])).splitlines()
    assert lines[0] == f"In {folder}{'x' * 40}/"
    assert [f"seed_{n}/" in "".join(lines) for n in (1, 2)] == [True, True]


ODD = [None, True, 5, 10**400, "text", [1], [{}], {"a": 1}]
KEYS = "ok error threshold model notices checks defects fix score_0_1 skipped regions reasons"


@pytest.mark.parametrize("value", ODD, ids=lambda value: type(value).__name__)
def test_odd_details_from_a_custom_judge_break_no_output(value):
    odd = Opinion("bad", 3, details=dict.fromkeys(KEYS.split(), value))
    extra = [ScriptedJudge("quality", odd), ScriptedJudge("text", odd)]
    run = run_of([record(odd, odd, odd, extra=extra)])
    assert "is bad, 0 votes to 5" in failure_text(run.records)
    assert "1 image: 0 good, 1 bad" in plain(run)
    assert json.loads(FORMATS["json"].render(run))["totals"]["bad"] == 1
    assert all("a.png" in each.render(run) for each in FORMATS.values())
    assert dict(junit.case_properties(run.records))["comfyjudge.1.text.vote"] == "bad"
