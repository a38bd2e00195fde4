"""Which node saved this file? Every file of a run carries the same graph, and none says."""

import re
from collections.abc import Callable
from pathlib import Path

from ...inputs.metadata import Metadata
from ..found import Undecided, Unreadable
from .conditioning import PICTURE
from .graph import Graph, Node
from .passes import Passes, Prompt, picture_links
from .sizes import Sizes
from .values import Values

_SAVER = re.compile(r"save|videocombine|export")
_NOT_A_PICTURE = re.compile(r"save(text|latent|audio|glb|3d|svg|lora)|(checkpoint|model|vae)save")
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


def saved_prompt(graph: Graph, metadata: Metadata, location: Path | None) -> Prompt:
    values = Values(graph)
    passes = Passes(graph, values, metadata.animated)
    prompts: dict[tuple[str, ...], Prompt] = {}
    troubles: list[Unreadable] = []
    outputs = _possible_outputs(graph, values, metadata, location)
    for node in outputs:
        try:
            prompt = passes.behind(node)
            prompts.setdefault(prompt.positive, prompt)
        except Unreadable as trouble:
            troubles.append(trouble)
    candidates = [prompt.text for prompt in prompts.values() if prompt.positive]
    if not candidates:
        raise troubles[0] if troubles else Unreadable("its ComfyUI graph has no text behind it")
    if len(prompts) == 1 and not troubles:
        return next(iter(prompts.values()))
    candidates += (text for t in troubles if isinstance(t, Undecided) for text in t.candidates)
    differ = "different prompts" if len(candidates) > 1 else "a prompt behind only some"
    raise Undecided(
        f"its graph has {len(outputs)} outputs, with {differ}, and does not say which one this is",
        candidates,
    )


def output_nodes(graph: Graph) -> list[Node]:
    """The nodes that a run is for: those that save, or else those that show a preview."""
    nodes = graph.nodes.values()
    return [*filter(is_saver, nodes)] or [*filter(_is_preview, nodes)] or _ends(graph)


def _possible_outputs(
    graph: Graph, values: Values, metadata: Metadata, location: Path | None
) -> list[Node]:
    nodes = [n for n in graph.nodes.values() if is_saver(n) or _is_preview(n)] or _ends(graph)
    sizes = Sizes(graph, values)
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
