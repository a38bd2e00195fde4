"""`comfyjudge mcp`, through the SDK's own client."""

import base64
import io
import json
import os
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from pytest_comfyjudge.cli import mcp_server, mcp_tools
from pytest_comfyjudge.settings.table import DEFAULTS
from tests.cli.test_compare import folder
from tests.support.fake_comfyui import server, text_to_image
from tests.support.panels import picture
from tests.support.report_records import by_blue, scoring

__all__ = ["server"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    picture().save("good.png")
    Image.new("RGB", (48, 48)).save("black.png")


def session(target, *calls):
    """For each call, its answer with `failed`, `progress` and `pictures` added."""

    async def one(client, tool, arguments):
        progress = []

        async def heard(done, total, message):
            progress.append(done)

        result = await client.call_tool(tool, arguments, progress_callback=heard)
        content, *images = result.content
        assert len(content.text) < 3000
        assert json.loads(content.text) == result.structured_content
        pictures = [Image.open(io.BytesIO(base64.b64decode(each.data))) for each in images]
        added = {"failed": result.is_error, "progress": progress, "pictures": pictures}
        return result.structured_content | added

    async def talk():
        async with Client(target) as client:
            return [await one(client, *call) for call in calls]

    return anyio.run(talk)


def serving(**settings):
    return mcp_server.server(lambda: DEFAULTS.updated(settings))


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
    assert "score" not in good
    assert ([each.getextrema() for each in bad["pictures"]], good["pictures"]) == (
        [((0, 0),) * 3],
        [],
    )
    assert good["progress"]
    assert not api.requests


def test_every_tool_and_argument_is_described_and_every_check_is_an_argument():
    async def listed():
        async with Client(serving()) as client:
            return {tool.name: tool for tool in (await client.list_tools()).tools}

    tools = anyio.run(listed)
    assert tools.keys() == mcp_tools.TOOLS.keys()
    for name, tool in tools.items():
        arguments = tool.input_schema["properties"]
        assert all(each["description"] for each in arguments.values())
        assert "error" in tool.output_schema["properties"]
        assert tool.annotations.read_only_hint == (name not in ("run_workflow", "improve"))
        checks = {"text", "expect", "allow", "mask", "negative", "size", "alpha"}
        assert (checks <= arguments.keys()) == (name != "workflow_inputs")
        assert not {"panel", "max_llm_calls", "llm_server", "checks"} & arguments.keys()


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"promt": "a cat"}, "did you mean 'prompt'"),
        ({"sise": "48x48"}, "did you mean 'size'"),
        ({"panel": "llm"}, "no argument 'panel'"),
        ({"size": "large"}, "size must be"),
        ({"image": 7}, "image: Input should be a valid string"),
        ({"mask": "black.png"}, "reference"),
    ],
)
def test_a_wrong_argument_is_refused_and_gives_no_verdict(arguments, told):
    (answer,) = session(serving(panel="screen"), ("judge_image", {"image": "good.png"} | arguments))
    assert (answer["failed"], told in answer["error"]) == (True, True), answer
    assert answer.get("verdict", "could not judge") == "could not judge"


def test_checks_are_honoured_and_false_is_not_dropped():
    clear = picture()
    clear.putalpha(100)
    clear.save("clear.png")
    mask = Image.new("L", picture().size)
    mask.paste(255, (8, 8, 30, 30))
    mask.save("mask.png")
    answers = session(
        serving(panel="screen"),
        ("judge_image", {"image": "good.png", "reference": "good.png"}),
        ("judge_image", {"image": "good.png", "reference": "good.png", "mask": "mask.png"}),
        ("judge_image", {"image": "clear.png", "alpha": None}),
        ("judge_image", {"image": "clear.png", "alpha": False}),
        ("judge_image", {"image": "black.png", "allow": ["blank"], "size": [48, 48]}),
    )
    assert [each["verdict"] for each in answers] == ["good", "bad", "good", "bad", "good"]


@pytest.mark.parametrize("panel", ["screen", "local"])
def test_another_projects_panel_forbids_the_upload_and_changes_no_judge(api, panel):
    Path("pack").mkdir()
    Path("pack/pytest.ini").write_text(f"[pytest]\njudge_panel = {panel}")
    picture(25).save("pack/a.png")
    with scoring(aesthetic=by_blue):
        (answer,) = session(
            serving(panel="aesthetic,llm", no_cache=True),
            ("judge_image", {"image": "pack/a.png", "prompt": "a field"}),
        )
    assert answer.get("verdict") != "good"
    assert not api.requests


def test_a_folders_sheet_gives_the_prompt(api):
    Path("metadata.csv").write_text("file_name,text\ngood.png,a teal meadow\nother.png,a cat")
    (answer,) = session(serving(panel="llm"), ("judge_image", {"image": "good.png"}))
    assert answer["verdict"] == "good"
    assert "a teal meadow" in str(api.requests)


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


def test_a_workflows_inputs_are_listed_with_no_server():
    Path("a.json").write_text(json.dumps(text_to_image()))
    (answer,) = session(serving(), ("workflow_inputs", {"workflow": "a.json"}))
    assert any(each["name"].endswith(".steps") for each in answer["inputs"])


def test_run_workflow_and_improve(server):
    Path("a.json").write_text(json.dumps(text_to_image()))
    server.draw = lambda seed: Image.new("RGB", (48, 48)) if seed == 1 else picture(seed % 256)
    ran, improved, missing, mistyped, sized = session(
        serving(panel="screen", server=server.url),
        ("run_workflow", {"workflow": "a.json", "seeds": [1, 2]}),
        ("improve", {"workflow": "a.json", "save_to": "~/best"}),
        ("run_workflow", {"workflow": "none.json"}),
        ("run_workflow", {"workflow": "a.json", "inputs": {"KSampler.stepz": 3}}),
        ("run_workflow", {"workflow": "a.json", "seeds": [2], "size": "9x9"}),
    )
    assert (ran["verdict"], [each["verdict"] for each in ran["outputs"]]) == (
        "bad",
        ["bad", "good"],
    )
    assert improved["summary"].startswith("bad as it stands, and good on try 2")
    assert all(map(os.path.isfile, improved["saved"]))
    assert improved["image"] in improved["saved"]
    assert Path(improved["image"]).parent == Path.home() / "best"
    assert all(Path(each["image"]).is_file() for each in ran["outputs"])
    assert len(ran["pictures"]) == 1
    assert (mistyped["failed"], "verdict" in mistyped) == (True, False)
    assert sized["outputs"][0]["scores"] == {"size": "bad"}
    assert missing["failed"]
    assert "none.json" in missing["error"]
