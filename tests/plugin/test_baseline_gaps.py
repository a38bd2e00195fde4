"""Ways in which a run could pass without its images being held to the baseline."""

import json

import pytest

from tests.plugin.test_baseline import BASELINE, TESTS, UPDATE, stored
from tests.support.suites import prose

HERO = """
    @pytest.fixture(scope="session")
    def hero(judge):
        return judge(picture(), os.environ.get("{name}", "{score}"))

    def test_it(hero):
        pass
"""
INDIRECT = """
    @pytest.fixture(scope="module")
    def hero(judge, request):
        return judge(picture(), request.param["score"])

    @pytest.mark.parametrize("hero", [{"score": os.environ.get("FIRST", "9")}], indirect=True)
    def test_first(hero):
        pass

    @pytest.mark.parametrize("hero", [{"score": "3"}], indirect=True)
    def test_second(hero):
        pass
"""


def two_heroes(suite):
    suite.write(HERO.format(name="FIRST", score=9), "test_a")
    suite.write(HERO.format(name="SECOND", score=3), "test_b")


@pytest.mark.parametrize("write", [two_heroes, lambda suite: suite.write(INDIRECT)])
def test_fixtures_of_one_name_each_have_an_entry(spread, monkeypatch, write):
    write(spread)
    spread.run(BASELINE, UPDATE)
    assert sorted(each["#1"]["aesthetic"]["score"] for each in stored(spread).values()) == [3, 9]
    monkeypatch.setenv("FIRST", "5")
    result = spread.run(BASELINE)
    assert result.ret == 1
    assert "2 images compared, 1 drifted" in prose(result)


def test_an_entry_that_two_fixtures_share_is_red_until_it_is_split(suite):
    two_heroes(suite)
    entry = {"#1": {"aesthetic": {"score": 3, "fingerprint": None}}}
    content = {"format": 1, "tests": {"<fixture hero>": entry}}
    (suite.path / "scores.json").write_text(json.dumps(content))
    result = suite.run(BASELINE)
    assert result.ret == 1
    assert "several fixtures share the entry <fixture hero>" in prose(result)
    suite.run(BASELINE, UPDATE)
    suite.run(BASELINE, UPDATE, "--judge-prune-baseline")
    assert set(stored(suite)) == {f"test_{each}.py::<fixture hero>" for each in "ab"}


def test_a_run_that_compares_nothing_is_red(suite):
    suite.pytester.mkdir("tests")
    suite.write(TESTS, "tests/test_it")
    suite.write("def test_other(judge): judge(picture(), 'good')", "tests/test_other")
    suite.run(BASELINE, UPDATE)
    before = stored(suite)

    result = suite.run(BASELINE, "--rootdir=tests", "tests")
    assert result.ret == 1
    assert "names these tests by other paths" in prose(result)
    suite.run(BASELINE, UPDATE, "--judge-prune-baseline", "--rootdir=tests", "tests/test_it.py")
    assert before.items() <= stored(suite).items()

    suite.write("def test_new(judge): judge(picture(), 'good')", "test_new")
    result = suite.run(BASELINE, "test_new.py")
    assert result.ret == 1
    assert "no image was compared" in prose(result)


def test_nothing_that_a_test_does_next_hides_a_drift(suite, monkeypatch):
    suite.write("""
        def test_skips(judge):
            judge(picture(), "8")
            pytest.skip("later")

        def test_gives_up(judge):
            judge(picture(), "8")
            pytest.xfail("later")

        def test_catches():
            try:
                assert_good_image(picture(), "8")
            except BadImage:
                pytest.skip("flaky")

        @pytest.mark.judge(report_only=True)
        def test_only_reports(judge):
            judge(picture(), "8")
    """)
    suite.run(BASELINE, UPDATE)
    monkeypatch.setenv("SCRIPT", "7")
    result = suite.run(BASELINE)
    result.assert_outcomes(failed=2, skipped=1, passed=1)
    assert "FAILED: 1 image drifted in test_it.py::test_catches" in prose(result)


def test_a_judge_with_no_score_may_not_turn_bad(suite, monkeypatch):
    suite.pytester.makeconftest("""
        import os
        from pytest_comfyjudge.testing import ScriptedJudge

        def pytest_comfyjudge_judges():
            return [ScriptedJudge("brand", os.environ.get("VOTE", "good"))]
    """)
    suite.write("def test_it(judge): judge(picture(), panel='brand')")
    suite.run(BASELINE, UPDATE)
    assert suite.run(BASELINE).ret == 0
    monkeypatch.setenv("VOTE", "bad")
    result = suite.run(BASELINE)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*dropped below its baseline: brand good -> bad*"])


def test_a_replacement_for_clip_is_gated_on_its_own_scale(suite, monkeypatch):
    suite.write(TESTS)
    suite.run(BASELINE, UPDATE)
    monkeypatch.setenv("SCRIPT", "7.2 6.6 9")
    assert suite.run(BASELINE).ret == 0
    monkeypatch.setenv("SCRIPT", "7.2 6.4 9")
    suite.run(BASELINE).stdout.fnmatch_lines(["*below its baseline: clip 7.00 -> 6.40"])


def test_a_collection_error_prunes_nothing_of_its_file(suite):
    source = """
        def test_fine(judge):
            judge(picture(), "good")

        class TestBroken:
            {mark}
            def test_it(self, judge):
                judge(picture(), "good")
    """
    suite.write(source.format(mark=""))
    suite.run(BASELINE, UPDATE)
    before = stored(suite)
    suite.write(source.format(mark='@pytest.mark.parametrize("typo", [1])'))
    for way in (["-n", "2"], ["--continue-on-collection-errors"]):
        assert suite.run(BASELINE, UPDATE, "--judge-prune-baseline", *way).ret == 1
        assert stored(suite) == before


@pytest.mark.parametrize(
    "output",
    [
        "--judge-json=sub/../scores.json",
        "--judge-html=link.json",
        "--judge-csv=results.json",
        "--junitxml=scores.json",
        "--judge-json=tox.ini",
    ],
)
def test_no_output_overwrites_another_file_of_the_run(suite, output):
    suite.write(TESTS)
    empty = '{"format": 1, "tests": {}}'
    (suite.path / "scores.json").write_text(empty)
    (suite.path / "link.json").symlink_to("scores.json")
    result = suite.pytester.runpytest(BASELINE, "--judge-json=results.json", output)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "would overwrite" in result.stderr.str()
    assert (suite.path / "scores.json").read_text() == empty
