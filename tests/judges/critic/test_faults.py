"""Whatever the API does, the critic gives a vote or a clear failure, within bounds."""

import json
import random
from functools import partial
from types import SimpleNamespace

import anthropic
import pytest

from pytest_comfyjudge import Panel
from pytest_comfyjudge.pipeline import ledger
from tests.support import fake_api
from tests.support.fake_api import KEY, error, message, raw, review, says
from tests.support.panels import picture, scripted
from tests.support.suites import prose


def failure(panel=None, n=0, **settings):
    verdict = (panel or Panel(panel="llm"))(picture(n), "x", **settings)
    assert (verdict.ok, verdict.votes["llm"]) == (False, "failed")
    return verdict.details["llm"]["error"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (message(stop_reason="refusal", content=[]), "refused"),
        (message(stop_reason="max_tokens"), "max_tokens"),
        (message(stop_reason="schema_enforcement_failed"), "schema_enforcement_failed"),
        (message("Looks good!"), "malformed"),
        (message(json.dumps(review())[:-9]), "malformed"),
        (message('{"verdict": "good", "score": 9}'), "checks"),
        (says(score=11), "score"),
        (says(score=float("nan")), "score"),
        (says(score=True), "score"),
        (says(verdict="fine"), "verdict"),
        (raw("<html>Log in</html>", content_type="text/html"), "malformed"),
        (raw("{}"), "malformed"),
        (raw("{broken"), "JSONDecodeError"),
        (error(400, "image too odd"), "HTTP 400 (image too odd)"),
        (error(500, x_should_retry="false"), "HTTP 500"),
        (error(429, x_should_retry="false"), "HTTP 429"),
        (error(503, retry_after="3600"), "a retry would come after llm_timeout"),
    ],
)
def test_only_a_complete_valid_reply_votes(api, answer, cause, tmp_path):
    api.answers = [answer, message()]
    assert cause in failure(cache_dir=tmp_path)
    assert len(api.requests) == 1
    assert Panel(panel="llm", cache_dir=tmp_path)(picture(), "x"), "the failure was stored"


@pytest.mark.parametrize("fault", [error(429), error(500), error(529), fake_api.hang_up])
def test_a_passing_fault_is_retried(api, fault):
    api.answers = [fault, message()]
    state = random.getstate()
    assert Panel(panel="llm")(picture(), "x")
    assert len(api.requests) == 2
    assert random.getstate() == state


def test_retries_are_bounded_and_repeated_failure_stops_the_calls(api):
    api.answers = [error(529)]
    panel = Panel(panel="llm")
    causes = [failure(panel, n) for n in range(6)]
    assert len(api.requests) == 9
    assert "3 failures in a row, so calls are paused" in causes[-1]


def test_a_success_or_a_refusal_does_not_count_towards_the_stop(api):
    refusal = message(stop_reason="refusal")
    api.answers = [*[error(400), error(400), message()] * 2, *[refusal] * 4, message()]
    panel = Panel(panel="llm")
    assert [panel(picture(n), "x").ok for n in range(11)][-1]


@pytest.mark.parametrize("endless", [fake_api.hang, fake_api.drip])
def test_the_deadline_holds(api, endless):
    api.answers = [endless]
    assert "llm_timeout=0.5" in failure(llm_timeout=0.5)


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        (error(401, f"invalid key {KEY}"), "check ANTHROPIC_API_KEY"),
        (error(402), "billing"),
        (error(403), "permissions"),
        (error(404), "'claude-opus-4-8' was not found"),
        (error(429, code="enforced_spend_limit_reached"), "spend limit"),
        (error(429, retry_after="3600"), "the rate limit lasts"),
    ],
)
def test_a_fault_in_the_setup_stops_the_calls(api, answer, remedy):
    api.answers = [answer]
    panel = Panel(panel="llm")
    for n in range(3):
        cause = failure(panel, n)
        assert remedy in cause
        assert KEY not in cause
    assert len(api.requests) == 1


def test_a_stopped_critic_is_tried_again_after_a_pause(api, monkeypatch):
    api.answers = [*[error(529)] * 9, message()]
    now = [0.0]
    monkeypatch.setattr(ledger, "time", SimpleNamespace(monotonic=lambda: now[0]))
    panel = scripted(llm=None, veto="llm")
    for n in range(4):
        assert "llm has a veto, and gave no vote" in panel(picture(n), "x").error
    assert len(api.requests) == 9
    now[0] += ledger.FIRST_PAUSE + 1
    assert panel(picture(), "x")


