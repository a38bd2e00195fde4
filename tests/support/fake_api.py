"""A loopback server that answers the real SDKs as their APIs would, or as badly as asked."""

import contextlib
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-ant-test-0123456789abcdef"


def review(**changes):
    """A valid reply's content."""
    check = {"statement": "there is a circle", "essential": True, "answer": "yes", "note": ""}
    return {
        "checks": [check],
        "expected": [],
        "defects": [],
        "verdict": "good",
        "score": 8.0,
        "reasons": ["clean shapes"],
        "fix": "",
    } | changes


def raw(body, status=200, content_type="application/json", **headers):
    def answer(handler):
        handler.send_response(status)
        handler.send_header("content-type", content_type)
        handler.send_header("content-length", str(len(body.encode())))
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(body.encode())

    return answer


def message(text=None, **changes):
    body = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-opus-4-8",
        "content": [{"type": "text", "text": json.dumps(review()) if text is None else text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 1000, "cache_read_input_tokens": 200, "output_tokens": 50},
    }
    return raw(json.dumps(body | changes))


def says(**changes):
    return message(json.dumps(review(**changes)))


def completion(text=None, finish_reason="stop", model="llava", extra=(), **fields):
    """A chat completions reply. `fields` go in its message."""
    said = {"role": "assistant", "content": json.dumps(review()) if text is None else text}
    body = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": model,
        "choices": [{"index": 0, "message": said | fields, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 900, "completion_tokens": 40},
    }
    return raw(json.dumps(body | dict(extra)))


def error(status, text="it went wrong", code=None, **headers):
    details = {"details": {"error_code": code}} if code else {}
    body = {"type": "error", "error": {"type": "api_error", "message": text, **details}}
    return raw(json.dumps(body), status, **(headers or {"retry_after_ms": "1"}))


def hang(handler):
    handler.server.closing.wait()


def drip(handler):
    """A byte at a time without end, so that no single read ever times out."""
    handler.send_response(200)
    handler.send_header("content-length", "100000000")
    handler.end_headers()
    while not handler.server.closing.wait(0.02):
        handler.wfile.write(b" ")


def hang_up(handler):
    handler.connection.close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server = self.server
        with server.lock:
            answer = server.answers[min(len(server.requests), len(server.answers) - 1)]
            server.requests.append(body)
            server.headers.append(self.headers)
            server.paths.append(self.path)
        with contextlib.suppress(OSError):
            answer(self)

    def log_message(self, *_):
        pass


class FakeApi(ThreadingHTTPServer):
    """Gives `answers` in turn, then repeats the last."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests, self.headers, self.paths = [message()], [], [], []
        self.lock, self.closing = threading.Lock(), threading.Event()

    def blocks(self, kind, request=-1):
        return [b for b in self.requests[request]["messages"][-1]["content"] if b["type"] == kind]

    def handle_error(self, *_):
        pass  # A client that has given up closes its connection.


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture
def api(isolated, monkeypatch):
    # An earlier test's server may have had the same port.
    monkeypatch.setattr("pytest_comfyjudge.judges.critic.exchange.refused", defaultdict(set))
    with serving(FakeApi()) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield server
        server.closing.set()
