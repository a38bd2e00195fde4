"""Pictures, videos and the editor's JSON as workflows, and graphs that are not text to image."""

import io
import json

import pytest
from PIL import Image, PngImagePlugin

from pytest_comfyjudge import Panel, WorkflowError
from pytest_comfyjudge.cli import main
from pytest_comfyjudge.comfyui.loading import load_workflow
from pytest_comfyjudge.inputs.splitting import split
from pytest_comfyjudge.testing import ScriptedJudge
from tests.support.fake_api import raw
from tests.support.fake_comfyui import described, node, png, text_to_image
from tests.support.panels import picture

UPSCALER = {
    "1": node("LoadImage", image=picture()),
    "2": node("ImageScale", image=["1", 0], upscale_method="nearest exact, or so"),
    "3": node("SaveImage", images=["2", 0]),
}
EDITORS = {
    "nodes": [
        {"id": 1, "type": "EmptyImage", "widgets_values": [2], "outputs": [{"type": "IMAGE"}]},
        {
            "id": 2,
            "type": "SaveImage",
            "title": "Kept",
            "inputs": [{"name": "images", "type": "IMAGE", "link": 1}],
            "widgets_values": ["out"],
        },
    ],
    "links": [[1, 1, 0, 2, 0, "IMAGE"]],
}


@pytest.fixture
def server(server):
    server.types["EmptyImage"] = described(batch_size=["INT", {"default": 1}])
    return server


def saved_png(path, **texts):
    info = PngImagePlugin.PngInfo()
    for key, graph in texts.items():
        info.add_text(key, json.dumps(graph))
    picture().save(path, "PNG", pnginfo=info)
    return path


@pytest.mark.parametrize("name", ["fox.png", "fox.workflow.json"])
def test_a_picture_runs_the_graph_that_made_it(client, server, tmp_path, name):
    graph = text_to_image(seed=9)
    graph["5"]["is_changed"] = [float("nan")]
    titles = {"nodes": [{"id": 4, "title": "Size"}, {"id": 5, "title": "Old"}, {"id": 6}]}
    file = saved_png(tmp_path / name, prompt=graph, workflow=titles)
    result = client.run(file, {"Size.batch_size": 2, "Sampler.steps": 3})
    assert [(output.name, output.prompt) for output in result] == [
        ("fox-seed9-1.png", "a fox"),
        ("fox-seed9-2.png", "a fox"),
    ]
    assert "is_changed" not in server.graphs[0]["5"]


def test_a_webp_runs_too(client, tmp_path):
    exif = Image.Exif()
    exif[0x0110] = "prompt:" + json.dumps(text_to_image())
    picture().save(tmp_path / "fox.webp", exif=exif)
    assert client.run(tmp_path / "fox.webp").prompt == "a fox"


def test_real_videos_hold_their_graphs(data):
    clips = [f for f in (data / "comfyui-server").rglob("*.*") if f.suffix in (".mp4", ".webm")]
    assert [len(load_workflow(clip).nodes) > 1 for clip in clips] == [True, True]


def test_the_editors_json_runs_from_a_file_a_picture_or_a_dict(client, server, tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(EDITORS))
    for given in (tmp_path / "w.json", saved_png(tmp_path / "w.png", workflow=EDITORS), EDITORS):
        assert len(client.run(given)["Kept"]) == 2
    del server.types["EmptyImage"]
    with pytest.raises(WorkflowError, match=r"w.json: .*converted:\n  node 1 \(EmptyImage\)"):
        client.run(tmp_path / "w.json")


def test_each_kind_of_file_is_a_test(pytester, server):
    (pytester.path / "test_saved.workflow.json").write_text(json.dumps(EDITORS))
    saved_png(pytester.path / "test_made.workflow.png", prompt=text_to_image())
    saved_png(pytester.path / "test_input.png", prompt=text_to_image())
    flags = (f"--judge-server={server.url}", "--judge-panel=screen", "--judge-allow=blank")
    pytester.runpytest_inprocess(*flags).assert_outcomes(passed=2)


@pytest.mark.parametrize("command", ["run", "improve"])
def test_a_server_that_cannot_list_its_nodes_is_no_misuse(server, tmp_path, capsys, command):
    (tmp_path / "w.json").write_text(json.dumps(EDITORS))
    server.faults["/object_info"] = raw("", 500)
    flags = (f"--server={server.url}", "--panel=screen", "--json=-")
    assert main([command, str(tmp_path / "w.json"), *flags]) == 3
    assert json.loads(capsys.readouterr().out)["totals"]["could_not_judge"] == 1


def test_a_graph_with_no_text_is_judged_by_the_judges_that_need_none(client):
    assert client.run(UPSCALER)[0].prompt_optional
    with pytest.raises(WorkflowError, match="It needs none"):
        client.run(UPSCALER, prompt="a fox")
    own = ScriptedJudge("mine", "good")
    for prompt in (None, "a fox"):
        client.assert_good_workflow(UPSCALER, prompt=prompt, judge=Panel([own], panel="mine"))
    assert [prompt for _, prompt in own.calls] == [None, "a fox"]


def test_a_text_that_is_not_understood_is_not_taken_for_none(client, server):
    server.types |= {"Odd": described(), "Captioner": described()}
    captioned = text_to_image(["8", 0]) | {"8": node("Captioner", image=["4", 0])}
    odd = UPSCALER | {"2": node("Odd", image=["1", 0], scene_prompt="a fox")}
    assert [client.run(graph)[0].prompt_optional for graph in (captioned, odd)] == [False, False]


def test_a_map_beside_the_render_need_not_show_the_prompt(client):
    graph = text_to_image() | {"8": UPSCALER["1"], "9": node("SaveImage", images=["8", 0])}
    made = client.run(graph, prompt="a cat")
    assert [(each.prompt, each.prompt_optional) for each in made] == [
        ("a cat", False),
        (None, True),
    ]


def test_a_closed_gate_is_the_cause_of_the_missing_file(client, server):
    server.types["ComfyJudgeGate"] = described(True, images="IMAGE")
    said = {"8": {"text": ["Kept 0 of 1", "image 1 is bad: burnt"]}}
    server.rewrite = lambda history: history.update(outputs=said)
    with pytest.raises(WorkflowError, match=r"node 8 .* let nothing through: .*burnt"):
        client.run(text_to_image() | {"8": node("ComfyJudgeGate", images=["6", 0])})


def listing_frames(server, frames):
    entry = {"filename": "seq_00001.%03d.png", "subfolder": "", "type": "output", "frame_rate": 8}
    server.files |= {("output", "", entry["filename"] % n): png(f) for n, f in frames.items()}
    server.rewrite = lambda history: history.update(outputs={"7": {"gifs": [entry]}})


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_frames_are_one_clip_even_where_they_repeat(client, server, first):
    frames = [picture(n) for n in (1, 1, 1, 90)]
    listing_frames(server, dict(enumerate(frames, first)))
    [clip] = client.run(text_to_image())
    assert [f.image.tobytes() for f in split(clip)[0].frames()] == [f.tobytes() for f in frames]
    assert Image.open(io.BytesIO(clip.data)).info["duration"] == 125
    assert (clip.name, clip.prompt) == ("graph-seed1.png", "a fox")


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ({}, "no longer has it"),
        ({1: picture(), 3: picture()}, "frame 2 is missing"),
        ({1: picture(), 2: picture(size=(8, 8))}, "frame 2 has another size"),
    ],
)
def test_a_broken_sequence_is_an_error(client, server, frames, cause):
    listing_frames(server, frames)
    with pytest.raises(WorkflowError, match=cause):
        client.run(text_to_image())
