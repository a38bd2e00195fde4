"""The editor's form of a graph, with its subgraphs, reroutes and bypassed nodes followed through.

Older versions list a node's widget values without their names. A server knows the names. Without
one, those of the nodes that can hold a prompt are enough to read it.
"""

import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .errors import Unreadable
from .graph import Graph, Link, Node, Walk, input_name
from .values import Lost, is_template

Json = Mapping[str, Any]

WHOLE_NODE = ""
"""Stands in the place of an input's name, for a fault of the node itself."""

_MUTED, _BYPASSED = 2, 4
_SUBGRAPH_INPUTS, _SUBGRAPH_OUTPUTS, _THE_INSTANCE = "-10", "-20", "-1"
_MAX_NODES = 20_000
_MAX_NESTING = 32
_NUMBERS = {
    *("id", "mode", "link", "links", "linkIds"),
    *("origin_id", "origin_slot", "target_id", "target_slot"),
}
_NORMALISED = {*_NUMBERS, "nodes", "inputs", "definitions", "subgraphs"}
_WIDGET_TYPES = ("STRING", "INT", "FLOAT", "BOOLEAN", "COMBO")
_RGTHREE = (
    *("Reroute", "Label", "Bookmark", "Node Collector", "Fast Actions Button"),
    *("Fast Muter", "Fast Bypasser", "Fast Groups Muter", "Fast Groups Bypasser"),
    *("Mute / Bypass Repeater", "Mute / Bypass Relay"),
)
EDITOR_ONLY = {
    *("Reroute", "PrimitiveNode", "SetNode", "GetNode", "easy setNode", "easy getNode"),
    *("Note", "MarkdownNote", "Note Plus (mtb)"),
    *(f"{name} (rgthree)" for name in _RGTHREE),
}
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


class Placed(NamedTuple):
    """A node that runs, under the id that the editor would export it with."""

    id: str
    saved: Json
    typed: dict[str, object]
    """What its widgets hold."""
    wired: dict[str, object]
    """What arrives in their place, or at a socket: a Link, or a value set on a subgraph's node."""


class _Primitive(NamedTuple):
    """The editor types this into the widget at the link's end."""

    value: object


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
            if node["type"] in ("SetNode", "easy setNode")
        }
        self.origins: dict[object, tuple[str, int]] = {}
        self.results: dict[int, tuple[str, int]] = {}
        for link in filter(None, self.definition.get("links") or ()):
            if isinstance(link, dict):
                keys = ("id", "origin_id", "origin_slot", "target_id", "target_slot")
                link = [link[key] for key in keys]
            self.origins[link[0]] = (str(link[1]), int(link[2]))
            if str(link[3]) == _SUBGRAPH_OUTPUTS:
                self.results.setdefault(link[4], self.origins[link[0]])
        self.sockets = {
            socket.get("link"): (node, socket)
            for node in self.nodes.values()
            for socket in node.get("inputs") or ()
        }
        self.shown = self._shown(self.parent[1]) if self.parent else {}

    def first_widget(self, slot: int) -> tuple[Json, Json] | None:
        """The node and socket of the widget that this input shows on the subgraph's node."""
        links = self.definition["inputs"][slot].get("linkIds") or ()
        ends = (self.sockets[link] for link in links if link in self.sockets)
        return next((end for end in ends if "widget" in end[1]), None)

    def _shown(self, instance: Json) -> dict[tuple[str, str], object]:
        """The values set on this subgraph's node, by the id of their owner and their name."""
        if named := instance.get("widgets_values_named"):
            return {(_THE_INSTANCE, name): value for name, value in named.items()}
        values, properties = instance.get("widgets_values") or [], instance.get("properties") or {}
        declared = self.definition.get("inputs") or []
        layouts = [
            [(str(owner), name) for owner, name, *_ in properties.get("proxyWidgets") or ()],
            [(_THE_INSTANCE, s["name"]) for n, s in enumerate(declared) if self.first_widget(n)],
            [(_THE_INSTANCE, s["name"]) for s in declared if s["type"] in _WIDGET_TYPES],
        ]
        names = next((layout for layout in layouts if len(layout) == len(values)), None)
        if names is None and values:
            names = layouts[0] or layouts[1] or layouts[2]
            values = [Lost("has unnamed fields")] * len(names)
        return {at: v for at, v in zip(names or (), values, strict=True) if v is not None}


