"""The editor's own JSON. accuracy/conversion.py holds the converter to the real editor."""

import json
import re

import pytest

from pytest_comfyjudge.comfyui_graph.conversion import to_api
from pytest_comfyjudge.comfyui_graph.errors import Unreadable
from pytest_comfyjudge.comfyui_graph.node_types import NodeTypes

MUTED, BYPASSED = {"mode": 2}, {"mode": 4}
INT, TEXT = ["INT", {"default": 5}], ["STRING", {}]


def described(module="nodes", **inputs):
    required = {name: [kind] if isinstance(kind, str) else kind for name, kind in inputs.items()}
    return {"input": {"required": required}, "python_module": module}


SIZES = [
    {"key": "square", "inputs": {"required": {"side": INT}}},
    {"key": "free", "inputs": {"required": {"width": INT}, "optional": {"height": INT}}},
]
ROW = {"required": {"name": [["a", "b"]], "strength": ["FLOAT", {"default": 1}]}}
ROWS = ["COMFY_DYNAMICGROUP_V3", {"template": ROW, "min": 1, "max": 3}]
RENAMED = {
    "OldResize": [
        {"new_node_id": "NotInstalled"},
        {
            "new_node_id": "Resize",
            "old_widget_ids": ["old_steps", "wide"],
            "input_mapping": [
                {"new_id": "size", "set_value": "free"},
                {"new_id": "size.width", "old_id": "wide"},
                {"new_id": "steps", "old_id": "old_steps"},
            ],
            "output_mapping": [{"old_idx": 0, "new_idx": 1}, {"old_idx": 1, "new_idx": 0}],
        },
    ],
    "Smapler": [{"new_node_id": "Sampler", "old_widget_ids": None, "input_mapping": None}],
    "Sink": [{"new_node_id": "Source"}],
}
INFO = {
    "Source": described() | {"output": ["IMAGE", "MODEL"]},
    "Sink": described(image="IMAGE", model="MODEL", steps=INT),
    "Sampler": described(model="MODEL", seed=INT, steps=INT, sampler=[["euler", "ddim"]]),
    "Encode": described(text=["STRING", {"dynamicPrompts": True}]),
    "Save": described(filename_prefix=TEXT),
    "Forced": described(words=["STRING", {"forceInput": True}], steps=INT),
    "Resize": described(size=["COMFY_DYNAMICCOMBO_V3", {"options": SIZES}], steps=INT),
    "Sorted": described(a=INT, b=INT) | {"input_order": {"required": ["b", "a"]}},
    "Several": described(names=["COMBO", {"options": ["x", "y"]}]),
    "CustomCombo": described(choice=["COMBO", {"options": []}]),
    "Packed": described("custom_nodes.pack", steps=INT),
    "Stack": described(loras=ROWS, steps=INT),
    "PackedStack": described("custom_nodes.pack", loras=ROWS),
    "Graded": described(tone=["TONE_WHEEL", {"socketless": True}], steps=INT),
    "Bare": described(tone="TONE", steps=INT),
    "Future": described(rows="COMFY_DYNAMICTABLE_V3"),
    "Dial": described("custom_nodes.pack", steps="DIAL"),
    "Newer": described(mask=["MASK", {"default": None}], images="COMFY_AUTOGROW_V3", steps=INT),
    "Webcam": described(image="WEBCAM"),
    "Seed Everywhere": described("custom_nodes.pack", seed=INT),
}
TYPES = NodeTypes(lambda route: {"/object_info": INFO, "/node_replacements": RENAMED}[route])
KINDS = {"model": "MODEL", "steps": "INT", "text": "STRING"}


def editor(*nodes, **subgraphs):
    """Each node is (id, type, values, {input: origin or (origin, slot)}), then further keys."""
    built, links = [], []
    for key, kind, values, wires, *extra in nodes:
        inputs = []
        for name, origin in wires.items():
            socket = {"name": name, "type": KINDS.get(name, "IMAGE"), "link": None}
            if name in ("steps", "text"):
                socket["widget"] = {"name": name}
            if origin:
                start = origin if isinstance(origin, tuple) else (origin, 0)
                socket["link"] = len(links) + 1
                links.append([socket["link"], *start, key, len(inputs), socket["type"]])
            inputs.append(socket)
        node = {"id": key, "type": kind, "widgets_values": values, "inputs": inputs}
        built.append(node | {"outputs": [{"type": "IMAGE"}, {"type": "MODEL"}]} | dict(*extra))
    definitions = [definition | {"id": name} for name, definition in subgraphs.items()]
    return {"nodes": built, "links": links, "definitions": {"subgraphs": definitions}}


