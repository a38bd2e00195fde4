import json

import pytest

from pytest_comfyjudge import InputError
from pytest_comfyjudge.results import baseline
from tests.support.suites import prose

BASELINE, UPDATE = "--judge-baseline=scores.json", "--judge-update-baseline"
PRUNE = "--judge-prune-baseline"
TESTS = """
    def test_asserted():
        assert_good_image(picture(), "7.2 7 9", name="lion")

    def test_unasserted(judge):
        judge([picture(1), picture(2)], "7.2 7 9")
"""


def stored(suite):
    return json.loads((suite.path / "scores.json").read_text())["tests"]


def rewrite(suite, change):
    path = suite.path / "scores.json"
    path.write_text(change(path.read_text()))


def test_a_drop_fails_its_test_though_it_passes_the_threshold(anywhere, monkeypatch):
    anywhere.write(TESTS)
    assert anywhere.run(BASELINE, UPDATE).ret == 0
    assert list(stored(anywhere)["test_it.py::test_unasserted"]) == ["#1", "#1[1]"]
    before = (anywhere.path / "scores.json").read_bytes()

    monkeypatch.setenv("SCRIPT", "6.3 7 9")
    result = anywhere.run(BASELINE)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        ["*BadImage: lion dropped below its baseline: aesthetic 7.20 -> 6.30"]
    )
    assert "pytest_comfyjudge/" not in result.stdout.str()
    assert (anywhere.path / "scores.json").read_bytes() == before


@pytest.mark.parametrize(
    ("script", "flags", "code"),
    [
        ("6.95 7 9", [], 0),
        ("6.94 7 9", [], 1),
        ("9 9 6", [], 0),
        ("6.3 7 9", ["--judge-tolerance=aesthetic=1"], 0),
        ("6.3 7 9", ["--judge-report-only"], 0),
    ],
)
def test_tolerance(suite, monkeypatch, script, flags, code):
    suite.write(TESTS)
    suite.run(BASELINE, UPDATE)
    monkeypatch.setenv("SCRIPT", script)
    assert suite.run(BASELINE, *flags).ret == code
    assert suite.json["results"][0]["baseline"]["llm"]["old"] == 9


def test_a_partial_run_or_a_failed_judge_loses_nothing(spread, monkeypatch):
    spread.write(TESTS)
    spread.run(BASELINE, UPDATE)
    expected = stored(spread)
    expected["test_it.py::test_asserted"]["lion"]["aesthetic"]["score"] = 6.5
    monkeypatch.setenv("SCRIPT", "6.5 failed failed")
    for selection in (["-k", "not unasserted"], ["test_it.py::test_asserted"]):
        result = spread.run(BASELINE, UPDATE, PRUNE, *selection)
        assert result.ret == 0
        assert stored(spread) == expected


def test_an_interrupted_run_loses_nothing(suite):
    suite.write(TESTS)
    suite.run(BASELINE, UPDATE)
    before = stored(suite)
    suite.write("def test_asserted(): raise KeyboardInterrupt")
    assert suite.run(BASELINE, UPDATE, PRUNE).ret == pytest.ExitCode.INTERRUPTED
    assert stored(suite) == before


def test_new_and_stale_entries_are_listed_and_pruned_only_on_request(spread):
    spread.write(TESTS)
    spread.write("def test_elsewhere(): assert_good_image(picture(), 'good')", "test_old")
    spread.run(BASELINE, UPDATE)
    (spread.path / "test_old.py").unlink()
    spread.write("def test_asserted(): assert_good_image(picture(), 'good', name='tiger')")

    told = prose(spread.run(BASELINE, UPDATE))
    assert "added: test_it.py::test_asserted tiger" in told
    for entry in ("test_asserted lion", "test_unasserted #1[1]"):
        assert f"stale: test_it.py::{entry}" in told
    assert "stale: test_old.py::test_elsewhere #1" in told
    assert len(stored(spread)) == 3

    spread.run(BASELINE, UPDATE, PRUNE)
    assert {test: list(slots) for test, slots in stored(spread).items()} == {
        "test_it.py::test_asserted": ["tiger"]
    }


def test_a_changed_fingerprint_asks_for_an_update(suite):
    suite.write(TESTS)
    suite.run(BASELINE, UPDATE)
    rewrite(suite, lambda text: text.replace("null", '"other weights"'))
    result = suite.run(BASELINE)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*CouldNotJudge: lion cannot be compared*--judge-update-baseline"])
    assert [suite.run(BASELINE, UPDATE).ret, suite.run(BASELINE).ret] == [0, 0]


def test_a_damaged_file_is_refused_and_left_untouched(suite):
    suite.write(TESTS)
    (suite.path / "scores.json").write_text("<<<<<<< HEAD")
    assert suite.run(BASELINE, UPDATE).ret == pytest.ExitCode.USAGE_ERROR
    assert (suite.path / "scores.json").read_text() == "<<<<<<< HEAD"


FORMAT_1 = (
    '{"format": 1, "tests": {"t.py::t": {"#1": {"clip": {"fingerprint": "a", "score": 0.3}}}}}'
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_opens(tmp_path, encoding):
    (tmp_path / "b.json").write_text(FORMAT_1 + "\r\n", encoding)
    entries = baseline.read(tmp_path / "b.json", may_be_missing=False)
    assert entries["t.py::t"]["#1"]["clip"] == {"fingerprint": "a", "score": 0.3}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"format": 1, "results": []}', "damaged"),
        (FORMAT_1.replace("1,", "2,"), "newer"),
        (FORMAT_1.replace("0.3", "NaN"), "t.py::t"),
        (FORMAT_1.replace("0.3", '"0.3"'), "t.py::t"),
        (FORMAT_1.replace("0.3", '0.3, "score": 0.1'), "twice"),
    ],
)
def test_what_is_no_baseline_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "b.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        baseline.read(tmp_path / "b.json", may_be_missing=False)


@pytest.mark.parametrize(
    ("image", "raised"),
    [
        ("black()", "BadImage"),
        ("'gone.png'", "CouldNotJudge"),
        ("[black(), picture()]", "BadImage"),
    ],
)
def test_an_image_that_has_no_score_any_more_fails(suite, image, raised):
    suite.write("def test_it(judge): judge(picture(), 'good')")
    suite.run(BASELINE, UPDATE)
    suite.write(
        f"def test_it(judge): judge({image}, 'good')  # A new size, for the bytecode cache."
    )
    result = suite.run(BASELINE, "--judge-html=report.html")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"E*{raised}*"])
    assert "aesthetic 8.00 -> no score" in prose(result)


def test_a_rerun_cannot_hide_a_shared_fixtures_drift(suite, monkeypatch):
    suite.write("""
        @pytest.fixture(scope="module")
        def hero(judge):
            return judge(picture(), "8")

        def test_it(hero):
            pass
    """)
    suite.run(BASELINE, UPDATE)
    monkeypatch.setenv("SCRIPT", "6.5")
    result = suite.run(BASELINE, "--reruns=1")
    assert result.ret == 1
    assert "1 good (1 of them off baseline)" in prose(result)
