"""Files that carry only the editor's form of the graph."""

import pytest

from pytest_comfyjudge.comfyui_graph.editor import from_workflow
from pytest_comfyjudge.core.errors import PromptNotFound
from tests.support.files import embedded, encode, graph, png_with

MUTED, BYPASSED = 2, 4


def editor(*nodes):
    """Each node is (id, type, widgets, {input: origin}), and optionally further keys."""
    built, links = [], []
    for key, kind, widgets, wires, *extra in nodes:
        inputs = []
        for name, origin in wires.items():
            links.append([len(links) + 1, origin, 0, key, len(inputs), "*"])
            inputs.append({"name": name, "type": "*", "link": len(links)})
        node = {"id": key, "type": kind, "widgets_values": widgets, "inputs": inputs}
        built.append(node | {"outputs": [{"type": "*"}]} | dict(*extra))
    return {"nodes": built, "links": links}


def drawing(*nodes):
    """Node 1 gives the positive conditioning."""
    return editor(
        (90, "CLIPTextEncode", ["blurry"], {}),
        (91, "KSampler", [7, "randomize", 20], {"positive": 1, "negative": 90}),
        (92, "VAEDecode", [], {"samples": 91}),
        (93, "SaveImage", ["ComfyUI"], {"images": 92}),
        *nodes,
    )


def with_subgraph(widgets, wires=None, *nodes, **extra):
    inside = editor((5, "CLIPTextEncode", ["the default"], {"text": -10}))
    inside["links"].append(
        {"id": 9, "origin_id": 5, "origin_slot": 0, "target_id": -20, "target_slot": 0}
    )
    inside |= {"id": "sub", "inputs": [{"name": "words", "type": "STRING"}]}
    outside = drawing((1, "sub", widgets, wires or {}, extra), *nodes)
    return outside | {"definitions": {"subgraphs": [inside]}}


LION = (2, "CLIPTextEncode", ["a lion"], {})
TYPED = (2, "PrimitiveNode", ["a lion"], {})


@pytest.mark.parametrize(
    "workflow",
    [
        drawing((1, "Reroute", [], {"": 2}), LION),
        drawing((1, "ConditioningZeroOut", [], {"conditioning": 2}, {"mode": BYPASSED}), LION),
        drawing((1, "GetNode", ["p"], {}), (3, "SetNode", ["p"], {"CONDITIONING": 2}), LION),
        drawing((1, "CLIPTextEncode", ["stale"], {"text": 2}), TYPED),
        drawing((1, "NewEncoder", [], {}, {"widgets_values_named": {"prompt": "a lion"}})),
        drawing(
            (1, "Any Switch (rgthree)", [], {"any_01": 3, "any_02": 2}),
            (3, "CLIPTextEncode", ["a tiger"], {}, {"mode": MUTED}),
            LION,
        ),
        with_subgraph(["a lion"]),
        with_subgraph(["stale"], {"words": 2}, TYPED),
        with_subgraph([1, "a lion"], properties={"proxyWidgets": [["5", "x"], ["-1", "words"]]}),
    ],
)
def test_workflow(workflow):
    prompt = embedded(png_with(workflow=workflow))
    assert (prompt.positive, prompt.negative) == (("a lion",), ("blurry",))
    assert prompt.source == "ComfyUI workflow"


def endless():
    inside = editor((1, "sub", [], {}), (2, "sub", [], {})) | {"id": "sub"}
    return drawing((1, "sub", [], {})) | {"definitions": {"subgraphs": [inside]}}


@pytest.mark.parametrize(
    ("workflow", "cause"),
    [
        (drawing((1, "CLIPTextEncode", ["a {lion|tiger}"], {})), "choices"),
        (drawing((1, "NewEncoder", ["be an artist", "a big lion"], {})), "unnamed fields"),
        (drawing((1, "Reroute", [], {"": 1})), "no text"),
        (endless(), "without end"),
        ({"nodes": [3]}, "damaged"),
    ],
)
def test_workflow_that_does_not_tell(workflow, cause):
    with pytest.raises(PromptNotFound, match=cause):
        embedded(png_with(workflow=workflow))


def test_workflow_never_overrules_the_graph_that_ran():
    workflow = drawing((1, "Reroute", [], {"": 2}), LION)
    with pytest.raises(PromptNotFound):
        embedded(png_with(prompt=graph(pos=encode(["llm", 0])), workflow=workflow))


def test_link_numbers_as_text_and_an_input_with_no_name():
    data = drawing((1, "CLIPTextEncode", ["a lion"], {}))
    clean = from_workflow(data).nodes
    data["links"] = [[str(link[0]), float(link[1]), *link[2:]] for link in data["links"]]
    data["nodes"][1]["inputs"].append({"name": None, "link": None})
    assert from_workflow(data).nodes == clean
    assert clean["91"].links().keys() == {"positive", "negative"}
