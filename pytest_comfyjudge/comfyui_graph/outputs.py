"""From a file's graph to its prompt, by way of the node that saved it.

Every file of a run carries the same graph, and none says which node wrote it. Its format, its size
and its name rule the others out.
"""

import re
from collections.abc import Callable, Generator, Iterable
from pathlib import Path

from ..inputs.metadata import Metadata
from .conditioning import PICTURE
from .errors import Undecided, Unreadable
from .frames import frames_made
from .graph import Graph, Link, Node, Walk
from .passes import SEEDS, Passes, Prompt, picture_links
from .values import Values

_SAVER = re.compile(r"save|videocombine|export")
_NOT_A_PICTURE = re.compile(r"save(text|latent|audio|glb|3d|svg|lora)|(checkpoint|model|vae)save")
_LOADER = re.compile(r"load(image|video)|(image|video)load")
_COUNTED_NAME = re.compile(r"(.+)_\d{5,}(_|-audio)?")
# The formats of ComfyUI's own save nodes, and whether they animate.
_WRITES = {
    "saveimage": {("PNG", False)},
    "previewimage": {("PNG", False)},
    "saveanimatedpng": {("PNG", True), ("PNG", False)},
    "saveanimatedwebp": {("WEBP", True), ("WEBP", False)},
    "savevideo": {("MP4", True), ("WEBM", True)},
    "savewebm": {("WEBM", True)},
}

Size = tuple[int, int] | None

_LATENT_CELL = 8
_SETS_SIZE = ("emptylatentimage", "emptysd3latentimage", "latentupscale", "imagescale")
_SCALES = {"latentupscaleby": "samples", "imagescaleby": "image", "imageupscalewithmodel": "image"}
# Upscale models are named for their factor, as 4x-UltraSharp and RealESRGAN_x2plus are.
_MODEL_FACTOR = re.compile(r"^([1-8])x|x([1-8])(?!\d)", re.IGNORECASE)
_KEEPS_SIZE = {
    "ksampler": "latent_image",
    "ksampleradvanced": "latent_image",
    "samplercustom": "latent_image",
    "samplercustomadvanced": "latent_image",
    "vaedecode": "samples",
    "vaedecodetiled": "samples",
    "vaeencode": "pixels",
    "vaeencodetiled": "pixels",
    "setlatentnoisemask": "samples",
    "repeatlatentbatch": "samples",
    "latentcomposite": "samples_to",
    "saveimage": "images",
    "saveimageadvanced": "images",
    "saveanimatedwebp": "images",
    "saveanimatedpng": "images",
    "previewimage": "images",
    "createvideo": "images",
    "savevideo": "video",
    "savewebm": "images",
}


def saved_prompt(graph: Graph, metadata: Metadata, location: Path | None) -> Prompt:
    values = Values(graph)
    passes = Passes(graph, values, metadata.animated)
    prompts: dict[tuple[str, ...], Prompt] = {}
    errors: list[Unreadable] = []
    outputs = _possible_outputs(graph, values, metadata, location)
    for node in outputs:
        try:
            prompt = passes.behind(node)
            prompts.setdefault(prompt.positive, prompt)
        except Unreadable as error:
            errors.append(error)
    candidates = [prompt.text for prompt in prompts.values() if prompt.positive]
    if not candidates:
        raise errors[0] if errors else Unreadable("its ComfyUI graph has no text behind it")
    if len(prompts) == 1 and not errors:
        return next(iter(prompts.values()))
    candidates += (text for e in errors if isinstance(e, Undecided) for text in e.candidates)
    differ = "different prompts" if len(candidates) > 1 else "a prompt behind only some"
    raise Undecided(
        f"its graph has {len(outputs)} outputs, with {differ}, and does not say which one this is",
        candidates,
    )


def frames_of_still(graph: Graph, metadata: Metadata, location: Path | None) -> int:
    """How many frames its encoder merged into this file, if it holds one. Otherwise it is 1."""
    as_clip = (metadata.format, True)
    animating = {key for key, node in graph.nodes.items() if as_clip in _WRITES.get(node.kind, ())}
    if metadata.animated or not animating:
        return 1
    savers = _possible_outputs(graph, Values(graph), metadata, location)
    counts = (frames_made(graph, node) if node.id in animating else 1 for node in savers)
    return min(counts, default=1)


def before_picture(graph: Graph, comparer: Node) -> str | None:
    """Which input of a node such as ImageCompare is only there to be compared with.

    None if it has one picture, or if each side is a render of its own.
    """
    sides = {name: comparer.links().get(name) for name in ("image_a", "image_b")}
    if not (sides["image_a"] and sides["image_b"]):
        return None
    a, b = (graph.behind([link.node]) for link in sides.values() if link)
    seeded = {key for key, node in graph.nodes.items() if node.inputs.keys() & SEEDS}
    seeded_a, seeded_b = seeded & a.keys(), seeded & b.keys()
    if b.keys() < a.keys() or seeded_b < seeded_a:
        return "image_b"
    return "image_a" if seeded_a <= seeded_b else None


