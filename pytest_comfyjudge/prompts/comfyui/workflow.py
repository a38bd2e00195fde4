"""The editor's form of a graph, turned into the form that runs.

Some files carry only this one. It has subgraphs, reroutes and bypassed nodes still in place, and
older versions list a node's widget values without their names.
"""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..found import Unreadable
from .graph import Graph, Link, Node, Walk, input_name
from .values import Lost, is_template

Json = Mapping[str, Any]

_MUTED, _BYPASSED = 2, 4
_SUBGRAPH_INPUTS, _SUBGRAPH_OUTPUTS = "-10", "-20"
_MAX_NODES = 20_000
_MAX_NESTING = 32
_WIDGET_TYPES = ("STRING", "INT", "FLOAT", "BOOLEAN", "COMBO")
_EDITOR_ONLY = ("Reroute", "PrimitiveNode", "SetNode", "GetNode", "Note", "MarkdownNote")
_SIZE = "width height"
_FLAGS = "case_insensitive multiline dotall"
# The leading widgets of ComfyUI's own nodes, as far as they matter here. `_` is one that does not.
_WIDGETS = {
    "CLIPTextEncode": "text",
    "CLIPTextEncodeSDXL": "_ _ _ _ _ _ text_g text_l",
    "CLIPTextEncodeSDXLRefiner": "_ _ _ text",
    "CLIPTextEncodeFlux": "clip_l t5xxl",
    "CLIPTextEncodeSD3": "clip_l clip_g t5xxl",
    "CLIPTextEncodeHiDream": "clip_l clip_g t5xxl llama",
    "CLIPTextEncodeLumina2": "_ user_prompt",
    "TextEncodeQwenImageEdit": "prompt",
    "TextEncodeQwenImageEditPlus": "prompt",
    "GLIGENTextBoxApply": "text",
    "PrimitiveString": "value",
    "PrimitiveStringMultiline": "value",
    "PrimitiveBoolean": "value",
    "PrimitiveInt": "value",
    "PrimitiveFloat": "value",
    "StringConcatenate": "string_a string_b delimiter",
    "StringReplace": "string find replace",
    "StringSubstring": "string start end",
    "StringLength": "string",
    "StringTrim": "string mode",
    "CaseConverter": "string mode",
    "StringContains": "string substring case_sensitive",
    "StringCompare": "string_a string_b mode case_sensitive",
    "RegexMatch": f"string regex_pattern {_FLAGS}",
    "RegexExtract": f"string regex_pattern mode {_FLAGS} group_index",
    "RegexReplace": f"string regex_pattern replace {_FLAGS} count",
    "JsonExtractString": "json_string key",
    "StringFormat": "f_string",
    "CustomCombo": "choice",
    "ComfySwitchNode": "switch",
    "KSamplerAdvanced": "add_noise",
    "SamplerCustom": "add_noise",
    "EmptyLatentImage": _SIZE,
    "EmptySD3LatentImage": _SIZE,
    "LatentUpscale": f"_ {_SIZE}",
    "ImageScale": f"_ {_SIZE}",
    "LatentUpscaleBy": "_ scale_by",
    "ImageScaleBy": "_ scale_by",
    "SaveImage": "filename_prefix",
    "SaveAnimatedWEBP": "filename_prefix",
    "SaveAnimatedPNG": "filename_prefix",
    "SaveVideo": "filename_prefix",
    "SaveWEBM": "filename_prefix",
}


@dataclass(eq=False)
class _Scope:
    """The top level, or one use of a subgraph."""

    definition: Json
    prefix: str = ""
    parent: "tuple[_Scope, Json] | None" = None
    children: "dict[str, _Scope]" = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.nodes = {str(node["id"]): node for node in self.definition["nodes"]}
        self.setters = {
            node["widgets_values"][0]: node
            for node in self.nodes.values()
            if node.get("type") == "SetNode"
        }
        self.origins: dict[object, tuple[str, int]] = {}
        self.results: dict[int, tuple[str, int]] = {}
        for link in filter(None, self.definition.get("links") or ()):
            if isinstance(link, dict):
                keys = ("id", "origin_id", "origin_slot", "target_id", "target_slot")
                link = [link[key] for key in keys]
            self.origins[link[0]] = (str(link[1]), link[2])
            if str(link[3]) == _SUBGRAPH_OUTPUTS:
                self.results[link[4]] = self.origins[link[0]]


_Output = tuple[_Scope, str, int]
_Step = Generator[_Output, object, object]


def is_workflow(data: object) -> bool:
    return isinstance(data, dict) and isinstance(data.get("nodes"), list)


def from_workflow(data: Json) -> Graph:
    try:
        walk: Walk[_Output, object] = Walk(_output, None)
        return Graph(
            _node(scope, node, walk)
            for scope in _scopes(data)
            for key, node in scope.nodes.items()
            if _runs(node) and key not in scope.children and node["type"] not in _EDITOR_ONLY
        )
    except (LookupError, TypeError, AttributeError):
        raise Unreadable("its ComfyUI workflow is damaged") from None