_Output = tuple[_Scope, str, int, str]
"""A node's id, its slot, and the type that is wanted from it."""
_Step = Generator[_Output, object, object]


class Wiring:
    """`widgets` names the values of one saved node. `on_cycle` is what a loop of reroutes gives."""

    def __init__(
        self, data: Json, widgets: Callable[[Json], dict[str, object]], on_cycle: object = None
    ) -> None:
        self._scopes, self._widgets = _scopes(_normalised(data)), widgets
        self._walk: Walk[_Output, object] = Walk(self._output, on_cycle)

    def __iter__(self) -> Iterator[Placed]:
        for scope in self._scopes:
            for key, node in scope.nodes.items():
                if _runs(node) and key not in scope.children and node["type"] not in EDITOR_ONLY:
                    yield self._placed(scope, node)

    def _placed(self, scope: _Scope, node: Json) -> Placed:
        placed = Placed(f"{scope.prefix}{node['id']}", node, self._typed(scope, node), {})
        for socket in node.get("inputs") or ():
            origin = scope.origins.get(socket.get("link"))
            value = origin and self._walk((scope, *origin, _type(socket)))
            if value is not None and not isinstance(socket.get("name"), str):
                placed.wired[WHOLE_NODE] = Lost("has a link into an input with no name")
            elif isinstance(value, _Primitive):
                placed.typed[socket["name"]] = value.value
            elif value is not None:
                placed.wired[socket["name"]] = value
        return placed

    def _typed(self, scope: _Scope, node: Json) -> dict[str, object]:
        own = self._widgets(node).items()
        return {name: scope.shown.get((str(node["id"]), name), value) for name, value in own}

    def _output(self, output: _Output) -> _Step:
        """The Link or the plain value that an output stands for; None if nothing comes out."""
        scope, key, slot, wanted = output
        if key == _SUBGRAPH_INPUTS and scope.parent:
            return (yield from self._subgraph_input(scope, *scope.parent, slot, wanted))
        node = scope.nodes.get(key, {"type": None, "mode": _MUTED})
        if node["type"] == "PrimitiveNode":  # Muted or not.
            values = scope.shown.get((key, "value")), *(node.get("widgets_values") or ())[:1]
            return next((_Primitive(value) for value in values if value is not None), None)
        if node.get("mode") == _MUTED:
            return None
        if node.get("mode") == _BYPASSED:
            socket = _passed_on(node, slot, wanted)
            value = yield from _arriving(scope, socket, _type(socket))
            return None if isinstance(value, _Primitive) else value
        if child := scope.children.get(key):
            return (yield (child, *child.results[slot], wanted)) if slot in child.results else None
        if node["type"] not in EDITOR_ONLY:
            return Link(scope.prefix + key, slot)
        if node["type"] in ("GetNode", "easy getNode"):
            name = node["widgets_values"][0]
            while name not in scope.setters and scope.parent:
                scope = scope.parent[0]
            if name not in scope.setters:
                return Lost(f"gets {name!r:.60}, which no node sets")
            node = scope.setters[name]
        return (yield from _arriving(scope, (node.get("inputs") or [{}])[0], wanted))

    def _subgraph_input(
        self, scope: _Scope, outer: _Scope, instance: Json, slot: int, wanted: str
    ) -> _Step:
        name = scope.definition["inputs"][slot]["name"]
        for socket in instance.get("inputs") or ():
            if socket.get("name") == name and socket.get("link") in outer.origins:
                return (yield from _arriving(outer, socket, wanted))
        for holder, owner in ((outer, str(instance["id"])), (scope, _THE_INSTANCE)):
            if (owner, name) in holder.shown:
                return holder.shown[owner, name]
        # With no value of its own, the subgraph's node shows that of the first widget inside.
        node, socket = scope.first_widget(slot) or ({}, {})
        if not node or str(node["id"]) in scope.children:
            return None
        return self._typed(scope, node).get(socket["name"])


