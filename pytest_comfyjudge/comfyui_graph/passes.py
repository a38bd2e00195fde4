"""From a picture back to the last pass that made it from text."""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import NamedTuple

from .conditioning import NEITHER, PICTURE, Conditioning, Texts, carries_conditioning, merge
from .errors import Undecided, Unreadable
from .graph import Graph, Link, Node, Walk
from .values import Values

SEEDS = ("seed", "noise_seed")

# Inputs whose picture gives only its colours, face or outline, and not its content.
_SIDE_PICTURE = re.compile(r"(.*_)?(ref|reference|mask|style|face|control|pose|depth)(_.*)?")
# Nodes that pass texts or pictures on, and generate nothing. Our own nodes are among them.
_CARRIER = re.compile(r"^context|^comfyjudge|^(to|from|edit).*pipe|^(easy|ttn)pipe(in|out|edit)")
_GUIDANCE = re.compile(r"positive|guider|conditioning")
_STAGE = re.compile(r"stage_c|latent")
_BATCH = re.compile(r"batch|list")


class Prompt(NamedTuple):
    positive: Texts = ()
    negative: Texts = ()

    @property
    def text(self) -> str:
        return "\n".join(text.strip() for text in self.positive)

    @property
    def negative_text(self) -> str | None:
        return "\n".join(self.negative).strip() or None


class Passes:
    def __init__(self, graph: Graph, values: Values, animated: bool) -> None:
        self._graph = graph
        self._values = values
        self._animated = animated
        self._conditioning = Conditioning(graph, values)
        self._walk: Walk[str, Prompt] = Walk(self._behind, Prompt())

    def behind(self, node: Node) -> Prompt:
        return self._walk(node.id)

    def _behind(self, key: str) -> Generator[str, Prompt, Prompt]:
        node = self._graph[Link(key, 0)]
        branches = self._values.branches(node)
        own = Prompt() if branches is not None or _CARRIER.search(node.kind) else self._own(node)
        if own.positive and not self._is_partial(node):
            return own
        found = []
        for link in picture_links(node) if branches is None else branches:
            found.append((yield link.node))
        if not own.positive and not any(prompt.positive for prompt in found):
            for link in self._earlier_stages(node):
                found.append((yield link.node))
        # Each item of a batch becomes a file of its own, with the same graph in it.
        batched = _BATCH.search(node.kind) and not self._animated and not own.positive
        if (branches is not None or batched) and len({p.positive for p in found}) > 1:
            raise Undecided(
                f"pictures with different prompts meet in {node}", (p.text for p in found)
            )
        found.append(own)
        return Prompt(merge(p.positive for p in found), merge(p.negative for p in found))

    def _own(self, node: Node) -> Prompt:
        texts = self._conditioning.of_generator(node, positive=True)
        positive = tuple(text for text in texts if text.strip())
        negative: Texts = ()
        # The negative is optional, so a failure to read it must not lose the positive.
        with suppress(Unreadable):
            negative = self._conditioning.of_generator(node, positive=False) if positive else ()
        # Some guiders are wired with the positive text as their baseline.
        return Prompt(positive, tuple(text for text in negative if text not in positive))

    def _earlier_stages(self, node: Node) -> list[Link]:
        """Latents that reach a sampler inside its conditioning, as in Stable Cascade."""
        stages: list[Link] = []
        seen = set()
        while (link := next(iter(node.links(_GUIDANCE).values()), None)) and link not in seen:
            seen.add(link)
            node = self._graph[link]
            if "zeroout" in node.kind:
                break
            stages += node.links(_STAGE).values()
        return stages

    def _is_partial(self, node: Node) -> bool:
        """Whether it finishes another pass's denoising, as a refiner does, or repaints a detail."""
        noise = node.inputs.get("noise")
        return (
            self._values.get(node, "add_noise") in ("disable", False)
            or (isinstance(noise, Link) and self._graph[noise].kind == "disablenoise")
            or "detailer" in node.kind
        )


def noise_seeds(graph: Graph) -> Iterator[tuple[Node, object]]:
    """Each node that adds noise, with its seed. A refiner adds none, so its seed is left out."""
    values = Values(graph)
    for node in graph.nodes.values():
        if values.get(node, "add_noise") not in ("disable", False):
            yield from ((node, values.get(node, name)) for name in SEEDS if name in node.inputs)


def picture_links(node: Node) -> list[Link]:
    """The inputs that the node's picture is made from."""
    links = {name: link for name, link in node.links().items() if not _SIDE_PICTURE.fullmatch(name)}
    if "faceswap" in node.kind:
        links.pop("source_image", None)
    if named := [link for name, link in links.items() if PICTURE.fullmatch(name)]:
        return named
    return [
        link
        for name, link in links.items()
        if not NEITHER.fullmatch(name) and not carries_conditioning(name) and name != "guider"
    ]
