"""Processes that a test starts obey the run's limits, and their requests count in its totals."""

import json
import os
from collections import Counter

import pytest

from pytest_comfyjudge import Panel, judge_image
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.run import VARIABLE
from tests.support.fake_api import completion, message
from tests.support.panels import picture
from tests.support.suites import prose

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")

WORK = """
import contextlib, multiprocessing, subprocess, sys
from pictures import picture
from pytest_comfyjudge import CouldNotJudge, Panel, assert_good_image
from pytest_comfyjudge import critique_image_llm, judge_image

def voted(n):
    '''Each way to the critic in turn.'''
    ways = [
        lambda: judge_image(picture(n), "x", panel="llm")["ok"],
        lambda: assert_good_image(picture(n), "x", panel="llm", no_cache=True).ok,
        lambda: Panel(panel="llm")(picture(n), "x").ok,
        lambda: critique_image_llm(picture(n), "x")["ok"],
    ]
    with contextlib.suppress(CouldNotJudge):
        return ways[n % 4]()
    return False

def pool(method, size=2):
    return multiprocessing.get_context(method).Pool(size)

def votes(pool, first):
    return sum(pool.map_async(voted, range(first, first + 4), 1).get(200))

def four(method, first=0, size=2):
    if method == "subprocess":
        code = f"import work; print(sum(map(work.voted, range({first}, {first + 4}))))"
        return int(subprocess.check_output([sys.executable, "-c", code], timeout=200))
    with pool(method, size) as workers:
        return votes(workers, first)
"""


@pytest.fixture
def family(suite, api, monkeypatch, tmp_path_factory):
    suite.real_judges()
    suite.pytester.makepyfile(work=WORK)
    suite.temporary = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(suite.temporary))
    return suite


def test_none_is_sent_under_skip(family, api):
    family.write("""
        import work

        @pytest.mark.parametrize("method", ["fork", "spawn", "forkserver", "subprocess"])
        def test_it(method):
            assert work.four(method, size=1) == 0
    """)
    family.run("-o", "judge_skip_llm=true").assert_outcomes(passed=4)
    assert not api.requests


@pytest.mark.parametrize("mode", ["serial", "xdist", "socket"])
def test_children_share_the_runs_cap_with_their_parent(family, api, mode):
    family.mode = mode
    family.write("""
        import work

        def test_it():
            assert work.voted(100)
            assert work.four("fork") == 1
    """)
    result = family.run("--judge-max-llm-calls=2")
    result.assert_outcomes(passed=1)
    assert len(api.requests) == 2
    assert "2 critic calls (2,400 tokens in, 100 out)" in prose(result)
    assert not list(family.temporary.glob("comfyjudge-*"))


def test_markers_reach_children_that_are_older_than_the_test(family, api):
    api.answers = [lambda asked: (completion() if "chat" in asked.path else message())(asked)]
    family.write("""
        import work

        @pytest.fixture(scope="module")
        def old():
            with work.pool("forkserver", 1) as fresh, work.pool("fork", 1) as forked:
                yield fresh, forked

        def test_no_limit(old):
            assert work.votes(old[0], 0) == 4

        @pytest.mark.judge(skip_llm=True)
        def test_skip(old):
            assert work.votes(old[0], 4) + work.votes(old[1], 4) == 0

        @pytest.mark.judge(max_llm_calls=5)
        def test_cap(old):
            assert work.votes(old[0], 8) == 1

        def test_no_limit_again(old):
            assert work.votes(old[0], 12) == 4
    """)
    result = family.run(f"--judge-llm-server={api.url}", "--judge-model=llava")
    result.assert_outcomes(passed=4)
    assert Counter(each["model"] for each in api.requests) == {"llava": 9}
    assert "9 critic calls (8,100 tokens in, 360 out)" in prose(result)


def test_a_run_within_a_test_has_its_own_limits_and_an_unused_one_leaves_no_trace(family):
    family.write(
        """
        import tempfile, threading
        from pytest_comfyjudge import Panel

        def test_inner():
            assert not Panel().settings.skip_llm
            assert not [name for name in os.listdir(tempfile.gettempdir()) if "judge" in name]
            assert "comfyjudge" not in [thread.name for thread in threading.enumerate()]
        """,
        "inner",
    )
    family.write("""
        import subprocess, sys, work

        def test_outer():
            assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"]).returncode == 0
            assert pytest.main(["inner.py"]) == 0
            assert work.four("subprocess") == 0
    """)
    family.run("--judge-skip-llm").assert_outcomes(passed=1)


@pytest.fixture
def child_of(monkeypatch):
    """Make this process the child of a run that has that ledger and those terms."""
    return lambda file, **terms: monkeypatch.setenv(VARIABLE, json.dumps([str(file), "a", terms]))


@pytest.mark.parametrize("trouble", ["the run is over", "no way to report"])
def test_a_child_that_cannot_reach_the_budget_does_not_spend(api, child_of, tmp_path, trouble):
    if trouble == "no way to report":
        child_of(tmp_path / "missing" / "folder")
    else:
        child_of(tmp_path / "run.json", max_llm_calls=5)
    for result in (judge_image(picture(), "x", panel="llm"), Panel(panel="llm")(picture(), "x")):
        details = result["details"] if isinstance(result, dict) else result.details
        assert "cannot reach the budget of the pytest run" in details["llm"]["error"]
    assert not api.requests


def test_the_command_obeys_the_run_too(api, child_of, tmp_path):
    child_of(tmp_path / "run", skip_llm=True)
    picture().save(tmp_path / "a.png")
    assert main(["check", str(tmp_path / "a.png"), "--prompt=x", "--panel=llm"]) == 3
    assert not api.requests


def test_no_connection_is_left_open_for_a_fork_to_inherit(api):
    assert Panel(panel="llm")(picture(), "x")
    assert api.headers[0].get_all("connection") == ["close"]


@pytest.mark.parametrize("panel", ["screen", "size"])
def test_a_child_with_few_variables_keeps_the_critic_out_too(suite, api, monkeypatch, panel):
    monkeypatch.setenv("COMFYJUDGE_PANEL", panel)
    suite.pytester.makeconftest("""
        from pytest_comfyjudge.testing import ScriptedJudge
        def pytest_comfyjudge_judges(): return [ScriptedJudge("size", "good")]
    """)
    suite.write("""
        import subprocess, sys

        def test_it():
            program = (
                "from pytest_comfyjudge import Panel; panel = Panel();"
                "assert 'llm' not in panel.judging(panel.settings).selection.asked"
            )
            kept = {name: value for name, value in os.environ.items() if "PANEL" not in name}
            subprocess.run([sys.executable, "-c", program], env=kept, check=True)
    """)
    suite.run().assert_outcomes(passed=1)
