"""What fails a test, what fails a run, and what the user is told."""

import pytest
from PIL import Image

from tests.support.suites import properties, prose

THREE_OF_FOUR = """
    @pytest.mark.parametrize("prompt", ["good", "7", "8", "bad"])
    def test_sweep(judge, prompt):
        judge(picture(), prompt)
"""


@pytest.mark.parametrize(("percent", "code", "word"), [("75", 0, "Passed"), ("75.1", 1, "FAILED")])
def test_fail_under_counts_unasserted_verdicts(spread, percent, code, word):
    spread.write(THREE_OF_FOUR)
    result = spread.run(f"--judge-fail-under={percent}")
    assert result.ret == code
    assert f"{word} --judge-fail-under={percent}: 75% good (3 of 4 images)" in prose(result)
    assert properties(spread.xml)["comfyjudge.gate"].startswith(word)
    assert (spread.xml.get("failures"), spread.xml.get("tests")) == (str(code), str(4 + code))
    assert [word in each.get("message") for each in spread.xml.iter("failure")] == [True] * code
    assert spread.json["passed"] == (not code)


@pytest.mark.parametrize("body", ["pass", "judge(picture(), 'failed')"])
def test_fail_under_fails_when_nothing_was_judged(suite, body):
    suite.write(f"def test_idle(judge): {body}")
    result = suite.run("--judge-fail-under=0")
    assert result.ret == 1
    assert "nothing was judged" in prose(result)
    assert suite.run("--judge-fail-under=0", "--collect-only").ret == 0


def test_a_plain_assert_after_a_good_image_is_no_clean_run(spread):
    spread.write("""
        def test_it():
            assert_good_image(picture(), "good")
            assert picture().mode == "RGBA", "no alpha"

        def test_bad():
            assert_good_image(picture(), "bad")
    """)
    said = prose(spread.run("--judge-markdown=r.md"))
    assert "1 good, 1 bad, but 1 test failed for another reason" in said
    assert "test_it.py::test_it failed with AssertionError: no alpha" in said
    assert spread.json["results"][1]["notes"] == ["its test failed: AssertionError: no alpha"]
    assert (spread.json["passed"], spread.xml.get("failures")) == (False, "2")
    assert (spread.path / "r.md").read_text().startswith("## comfyjudge: failed")


def test_an_interrupted_run_says_that_it_is_incomplete(suite):
    suite.write("""
        def test_first(judge): judge(picture(), "good")
        def test_second(): pytest.exit("enough")
    """)
    suite.run()
    assert (suite.json["passed"], suite.json["totals"]["good"]) == (False, 1)
    assert suite.json["problems"][0].startswith("INCOMPLETE")


GREEN = "def test_it(judge): judge(picture(), 'good')"


@pytest.mark.parametrize(
    ("file", "source", "arguments"),
    [
        ("test_it", GREEN, ["--no-such-flag"]),
        ("test_it", GREEN, ["no_such_test.py"]),
        ("test_it", GREEN, ["--judge-threshold=11"]),
        ("test_it", GREEN, ["-m", "and and"]),
        ("conftest", "import no_such_module", []),
        ("test_it", "def test_it(): os.kill(os.getpid(), 15)", []),
    ],
)
def test_no_green_report_outlives_a_run_that_never_finished(suite, file, source, arguments):
    suite.pytester.makeini("[pytest]\njudge_markdown = r.md")
    suite.write(GREEN)
    assert suite.run().ret == 0
    suite.write(source, file)
    assert suite.run(*arguments).ret != 0
    assert suite.json["outcome"] == "unclear"
    assert "no result" in (suite.path / "r.md").read_text()
    assert "passed" in (suite.path / "r.md.earlier").read_text()


@pytest.mark.parametrize("flag", ["--collect-only", "--help", "--markers", "--fixtures"])
def test_a_run_that_only_gives_information_leaves_the_report(suite, flag):
    suite.write(GREEN)
    suite.run()
    suite.run(flag)
    assert suite.json["passed"]


def test_a_file_that_is_not_ours_stops_pytest_before_any_test(suite):
    suite.write("def test_it(): open('ran', 'w').close()")
    (suite.path / "results.json").write_text('{"mine": 1}')
    assert suite.run().ret == pytest.ExitCode.USAGE_ERROR
    assert (suite.json, (suite.path / "ran").exists()) == ({"mine": 1}, False)


