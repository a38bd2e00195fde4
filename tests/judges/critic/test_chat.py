"""The critic on a chat completions server, through the real SDK."""

import json

import openai
import pytest

from pytest_comfyjudge import Panel, SettingError, critique_image_llm
from pytest_comfyjudge.cli import main
from tests.support.fake_api import KEY, completion, error, hang, message, raw, review
from tests.support.panels import animation, picture


@pytest.fixture
def ask(api):
    api.answers = [completion()]
    return lambda **settings: critique_image_llm(
        picture(), "a lion", **{"llm_server": api.url, "model": "llava"} | settings
    )


def test_the_request(api, ask):
    result = ask()
    assert (result["verdict"], result["score_0_10"], result["model"]) == ("good", 8.0, "llava")
    (request,) = api.requests
    assert (request["model"], request["temperature"]) == ("llava", 0)
    assert "max_tokens" not in request
    assert [each["role"] for each in request["messages"]] == ["system", "user"]
    assert api.blocks("image_url")[0]["image_url"]["url"].startswith("data:image/jpeg;base64,/9j/")
    assert "a lion" in api.blocks("text")[0]["text"]
    assert request["response_format"]["type"] == "json_schema"
    assert set(request["response_format"]["json_schema"]["schema"]["required"]) == set(review())

    ask(llm_max_tokens=300)
    assert api.requests[1]["max_tokens"] == 300


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_an_address_as_people_copy_it(api, ask, path):
    assert ask(llm_server=api.url + path)["ok"]
    assert api.paths == ["/v1/chat/completions"]


@pytest.mark.parametrize("address", ["me:hunter2@127.0.0.1:1", "http://me:hunter2@", "http://a:b"])
def test_a_bad_address_is_refused_and_not_quoted(address):
    with pytest.raises(SettingError, match="llm_server must be an address") as caught:
        Panel(llm_server=address)
    assert "hunter2" not in str(caught.value)


def test_only_its_own_key_is_sent(api, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer meant-for-openai")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1")
    assert ask()["ok"]
    assert KEY not in str(api.headers[0])
    assert "meant-for-openai" not in str(api.headers[0])

    monkeypatch.setenv("COMFYJUDGE_LLM_KEY", "for-my-server")
    assert ask()["ok"]
    assert api.headers[1]["authorization"] == "Bearer for-my-server"

    monkeypatch.setenv("COMFYJUDGE_LLM_KEY", KEY)
    assert "holds an Anthropic key" in ask()["error"]
    assert len(api.requests) == 2


def test_openais_variables_alone_change_nothing(api, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai")
    monkeypatch.setenv("OPENAI_BASE_URL", api.url)
    assert critique_image_llm(picture(), "x")["ok"]
    assert api.paths == ["/v1/messages"]


def test_a_users_client_is_used(api, ask):
    with openai.OpenAI(api_key="their-own-key", base_url=f"{api.url}/theirs") as client:
        assert ask(client=client, llm_server=None)["ok"]
    assert api.paths == ["/theirs/chat/completions"]
    assert api.headers[0]["authorization"] == "Bearer their-own-key"


def test_its_replies_are_cached_apart_from_claudes(api, ask, tmp_path):
    api.answers = [message(), completion(json.dumps(review(verdict="bad")))]
    servers = [None, api.url] * 2
    verdicts = [ask(llm_server=each, cache_dir=tmp_path)["verdict"] for each in servers]
    assert (verdicts, len(api.requests)) == (["good", "bad"] * 2, 2)


def test_json_that_was_filed_as_thinking_is_read(api, ask):
    api.answers = [completion("", reasoning_content=json.dumps(review(score=7)))]
    assert ask()["score_0_10"] == 7


def test_a_refused_schema_is_dropped(api, ask):
    api.answers = [raw('{"error": "\'response_format.type\' must be text"}', 400), completion()]
    assert ask()["ok"]
    assert ["response_format" in request for request in api.requests] == [True, False]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (completion(finish_reason="length"), "raise llm_max_tokens"),
        (completion(finish_reason=None), "incomplete"),
        (completion(finish_reason="content_filter"), "refused"),
        (completion(refusal="I cannot"), "refused"),
        (completion("", reasoning=f"Maybe {json.dumps(review())}? Hm."), "malformed"),
        (raw('{"choices": []}'), "malformed"),
        (raw('{"choices": [{"finish_reason": "stop"}]}'), "malformed"),
        (raw("<html>Log in</html>", content_type="text/html"), "malformed"),
        (error(400, "the context length is 4096"), "HTTP 400 (the context length is 4096)"),
        (raw('{"detail": "no projector"}', 400), "no projector"),
        (error(401), "check COMFYJUDGE_LLM_KEY"),
        (error(404), "'llava' was not found"),
        (raw('{"error": {"code": "insufficient_quota"}}', 429), "spend limit"),
    ],
)
def test_only_a_complete_valid_reply_votes(api, ask, answer, cause):
    api.answers = [answer]
    verdict = Panel(panel="llm", llm_server=api.url, model="llava")(picture(), "x")
    assert cause in verdict.details["llm"]["error"]
    assert len(api.requests) == 1