def subgraph(inputs, result, *nodes):
    inside = editor(*nodes)
    inside["inputs"] = [
        {"name": name, "type": KINDS.get(name, "IMAGE")}
        | {"linkIds": [link[0] for link in inside["links"] if link[1:3] == [-10, slot]]}
        for slot, name in enumerate(inputs)
    ]
    inside["links"].append([99, result, 0, -20, 0, "IMAGE"])
    return inside


def inputs(*nodes, **subgraphs):
    return {key: n["inputs"] for key, n in to_api(editor(*nodes, **subgraphs), TYPES).items()}


ONE_ROW = {"loras.0.name": "b", "loras.0.strength": 0.5}
TWO_ROWS = ONE_ROW | {"loras.1.name": "a", "loras.1.strength": -1}
SAMPLED = {"seed": 7, "steps": 20, "sampler": "ddim"}


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("Sampler", [7, "randomize", 20, "ddim"], SAMPLED),
        ("Sampler", [7, True, 20, "ddim"], SAMPLED),
        ("Sampler", [7, 20, "ddim"], SAMPLED),
        ("Sampler", [7, "fixed", 20, "ddim", "of a newer version"], SAMPLED),
        ("Sampler", [7, "fixed"], {"seed": 7, "steps": 5, "sampler": "euler"}),
        ("Sampler", SAMPLED | {"control_after_generate": "fixed"}, SAMPLED),
        ("Forced", [20], {"steps": 20}),
        ("Forced", ["its old place", 20], {"steps": 20}),
        ("Resize", ["square", 64, 20], {"size": "square", "size.side": 64, "steps": 20}),
        ("Resize", ["free", 1, 2], {"size": "free", "size.width": 1, "size.height": 2, "steps": 5}),
        ("Stack", [2, "b", 0.5, "a", -1, 20], TWO_ROWS | {"steps": 20}),
        ("Stack", [], {"loras.0.name": "a", "loras.0.strength": 1, "steps": 5}),
        ("Stack", TWO_ROWS | {"loras": 2, "steps": 20}, TWO_ROWS | {"steps": 20}),
        ("Stack", TWO_ROWS, TWO_ROWS | {"steps": 5}),
        ("PackedStack", ONE_ROW | {"loras": 1}, ONE_ROW),
        ("Newer", [20], {"steps": 20}),
        ("Smapler", [7, "fixed", 20, "ddim"], SAMPLED),
        ("Sorted", [1, 2], {"b": 1, "a": 2}),
        ("Several", [["x", "y"]], {"names": {"__value__": ["x", "y"]}}),
        ("CustomCombo", ["a", 5, "a"], {"choice": "a", "index": 0, "option1": "a"}),
        ("Packed", [20, None], {"steps": 20}),
        ("Packed", {"steps": 20, "crf": 19, "videopreview": {}}, {"steps": 20, "crf": 19}),
        ("Encode", [r"a {{red|tan} fox|cat} \{x\} /* y */// z"], {"text": "a red fox {x} "}),
        ("Encode", ["{a|{b|c}d} (e|f)"], {"text": "a (e|f)"}),
    ],
)
def test_values_get_their_names(kind, values, expected):
    assert inputs((1, kind, values, {})) == {"1": expected}


def test_names_in_the_file_win_over_positions():
    named = {"widgets_values_named": SAMPLED}
    assert inputs((1, "Sampler", ["ddim", 20, 7], {}, named)) == {"1": SAMPLED}


def test_titles_are_kept_so_that_inputs_can_name_them():
    graph = to_api(editor((1, "Source", [], {}, {"title": "Mine"}), (2, "Note", ["hi"], {})), TYPES)
    assert graph == {"1": {"class_type": "Source", "inputs": {}, "_meta": {"title": "Mine"}}}


