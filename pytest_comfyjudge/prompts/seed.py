"""The seed that made a file, from its ComfyUI graph or its parameters."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..core.errors import InputError
from ..inputs.metadata import Metadata
from ..inputs.source import Source
from .comfyui.graph import is_api_graph

_SETTING = re.compile(r"(?:^|, )Seed: (\d{1,20})(?=,|\s*$)", re.MULTILINE)
_DIGITS = re.compile(r"[0-9]{1,20}")
_INPUTS = ("seed", "noise_seed")


def with_seed(origin: Mapping[str, Any], source: Source) -> Mapping[str, Any]:
    """With the file's own seed, unless one is known."""
    try:
        metadata = None if "seed" in origin else source.metadata()
    except InputError:  # Damaged metadata does not keep an image with a prompt from being judged.
        return origin
    seed = find_seed(metadata) if metadata else None
    return origin if seed is None else {**origin, "seed": seed}


def find_seed(metadata: Metadata) -> int | str | None:
    """The seeds of a graph that has several are joined by `+`, since all of them made it."""
    for key in ("prompt", "parameters", "invokeai_metadata", "comment"):
        found = _in_text(metadata.texts.get(key, ""))
        if seeds := sorted({int(each) for each in found if _DIGITS.fullmatch(str(each))}):
            return seeds[0] if len(seeds) == 1 else "+".join(map(str, seeds))
    return None


def _in_text(text: str) -> list[Any]:
    if not text.lstrip().startswith("{"):
        return _SETTING.findall(text)[-1:]
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return _SETTING.findall(text)[-1:]  # A prompt may begin with a brace.
    if is_api_graph(data):
        return list(_in_graph(data))
    inner = data.get("sui_image_params")
    return [(inner if isinstance(inner, dict) else data).get("seed")]


def _in_graph(graph: Mapping[str, Any]) -> Iterator[Any]:
    def inputs(node: object) -> dict[str, Any]:
        found = node.get("inputs") if isinstance(node, dict) else None
        return found if isinstance(found, dict) else {}

    for given in map(inputs, graph.values()):
        if given.get("add_noise") in ("disable", False):  # As in a refiner, whose seed is idle.
            continue
        for value in map(given.get, _INPUTS):
            if isinstance(value, list) and value:  # A link to another node.
                yield inputs(graph.get(str(value[0]))).get("value")
            else:
                yield value
