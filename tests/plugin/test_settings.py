"""One table, five spellings."""

import pytest

from tests.support.suites import prose


def test_precedence(suite, monkeypatch):
    def threshold(*flags, marker="", keyword=""):
        suite.write(f"""
            pytestmark = pytest.mark.judge({marker})
            def test_probe(judge):
                print("GOT", judge.settings_for(dict({keyword})).threshold)
        """)
        return float(suite.run("-s", *flags).stdout.str().split("GOT ")[1].split()[0])

    assert threshold() == 6.0
    suite.pytester.makeini("[pytest]\njudge_threshold = 1")
    assert threshold() == 1
    monkeypatch.setenv("COMFYJUDGE_THRESHOLD", "2")
    assert threshold() == 2
    assert threshold("--judge-threshold=3") == 3
    assert threshold("--judge-threshold=3", marker="threshold=4") == 4
    assert threshold("--judge-threshold=3", marker="threshold=4", keyword="threshold=5") == 5


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (
            "pytest.ini",
            "[pytest]\njudge_veto = llm, clip\njudge_fail_under = 90%\njudge_skip_llm = no",
        ),
        (
            "pyproject.toml",
            '[tool.pytest.ini_options]\njudge_veto = ["llm"]\njudge_fail_under = 90',
        ),
        ("pyproject.toml", '[tool.pytest]\njudge_veto = ["llm"]\njudge_fail_under = 90'),
        ("pyproject.toml", '[tool.pytest]\njudge_veto = "llm"\njudge_fail_under = "90%"'),
    ],
)
def test_ini_keys_as_people_type_them(suite, file, content):
    (suite.path / "tox.ini").unlink()
    (suite.path / file).write_text(content)
    suite.write("def test_it(judge): judge(picture(), 'good good bad')")
    told = prose(suite.run("-W", "error"))
    assert "vetoed by llm" in told
    assert "FAILED --judge-fail-under=90" in told


@pytest.mark.parametrize(
    ("argument", "named"),
    [
        ("--judge-clip-threshold=24", "clip_threshold (--judge-clip-threshold) must be*0 to 1*"),
        ("--judge-veto=lmm", "veto names 'lmm'*did you mean 'llm'?"),
        ("-ojudge_threshold=nan", "threshold (judge_threshold) must be*"),
        ("-ojudge_frames=many", "frames (judge_frames) must be*"),
        ("--judge-update-baseline", "update_baseline needs --judge-baseline=FILE"),
    ],
)
def test_a_bad_value_is_a_usage_error(suite, argument, named):
    suite.write("def test_it(): pass")
    result = suite.run(argument)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"ERROR: comfyjudge: {named}"])


def test_a_bad_marker_stops_the_run_before_any_test(spread):
    spread.write("""
        def test_first():
            open("ran", "w").close()

        @pytest.mark.judge(crop="left")
        def test_second():
            pass
    """)
    result = spread.run()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*test_second: crop must be one of center, whole*"])
    assert not (spread.path / "ran").exists()


def test_a_custom_judge_can_hold_a_veto(spread):
    with (spread.path / "conftest.py").open("a") as conftest:
        conftest.write("""
three = pytest_comfyjudge_judges
def pytest_comfyjudge_judges():
    return [*three(), Puppet("brand", 3)]
""")
    spread.write("def test_it(): assert_good_image(picture(), 'good good good bad')")
    spread.run("--judge-veto=brand").stdout.fnmatch_lines(["*image is bad, vetoed by brand"])


def test_the_dict_functions_obey_the_run_and_add_no_row(suite):
    suite.write("""
        from pytest_comfyjudge import judge_image

        def test_it():
            assert judge_image(picture(), "good")["votes"]["llm"] == "skipped"
    """)
    suite.run("--judge-skip-llm").assert_outcomes(passed=1)
    assert suite.rows == []
