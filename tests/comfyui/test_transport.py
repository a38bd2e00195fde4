"""Addresses, proxies and the secrets that they need."""

import base64
import json
import ssl
import traceback

import pytest
import trustme

from pytest_comfyjudge import ComfyUI, SettingError, WorkflowError
from tests.support.fake_api import hang_up, raw, serving
from tests.support.fake_comfyui import FakeComfyUI, node, text_to_image
from tests.support.panels import picture

SECRET = "hunter2"
LOAD = {"1": node("LoadImage", image=picture()), "2": node("SaveImage", images=["1", 0])}


@pytest.mark.parametrize("form", ["{}/gpu/api", "http://{}/gpu/api/", " HTTP://{}/gpu/api#graph\n"])
def test_an_address_as_it_is_typed_or_copied(server, form):
    server.base = "/gpu/api"
    assert len(ComfyUI(form.format(f"127.0.0.1:{server.server_port}")).run(LOAD)) == 1


def test_every_request_has_the_headers_the_login_and_the_query(server):
    address = server.url.replace("//", "//ana:p%40ss@") + "?token=abc"
    ComfyUI(address, headers={"X-Key": "a, b: c"}).run(LOAD)
    basic = "Basic " + base64.b64encode(b"ana:p@ss").decode()
    assert {request.method for request in server.requests} == {"GET", "POST"}
    assert {
        (r.headers["X-Key"], r.headers["Authorization"], r.query["token"]) for r in server.requests
    } == {("a, b: c", basic, "abc")}


def test_the_variables_name_the_server_outside_pytest(server, monkeypatch):
    monkeypatch.setenv("COMFYJUDGE_SERVER", server.url)
    monkeypatch.setenv("COMFYJUDGE_SERVER_HEADER", "A: 1\r\nB: 2\n")
    ComfyUI().run(LOAD)
    assert [server.requests[0].headers[name] for name in "AB"] == ["1", "2"]


def test_loopback_goes_through_no_proxy_and_no_redirect_is_followed(server, monkeypatch):
    with serving(FakeComfyUI()) as other:
        monkeypatch.setenv("http_proxy", other.url)
        server.faults["/view"] = raw("", 302, location=f"{other.url}/login?{SECRET}")
        with pytest.raises(WorkflowError, match="302, a redirect"):
            ComfyUI(server.url, headers=[f"X-Key: {SECRET}"]).run(LOAD)
        assert not other.requests


def echo(status):
    return lambda handler: raw(f"{handler.path} {handler.headers} {SECRET}", status)(handler)


@pytest.mark.parametrize("fault", [echo(401), echo(500), echo(200), hang_up])
@pytest.mark.parametrize("place", ["header", "login", "query"])
def test_no_error_or_repr_shows_a_secret(server, fault, place):
    server.faults["/prompt"] = fault
    client = {
        "header": ComfyUI(server.url, headers={"Authorization": f"Bearer {SECRET}"}),
        "login": ComfyUI(server.url.replace("//", f"//ana:{SECRET}@")),
        "query": ComfyUI(f"{server.url}?token={SECRET}"),
    }[place]
    with pytest.raises(WorkflowError, match=server.url) as caught:
        client.run(text_to_image())
    ours = caught.value.__traceback__.tb_next
    whole = traceback.TracebackException(WorkflowError, caught.value, ours, capture_locals=True)
    shown = "".join(whole.format()) + repr(client) + repr(vars(client))
    assert SECRET not in shown
    assert base64.b64encode(f"ana:{SECRET}".encode()).decode() not in shown


@pytest.mark.parametrize(
    "keywords",
    [
        {"server": f"ftp://ana:{SECRET}@host"},
        {"server": f"http://ana:{SECRET},x@host"},
        {"server": f"http://ana:12/{SECRET}@host"},
        {"server": f"http://[{SECRET}"},
        {"server": "host:99999"},
        {"server": "8188"},
        {"server": 8188},
        {"headers": [SECRET]},
        {"headers": [f"Bearer {SECRET}: x"]},
        {"headers": {"Key": f"{SECRET}\r\nHost: x"}},
        {"headers": {"Key": f"{SECRET}é"}},
        {"headers": {"Key": None}},
        {"headers": ["Key: "]},
    ],
)
def test_a_bad_address_or_header_is_refused_without_being_repeated(keywords):
    with pytest.raises(SettingError, match=r"^server(_header)? must be") as caught:
        ComfyUI(**keywords)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("status", [400, 500])
def test_the_partner_key_goes_to_the_server_and_nowhere_else(server, monkeypatch, status):
    client = ComfyUI(server.url)
    client.run(LOAD)
    monkeypatch.setenv("COMFYJUDGE_COMFY_API_KEY", f" {SECRET}\n")
    assert SECRET not in repr(client.run(LOAD).graph)
    extras = [body.get("extra_data") for body in server.sent("/prompt")]
    assert extras == [None, {"api_key_comfy_org": SECRET}]
    server.faults["/prompt"] = raw(json.dumps({"error": f"{SECRET} is spent"}), status)
    with pytest.raises(WorkflowError, match=r"\[redacted\] is spent"):
        client.run(LOAD)


def test_an_interrupted_request_shows_no_partner_key(server, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setenv("COMFYJUDGE_COMFY_API_KEY", SECRET)
    monkeypatch.setattr("requests.Session.request", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        ComfyUI(server.url).run(text_to_image())
    whole = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    assert SECRET not in "".join(whole.format())


@pytest.fixture
def secure(tmp_path):
    """A server behind TLS, and the file of the authority that vouches for it."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = FakeComfyUI()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with serving(server):
        yield ComfyUI(server.url.replace("http", "https")), tmp_path / "ca.pem"


def test_https_on_loopback_obeys_the_usual_variables(secure, monkeypatch):
    client, authority = secure
    names = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
    for name in names:
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(WorkflowError, match=r"is not trusted .*REQUESTS_CA_BUNDLE names"):
        client.run(LOAD)
    for name in names[:3]:
        monkeypatch.setenv(name, str(authority))
        assert len(client.run(LOAD)) == 1
        monkeypatch.delenv(name)
    monkeypatch.setenv(names[0], "gone.pem")
    with pytest.raises(WorkflowError, match=r"CA certificate bundle.*gone.pem"):
        client.run(LOAD)