def test_a_file_name_is_filled_in():
    prefix = "%date:yyyy-MM%/%Sampler.seed%_%width%"
    found = inputs((1, "Save", [prefix], {}), (2, "Sampler", [7], {}))["1"]
    assert re.fullmatch(r"\d{4}-\d\d/7_%width%", found["filename_prefix"])


SOURCE = (9, "Source", [], {})
BOTH = {"model": (9, 1), "image": 9}


@pytest.mark.parametrize(
    ("wires", "between", "expected"),
    [
        ({"image": 2}, [(2, "Reroute", [], {"": 3}), (3, "Reroute", [], {"": 9})], ["9", 0]),
        ({"image": 2}, [(2, "GetNode", ["x"], {}), (3, "SetNode", ["x"], {"": 9})], ["9", 0]),
        ({"image": 2}, [(2, "NotInstalled", [], BOTH, BYPASSED)], ["9", 0]),
        ({"model": (2, 1)}, [(2, "Sink", [], BOTH, BYPASSED)], ["9", 1]),
        ({"image": 2}, [(2, "Sink", [], {"image": None, "other": 9}, BYPASSED)], None),
        ({"image": 2}, [(2, "Sink", [], {"model": (9, 1)}, BYPASSED)], None),
        ({"image": 2}, [(2, "NotInstalled", [], BOTH, MUTED)], None),
        ({"steps": 2}, [(2, "PrimitiveNode", [30, "fixed"], {})], 30),
        ({"steps": 2}, [(2, "Reroute", [], {"": 3}), (3, "PrimitiveNode", [30], {})], 30),
        ({"steps": 2}, [(2, "Source", [], {}, MUTED)], 20),
    ],
)
def test_what_arrives(wires, between, expected):
    found = inputs((1, "Sink", [20], wires), *between, SOURCE)
    assert (found.keys(), found["1"].get(*wires)) == ({"1", "9"}, expected)


INNER = subgraph(
    ["image", "steps"],
    6,
    (5, "Sink", [11], {"image": -10, "steps": (-10, 1)}),
    (6, "Sink", [12], {"image": 5, "steps": (-10, 1)}),
)


@pytest.mark.parametrize(
    ("values", "wires", "extra", "steps"),
    [
        ([30], {}, {}, 30),
        ([], {}, {}, 11),
        ([30], {}, {"widgets_values_named": {"steps": 31}}, 31),
        ([0, 30], {}, {"properties": {"proxyWidgets": [["5", "upload"], ["-1", "steps"]]}}, 30),
        ([30], {"steps": 9}, {}, ["9", 0]),
    ],
)
def test_a_subgraph(values, wires, extra, steps):
    use = (2, "sub", values, {"image": 9} | wires, extra)
    found = inputs((1, "Sink", [20], {"image": 2}), use, SOURCE, sub=INNER)
    assert found["1"]["image"] == ["2:6", 0]
    assert found["2:5"] == {"image": ["9", 0], "steps": steps}
    assert found["2:6"] == {"image": ["2:5", 0], "steps": steps}


def test_subgraphs_nest_and_each_use_has_its_own_values():
    outer = subgraph(["image"], 4, (4, "sub", [40], {"image": -10}))
    uses = (1, "outer", [], {"image": 2}), (2, "sub", [30], {"image": 3})
    found = inputs(*uses, (3, "sub", [], {"image": 9}, BYPASSED), SOURCE, sub=INNER, outer=outer)
    assert found.keys() == {"9", "2:5", "2:6", "1:4:5", "1:4:6"}
    assert found["1:4:5"] == {"image": ["2:6", 0], "steps": 40}
    assert found["2:5"] == {"image": ["9", 0], "steps": 30}


