"""What a server says of its nodes: their inputs, which of them save, and which were renamed."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from .graph import Graph, Link, Node, as_link, input_name
from .outputs import is_saver

Json = Mapping[str, Any]
ApiNodes = dict[str, dict[str, Any]]
"""A graph as Export (API) writes it."""

DYNAMIC_COMBO = "COMFY_DYNAMICCOMBO_V3"
"""A choice that brings further inputs with it, named as in `format.bit_depth`."""
DYNAMIC_GROUP = "COMFY_DYNAMICGROUP_V3"
"""Rows of inputs, named as in `loras.0.strength`."""
MAX_ROWS = 100

_EMPTY = {"INT": 0, "FLOAT": 0, "BOOLEAN": False, "STRING": ""}
_PIXELS = {"IMAGE", "VIDEO"}
_PIXELS_NAME = re.compile(r"image|video|frames|pixels")


class InputSpec(NamedTuple):
    """One input of a node, as the server declares it."""

    name: str
    kind: str
    options: Json
    """Such as `default`, `min` and `max`."""
    required: bool = False

    @property
    def choices(self) -> list[Any]:
        listed = self.options.get("options") or []
        return [choice["key"] for choice in listed] if self.kind == DYNAMIC_COMBO else listed

    @property
    def default(self) -> object:
        """None for an input that can only come by a link."""
        return self.options.get("default", [*self.choices, _EMPTY.get(self.kind)][0])

    def rows(self, names: Collection[str]) -> int:
        """How many rows a group has, going by the names of a node's inputs."""
        found = (re.match(rf"{re.escape(self.name)}\.(\d\d?)\.", name) for name in names)
        return max([self.options.get("min", 0), *(int(row[1]) + 1 for row in found if row)])

    def children(self, value: object) -> Iterator["InputSpec"]:
        """The inputs that come with this choice of a dynamic combo, or with this many rows."""
        if self.kind == DYNAMIC_COMBO and value in self.choices:
            chosen = self.options["options"][self.choices.index(value)]
            yield from input_specs({"input": chosen["inputs"]}, f"{self.name}.")
        elif self.kind == DYNAMIC_GROUP and isinstance(value, int):
            for row in range(value):
                yield from input_specs({"input": self.options["template"]}, f"{self.name}.{row}.")

    def descendants(self) -> Iterator["InputSpec"]:
        """Every input that any choice, or any number of rows, could bring."""
        most_rows = self.options.get("max", MAX_ROWS)
        for value in {DYNAMIC_GROUP: [most_rows], DYNAMIC_COMBO: self.choices}.get(self.kind, ()):
            for child in self.children(value):
                yield from (child, *child.descendants())


def input_specs(described: Json, prefix: str = "") -> Iterator[InputSpec]:
    """The inputs in a node's entry of `/object_info`, in the order of the editor's widgets."""
    for group in ("required", "optional"):
        declared = described.get("input", {}).get(group) or {}
        order = described.get("input_order", {}).get(group) or ()
        for name in dict.fromkeys([*filter(declared.__contains__, order), *declared]):
            kind, *rest = declared[name]
            options = rest[0] if rest and isinstance(rest[0], dict) else {}
            if isinstance(kind, list):
                kind, options = "COMBO", {**options, "options": kind}
            kind = str(options.get("widgetType") or kind)
            yield InputSpec(prefix + name, kind, options, group == "required")


