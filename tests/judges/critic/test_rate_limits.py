"""A rate limit slows a run, and ends it only when it lasts. The clock here is not the real one."""

import time
from email.utils import formatdate

import pytest

from pytest_comfyjudge import Panel
from pytest_comfyjudge.judges.critic import exchange
from pytest_comfyjudge.pipeline import ledger
from pytest_comfyjudge.pipeline.ledger import Allowance, SharedLedger
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.fake_api import error, message, raw
from tests.support.panels import picture

A_MINUTE = error(429, "slow down", retry_after="60")


class Clock:
    now = 0.0
    time = staticmethod(time.time)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (exchange, ledger):
        monkeypatch.setattr(module, "time", clock)
    return clock


def errors(count, **settings):
    panel = Panel(panel="llm", **settings)
    return [panel(picture(n), "x").details["llm"].get("error") for n in range(count)]


def test_every_image_still_gets_its_vote(api, clock):
    api.answers = [*[A_MINUTE] * 3, message()] * 5
    assert errors(5) == [None] * 5
    assert 15 * 60 <= clock.now <= 15 * 62


def test_retry_after_may_be_a_date(api, clock):
    api.answers = [error(429, retry_after=formatdate(time.time() + 300, usegmt=True)), message()]
    assert errors(1) == [None]
    assert 240 < clock.now < 303


@pytest.mark.parametrize(("answer", "seconds"), [(A_MINUTE, 480), (raw("{}", 429), 65)])
def test_a_limit_that_lasts_ends_the_calls(api, clock, answer, seconds):
    api.answers = [answer]
    assert all("the rate limit lasts" in each for each in errors(3))
    assert len(api.requests) == 9
    assert seconds <= clock.now <= seconds + 16


def test_a_short_timeout_gives_up_on_images_and_not_on_the_run(api, clock):
    api.answers = [error(429, retry_after="400"), message()]
    panel = Panel(panel="llm", llm_timeout=30)
    for n in range(4):
        assert "10 times llm_timeout=30" in panel(picture(n), "x").details["llm"]["error"]
    assert (len(api.requests), clock.now) == (1, 0)
    clock.sleep(400)
    assert panel(picture(), "x")


def test_nobody_waits_for_a_request_that_the_cap_forbids(api, clock):
    api.answers = [A_MINUTE]
    assert errors(1, max_llm_calls=1) == ["max_llm_calls=1 is used up"]
    assert clock.now == 0


def test_one_limit_holds_back_every_process_and_panel_and_counts_once(clock, tmp_path):
    run, child = (
        Allowance(SharedLedger(tmp_path / "run.json"), {"run": None}, False) for _ in range(2)
    )
    panel = Allowance(child.ledger, {"run": None, "panel": 1}, False)
    for _ in range(30):
        panel.hold("service", "HTTP 429", 60)
    clock.sleep(20)
    assert [each.admit("service", True) for each in (run, child, panel)] == [40] * 3
    assert run.admit("another", True) is None
    clock.sleep(40)
    assert panel.admit("service", True) is None
    assert (run.ledger.usage.llm_calls, run.ledger.read().spent("panel")) == (2, 1)


def test_a_stopped_critic_is_tried_again_after_a_pause_and_its_veto_is_not_lost(api, clock):
    api.answers = [*[error(529)] * 9, message()]
    judges = [ScriptedJudge(name, "good") for name in ("aesthetic", "clip", "quality", "match")]
    panel = Panel(judges, veto="llm")
    for n in range(5):
        assert "llm has a veto, and gave no vote" in panel(picture(n), "x").error
    assert len(api.requests) == 9
    clock.sleep(ledger.FIRST_PAUSE)
    assert panel(picture(), "x").votes["llm"] == "good"