@pytest.mark.parametrize(
    ("nodes", "said"),
    [
        ([(1, "Foo", [], {}, {"title": "Base"})], r'node 1 "Base" \(Foo\) is of a type that'),
        ([(n, "Foo", [], {}) for n in range(20)], r"node 11 \(Foo\) .*\n  and 8 more$"),
        ([(1, "Sampler", [7, "fixed", "ddim"], {})], "node 1 .* steps would be 'ddim'"),
        ([(1, "Packed", [20, {"lora": "a"}], {})], "node 1 .* only its pack's script"),
        ([(1, "Seed Everywhere", [7], {})], "node 1 .* makes links"),
        ([(1, "workflow>Mine", [], {})], "node 1 .* group node"),
        ([(1, "Webcam", [], {})], "node 1 .* from the browser"),
        ([(1, "Sink", [], {"image": 2}), (2, "Reroute", [], {"": 2})], "node 1 .* loop"),
        ([(1, "Sink", [], {"image": 2}), (2, "GetNode", ["x"], {})], "node 1 .* no node sets"),
        ([(2, "sub", [1, 2, 3], {})], "node 2:5 .* steps"),
        ([(1, "Stack", ["a", 0.5, 20], {})], "node 1 .* loras would be 'a', which is no number"),
        ([(1, "Stack", [10**9], {})], "node 1 .* no number of rows"),
        ([(1, "Graded", [0.5, 20], {})], "node 1 .* tone is a widget of the type TONE_WHEEL"),
        ([(1, "Graded", {"tone": 0.5}, {})], "node 1 .* TONE_WHEEL"),
        ([(1, "Bare", [1, 20], {})], "node 1 .* tone is a widget of the type TONE"),
        ([(1, "Future", [1], {})], "node 1 .* COMFY_DYNAMICTABLE_V3"),
        ([(1, "Dial", [1], {"steps": None})], "node 1 .* DIAL"),
        ([(1, "Sink", [], {None: 9}), SOURCE], r"node 1 \(Sink\) has a link into an input with no"),
        ([(1, "Sink", 3, {})], "damaged"),
        ([(1, "Sink", [], {"image": (9, float("inf"))}), SOURCE], "damaged"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_node(nodes, said):
    with pytest.raises(Unreadable, match=said):
        inputs(*nodes, sub=INNER)


def test_a_server_that_lists_no_nodes():
    with pytest.raises(Unreadable, match=r"Export \(API\)"):
        to_api(editor(SOURCE), NodeTypes())


@pytest.mark.parametrize("values", [[20, 640], {"old_steps": 20, "wide": 640}])
def test_a_renamed_node_becomes_its_successor(values):
    nodes = (1, "OldResize", values, {}), (2, "Sink", [], {"image": 1, "model": (1, 1)})
    graph = to_api(editor(*nodes), TYPES)
    assert graph["1"] == {
        "class_type": "Resize",
        "inputs": {"size": "free", "size.width": 640, "size.height": 5, "steps": 20},
        "_meta": {"title": "OldResize"},
    }
    assert graph["2"]["class_type"] == "Sink", "the server still has it"
    assert graph["2"]["inputs"] == {"image": ["1", 1], "model": ["1", 0], "steps": 5}


def test_an_unlinked_input_with_no_name_is_ignored():
    assert inputs((1, "Sink", [20], {None: None})) == {"1": {"steps": 20}}


@pytest.mark.parametrize("spell", [float, str])
@pytest.mark.parametrize("where", ["links", "sockets", "ids", "all"])
def test_numbers_as_other_programs_write_them(spell, where):
    nodes = (1, "Sink", [20], {"image": 2}), (2, "sub", [30], {"image": 3}), SOURCE
    clean = editor(*nodes, (3, "Sink", [], BOTH, BYPASSED), sub=INNER)
    data = json.loads(json.dumps(clean))
    for scope in (data, *data["definitions"]["subgraphs"]):
        for link in scope["links"] if where in ("links", "all") else ():
            link[:5] = map(spell, link[:5])
        for node in scope["nodes"]:
            for socket in node["inputs"] if where in ("sockets", "all") else ():
                socket["link"] = spell(socket["link"])
            if where in ("ids", "all"):
                node |= {name: spell(node[name]) for name in ("id", "mode") if name in node}
    assert to_api(data, TYPES) == to_api(clean, TYPES)
    assert to_api(data, TYPES)["2:5"]["inputs"] == {"image": ["9", 0], "steps": 30}
