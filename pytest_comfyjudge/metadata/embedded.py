"""The prompt and the seed that made a file, from its metadata or from a text file beside it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..comfyui_graph.errors import Undecided, Unreadable
from ..comfyui_graph.graph import Graph
from ..comfyui_graph.outputs import frames_of_still, loads_a_picture, output_nodes
from ..comfyui_graph.passes import noise_seeds
from ..core.errors import AmbiguousPrompt, InputError, PromptNotFound
from ..inputs.errors import file_label, shorten
from ..inputs.metadata import Metadata
from ..inputs.source import Source
from ..inputs.splitting import split
from ..prompts.syntax import check_prompt
from .comfyui import graph_that_ran, read_graph, read_workflow
from .parameters import sidecar
from .reading import EmbeddedPrompt, Fields, at
from .tools import READERS

__all__ = ["EmbeddedPrompt", "embedded_prompt", "file_origin", "find_prompt", "read_prompt"]

_LISTED_CANDIDATES = 5
_SEED_SETTING = re.compile(r"(?:^|, )Seed: (\d{1,20})(?=,|\s*$)", re.MULTILINE)
_DIGITS = re.compile(r"[0-9]{1,20}")


def read_prompt(path: "str | os.PathLike[str]") -> EmbeddedPrompt:
    """Read the prompt that made an image or a video. It never guesses.

    Args:
        path: The file. Its metadata is read first, and then a `.txt` file beside it.

    Returns:
        An `EmbeddedPrompt`, with the `positive` and `negative` texts, the `text` that the judges
        get, and the `source` that it came from.

    Raises:
        PromptNotFound: The file does not tell its prompt.
        AmbiguousPrompt: It could be any of several, which are in the error's `candidates`.
        InputError: The file cannot be read.

    Example:
        assert read_prompt("ComfyUI_00001_.png").text == "a lion at sunset"
    """
    source, *others = split(path)
    if others:
        raise InputError(f"read_prompt takes one image, not {1 + len(others)}")
    return embedded_prompt(source)


def embedded_prompt(source: Source) -> EmbeddedPrompt:
    """The prompt in the file's metadata, or in a `.txt` beside it."""
    metadata = source.metadata()
    if metadata is None:
        raise PromptNotFound(f"{source.label}: bare pixels carry no prompt; pass a prompt")
    return find_prompt(metadata, source.label, source.location())


def find_prompt(metadata: Metadata, label: str, location: Path | None) -> EmbeddedPrompt:
    """The first place that gives a definite prompt wins; otherwise the first error is raised."""
    errors: list[Unreadable] = []
    for reader in _readers(metadata, location):
        try:
            if found := reader():
                check_prompt(found.text)
                return found
        except Unreadable as error:
            errors.append(error)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
    if not errors:
        beside = f" or in {file_label(location.stem)}.txt" if location else ""
        raise PromptNotFound(f"{label}: no prompt in its metadata{beside}; pass a prompt")
    if not isinstance(first := errors[0], Undecided) or not first.candidates:
        raise PromptNotFound(f"{label}: {first}; pass a prompt")
    listed = ", ".join(f'"{text}"' for text in _excerpts(first.candidates[:_LISTED_CANDIDATES]))
    if (more := len(first.candidates) - _LISTED_CANDIDATES) > 0:
        listed += f" and {more} more"
    raise AmbiguousPrompt(
        f"{label}: {first}; pass a prompt. Candidates: {listed}", first.candidates
    )


def _readers(
    metadata: Metadata, location: Path | None
) -> Iterator[Callable[[], EmbeddedPrompt | None]]:
    fields = Fields(metadata.texts)
    yield partial(read_graph, fields, metadata, location)
    yield from (partial(reader, fields) for reader in READERS)
    if location:
        yield partial(sidecar, location)
    yield partial(read_workflow, fields, metadata, location)


def _excerpts(texts: tuple[str, ...]) -> list[str]:
    """Short forms that start near where the texts begin to differ."""
    columns = enumerate(zip(*texts, strict=False))
    shared = next((i for i, chars in columns if len(set(chars)) > 1), min(map(len, texts)))
    shared = shared if len(texts) > 1 else 0
    start = texts[0].rfind(" ", 0, shared - 10) + 1 if shared > 30 else 0
    return [("..." if start else "") + shorten(text[start:]) for text in texts]


def file_origin(origin: Mapping[str, Any], source: Source) -> Mapping[str, Any]:
    """The origin with what the file's metadata adds to it.

    That is its `seed`, `input_image` if its graph loads a picture, and `frames_made` if it is all
    that is left of a clip. A workflow's output has these already.
    """
    found: dict[str, Any] = {}
    # Damaged metadata does not keep an image with a prompt from being judged.
    with suppress(InputError, Unreadable):
        if "workflow" not in origin and (metadata := source.metadata()):
            fields = Fields(metadata.texts)
            graph = Graph.from_api(graph_that_ran(fields) or {})
            found["seed"] = _seed(fields, graph)
            found["input_image"] = loads_a_picture(graph, output_nodes(graph)) or None
            frames = frames_of_still(graph, metadata, source.location())
            found["frames_made"] = frames if frames > 1 else None
    return {**{name: value for name, value in found.items() if value is not None}, **origin}


def _seed(fields: Fields, graph: Graph) -> int | str | None:
    """The seeds of a graph that has several are joined by `+`, since all of them made it."""
    candidates = [[seed for _, seed in noise_seeds(graph)]]
    for text in fields.texts("prompt", "parameters", "invokeai_metadata", "comment"):
        data = fields.json(text)
        in_json = [at(data, "sui_image_params", "seed"), at(data, "seed")]
        candidates.append(in_json if isinstance(data, dict) else _SEED_SETTING.findall(text)[-1:])
    for found in candidates:
        if seeds := sorted({int(str(each)) for each in found if _DIGITS.fullmatch(str(each))}):
            return seeds[0] if len(seeds) == 1 else "+".join(map(str, seeds))
    return None