def test_no_credentials(api, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "no Anthropic credentials; set ANTHROPIC_API_KEY" in failure()
    assert not api.requests


def test_retries_count_towards_the_cap(api):
    api.answers = [error(500)]
    assert "max_llm_calls=2" in failure(max_llm_calls=2)
    assert len(api.requests) == 2


@pytest.mark.parametrize(
    ("connect", "body"),
    [
        (
            partial(anthropic.AnthropicBedrock, api_key="dummy", aws_region="us-east-1"),
            {"message": "output_config.format: Extra inputs are not permitted"},
        ),
        (
            partial(anthropic.AnthropicVertex, access_token="dummy", region="eu", project_id="p"),
            [{"error": {"message": "constraints/vertexai.allowedPartnerModelFeatures violated"}}],
        ),
    ],
    ids=["bedrock", "vertex"],
)
def test_a_refused_schema_is_dropped_and_that_is_remembered(api, connect, body):
    api.answers = [raw(json.dumps(body), 400), message()]
    with connect(base_url=api.url) as client:
        for n in range(2):
            Panel(panel="llm", client=client).assert_good_image(picture(n), "x")
    assert ["output_config" in request for request in api.requests] == [True, False, False]


def test_a_request_without_the_schema_is_tried_once(api):
    api.answers = [error(400, "output_config is no good")]
    assert "HTTP 400" in failure()
    assert len(api.requests) == 2


SWEEP = """
    @pytest.mark.parametrize("n", range(6))
    def test_it(judge, n):
        judge(picture(%s), "x", panel="llm")
"""


def test_the_cap_holds_across_workers(suite, api):
    suite.real_judges()
    suite.write(SWEEP % "n")
    result = suite.run("-n", "2", "--judge-max-llm-calls=3", "-W", "error")
    result.assert_outcomes(passed=6)
    assert len(api.requests) == 3
    assert "3 critic calls (3,600 tokens in, 150 out); 0 cache hits" in prose(result)
    assert "llm gave no vote on 3 of 6 images: max_llm_calls=3 is used up" in prose(result)


def test_workers_that_meet_the_same_image_pay_once(suite, api):
    def slowly(handler):
        handler.server.closing.wait(1.5)  # Long enough for the other worker to want it too.
        message()(handler)

    api.answers = [slowly]
    suite.real_judges()
    suite.write(SWEEP % "0")
    assert "1 critic call (1,200 tokens in, 50 out); 5 cache hits" in prose(suite.run("-n", "2"))
    assert len(api.requests) == 1


def test_a_bad_key_is_told_once_and_reaches_no_report(suite, api):
    api.answers = [error(401, f"invalid key {KEY}")]
    suite.real_judges()
    suite.write(SWEEP.replace("judge(", "assert_good_image(") % "n")
    result = suite.run("-n", "2", "--showlocals", "--full-trace", "--judge-html=report.html")
    result.assert_outcomes(failed=6)
    assert len(api.requests) <= 2
    assert prose(result).count("HTTP 401") == 1
    reports = [(suite.path / n).read_text() for n in ("junit.xml", "results.json", "report.html")]
    assert not [text for text in [*reports, result.stdout.str()] if KEY in text]


def test_a_hung_request_does_not_keep_the_run_alive(suite, api):
    api.answers = [fake_api.drip]
    suite.real_judges()
    suite.write("def test_it(): assert_good_image(picture(), 'x', panel='llm', llm_timeout=0.5)")
    suite.run("-W", "error").assert_outcomes(failed=1)


def test_the_client_hook_is_left_alone_under_skip_llm(suite, api):
    suite.pytester.makeconftest("""
        from pytest_comfyjudge.testing import ScriptedJudge

        def pytest_comfyjudge_judges():
            return [ScriptedJudge("aesthetic", "good"), ScriptedJudge("clip", "good")]

        def pytest_comfyjudge_client():
            import anthropic
            return anthropic.Anthropic(api_key="from-the-hook")
    """)
    suite.write("""
        import sys

        def test_it(pytestconfig):
            assert_good_image(picture(), "x")
            assert ("anthropic" in sys.modules) != bool(pytestconfig.option.judge_skip_llm)
    """)
    suite.run("--judge-skip-llm").assert_outcomes(passed=1)
    assert not api.requests
    suite.run().assert_outcomes(passed=1)
    assert "from-the-hook" in str(api.headers[0])


@pytest.mark.parametrize(
    ("flag", "calls"), [("--judge-skip-llm", 0), ("--judge-max-llm-calls=2", 2)]
)
def test_a_panel_built_in_a_test_obeys_the_run(suite, api, flag, calls):
    suite.real_judges()
    suite.write("""
        from pytest_comfyjudge import Panel

        def test_it():
            for n in range(4):
                Panel(panel="llm")(picture(n), "x")
    """)
    suite.run(flag).assert_outcomes(passed=1)
    assert len(api.requests) == calls