def test_retries_and_the_deadline_are_ours(api, ask):
    api.answers = [error(500), error(429), completion(), hang]
    assert ask()["ok"]
    assert "llm_timeout=0.3" in ask(llm_timeout=0.3)["error"]


def test_the_command_counts_tokens_and_the_doctor_names_the_server(api, ask, tmp_path, capsys):
    picture().save(tmp_path / "a.png")
    flags = ["--panel=llm", f"--llm-server={api.url}"]
    assert main(["check", str(tmp_path / "a.png"), "--prompt=x", *flags]) == 0
    assert "1 critic call (900 tokens in, 40 out)" in capsys.readouterr().out
    assert main(["doctor", *flags]) == 0
    assert f"{api.url}/v1, by chat completions" in capsys.readouterr().out
    assert len(api.requests) == 1


def ollama(context, per_picture, fingerprint):
    """Drops the first parts until the rest fit at 768 tokens a picture, and counts what is left."""

    def answer(handler):
        system, user = handler.server.requests[-1]["messages"]
        parts = list(user["content"])

        def size(picture):
            texts = system["content"] + "".join(part.get("text", "") for part in parts)
            return len(texts) // 4 + picture * sum("image_url" in part for part in parts)

        while size(768) > context:
            del parts[0]
        usage = {"prompt_tokens": min(size(per_picture), context), "completion_tokens": 9}
        completion(extra={"usage": usage, "system_fingerprint": fingerprint})(handler)

    return answer


@pytest.mark.parametrize(
    ("per_picture", "fingerprint"),
    [(64, "fp_ollama"), (768, "fp_ollama"), (256, None), (768, None)],
)
@pytest.mark.parametrize(("context", "vote"), [(4096, "failed"), (16384, "good")])
def test_a_model_that_did_not_see_every_picture_has_no_vote(
    api, tmp_path, per_picture, fingerprint, context, vote
):
    api.answers = [ollama(context, per_picture, fingerprint)]
    frames = [picture(n * 20).rotate(n * 3) for n in range(8)]
    clip = animation(tmp_path / "clip.webp", frames)
    verdict = Panel(panel="llm", llm_server=api.url, frames=6, allow="frozen")(clip, "a lion")
    assert verdict.votes["llm"] == vote
    assert ("OLLAMA_CONTEXT_LENGTH" in str(verdict.error)) == (vote == "failed")


def test_one_picture_that_overfills_ollamas_context_has_no_vote(api, ask):
    api.answers = [ollama(4096, 4000, "fp_ollama")]
    assert "did not see all the pictures" in ask()["error"]
    api.answers = [ollama(4096, 1300, "fp_ollama")]
    assert ask()["ok"]
    assert len(api.requests) == 2


def test_a_reasoning_model_is_asked_in_its_own_way(api, ask):
    def reasoning(handler):
        request = handler.server.requests[-1]
        if "max_tokens" in request:
            said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        elif "temperature" in request:
            said = "Unsupported value: 'temperature' does not support 0 with this model."
        else:
            return completion()(handler)
        return error(400, said)(handler)

    api.answers = [reasoning]
    assert ask(llm_max_tokens=300)["ok"]
    assert api.requests[-1]["max_completion_tokens"] == 300
    assert ask()["ok"]
    assert len(api.requests) == 4, "what it refuses is remembered"
