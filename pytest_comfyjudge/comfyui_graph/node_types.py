"""What a server says of its nodes: which of them save pictures, and what their inputs take."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from .graph import Graph, Link, Node, input_name
from .outputs import is_saver

Json = Mapping[str, Any]

_PIXELS = {"IMAGE", "VIDEO"}
_PIXELS_NAME = re.compile(r"image|video|frames|pixels")


class NodeTypes:
    """A server's `/object_info`. With many packs it takes seconds, so it is fetched on need."""

    def __init__(self, fetch: Callable[[], Json]) -> None:
        self._fetch = fetch
        self._described: Json | None = None

    def all(self) -> Json:
        """Empty where a proxy offers only the routes that run a job."""
        if self._described is None:
            self._described = self._fetch()
        return self._described

    def declared(self, node: Node, name: str) -> tuple[object, Json]:
        """An input's type, and its options such as `min`. None where the server does not say."""
        groups = self.all().get(node.class_type, {}).get("input", {})
        inputs = {**groups.get("required", {}), **groups.get("optional", {})}
        for each, (kind, *options) in inputs.items():
            if input_name(each, inputs) == name:
                return kind, options[0] if options and isinstance(options[0], dict) else {}
        return None, {}

    def silent_savers(
        self, graph: Graph, listing: Collection[str], speaking: Collection[str]
    ) -> Iterator[str]:
        """The output nodes that took a picture and did not say where it went.

        `listing` are the nodes that listed a picture, and `speaking` those that reported anything.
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
                inspects = key in speaking and all(link.node in shown for link in taken)
                if is_saver(node) or not inspects:
                    yield key

    def _pixels(self, node: Node) -> list[Link]:
        def holds_pixels(name: str) -> bool:
            kind, _ = self.declared(node, name)
            if kind in (None, "*"):
                return bool(_PIXELS_NAME.search(name))
            return not _PIXELS.isdisjoint(str(kind).split(","))

        return [link for name, link in node.links().items() if holds_pixels(name)]