@pytest.mark.parametrize("layer", ["flag", "ini", "toml", "variable", "marker"])
def test_every_spelling_can_say_false(suite, layer, monkeypatch):
    if layer == "toml" and pytest.version_tuple < (9,):
        pytest.skip("native TOML came with pytest 9")
    if layer == "variable":
        monkeypatch.setenv("COMFYJUDGE_ALPHA", "false")
    elif layer == "ini":
        suite.pytester.makeini("[pytest]\njudge_alpha = false")
    elif layer == "toml":
        suite.pytester.maketoml("[pytest]\njudge_alpha = false\njudge_size = [48, 48]")
    suite.write(f"""
        {"@pytest.mark.judge(alpha=False)" * (layer == "marker")}
        def test_it(judge):
            image = picture()
            image.putalpha(100)
            assert judge(image, "good").decided_by == "alpha"
    """)
    suite.run(*["--judge-alpha=false"] * (layer == "flag")).assert_outcomes(passed=1)


def test_candidates_that_lose_do_not_count(suite):
    suite.write("""
        def test_best(judge):
            assert judge.rank([picture(n) for n in range(3)], ["bad", "good", "2"])[0].index == 1
    """)
    result = suite.run("--judge-fail-under=100")
    assert result.ret == 0
    assert "1 image: 1 good, 0 bad (and 2 candidates that lost to a better one)" in prose(result)


def test_report_only_records_bad_verdicts_but_not_outages(suite):
    suite.write("""
        @pytest.mark.parametrize("prompt", ["bad", "failed"])
        def test_it(prompt):
            assert not assert_good_image(picture(), prompt)
    """)
    result = suite.run("--judge-report-only")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*CouldNotJudge: image: no judge voted*"])
    assert suite.json["totals"] == {"images": 2, "good": 0, "bad": 1, "could_not_judge": 1}


def test_junit_has_votes_failure_text_and_the_saved_image(spread):
    spread.write("""
        def test_lion():
            assert_good_image(picture(7), "5.41 good bad \\x1b[31m<b>\\x00\\ud800", name="lion")
    """)
    result = spread.run("-o", "junit_logging=system-out")
    assert "\x1b" not in prose(result)
    case = spread.xml.find("testcase")
    failure = case.find("failure")
    assert failure.get("message").startswith(
        "pytest_comfyjudge.BadImage: lion is bad, 1 vote to 2\n"
    )
    assert "aesthetic  bad   5.41" in failure.text
    assert "panel.py" not in failure.text
    found = properties(case)
    assert found["comfyjudge.1.aesthetic.score"] == "5.4100"
    assert found["comfyjudge.1.clip.vote"] == "good"
    assert "test_lion lion" in properties(spread.xml)["comfyjudge.table"]

    saved = spread.json["results"][0]["saved_as"]
    assert f"saved as   {saved}" in failure.text
    assert f"[[ATTACHMENT|{saved}]]" in case.find("system-out").text.splitlines()
    with Image.open(saved) as image:
        assert image.getpixel((2, 3)) == (10, 15, 7)


def test_on_gitlab_the_attachment_is_relative_to_the_project(suite, monkeypatch):
    monkeypatch.setenv("CI_PROJECT_DIR", str(suite.path))
    suite.write("def test_it(): assert_good_image(black(), 'night')")
    suite.run("--judge-failures-dir=reports")
    marker = properties(suite.xml.find("testcase"))["comfyjudge.1.attachment"]
    assert marker.startswith("[[ATTACHMENT|reports/test-it-1-")


def test_properties_can_be_kept_off_the_test_cases(suite):
    suite.write(THREE_OF_FOUR)
    suite.run("--judge-no-junit-properties")
    assert not suite.xml.findall("testcase/properties")
    assert properties(suite.xml)["comfyjudge.good"] == "3"


def test_bad_input_is_one_line_with_none_of_our_frames(suite):
    suite.write("""
        def test_missing():
            assert_good_image("gone.png", "good")

        def test_no_words(judge):
            judge.assert_good_image(picture(), "  ")

        def test_typo(judge):
            judge(picture(), "good", treshold=5)
    """)
    result = suite.run()
    result.assert_outcomes(failed=3)
    messages = [failure.get("message") for failure in suite.xml.iter("failure")]
    assert [message.count("\n") for message in messages] == [0, 0, 0]
    assert "gone.png" in messages[0]
    assert "empty" in messages[1]
    assert "did you mean 'threshold'" in messages[2]
    assert "pytest_comfyjudge/" not in result.stdout.str()


def test_markdown_is_added_to_the_job_summary(spread, monkeypatch):
    page = spread.path / "summary.md"
    page.write_text("earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page))
    spread.write("""
        def test_it(judge):
            judge(picture(), "good", name="```\\n# <img src=x>")
    """)
    spread.run()
    earlier, _, block = page.read_text().partition("\n## comfyjudge: passed\n")
    assert earlier == "earlier step\n"
    assert block.count("<summary>1 good image</summary>") == 1


def test_a_report_that_cannot_be_written_fails_the_run(suite):
    suite.write(THREE_OF_FOUR)
    result = suite.run("--judge-html=conftest.py/report.html")
    assert result.ret == 1
    assert "FAILED to write" in prose(result)