class NodeTypes:
    """Asks the server only when it must, because with many packs the answer takes seconds."""

    def __init__(self, fetch: Callable[[str], Json] = lambda _: {}) -> None:
        """`fetch` gives the JSON of a route, which is empty if the server has no such route."""
        self._fetch = cache(fetch)

    def all(self) -> Json:
        """The server's `/object_info`."""
        return self._fetch("/object_info")

    def shows_intermediate(self, class_type: str) -> bool:
        """Whether its preview is only an aid in the editor, as that of a crop is."""
        return bool(self.all().get(class_type, {}).get("has_intermediate_output"))

    def specs(self, class_type: str) -> list[InputSpec]:
        return list(input_specs(self.all().get(class_type, {})))

    def active_specs(self, class_type: str, inputs: Json) -> Iterator[InputSpec]:
        """The inputs that a node has with these values. Each value is read after it is yielded."""
        specs = self.specs(class_type)
        for spec in specs:
            yield spec
            value = spec.rows(inputs) if spec.kind == DYNAMIC_GROUP else inputs.get(spec.name)
            specs += spec.children(value)

    def declared(self, node: Node, name: str) -> InputSpec:
        """Its kind is `*` where the server does not say."""
        specs = {spec.name: spec for spec in self.specs(node.class_type)}
        found = (spec for each, spec in specs.items() if input_name(each, specs) == name)
        return next(found, InputSpec(name, "*", {}))

    def follow_choices(self, node: dict[str, Any], changed: Collection[str]) -> set[str]:
        """Give a node the sub-inputs of its `changed` dynamic inputs, as the editor would.

        Returns the names of those that it removed, because they belong to another choice.
        """
        inputs, active = node["inputs"], set()
        roots = {name.partition(".")[0] for name in changed}
        for spec in self.active_specs(node["class_type"], inputs):
            active.add(spec.name)
            if isinstance(value := inputs.get(spec.name), list):
                # A choice that comes by a link is not known here, so all its sub-inputs stay.
                active.update(each.name for each in spec.descendants())
            root, dot, _ = spec.name.partition(".")
            if root not in roots or not dot or spec.name in changed or spec.default is None:
                continue
            reopened = any(spec.name.startswith(f"{name}.") for name in changed)
            unlisted = spec.choices and isinstance(value, str) and value not in spec.choices
            if value is None or (reopened and unlisted):
                inputs[spec.name] = spec.default
        changed_specs = (spec for spec in self.specs(node["class_type"]) if spec.name in roots)
        possible = {each.name for spec in changed_specs for each in spec.descendants()}
        node["inputs"] = {n: v for n, v in inputs.items() if n in active or n not in possible}
        return set(inputs) - set(node["inputs"])

    def replacement(self, class_type: str) -> Json | None:
        """The server's rule for a type that it no longer has, from `/node_replacements`."""
        rules = self._fetch("/node_replacements").get(class_type) or ()
        if not rules or class_type in self.all():
            return None
        return next((rule for rule in rules if rule["new_node_id"] in self.all()), None)

    def replace_renamed(self, nodes: ApiNodes) -> None:
        """Put its successor in the place of each node whose type the server no longer has."""
        slots: dict[tuple[str, int], int] = {}
        for key, node in nodes.items():
            if rule := self.replacement(str(node.get("class_type"))):
                nodes[key] = self._replaced(node, rule)
                outputs = rule.get("output_mapping") or ()
                slots |= {(key, each["old_idx"]): each["new_idx"] for each in outputs}
        for inputs in (node["inputs"] for node in nodes.values()):
            for name, value in inputs.items():
                if isinstance(link := as_link(value), Link) and link in slots:
                    inputs[name] = [link.node, slots[link]]

    def _replaced(self, node: dict[str, Any], rule: Json) -> dict[str, Any]:
        old, mapping = node["inputs"], rule.get("input_mapping") or ()
        specs = self.specs(rule["new_node_id"])
        inputs = {s.name: s.default for s in specs if s.required and s.default is not None}
        kept = {spec.name for spec in specs} - {each.get("old_id") for each in mapping}
        inputs |= {name: old[name] for name in old if name.partition(".")[0] in kept}
        for each in mapping:
            if "set_value" in each or each["old_id"] in old:
                inputs[each["new_id"]] = each.get("set_value", old.get(each.get("old_id")))
        # The old type stays as its title, since that is how `inputs` and messages name it.
        new = {"_meta": {"title": node["class_type"]}, **node}
        new |= {"class_type": rule["new_node_id"], "inputs": inputs}
        self.follow_choices(new, list(inputs))
        return new

    def silent_savers(
        self, graph: Graph, listing: Collection[str], reporting: Collection[str]
    ) -> Iterator[str]:
        """The output nodes that took a picture and did not say where it went.

        `listing` are the nodes that listed a picture, and `reporting` those that listed anything.
        """
        shown = graph.behind(listing)
        for key, node in graph.nodes.items():
            if key in listing or (key in shown and not is_saver(node)):
                continue
            if node.class_type not in self.all():
                if is_saver(node):
                    yield key
            elif self.all()[node.class_type].get("output_node") and (taken := self._pixels(node)):
                # A tagger is an output node too, but it reports on a picture that is kept anyway.
                inspects = key in reporting and all(link.node in shown for link in taken)
                if is_saver(node) or not inspects:
                    yield key

    def _pixels(self, node: Node) -> list[Link]:
        def holds_pixels(name: str) -> bool:
            kinds = self.declared(node, name).kind.split(",")
            return bool(_PIXELS_NAME.search(name) if kinds == ["*"] else _PIXELS & {*kinds})

        return [link for name, link in node.links().items() if holds_pixels(name)]
