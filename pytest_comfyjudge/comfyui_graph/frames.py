"""How many frames a graph handed to the node that saves its animation.

The encoders of WebP, APNG and GIF merge frames that repeat. A video in which nothing moves is
saved as one still picture, and only its graph tells that it was meant to move.
"""

import math
import re

from .graph import Graph, Node
from .passes import picture_links
from .values import Values

_SAVES_A_CLIP = re.compile(r"animated|videocombine")
_COUNTS = ("length", "video_frames", "num_frames", "batch_size")
_REPEATS = re.compile(r"repeat|duplicate(image|latent)")
_MAY_DROP_FRAMES = re.compile(
    r"batch|list|frame|select|pick|index|range|slice|split|cut|first|last|grid|sheet|merge|dedup"
    r"|temporal|comfyjudge"
)


def frames_made(graph: Graph, node: Node) -> int:
    """The frames that reach this save node. It is 1 unless the graph shows more."""
    values, frames, seen = Values(graph), 1, set[str]()
    while node.id not in seen and (seen or _SAVES_A_CLIP.search(node.kind)):
        seen.add(node.id)
        # A node that states a size and a length makes the latent or the pictures.
        if "width" in node.inputs and (length := _product(values, node, _COUNTS)):
            return frames * length
        if _REPEATS.search(node.kind):
            frames *= _product(values, node, ("amount", "multiply_by")) or 1
        elif _MAY_DROP_FRAMES.search(node.kind):
            break
        branches = values.branches(node)
        links = picture_links(node)[:1] if branches is None else branches
        node = graph[links[0]] if len(links) == 1 else node
    return frames


def _product(values: Values, node: Node, names: tuple[str, ...]) -> int:
    """Of those inputs that hold a count. It is 0 if none does."""
    found = (values.get(node, name) for name in names)
    counts = [value for value in found if type(value) is int and 0 < value < 10**6]
    return math.prod(counts) if counts else 0
