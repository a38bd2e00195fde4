"""The rows are the same, and right, however the tests run."""

import pytest

from tests.support.suites import properties, prose, section


def test_the_same_rows_wherever_the_tests_run(anywhere, monkeypatch):
    monkeypatch.setenv("COMFYJUDGE_WEIGHTS", "aesthetic=2")
    monkeypatch.setenv("COMFYJUDGE_ALLOW", "defects")
    anywhere.write("""
        def test_a_import():
            assert_good_image(picture(), "good")

        def test_b_fixture(assert_good_image):
            assert_good_image(picture(), "good bad bad")

        def test_c_unasserted(judge):
            assert [v.verdict for v in judge.each([picture(), black()], "good")] == ["good", "bad"]

        def test_d_outage(judge):
            judge.assert_good_image(picture(), "failed")
    """)
    result = anywhere.run("-W", "error", "--judge-html=report.html")
    result.assert_outcomes(passed=2, failed=2)
    assert [(r["image"], r["ok"], r["verdict"], r["score"]) for r in anywhere.json["results"]] == [
        ("image", True, "good", 8.0),
        ("image", True, "bad", 5.5),
        ("image[0]", True, "good", 8.0),
        ("image[1]", True, "bad", 0.0),
        ("image", False, "bad", 0.0),
    ]
    assert section(result)[:9] == [
        "In test_it.py",
        "test, image            aesthetic  clip       llm        verdict  score",
        "test_d_outage          failed     failed     failed     error    -",
        "  no judge voted",
        "test_b_fixture         8.00 good  3.00 bad   3.00 bad   bad      5.50",
        "test_c_unasserted [1]  -          -          -          bad      -",
        "  the image is entirely black",
        "test_a_import          8.00 good  8.00 good  8.00 good  good     8.00",
        "test_c_unasserted [0]  8.00 good  8.00 good  8.00 good  good     8.00",
    ]
    assert properties(anywhere.xml)["comfyjudge.images"] == "5"
    assert (anywhere.path / "report.html").read_text().count("data:image/jpeg;base64,") >= 5


def test_a_shared_fixture_counts_once_under_its_own_name(spread):
    spread.write("""
        @pytest.fixture(scope="module")
        def hero(judge):
            yield judge(picture(1), "good")
            judge(picture(2), "bad")

        @pytest.fixture
        def each_time():
            assert_good_image(picture(3), "good")

        @pytest.mark.parametrize("n", range(4))
        def test_uses(hero, n):
            assert hero

        def test_own(each_time):
            pass
    """)
    spread.run().assert_outcomes(passed=5)
    assert spread.rows == [
        ("<fixture hero>", "good"),
        ("<fixture hero>", "bad"),
        ("test_own", "good"),
    ]
    assert [r["phase"] for r in spread.json["results"]] == ["setup", "teardown", "setup"]


def test_only_the_last_attempt_of_a_rerun_counts(spread):
    spread.write("""
        attempts = []

        @pytest.fixture(scope="module")
        def hero(judge):
            return judge(picture(1), "good")

        @pytest.mark.flaky(reruns=2)
        def test_flaky(hero):
            attempts.append(1)
            assert_good_image(picture(), "good" if len(attempts) == 3 else "bad")
    """)
    assert spread.run("--judge-fail-under=100").ret == 0
    assert spread.rows == [("<fixture hero>", "good"), ("test_flaky", "good")]


def test_subtests_each_get_a_row(spread):
    spread.write("""
        def test_many(subtests):
            for prompt in ("good", "bad", "good"):
                with subtests.test(prompt):
                    assert_good_image(picture(), prompt)
    """)
    assert spread.run().ret == 1
    assert [verdict for _, verdict in spread.rows] == ["good", "bad", "good"]
    assert properties(spread.xml.find("testcase"))["comfyjudge.2.verdict"] == "bad"


def test_xfail_keeps_the_verdict_and_cannot_hide_an_outage(spread):
    spread.write("""
        @pytest.mark.xfail(raises=AssertionError)
        @pytest.mark.parametrize("prompt", ["bad", "failed"])
        def test_known(prompt):
            assert_good_image(picture(), prompt)
    """)
    spread.run().assert_outcomes(xfailed=1, failed=1)
    assert [r["ok"] for r in spread.json["results"]] == [True, False]


def test_threads_reach_their_test(spread):
    spread.write("""
        from concurrent.futures import ThreadPoolExecutor

        @pytest.mark.judge(skip_llm=True)
        def test_threads():
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda n: assert_good_image(picture(n), "good"), range(40)))
    """)
    spread.run("-W", "error").assert_outcomes(passed=1)
    results = spread.json["results"]
    assert len({r["slot"] for r in results}) == len({r["pixels"] for r in results}) == 40
    assert {r["votes"]["llm"] for r in results} == {"skipped"}


def test_a_crashed_worker_loses_no_earlier_row(suite):
    suite.write("""
        def test_a():
            assert_good_image(picture(), "good")

        def test_b_crashes():
            os._exit(1)

        def test_c():
            assert_good_image(picture(), "bad")
    """)
    suite.run("-n", "1").assert_outcomes(passed=1, failed=2)
    assert suite.rows == [("test_a", "good"), ("test_c", "bad")]


def test_a_failed_judge_is_announced_once_in_a_green_run(spread):
    spread.write("""
        @pytest.mark.parametrize("n", range(3))
        def test_fine(n):
            assert_good_image(picture(n), "good good failed")
    """)
    result = spread.run("-q")
    assert result.ret == 0
    assert "JUDGE FAILED: llm gave no vote on 3 of 3 images" in prose(result)
    assert prose(result).count("out of order") == 1


@pytest.mark.parametrize("workers", [(), ("-n", "2")])
def test_a_suite_that_does_not_use_it_sees_nothing_of_it(pytester, workers, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(pytester.path / "summary.md"))
    pytester.makepyfile("""
        import sys
        from pytest_comfyjudge import BadImage
        from pytest_comfyjudge import assert_good_image

        def test_plain():
            assert not {"torch", "numpy", "PIL", "anthropic"} & set(sys.modules)
    """)
    result = pytester.runpytest_subprocess("-q", "-p", "pytest_comfyjudge.plugin", *workers)
    result.assert_outcomes(passed=1)
    assert "judge" not in result.stdout.str()
    assert not (pytester.path / "summary.md").exists()
    assert not (pytester.path / ".pytest_cache" / "d").exists()


def test_every_instance_of_a_shared_fixture_counts(spread):
    spread.write("""
        @pytest.fixture(scope="session", params=["bad", "good"])
        def checkpoint(request):
            return request.param

        @pytest.fixture(scope="session")
        def render(checkpoint, judge):
            return judge(picture(), checkpoint)

        def test_it(render):
            pass
    """)
    assert spread.run("--judge-fail-under=100").ret == 1
    assert spread.rows == [("<fixture render[bad]>", "bad"), ("<fixture render[good]>", "good")]
