"""Whatever a server echoes, no credential reaches a verdict or the cache."""

import base64
import json

import anthropic
import openai
import pytest

from pytest_comfyjudge import Panel
from tests.support.fake_api import completion, error, hang_up, message, raw, review
from tests.support.panels import picture

SECRET = "gateway/Zq81+Xw93Lk47"
TAIL = "w93Lk47"
ESCAPED = "".join(f"\\u{ord(each):04x}" for each in SECRET[:-7]) + TAIL
DEFECT = {"kind": SECRET, "place": SECRET, "severity": "minor", "description": SECRET}
CHECK = {"statement": SECRET, "essential": True, "answer": "no", "note": SECRET}
EVERYWHERE = json.dumps(review(reasons=[SECRET], fix=SECRET, checks=[CHECK], defects=[DEFECT]))


def all_that_is_kept(client, folder):
    with client:
        verdict = Panel(panel="llm", client=client, cache_dir=folder)(picture(), "x")
    return json.dumps(verdict.to_dict()) + "".join(p.read_text() for p in folder.rglob("*.json"))


@pytest.mark.parametrize(
    ("sdk", "answer"),
    [
        (anthropic.Anthropic, message(model=f"echo {SECRET}")),
        (anthropic.Anthropic, message(model={"key": SECRET})),
        (anthropic.Anthropic, message(stop_reason=SECRET)),
        (anthropic.Anthropic, message(EVERYWHERE)),
        (anthropic.Anthropic, message(EVERYWHERE.replace(SECRET, ESCAPED))),
        (anthropic.Anthropic, message(EVERYWHERE.replace("/", "\\/"))),
        (anthropic.Anthropic, message("." * 62 + ESCAPED)),
        (anthropic.Anthropic, error(400, "." * 179 + SECRET)),
        (anthropic.Anthropic, raw(json.dumps({"detail": f'{{"key": "{ESCAPED}"}}'}), 400)),
        (anthropic.Anthropic, raw("gateway%2FZq81%2BXw93Lk47", 400, "text/html")),
        (openai.OpenAI, completion(EVERYWHERE, model=SECRET)),
        (openai.OpenAI, completion(finish_reason=SECRET)),
        (openai.OpenAI, error(401, SECRET)),
    ],
)
def test_a_key_in_any_field(api, tmp_path, sdk, answer):
    api.answers = [answer]
    kept = all_that_is_kept(sdk(api_key=SECRET, base_url=api.url), tmp_path)
    assert "[redacted]" in kept
    assert not [part for part in (TAIL, "Zq81") if part in kept]


@pytest.mark.parametrize("sdk", [anthropic.Anthropic, openai.OpenAI])
def test_an_addresss_password_and_a_gateways_header(api, tmp_path, sdk):
    basic = base64.b64encode(b"me:pass/word1").decode()
    api.answers = [error(400, f"pass/word1 {basic} {SECRET}")]
    address = api.url.replace("//", "//me:pass%2Fword1@")
    client = sdk(api_key="x", base_url=address, default_headers={"X-Gateway-Token": SECRET})
    assert "([redacted] [redacted] [redacted])" in all_that_is_kept(client, tmp_path)


def test_the_password_of_an_address_that_cannot_be_reached(api, monkeypatch):
    monkeypatch.setattr("pytest_comfyjudge.judges.critic.exchange.ATTEMPTS", 1)
    api.answers = [hang_up]
    verdict = Panel(panel="llm", llm_server=api.url.replace("//", "//me:pw@"))(picture(), "x")
    assert "cannot reach http://[redacted]@127.0.0.1" in verdict.details["llm"]["error"]
