"""`comfyjudge mcp`, through the SDK's own client."""

import json
import os
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from pytest_comfyjudge.cli import agents
from pytest_comfyjudge.settings.table import DEFAULTS
from tests.cli.test_compare import folder
from tests.support.fake_comfyui import server, text_to_image
from tests.support.panels import picture
from tests.support.report_records import by_blue, scoring

__all__ = ["server"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture().save("good.png")
    Image.new("RGB", (48, 48)).save("black.png")


def session(target, *calls):
    """For each call, its answer with `failed` and `progress` added."""

    async def one(client, tool, arguments):
        progress = []

        async def heard(done, total, message):
            progress.append(done)

        result = await client.call_tool(tool, arguments, progress_callback=heard)
        (content,) = result.content
        assert len(content.text) < 2000
        return json.loads(content.text) | {"failed": result.is_error, "progress": progress}

    async def talk():
        async with Client(target) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert tools == {"judge_image", "rank", "compare", "run_workflow", "improve"}
            return [await one(client, *call) for call in calls]

    return anyio.run(talk)


def serving(**settings):
    return agents.server(lambda _: DEFAULTS.updated(settings))


def test_the_command_serves_under_the_projects_settings(api):
    Path("pytest.ini").write_text("[pytest]\njudge_panel = screen")
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "pytest_comfyjudge", "mcp"], env=dict(os.environ)
    )
    lost, bad, good = session(
        command, *(("judge_image", {"image": f"{n}.png"}) for n in ("lost", "black", "good"))
    )
    assert (lost["failed"], lost["verdict"]) == (True, "could not judge")
    assert (bad["failed"], bad["verdict"]) == (False, "bad")
    assert "VAE" in bad["advice"][0]["suggestion"]
    assert good["verdict"] == "good"
    assert good["progress"]
    assert not api.requests


def test_all_calls_share_one_cap(api):
    calls = [("judge_image", {"image": "good.png", "prompt": f"a {n}"}) for n in range(2)]
    first, second = session(serving(panel="llm", max_llm_calls=1), *calls)
    assert first["scores"] == {"llm": "8.0 good"}
    assert second["failed"]
    assert "max_llm_calls=1 is used up" in second["error"]
    assert len(api.requests) == 1


def test_rank_and_compare():
    for name, level in (("old", 5), ("new", 8), ("best", 9)):
        folder(name, level)
    with scoring(aesthetic=by_blue):
        ranked, two, three, empty, alone = session(
            serving(panel="aesthetic", no_cache=True),
            ("rank", {"paths": ["old", "best"], "top": 2}),
            ("compare", {"sides": ["old", "new"]}),
            ("compare", {"sides": ["old", "best", "new"]}),
            ("rank", {"paths": []}),
            ("compare", {"sides": ["old"]}),
        )
    assert [Path(pick["image"]).parts[0] for pick in ranked["best"]] == ["best", "best"]
    assert ranked["progress"] == sorted(set(ranked["progress"]))
    assert two["outcome"] == "better"
    assert "best" in three["table"][1]
    assert [each["failed"] for each in (ranked, two, three, empty, alone)] == [0, 0, 0, 1, 1]


def test_run_workflow_and_improve(server):
    Path("a.json").write_text(json.dumps(text_to_image()))
    server.draw = lambda seed: Image.new("RGB", (48, 48)) if seed == 1 else picture(seed % 256)
    ran, improved, missing = session(
        serving(panel="screen", server=server.url),
        ("run_workflow", {"workflow": "a.json", "seeds": [1, 2]}),
        ("improve", {"workflow": "a.json", "save_to": "best"}),
        ("run_workflow", {"workflow": "none.json"}),
    )
    assert (ran["verdict"], [each["verdict"] for each in ran["outputs"]]) == (
        "bad",
        ["bad", "good"],
    )
    assert improved["summary"].startswith("bad as it stands, and good on try 2")
    assert all(map(os.path.isfile, improved["saved"]))
    assert missing["failed"]
    assert "none.json" in missing["error"]
