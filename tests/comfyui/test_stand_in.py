"""The stand-in against the exchanges that were recorded from ComfyUI 0.3.64."""

import json
import re

import requests

from tests.support.fake_comfyui import png
from tests.support.panels import picture

VARYING = ("prompt_id", "timestamp", "prompt", "traceback", "current_inputs", "current_outputs")


def steady(value):
    """Without what differs between two runs of a real server, or was cut from the recording."""
    if isinstance(value, dict):
        return {key: "..." if key in VARYING else steady(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(steady, value))
    return re.sub(r"_temp_\w{5}", "_temp", value) if isinstance(value, str) else value


def test_it_answers_as_recorded(server, data):
    recorded = json.loads((data / "comfyui-server" / "exchanges.json").read_text())

    def upload(name, n):
        files = {"image": (name, png(picture(n)))}
        return requests.post(
            f"{server.url}/upload/image", {"subfolder": "tests"}, files=files
        ).json()

    assert [upload("in.png", n) for n in (0, 0, 1)] == list(recorded["upload"].values())
    upload("clip.webp", 0)
    jobs = {name: e for name, e in recorded.items() if isinstance(e, dict) and "request" in e}
    assert len(jobs) == 12
    for name, exchange in jobs.items():
        reply = requests.post(f"{server.url}/prompt", json=exchange["request"])
        assert reply.status_code == exchange["status"], name
        content = reply.text if isinstance(exchange["reply"], str) else reply.json()
        assert steady(content) == steady(exchange["reply"]), name
        if "history" in exchange:
            job = content["prompt_id"]
            history = requests.get(f"{server.url}/history/{job}").json()[job]
            assert steady(history) == steady(exchange["history"]), name

    assert requests.get(f"{server.url}/history/nobody").json() == recorded["unknown id"]
    assert requests.get(f"{server.url}/queue").json() == recorded["empty queue"]
    missing = requests.get(f"{server.url}/view", {"filename": "no.png", "type": "output"})
    assert missing.status_code == recorded["view of a missing file"]
