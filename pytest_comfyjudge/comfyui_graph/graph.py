"""Nodes, links, and a way to walk them that survives cycles and any depth."""

import re
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from ..inputs.errors import shorten
from .errors import Unreadable

K = TypeVar("K")
V = TypeVar("V")


class Link(NamedTuple):
    node: str
    slot: int


@dataclass(frozen=True)
class Node:
    id: str
    class_type: str
    inputs: Mapping[str, object]

    @cached_property
    def kind(self) -> str:
        """The class in lower case, with only its letters and digits."""
        return re.sub(r"[^a-z0-9]", "", self.class_type.lower())

    def links(self, names: re.Pattern[str] | None = None) -> dict[str, Link]:
        return {
            name: value
            for name, value in self.inputs.items()
            if isinstance(value, Link) and (names is None or names.fullmatch(name))
        }

    def __str__(self) -> str:
        return f"node {shorten(self.id, 20)} ({shorten(self.class_type, 40)})"


class Graph:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.id: node for node in nodes}

    @classmethod
    def from_api(cls, data: Mapping[str, Any]) -> "Graph":
        """From the form that ComfyUI executes."""
        return cls(
            Node(
                key,
                str(node.get("class_type", "")),
                {input_name(n, node["inputs"]): as_link(v) for n, v in node["inputs"].items()},
            )
            for key, node in data.items()
            if isinstance(node, dict) and isinstance(node.get("inputs"), dict)
        )

    def __getitem__(self, link: Link) -> Node:
        return self.nodes.get(link.node) or Node(link.node, "missing", {})

    @cached_property
    def uses(self) -> dict[Link, list[str]]:
        """The names of the inputs that each output feeds."""
        uses: dict[Link, list[str]] = {}
        for node in self.nodes.values():
            for name, link in node.links().items():
                uses.setdefault(link, []).append(name)
        return uses

    def behind(self, keys: Iterable[str]) -> dict[str, Node]:
        """These nodes and all that they depend on, the nearest first."""
        found = {key: self[Link(key, 0)] for key in keys}
        nodes = list(found.values())
        for node in nodes:
            for link in node.links().values():
                if link.node not in found:
                    found[link.node] = self[link]
                    nodes.append(self[link])
        return found


class Walk(Generic[K, V]):
    """A memoised recursion on a stack of its own.

    `step` yields each key whose value it needs, and is sent that value. A key that depends on
    itself gets `on_cycle`.
    """

    def __init__(self, step: Callable[[K], Generator[K, V, V]], on_cycle: V) -> None:
        self._step = step
        self._on_cycle = on_cycle
        self._known: dict[K, V] = {}
        self._failed: dict[K, Unreadable] = {}

    def __call__(self, root: K) -> V:
        stack: dict[K, Generator[K, V, V]] = {}
        try:
            value = self._enter(root, stack)
            while stack:
                key = next(reversed(stack))
                try:
                    needed = stack[key].send(value)
                except StopIteration as finished:
                    value = self._known[key] = finished.value
                    stack.popitem()
                else:
                    value = self._enter(needed, stack)
        except Unreadable as error:
            self._failed.update(dict.fromkeys(stack, error))
            raise
        return self._known[root]

    def _enter(self, key: K, stack: dict[K, Generator[K, V, V]]) -> Any:
        if key in self._failed:
            raise self._failed[key]
        if key in self._known:
            return self._known[key]
        if key in stack:
            return self._on_cycle
        stack[key] = self._step(key)
        return None


def is_api_graph(data: object) -> bool:
    return isinstance(data, dict) and any(
        isinstance(node, dict) and "class_type" in node for node in data.values()
    )


def input_name(name: str, siblings: Iterable[str]) -> str:
    """Newer nodes group their inputs, as in `model.prompt`. The last part tells the role."""
    last = name.rpartition(".")[2]
    return (name if last in siblings else last).lower()


def as_link(value: object) -> object:
    """A Link if the value is one. Any other value is returned as it is."""
    match value:
        case [str() | int() as node, int() as slot]:
            return Link(str(node), slot)
    return value
