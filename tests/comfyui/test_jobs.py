"""Every way for a job to go wrong is a WorkflowError that names the cause."""

import json
import time

import pytest

from pytest_comfyjudge import ComfyUI, WorkflowError
from pytest_comfyjudge.comfyui import downloads, queueing
from tests.support.fake_api import drip, hang, hang_up, raw
from tests.support.fake_comfyui import node, text_to_image

FOREVER = 10**9
NO_MODEL = {
    "8": node("CheckpointLoaderSimple", "Refiner", ckpt_name="missing.safetensors"),
    "9": node("SaveImage", images=["8", 0], filename_prefix="x"),
}
NO_MODEL_SAID = (
    'node 8 "Refiner" (CheckpointLoaderSimple): Value not in list:'
    " ckpt_name: 'missing.safetensors' not in []"
)


def failure(client, graph=None, **keywords):
    with pytest.raises(WorkflowError) as caught:
        client.run(graph or text_to_image(), **keywords)
    assert not isinstance(caught.value, AssertionError)
    return str(caught.value)


def test_a_refused_graph(client, server):
    assert failure(client, NO_MODEL).splitlines() == [
        f"graph: ComfyUI refused the graph: {NO_MODEL_SAID}",
        "  Prompt outputs failed validation",
    ]
    unknown = failure(client, text_to_image() | {"6": node("NoSuchNode")})
    assert unknown.endswith("node NoSuchNode does not exist: Node ID '#6'")
    assert failure(client, {"1": node("EmptyImage")}).endswith("Prompt has no outputs")
    assert {r.route for r in server.requests if r.method == "POST"} == {"/prompt"}


@pytest.mark.parametrize("polls", [0, FOREVER])
def test_a_graph_that_would_run_in_part_is_cancelled(client, server, polls):
    server.polls = polls
    said = failure(client, text_to_image() | NO_MODEL, seed=3)
    assert said == f"graph, seed 3: ComfyUI would run only some outputs: {NO_MODEL_SAID}"
    assert not server.running


def test_a_node_that_fails_is_named_though_another_output_was_saved(client):
    graph = {
        "8": node("ImageToMask", "Cut out", image=["6", 0], channel="alpha"),
        "9": node("SaveImage", images=["8", 0], filename_prefix="mask"),
    } | text_to_image()
    assert failure(client, graph) == (
        'graph: node 8 "Cut out" (ImageToMask) failed:'
        " IndexError: index 3 is out of bounds for dimension 3 with size 3"
    )


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (
            {"status_str": "error", "messages": [["execution_interrupted", {"node_id": "5"}]]},
            'interrupted on the server, at node 5 "Sampler"',
        ),
        ({"status_str": "error", "messages": []}, "gave no cause"),
        (None, "gave no cause"),
    ],
)
def test_only_a_success_counts(client, server, status, cause):
    server.rewrite = lambda history: history.update(status=status)
    assert cause in failure(client)


def test_the_servers_words_stay_text(client, server):
    event = {"node_id": "5", "exception_type": "E", "exception_message": "\x1b[2J\n" + "x" * 9999}
    status = {"status_str": "error", "messages": [["execution_error", event]]}
    server.rewrite = lambda history: history.update(status=status)
    said = failure(client)
    assert said.isprintable()
    assert len(said) < 700


@pytest.mark.parametrize("old", [False, True])
def test_a_job_that_ends_between_two_questions_is_not_lost(client, server, old):
    server.polls, server.old = 3, old
    assert len(client.run(text_to_image())) == 1


def test_a_job_lost_in_a_restart(client, server):
    def restart(handler):
        server.running.clear()
        hang_up(handler)

    server.polls, server.faults["/history"] = (
        FOREVER,
        [None, None, restart, raw("Bad Gateway", 502)],
    )
    assert "the job was lost" in failure(client)
    assert len(server.graphs) == 1


def test_a_short_outage_is_waited_out_and_a_long_one_is_not(client, server, monkeypatch):
    server.faults["/history"] = [raw("", 503), hang_up, raw("", 503)]
    assert len(client.run(text_to_image())) == 1
    monkeypatch.setattr(queueing, "OUTAGE_SECONDS", 0.05)
    server.faults.update({"/history": hang_up, "/queue": hang_up})
    said = failure(client)
    assert f"no answer from {server.url}" in said
    assert "could not be cancelled" in said


