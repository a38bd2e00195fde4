"""The size of the picture that a node gives, where ComfyUI's own nodes make it certain."""

import re
from collections.abc import Generator

from .graph import Graph, Link, Node, Walk
from .values import Values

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


class Sizes:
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