def _scopes(data: Json) -> list[_Scope]:
    subgraphs = {s["id"]: s for s in (data.get("definitions") or {}).get("subgraphs", ())}
    scopes = [_Scope(data)]
    total = 0
    for scope in scopes:
        for key, node in scope.nodes.items():
            if _runs(node) and node["type"] in subgraphs:
                child = _Scope(subgraphs[node["type"]], f"{scope.prefix}{key}:", (scope, node))
                total += len(child.nodes)
                if total > _MAX_NODES or child.prefix.count(":") > _MAX_NESTING:
                    raise Unreadable("its ComfyUI workflow nests subgraphs without end")
                scope.children[key] = child
                scopes.append(child)
    return scopes


def _runs(node: Json) -> bool:
    return node.get("mode") not in (_MUTED, _BYPASSED)


def _node(scope: _Scope, node: Json, walk: Walk[_Output, object]) -> Node:
    inputs = _widgets(node)
    for socket in node.get("inputs") or ():
        origin = scope.origins.get(socket.get("link"))
        if origin and (value := walk((scope, *origin))) is not None:
            inputs[socket["name"]] = value
    named = {input_name(name, inputs): value for name, value in inputs.items()}
    # The editor picks among `{a|b}` choices as it queues the graph, and keeps no record.
    for name, value in named.items():
        if isinstance(value, str) and is_template(value) and name != "f_string":
            named[name] = Lost("has choices that were made as it was queued")
    return Node(f"{scope.prefix}{node['id']}", node["type"], named)


def _widgets(node: Json) -> dict[str, object]:
    values = node.get("widgets_values_named") or node.get("widgets_values") or []
    if isinstance(values, dict):
        return {name: v for name, v in values.items() if name != "control_after_generate"}
    if node["type"] in _WIDGETS:
        names = _WIDGETS[node["type"]].split()
        return {name: value for name, value in zip(names, values, strict=False) if name != "_"}
    values = [v for v in values if v not in ("fixed", "increment", "decrement", "randomize")]
    names = [socket["name"] for socket in node.get("inputs") or () if "widget" in socket]
    if len(names) == len(values):
        return dict(zip(names, values, strict=True))
    if len(values) == 1 and isinstance(values[0], str) and not node.get("inputs"):
        return {"value": values[0]}
    # Words in an unnamed widget may be the prompt, so the node must not be walked past.
    wordy = any(isinstance(value, str) and len(value.split()) > 2 for value in values)
    return {"prompt": Lost("has unnamed fields")} if wordy else {}


def _output(output: _Output) -> _Step:
    """The Link or the plain value that an output stands for; None if nothing comes out."""
    scope, key, slot = output
    if key == _SUBGRAPH_INPUTS and scope.parent:
        return (yield from _subgraph_input(scope, *scope.parent, slot))
    node = scope.nodes.get(key)
    if node is None or node.get("mode") == _MUTED:
        return None
    sockets = node.get("inputs") or []
    if node.get("mode") == _BYPASSED:
        # A bypassed node passes on an input of the same type, the one opposite if it can.
        kind = node["outputs"][slot].get("type")
        sockets = [s for s in (*sockets[slot : slot + 1], *sockets) if s.get("type") in (kind, "*")]
    elif key in scope.children:
        child = scope.children[key]
        return (yield (child, *child.results[slot])) if slot in child.results else None
    elif node["type"] == "PrimitiveNode":
        return node["widgets_values"][0]
    elif node["type"] == "GetNode":
        sockets = scope.setters.get(node["widgets_values"][0], {}).get("inputs", [])
    elif node["type"] not in _EDITOR_ONLY:
        return Link(scope.prefix + key, slot)
    origin = next(_origins(scope, sockets), None)
    return (yield (scope, *origin)) if origin else None


def _subgraph_input(scope: _Scope, outer: _Scope, instance: Json, slot: int) -> _Step:
    declared = scope.definition["inputs"]
    name = declared[slot]["name"]
    sockets = [socket for socket in instance.get("inputs") or () if socket["name"] == name]
    for origin in _origins(outer, sockets):
        if (value := (yield (outer, *origin))) is not None:
            return value
    # With no value out here, the node inside keeps its own.
    if named := instance.get("widgets_values_named"):
        return named.get(name)
    values = instance.get("widgets_values") or []
    if proxies := instance.get("properties", {}).get("proxyWidgets"):
        names = [widget if str(owner) == "-1" else None for owner, widget, *_ in proxies]
    else:
        names = [socket["name"] for socket in declared if socket["type"] in _WIDGET_TYPES]
    if not values or name not in names:
        return None
    if len(values) != len(names):
        return Lost("has unnamed fields")
    return values[names.index(name)]


def _origins(scope: _Scope, sockets: list[Json]) -> Iterator[tuple[str, int]]:
    return (scope.origins[s["link"]] for s in sockets if s.get("link") in scope.origins)
