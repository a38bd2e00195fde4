"""The prompt behind an output, and the inputs that it is typed into."""

import re
from contextlib import suppress

from ..core.errors import InputError
from .conditioning import reads_a_picture
from .enhancers import EnhancerRequest
from .errors import Unreadable
from .graph import Graph, Link, Node
from .outputs import output_nodes
from .passes import Passes, Prompt, picture_links
from .values import Values

_BY_NAME = 'set the text by name, as in inputs={"Title.text": ...}'
_WORDS = re.compile(r"(?!.*neg).*(prompt|caption|description|instruction)s?(_?\d+)?")

Input = tuple[str, str]
"""A node's id, and the name of one of its inputs."""


class NoText(Exception):
    """No text leads to an output, as in an upscaler."""


def prompt_behind(graph: Graph, key: str, animated: bool) -> Prompt:
    """The texts that this node's picture was made from. Empty if they cannot be read."""
    with suppress(Unreadable):
        return Passes(graph, Values(graph), animated).behind(graph[Link(key, 0)])
    return Prompt()


def has_no_text(graph: Graph, key: str) -> bool:
    """Whether no text is behind this node, for certain. If so, its picture needs no prompt."""
    values = Values(graph)
    try:
        return not Passes(graph, values, True).behind(graph[Link(key, 0)]).positive and not any(
            _WORDS.fullmatch(name) and values.get(node, name) not in ("", None, True, False)
            for node in graph.behind([key]).values()
            if not (reads_a_picture(node) or _is_judge(node))
            for name in node.inputs
        )
    except Unreadable:
        return False


def text_inputs(graph: Graph, negative: bool = False) -> list[Input]:
    """The inputs that take the prompt of any pass, or its negative prompt. Raises Unreadable."""
    places = _InputRecorder(graph)
    prompts = map(Passes(graph, places, animated=True).behind, _picture_nodes(graph))
    marks = (mark for each in prompts for mark in (each.negative if negative else each.positive))
    return [places.marked[mark] for mark in dict.fromkeys(marks)]


def prompt_changes(graph: Graph, prompt: str) -> dict[Input, str]:
    """The new texts that make it the graph's prompt. Raises InputError; never guesses."""
    values, changes = Values(graph), {}
    try:
        for key, name in _sharing_one_prompt(graph, values):
            if isinstance(asked := values.get(graph.nodes[key], name), EnhancerRequest):
                # The enhancer stays in the graph, and is asked for the new prompt.
                for typed in asked.places:
                    kept = str(graph.nodes[typed.node].inputs[typed.name])[: typed.start]
                    changes[typed.node, typed.name] = kept + prompt * (typed == asked.places[0])
                continue
            changes[key, name] = prompt
            # A wildcard node fills `populated_text` from its template again as it is queued.
            if name == "populated_text":
                changes[key, "wildcard_text"] = prompt
    except Unreadable as error:
        raise InputError(f"{error}; {_BY_NAME}") from None
    for node in filter(_is_judge, graph.nodes.values()):
        if node.inputs.get("prompt"):  # Left blank, it follows the graph.
            changes[node.id, "prompt"] = prompt
    return changes


def _sharing_one_prompt(graph: Graph, values: Values) -> list[Input]:
    if not (found := text_inputs(graph)):
        if all(has_no_text(graph, node.id) for node in output_nodes(graph)):
            raise NoText
        raise InputError(f"no text that is understood leads to an output; {_BY_NAME}")
    texts: dict[str, set[str]] = {}
    for key, name in found:
        value = values.get(graph.nodes[key], name)
        if held := value.strip() if isinstance(value, str) else repr(graph.nodes[key].inputs[name]):
            texts.setdefault(key, set()).add(held)
    # A pass with a blank text, such as an upscale, stays blank. If all are blank, all are filled.
    typed = [(key, name) for key, name in found if key in texts]
    if texts and not set.intersection(*texts.values()):
        first = dict(sorted(typed, reverse=True))
        listed = ", ".join(f"'{key}.{name}'" for key, name in sorted(first.items()))
        raise InputError(f"the graph has different prompts in {listed}; {_BY_NAME}")
    return typed or found


def _is_judge(node: Node) -> bool:
    return node.kind.startswith("comfyjudge")


class _InputRecorder(Values):
    """Returns a marker in place of each text, so that a walk shows which inputs it read."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.marked: dict[str, Input] = {}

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
