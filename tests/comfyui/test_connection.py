"""Addresses, proxies and the secrets that they need."""

import base64
import traceback

import pytest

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
    assert len(server.requests) == 4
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