def loads_a_picture(graph: Graph, nodes: Iterable[Node]) -> bool:
    """Whether any of these nodes depends on a picture or a video that the graph was given."""
    behind = graph.behind(node.id for node in nodes).values()
    return any(_LOADER.search(node.kind) for node in behind)


def output_nodes(graph: Graph) -> list[Node]:
    """The nodes that a run is for: those that save, or else those that show a preview."""
    nodes = graph.nodes.values()
    return [*filter(is_saver, nodes)] or [*filter(_is_preview, nodes)] or _ends(graph)


def _possible_outputs(
    graph: Graph, values: Values, metadata: Metadata, location: Path | None
) -> list[Node]:
    nodes = [n for n in graph.nodes.values() if is_saver(n) or _is_preview(n)] or _ends(graph)
    sizes = _Sizes(graph, values)
    counted = _COUNTED_NAME.fullmatch(location.stem) if location else None
    prefix = counted[1] if counted else None
    temporary = prefix is not None and "_temp_" in prefix
    written = (metadata.format or "PNG", metadata.animated)

    def keep(test: Callable[[Node], object]) -> None:
        # A file that no node fits was converted or renamed later, so the test says nothing.
        nodes[:] = [node for node in nodes if test(node)] or nodes

    keep(lambda node: written in _WRITES.get(node.kind, {written}))
    # Previews go to a folder of their own, so one counts only if the name or the size says so.
    likely = _is_preview if temporary else is_saver
    keep(lambda node: likely(node) or sizes.of(node) == metadata.size)
    keep(lambda node: sizes.of(node) in (None, metadata.size))
    keep(likely)
    if prefix is not None and any(_prefix(values, node) == prefix for node in nodes):
        keep(lambda node: _prefix(values, node) in (None, prefix))
    return nodes


def _prefix(values: Values, node: Node) -> str | None:
    """How the names of the node's files begin, unless that is filled in as it saves."""
    prefix = values.get(node, "filename_prefix")
    return re.split(r"[/\\]", prefix)[-1] if isinstance(prefix, str) and "%" not in prefix else None


def is_saver(node: Node) -> bool:
    saves = _SAVER.search(node.kind) or "filename_prefix" in node.inputs
    return bool(saves and not _NOT_A_PICTURE.search(node.kind) and node.links(PICTURE))


def _is_preview(node: Node) -> bool:
    shows = "preview" in node.kind and node.kind != "previewany"
    # The samplers of some packs save or show their own result.
    own = any(name in node.inputs for name in ("image_output", "save_prefix"))
    return bool((shows and node.links(PICTURE)) or own)


def _ends(graph: Graph) -> list[Node]:
    """With no save node that is known, any node that takes a picture and feeds nothing."""
    used = {link.node for link in graph.uses}
    ends = [node for node in graph.nodes.values() if node.id not in used]
    return [n for n in ends if n.links(PICTURE)] or [
        n for n in ends if picture_links(n) or "positive" in n.links()
    ]


class _Sizes:
    """The size of the picture that a node gives, where ComfyUI's own nodes make it certain."""

    def __init__(self, graph: Graph, values: Values) -> None:
        self._graph = graph
        self._values = values
        self._walk: Walk[Link, Size] = Walk(self._size, None)

    def of(self, node: Node) -> Size:
        return self._walk(Link(node.id, 0))

    def _size(self, link: Link) -> Generator[Link, Size, Size]:
        node = self._graph[link]
        cell = _LATENT_CELL if "latent" in node.kind or "vaeencode" in node.kind else 1
        if node.kind in _SETS_SIZE:
            width, height = self._number(node, "width"), self._number(node, "height")
            # A zero side follows from the other, by the proportions of the input.
            if not (width and height):
                return None
            return int(width) // cell * cell, int(height) // cell * cell
        upstream = node.inputs.get(_KEEPS_SIZE.get(node.kind) or _SCALES.get(node.kind, ""))
        if not isinstance(upstream, Link) or (size := (yield upstream)) is None:
            return None
        if node.kind not in _SCALES:
            return size[0] // cell * cell, size[1] // cell * cell
        factor = self._factor(node)
        if not factor or max(size) > 10**6:
            return None
        return round(size[0] / cell * factor) * cell, round(size[1] / cell * factor) * cell

    def _factor(self, node: Node) -> float | None:
        if not isinstance(loader := node.inputs.get("upscale_model"), Link):
            return self._number(node, "scale_by")
        name = re.split(r"[/\\]", str(self._values.get(self._graph[loader], "model_name")))[-1]
        factors = {before or after for before, after in _MODEL_FACTOR.findall(name)}
        return int(factors.pop()) if len(factors) == 1 else None

    def _number(self, node: Node, name: str) -> float | None:
        value = self._values.get(node, name)
        return value if isinstance(value, int | float) and 0 < value < 10**6 else None
