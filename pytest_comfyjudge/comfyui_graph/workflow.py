"""A graph that is about to run: naming its nodes, and changing its inputs, prompt and seed."""

import copy
import difflib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from ..core.errors import InputError
from ..core.text import one_line
from ..prompts.syntax import check_prompt
from ..settings.servers import MAX_SEED
from .conditioning import PICTURE
from .conversion import to_api
from .editor import is_workflow
from .errors import InvalidWorkflowError, Unreadable, invalid_workflow
from .graph import Graph, input_name, is_api_graph
from .node_types import InputSpec, NodeTypes
from .passes import SEEDS, noise_seeds
from .texts import NoText, prompt_changes
from .values import Values

MAX_NODES = 10_000
_JOB_INPUT = "comfyjudge_job"
WANTED = "give a file from ComfyUI's Save or Export (API), or a picture or video that it made"


class Workflow:
    """A copy of the caller's graph, in the form that a server runs."""

    def __init__(self, data: object, name: str = "graph", types: NodeTypes | None = None) -> None:
        """`data` is the JSON of Save or Export (API), and `types` are those of its server."""
        self.name, self.types = name, types or NodeTypes()
        self.nodes = self._checked(data)
        self.files: tuple[Path, ...] = ()
        """Its own file, and those that were uploaded for it."""
        self.prompt: str | None = None
        """The prompt that the user gave."""
        self.takes_prompt = False
        """Whether the graph had a place for that prompt."""
        self._set_by_name: set[tuple[str, str]] = set()

    @property
    def stem(self) -> str:
        """Its name without the suffixes, to name its files after."""
        return Path(self.name).stem.removesuffix(".workflow")

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.nodes = {k: node | {"inputs": dict(node["inputs"])} for k, node in self.nodes.items()}
        twin._set_by_name = set(self._set_by_name)
        return twin

    def graph(self) -> Graph:
        return Graph.from_api(self.nodes)

    def title(self, key: str) -> str:
        node = self.nodes.get(key, {})
        meta = node.get("_meta")
        titled = meta.get("title") if isinstance(meta, Mapping) else None
        return str(titled or node.get("class_type") or key)

    def label(self, key: str, class_type: object = None) -> str:
        """A node as a message names it, such as `node 4 "Base" (CheckpointLoaderSimple)`."""
        kind = self.nodes.get(key, {}).get("class_type") or class_type
        title = "" if self.title(key) in (kind, key) else f' "{self.title(key)}"'
        return one_line(f"node {key}{title}" + (f" ({kind})" if kind else ""), 160)

    def inputs(self) -> Iterator[tuple[str, str, Any]]:
        """Every input, as its node's id, its name and its value."""
        for key, node in self.nodes.items():
            for name, value in node["inputs"].items():
                yield key, name, value

    def value(self, address: str) -> object:
        """What the input holds. A sub-input that the graph does not have yet gives its default."""
        key, name = self._find(address)
        inputs = self.nodes[key]["inputs"]
        return inputs[name] if name in inputs else self._sub_inputs(key)[name].default

    def settable_inputs(self) -> Iterator[dict[str, Any]]:
        """Each input that holds a value, with the type, bounds and choices that it has."""
        for key, node in self.nodes.items():
            active = self.types.active_specs(str(node.get("class_type")), node["inputs"])
            specs = {spec.name: spec for spec in active}
            for name, value in node["inputs"].items():
                spec = specs.get(name, InputSpec(name, "", {}))
                stated = {"type": spec.kind or None, "choices": spec.choices or None}
                stated |= {bound: spec.options.get(bound) for bound in ("min", "max")}
                if not isinstance(value, list):
                    facts = {fact: told for fact, told in stated.items() if told is not None}
                    yield {"name": self.address(key, name), "value": value, **facts}

    def texts(self) -> Iterator[str]:
        """The text of every input, also where other nodes put it together."""
        values = Values(graph := self.graph())
        yield from (value for *_, value in self.inputs() if isinstance(value, str))
        for node in graph.nodes.values():
            with suppress(Unreadable):
                yield from (v for n in node.links() if isinstance(v := values.get(node, n), str))

    def address(self, key: str, name: str) -> str:
        """How a user would name this input."""
        title = self.title(key)
        alone = sum(self.title(other) == title or other == title for other in self.nodes) == 1
        return f"{title if alone else key}.{name}"

    def raw_names(self, key: str, name: str) -> list[str]:
        """The names in the file of an input that `graph()` knows by this one."""
        inputs = self.nodes[key]["inputs"]
        return [each for each in inputs if input_name(each, inputs) == name]

    def edit(self, inputs: Mapping[str, object], prompt: str | None, seed: int | None) -> None:
        """Apply the user's changes. One that another would undo is refused, not lost in silence."""
        if not isinstance(inputs, Mapping):
            raise self.refusal('inputs must be {"Title.input": value}; a prompt goes in prompt=')
        graph = self.graph()
        ends = graph.nodes.keys() - {link.node for link in graph.uses}
        # Switches are set first, because they decide where the prompt goes.
        self.set_inputs({name: value for name, value in inputs.items() if isinstance(value, int)})
        if prompt is not None:
            self.set_prompt(prompt)
        if seed is not None:
            self.set_seed(seed)
        self.set_inputs(inputs)
        if seed is not None and self._set_by_name.issuperset(self.seed_inputs()):
            raise self.refusal("inputs= sets every seed, which leaves none for seed= or seeds")
        reached = self.graph().behind(ends)
        for key, name in sorted(self._set_by_name):
            if key not in reached:
                raise self.refusal(
                    f"setting {name} of {self.label(key)} would do nothing, because prompt=, seed="
                    " or another input replaced the link that led to it"
                )

    def set_inputs(self, inputs: Mapping[str, object]) -> None:
        """The server ignores an input that it does not know, so every name is checked here."""
        for address, value in inputs.items():
            key, name = self._find(str(address))
            if isinstance(value, list | tuple):
                if len(value) != 2 or str(value[0]) not in self.nodes or type(value[1]) is not int:
                    raise self.refusal(
                        f"the value for {address!r} is a list, which ComfyUI reads as a link,"
                        " and it is not [node id, output number]"
                    )
                value = [str(value[0]), value[1]]
            self.nodes[key]["inputs"][name] = value
            self._set_by_name.add((key, name))

    def set_prompt(self, prompt: str) -> None:
        """A graph with no text stays as it is, and is only judged against the prompt."""
        try:
            self.prompt = check_prompt(prompt)
            changes = prompt_changes(self.graph(), prompt)
        except NoText:
            return
        except InputError as error:
            raise self.refusal(f"prompt= cannot be set: {error}") from None
        self.takes_prompt = True
        for (key, name), text in changes.items():
            for each in self.raw_names(key, name):
                self.nodes[key]["inputs"][each] = text

    @property
    def has_seed(self) -> bool:
        return bool(self.seed_inputs())

    @property
    def seed(self) -> int | None:
        """None unless all the nodes that add noise have one seed."""
        first, *others = [seed for _, seed in noise_seeds(self.graph())] or [None]
        if not isinstance(first, int) or first < 0:  # Packs take a negative one for "random".
            return None
        return first if all(seed == first for seed in others) else None

    def set_seed(self, seed: object) -> None:
        """Set every seed. A link is replaced, since the primitive behind it may be shared."""
        if (
            isinstance(seed, bool)
            or not isinstance(seed, Integral)
            or not 0 <= int(seed) <= MAX_SEED
        ):
            raise self.refusal(f"seed= must be a whole number from 0 to 2**64-1, not {seed!r:.60}")
        if not self.has_seed:
            raise self.refusal("seed= cannot be set: no node has a seed or noise_seed input")
        for key, name in set(self.seed_inputs()) - self._set_by_name:
            self.nodes[key]["inputs"][name] = int(seed)

    def adapt_to_server(self) -> None:
        """Do what the editor does before it queues: follow dynamic inputs and renamed nodes."""
        for key, node in self.nodes.items():
            changed = {name for owner, name in self._set_by_name if owner == key}
            # A dynamic combo's choice is a text, so most other edits ask the server nothing.
            if any("." in name or isinstance(node["inputs"].get(name), str) for name in changed):
                for name in sorted(self.types.follow_choices(node, changed) & changed):
                    raise self.refusal(
                        f"{name} of {self.label(key)} comes with another choice of"
                        f" {name.rpartition('.')[0]}; set that in inputs= too"
                    )
        self.types.replace_renamed(self.nodes)

    def working_nodes(self) -> set[str]:
        """Where a run's time goes: the nodes with a seed, or else those that edit pixels."""
        graph = self.graph()
        used = {link.node for link in graph.uses}
        editing = {k for k, n in graph.nodes.items() if k in used and n.links(PICTURE)}
        return {key for key, _ in self.seed_inputs() if key in used} or editing

    def for_job(self, tag: str, uncached: bool = False) -> Self:
        """A copy in which each save node runs again, under a name that no other job has.

        A cached save node names its old files, which may since have gone or been replaced. With
        `uncached`, the working nodes run again too.
        """
        graph, fresh = self.graph(), self.copy()
        values, used = Values(graph), {link.node for link in graph.uses}
        for key, name, _ in self.inputs():
            node = graph.nodes[key]
            saves = key not in used or "save" in node.kind or "combine" in node.kind
            if name == "filename_prefix" and saves and (key, name) not in self._set_by_name:
                prefix = values.get(node, name)
                if isinstance(prefix, str):
                    fresh.nodes[key]["inputs"][name] = f"{prefix}_{tag}"
        # The server ignores an input that it does not know, but has it in the key of its cache.
        for key in self.working_nodes() if uncached else ():
            fresh.nodes[key]["inputs"][_JOB_INPUT] = tag
        return fresh

    def refusal(self, reason: str) -> InvalidWorkflowError:
        return invalid_workflow(self.name, reason)

    def seed_inputs(self) -> list[tuple[str, str]]:
        return [(key, name) for key, name, _ in self.inputs() if name.rpartition(".")[2] in SEEDS]

    def _find(self, address: str) -> tuple[str, str]:
        # Titles and inputs may both hold dots, so the address is matched whole and never split.
        by_id = {f"{key}.{name}": (key, name) for key, name, _ in self.inputs()}
        for key, node in self.nodes.items():
            owner = next((o for o in (key, self.title(key)) if address.startswith(f"{o}.")), None)
            name = address.removeprefix(f"{owner}.")
            # It may be a sub-input that comes with another choice or row. Only the server knows.
            if owner and "." in name and name not in node["inputs"]:
                by_id |= {f"{key}.{each}": (key, each) for each in self._sub_inputs(key)}
        by_title: dict[str, list[tuple[str, str]]] = {}
        for key, name in by_id.values():
            by_title.setdefault(f"{self.title(key)}.{name}", []).append((key, name))
        found = [by_id[address]] if address in by_id else by_title.get(address, [])
        if len(found) == 1:
            return found[0]
        if found:
            ids = ", ".join(repr(f"{key}.{name}") for key, name in found)
            raise self.refusal(f"{address!r} fits {len(found)} nodes; use one of {ids}")
        known = [*by_title, *by_id]
        near = difflib.get_close_matches(address, known, n=5) or difflib.get_close_matches(
            address, list(by_title), n=5, cutoff=0
        )
        raise self.refusal(f"there is no input {address!r}; nearest: {', '.join(map(repr, near))}")

    def _sub_inputs(self, key: str) -> dict[str, InputSpec]:
        specs = self.types.specs(str(self.nodes[key].get("class_type")))
        return {each.name: each for spec in specs for each in spec.descendants()}

    def _checked(self, data: object) -> dict[str, dict[str, Any]]:
        data = dict(data) if isinstance(data, Mapping) else data
        if isinstance(data, dict) and is_workflow(data):
            try:
                data = to_api(data, self.types)
            except Unreadable as error:
                raise self.refusal(str(error)) from None
            if not data:
                raise self.refusal("it has no node that runs")
        if isinstance(data, dict) and is_api_graph(data.get("prompt")):
            data = data["prompt"]  # The whole body of a request.
        if not isinstance(data, dict) or not is_api_graph(data):
            raise self.refusal(f"this is not a graph of ComfyUI's; {WANTED}")
        if len(data) > MAX_NODES:
            raise self.refusal(f"it is past the limit of {MAX_NODES:,} nodes")
        nodes = {}
        for key, node in data.items():
            if not isinstance(node, dict) or not isinstance(node.get("inputs", {}), dict):
                raise self.refusal(f"its entry {key!r:.60} is not a node; {WANTED}")
            nodes[str(key)] = node | {"inputs": dict(node.get("inputs", {}))}
            # Both are left by an earlier run, and would make the server give its cached result.
            nodes[str(key)]["inputs"].pop(_JOB_INPUT, None)
            nodes[str(key)].pop("is_changed", None)
        return nodes