@pytest.mark.parametrize("old", [False, True])
def test_a_timeout_stops_our_job(client, server, old):
    server.polls, server.old = FOREVER, old
    assert failure(client, timeout=0.05).endswith("after running for 0.05 s (server_timeout)")
    assert len(server.interrupted) == 1
    assert server.sent("/interrupt") == [{"prompt_id": server.interrupted[0]}]


def test_a_timeout_in_the_queue_stops_nobody_elses_job(server):
    server.old, server.running, server.pending = True, ["theirs"], ["also theirs"]
    said = failure(ComfyUI(server.url, timeout=0.001, queue_timeout=0.1))
    assert said.endswith("after waiting 0.1 s in the queue (queue_timeout)")
    assert (server.running, server.pending) == (["theirs"], ["also theirs"])


@pytest.mark.parametrize("others", [[], ["theirs"]])
def test_ctrl_c_cancels_our_job_alone(client, server, monkeypatch, others):
    def press(_):
        raise KeyboardInterrupt

    server.polls, server.old, server.running = FOREVER, True, list(others)
    monkeypatch.setattr(time, "sleep", press)
    with pytest.raises(KeyboardInterrupt):
        client.run(text_to_image())
    assert (server.running, server.pending) == (others, [])


def test_a_job_whose_reply_never_came_is_cancelled_and_not_sent_again(client, server):
    def take_and_hang_up(handler):
        server.answer(handler.request_seen)
        hang_up(handler)

    server.polls, server.faults["/prompt"] = FOREVER, take_and_hang_up
    assert "no answer" in failure(client)
    assert server.interrupted == [body["prompt_id"] for body in server.sent("/prompt")]


def cut_short(handler):
    handler.send_response(200)
    handler.send_header("content-length", "1000")
    handler.end_headers()
    handler.wfile.write(b"half")


@pytest.mark.parametrize(
    ("route", "fault", "cause"),
    [
        ("/prompt", raw("<html>Welcome</html>"), "Welcome</html>; is it ComfyUI?"),
        ("/prompt", raw("Server got itself in trouble", 500), "500: Server got itself"),
        ("/prompt", raw(json.dumps({"error": "no prompt"}), 400), "refused the graph: no prompt"),
        ("/history", raw("[]"), "is it ComfyUI?"),
        ("/queue", raw("{}"), "is it ComfyUI?"),
        ("/view", raw("", 500), "could not be fetched"),
        ("/view", cut_short, "could not be fetched"),
        ("/view", hang, "timed out"),
        ("/view", drip, "timed out"),
    ],
)
def test_a_reply_that_is_not_comfyuis(client, server, monkeypatch, route, fault, cause):
    if fault in (hang, drip):
        monkeypatch.setattr(downloads, "TRANSFER_SECONDS", 0.1)
    server.polls, server.faults[route] = 1, fault
    assert cause in failure(client)


@pytest.mark.parametrize("answer", [raw('{"error": "no route"}', 404), raw("<html>Comfy</html>")])
def test_a_server_with_no_history_gets_no_job_and_no_upload(client, server, answer):
    server.faults["/history"] = answer
    graph = {"1": node("LoadImage", image=b"pixels"), "2": node("SaveImage", images=["1", 0])}
    said = failure(client, graph)
    assert "Nothing was queued" in said
    assert "Comfy Cloud" in said
    assert {request.method for request in server.requests} == {"GET"}


def test_requests_and_retries_are_logged_without_secrets(server, caplog):
    caplog.set_level("DEBUG", "pytest_comfyjudge")
    server.faults["/history"] = [None, raw("", 503)]
    ComfyUI(f"{server.url}?token=s3cret", headers={"X-Key": "s3cret"}).run(text_to_image())
    assert f"POST {server.url}/prompt: 200" in caplog.messages
    assert any(said.startswith("asking again") and "503" in said for said in caplog.messages)
    assert "s3cret" not in caplog.text


def test_a_server_that_is_down(client, server):
    server.shutdown()
    server.server_close()
    assert failure(client) == f"graph: no answer from {server.url} (Connection refused)"


def test_there_is_no_default_address():
    assert "there is no server" in failure(ComfyUI())
