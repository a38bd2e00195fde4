"""Downloads, against a server on the loopback interface."""

import dataclasses
import hashlib
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pytest_comfyjudge.core.errors import JudgeError
from pytest_comfyjudge.models import aesthetic_head as laion
from pytest_comfyjudge.models import hub
from pytest_comfyjudge.models.aesthetic_head import AestheticHead
from pytest_comfyjudge.models.clip_backbone import REPO, WEIGHTS, ClipBackbone
from pytest_comfyjudge.models.dino import Dino
from tests.support.tiny_clip import MODEL


class OneFile(BaseHTTPRequestHandler):
    """Serves the same bytes under every name. `commit` is the only revision, and main."""

    def do_HEAD(self):
        self.server.requests.append((self.command, self.path))
        revision = self.path.partition("/resolve/")[2].partition("/")[0]
        known = revision in ("", "main", self.server.commit)
        self.send_response(self.server.status if known else 404)
        self.send_header("Content-Length", str(len(self.server.body) if known else 0))
        self.send_header("ETag", f'"{hashlib.sha256(self.server.body).hexdigest()}"')
        if known:
            self.send_header("X-Repo-Commit", self.server.commit)
        else:
            self.send_header("X-Error-Code", "RevisionNotFound")
        self.end_headers()
        return known

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), OneFile) as server:
        server.requests, server.status, server.body = [], 200, b""
        server.commit = REPO.revision
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("COMFYJUDGE_MODELS_DIR", str(tmp_path / "models"))
        monkeypatch.setattr(laion, "URL", f"{server.url}/head")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def with_default_model(code, **variables):
    """In a new process, since the hub client reads its settings at import."""
    script = f"""if True:
        from pytest_comfyjudge.models import clip_backbone as backbone
        from pytest_comfyjudge.models import hub, dino
        from pytest_comfyjudge.core.errors import JudgeError
        backbone.DEFAULT_MODEL.update({MODEL!r})
        clip = backbone.ClipBackbone.shared(None, "cpu", None)
        for _ in range(2):
            try:
                print({code})
            except JudgeError as error:
                print(error)"""
    command = [sys.executable, "-W", "error", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    first, second = done.stdout.splitlines()
    assert first == second
    return first


def asked_for(server, name):
    return [method for method, path in server.requests if path.endswith(name)]


def test_clip_is_downloaded_once_and_then_needs_no_network(server, tiny_clip):
    server.body = (tiny_clip / WEIGHTS).read_bytes()
    local = ClipBackbone(tiny_clip, "cpu", None)
    with ThreadPoolExecutor() as pool:
        prints = set(pool.map(with_default_model, ["clip.fingerprint()"] * 2))
    assert prints == {local.fingerprint()}
    assert asked_for(server, WEIGHTS).count("GET") == 1
    assert any(f"{REPO.name}/resolve/{REPO.revision}" in path for _, path in server.requests)
    server.requests.clear()
    value = with_default_model("clip.embed_text('a red circle')[0]")
    assert float(value) == pytest.approx(local.embed_text("a red circle")[0], abs=1e-6)
    assert server.requests == []


def test_a_mirror_without_the_revision_may_serve_only_the_same_weights(server):
    server.commit, server.body = "c" * 40, b"other weights"
    assert "RevisionNotFound" in with_default_model("clip.fetch()")
    repo = dataclasses.replace(REPO, sha256=hashlib.sha256(server.body).hexdigest())
    assert with_default_model(f"hub.{repo!r}.fetch().name") == server.commit


def test_a_model_that_a_user_names_is_fetched_without_its_other_formats(server):
    needed = ["spiece.model", "config.json", "model.safetensors"]
    listing = ["model.safetensors", "README.md", "onnx/config.json", "model.bin", *needed[:2]]
    code = (
        f"setattr(__import__('huggingface_hub'), 'list_repo_files', lambda name: {listing}) or "
        "dino.Dino('some/model', 'cpu', None).fingerprint()"
    )
    assert len(with_default_model(code)) == 16
    asked = [path.split("/")[-1] for _, path in server.requests if "/resolve/" in path]
    assert asked == ["config.json", *needed]


def test_an_ordinary_test_can_neither_see_nor_fetch_real_weights():
    for repo in (REPO, *Dino.repos):
        assert repo.cached() is None
        with pytest.raises(ConnectionError, match="offline mode"):
            repo.fetch()


def test_the_state_of_absent_weights_downloads_nothing(server):
    assert "(False, 'ViT-L-14-quickgelu/openai is not down" in with_default_model("clip.state()")
    assert server.requests == []


@pytest.mark.parametrize("status", [404, 503])
def test_a_refusing_hub_is_asked_once(server, status):
    server.status = status
    message = with_default_model("clip.fingerprint()")
    assert str(status) in message
    assert f"{WEIGHTS}); run `comfyjudge fetch`" in message.replace("'", "")
    assert asked_for(server, WEIGHTS) == ["HEAD"]


def test_no_network_names_the_cause(server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        message = with_default_model("clip.fetch()", HF_ENDPOINT=endpoint)
    assert message.startswith("cannot download the CLIP weights")
    assert "Connect" in message


def test_offline_mode_stops_both_downloads(server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "offline" in with_default_model("clip.fetch()").lower()
    with pytest.raises(JudgeError, match="HF_HUB_OFFLINE"):
        AestheticHead(None).fetch()
    assert server.requests == []


@pytest.fixture
def head_server(server, tiny_head, monkeypatch):
    server.body = tiny_head.read_bytes()
    monkeypatch.setattr(laion, "SHA256", hashlib.sha256(server.body).hexdigest())
    return server


def test_racing_workers_download_the_head_once_with_progress(head_server, capsys):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(lambda _: AestheticHead(None).fetch(), range(4)))
    assert path.read_bytes() == head_server.body
    assert asked_for(head_server, "/head") == ["GET"]
    assert "100%" in capsys.readouterr().err
    assert AestheticHead(None).state()[0]


def test_progress_shows_through_the_capture_of_a_passing_test(head_server, suite):
    suite.write(f"""
        from pytest_comfyjudge.models import aesthetic_head as head

        def test_download():
            head.URL = {laion.URL!r}
            head.SHA256 = {laion.SHA256!r}
            assert head.AestheticHead(None).fetch().exists()
    """)
    result = suite.run()
    result.assert_outcomes(passed=1)
    assert "100%" in result.stderr.str()


def test_a_damaged_stored_head_is_replaced(head_server):
    AestheticHead(None).fetch().write_bytes(b"cut")
    assert AestheticHead(None).fetch().read_bytes() == head_server.body


def test_a_head_with_the_wrong_hash_is_refused_once_and_not_kept(head_server):
    head_server.body += b"!"
    head = AestheticHead(None)
    for _ in range(2):
        with pytest.raises(JudgeError, match=r"SHA256.*aesthetic_head"):
            head.fingerprint()
    assert asked_for(head_server, "/head") == ["GET"]
    assert not (hub.models_dir() / laion.FILE).exists()