def is_workflow(data: object) -> bool:
    return isinstance(data, dict) and isinstance(data.get("nodes"), list)


def from_workflow(data: Json) -> Graph:
    """As much of the graph as can be told with no server."""
    with damage_reported("its ComfyUI workflow is damaged"):
        return Graph(map(_node, Wiring(data, _widgets)))


@contextmanager
def damage_reported(message: str) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise Unreadable(message) from None


def _normalised(data: Any, numeric: bool = False) -> Any:
    """A copy in which every id and slot is an int. Scripts also write them as `1.0` or `"1"`."""
    if isinstance(data, list):
        return [_normalised(each, numeric) for each in data]
    if isinstance(data, dict):
        return data | {k: _normalised(data[k], k in _NUMBERS) for k in data.keys() & _NORMALISED}
    whole = numeric and re.fullmatch(r"\s*(-?\d{1,18})(\.0*)?\s*", str(data))
    return int(whole[1]) if whole else data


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


def _type(socket: Json) -> str:
    return str(socket.get("type") or "*")


def _arriving(scope: _Scope, socket: Json, wanted: str) -> _Step:
    origin = scope.origins.get(socket.get("link"))
    return (yield (scope, *origin, wanted)) if origin else None


def _passed_on(node: Json, slot: int, wanted: str) -> Json:
    """A bypassed node passes on the input opposite if it fits, or else the first that does."""
    sockets: list[Json] = node.get("inputs") or []
    opposite = sockets[slot : slot + 1]
    if wanted == "*":
        return (*opposite, *sockets, {})[0]

    def fits(socket: Json) -> bool:
        offered = set(_type(socket).lower().split(","))
        return "*" in offered or all(
            kind == "*" or offered & set(kind.lower().split(","))
            for kind in (wanted, _type(node["outputs"][slot]))
        )

    exact = (socket for socket in sockets if _type(socket) == wanted)
    return (*filter(fits, opposite), *exact, *filter(fits, sockets), {})[0]


def _node(placed: Placed) -> Node:
    inputs = placed.typed | placed.wired
    if WHOLE_NODE in inputs:  # The input that has no name may be the one that brings the prompt.
        inputs["prompt"] = inputs.pop(WHOLE_NODE)
    named = {input_name(name, inputs): value for name, value in inputs.items()}
    # The editor picks among `{a|b}` choices as it queues the graph, and keeps no record.
    for name, value in named.items():
        if isinstance(value, str) and is_template(value) and name != "f_string":
            named[name] = Lost("has choices that were made as it was queued")
    return Node(placed.id, placed.saved["type"], named)


def _widgets(node: Json) -> dict[str, object]:
    values = node.get("widgets_values_named") or node.get("widgets_values") or []
    if isinstance(values, dict):
        return {name: v for name, v in values.items() if name != "control_after_generate"}
    if node["type"] in _WIDGETS:
        names = _WIDGETS[node["type"]].split()
        return {name: value for name, value in zip(names, values, strict=False) if name != "_"}
    values = [v for v in values if v not in ("fixed", "increment", "decrement", "randomize")]
    names = [str(socket.get("name")) for socket in node.get("inputs") or () if "widget" in socket]
    if len(names) == len(values):
        return dict(zip(names, values, strict=True))
    if len(values) == 1 and isinstance(values[0], str) and not node.get("inputs"):
        return {"value": values[0]}
    # Words in an unnamed widget may be the prompt, so the node must not be walked past.
    wordy = any(isinstance(value, str) and len(value.split()) > 2 for value in values)
    return {"prompt": Lost("has unnamed fields")} if wordy else {}
