"""The prompt behind an output, and the inputs that it is typed into."""

from contextlib import suppress

from ..core.errors import InputError
from ..prompts.comfyui.graph import Graph, Link, Node
from ..prompts.comfyui.passes import Passes, picture_links
from ..prompts.comfyui.savers import output_nodes
from ..prompts.comfyui.values import Values
from ..prompts.reading import Unreadable

_BY_NAME = 'set the text by name, as in inputs={"Title.text": ...}'


def prompt_behind(graph: Graph, key: str, animated: bool) -> str | None:
    with suppress(Unreadable):
        found = Passes(graph, Values(graph), animated).behind(graph[Link(key, 0)])
        return "\n".join(text.strip() for text in found.positive) or None
    return None


def positive_inputs(graph: Graph) -> dict[str, set[str]]:
    """By node, the inputs that hold the prompt of any pass. Raises InputError; never guesses."""
    places, values = _Places(graph), Values(graph)
    passes = Passes(graph, places, animated=True)
    found: dict[str, set[str]] = {}
    try:
        for node in _picture_nodes(graph):
            for mark in passes.behind(node).positive:
                key, name = places.marked[mark]
                found.setdefault(key, set()).add(name)
    except Unreadable as trouble:
        raise InputError(f"{trouble}; {_BY_NAME}") from None
    if not found:
        raise InputError("no text leads to an output")

    def held(node: Node, name: str) -> object:
        value = values.get(node, name)
        return value.strip() if isinstance(value, str) else repr(node.inputs[name])

    texts = {key: {held(graph.nodes[key], name) for name in found[key]} - {""} for key in found}
    # A pass that was left blank, such as an upscale, stays so. All blank is a template to fill.
    typed = {key: found[key] for key in found if texts[key]}
    if typed and not set.intersection(*(texts[key] for key in typed)):
        listed = ", ".join(f"'{key}.{min(names)}'" for key, names in sorted(typed.items()))
        raise InputError(f"the graph has different prompts in {listed}; {_BY_NAME}")
    # A wildcard node fills `populated_text` from its template again as the graph is queued.
    return {
        key: names | {"wildcard_text"} if "populated_text" in names else names
        for key, names in (typed or found).items()
    }


class _Places(Values):
    """Gives each text input a mark in place of its text, so that a walk tells where it has read."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.marked: dict[str, tuple[str, str]] = {}

    def text(self, node: Node, name: str) -> str:
        mark = f"{name} of {node.id}"
        self.marked[mark] = (node.id, name)
        return mark


def _picture_nodes(graph: Graph) -> list[Node]:
    """Every node that a picture passes on its way to an output."""
    values = Values(graph)
    nodes = output_nodes(graph)
    seen = {node.id for node in nodes}
    for node in nodes:
        branches = values.branches(node)
        for link in picture_links(node) if branches is None else branches:
            if link.node not in seen:
                seen.add(link.node)
                nodes.append(graph[link])
    return nodes
