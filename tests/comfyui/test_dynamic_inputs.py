"""Inputs that depend on a choice, rows of inputs, and nodes that the server has renamed."""

import json

import pytest

from pytest_comfyjudge import ComfyUI, WorkflowError
from pytest_comfyjudge.cli import main
from tests.support.fake_comfyui import described, node, text_to_image

DEPTHS = {"png": ["8-bit", "16-bit"], "exr": ["32-bit float"]}
FORMATS = [
    {"key": key, "inputs": {"required": {"depth": [depths], f"{key}_level": ["INT", {"min": 0}]}}}
    for key, depths in DEPTHS.items()
]
ROW = {"required": {"name": [["a", "b"]], "strength": ["FLOAT", {"default": 1}]}}
PNG = {"format": "png", "format.depth": "16-bit", "format.png_level": 3}
EXR = {"format": "exr", "format.depth": "32-bit float", "format.exr_level": 0}
LORA = {"loras.0.name": "gone", "loras.0.strength": 0.5}
GRAPH = text_to_image() | {"8": node("Export", "Out", **PNG), "9": node("Stack", **LORA)}


@pytest.fixture(autouse=True)
def _types(server):
    server.types["Export"] = described(format=["COMFY_DYNAMICCOMBO_V3", {"options": FORMATS}])
    server.types["Stack"] = described(loras=["COMFY_DYNAMICGROUP_V3", {"template": ROW, "max": 2}])


@pytest.mark.parametrize(
    ("inputs", "key", "expected"),
    [
        ({"Out.format": "exr"}, "8", EXR),
        ({"Out.format.exr_level": 9, "Out.format": "exr"}, "8", EXR | {"format.exr_level": 9}),
        ({"8.format": "png", "8.format.png_level": 1}, "8", PNG | {"format.png_level": 1}),
        ({"Stack.loras.1.name": "b"}, "9", LORA | {"loras.1.name": "b", "loras.1.strength": 1}),
    ],
)
def test_a_choice_or_a_row_brings_its_own_inputs(client, server, inputs, key, expected):
    client.run(GRAPH, inputs)
    assert server.graphs[0][key]["inputs"] == expected


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"Out.format.exr_level": 9}, "comes with another choice of format"),
        ({"Out.format": "exr", "Out.format.png_level": 1}, "comes with another choice of format"),
        ({"Out.format": "exr", "Out.format.exr_levl": 1}, "nearest: 'Out.format.exr_level'"),
        ({"Stack.loras.2.name": "a"}, "there is no input"),
    ],
)
def test_one_that_the_server_would_ignore_is_refused(client, server, inputs, said):
    with pytest.raises(WorkflowError, match=said):
        client.run(GRAPH, inputs)
    assert not server.graphs


def test_the_command_gives_a_new_sub_input_its_type(server, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(GRAPH))
    flags = ["--set=Out.format.exr_level=9", "--set=Out.format=exr", "--panel=screen"]
    assert main(["run", str(tmp_path / "a.json"), f"--server={server.url}", *flags]) == 0
    assert server.graphs[0]["8"]["inputs"] == EXR | {"format.exr_level": 9}


def test_an_exported_graph_with_a_renamed_node(client, server):
    server.types["ImageInvert"] = described(image="IMAGE")
    mapping = [{"new_id": "image", "old_id": "pixels"}]
    server.replacements = {"Negate": [{"new_node_id": "ImageInvert", "input_mapping": mapping}]}
    graph = text_to_image() | {
        "8": node("Negate", pixels=["4", 0]),
        "7": node("SaveImage", images=["8", 0]),
    }
    [output] = client.run(graph, {"Negate.pixels": ["6", 0]})
    assert output.open().getpixel((0, 0))[2] == 254
    assert server.graphs[0]["8"] == node("ImageInvert", "Negate", image=["6", 0])


def test_the_inputs_that_can_be_set_are_listed(client, server):
    listed = {each["name"]: each for each in client.list_inputs(GRAPH)}
    steps = {"name": "Sampler.steps", "value": 20}
    assert listed["Sampler.steps"] == steps | {"type": "INT", "min": 1, "max": 10000}
    assert listed["Out.format"]["choices"] == ["png", "exr"]
    assert listed["Out.format.depth"]["choices"] == DEPTHS["png"]
    assert "Sampler.model" not in listed
    assert not server.graphs
    assert steps in ComfyUI().list_inputs(GRAPH), "with no server"
    client.run(GRAPH, {name: each["value"] for name, each in listed.items()})
    assert server.graphs[0]["8"] == GRAPH["8"]
