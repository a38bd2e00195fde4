"""The prompt and the seed that made a file, from its metadata or from a text file beside it."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..comfyui_graph.errors import Undecided, Unreadable
from ..comfyui_graph.graph import Graph, is_api_graph
from ..comfyui_graph.passes import noise_seeds
from ..core.errors import AmbiguousPrompt, InputError, PromptNotFound
from ..inputs.errors import file_label, shorten
from ..inputs.metadata import Metadata
from ..inputs.source import Source
from ..inputs.splitting import split
from ..prompts.syntax import check_prompt
from .comfyui import read_graph, read_workflow
from .parameters import sidecar
from .reading import EmbeddedPrompt, Fields
from .tools import READERS

__all__ = ["EmbeddedPrompt", "embedded_prompt", "find_prompt", "read_prompt", "with_seed"]

_LISTED_CANDIDATES = 5
_SEED_SETTING = re.compile(r"(?:^|, )Seed: (\d{1,20})(?=,|\s*$)", re.MULTILINE)
_DIGITS = re.compile(r"[0-9]{1,20}")


def read_prompt(path: "str | os.PathLike[str]") -> EmbeddedPrompt:
    """The prompt of an image file. Raises PromptNotFound or AmbiguousPrompt; never guesses."""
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
    """The first place that gives a definite prompt wins; otherwise the first trouble is told."""
    troubles: list[Unreadable] = []
    for reader in _readers(metadata, location):
        try:
            if found := reader():
                check_prompt(found.text)
                return found
        except Unreadable as trouble:
            troubles.append(trouble)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
    if not troubles:
        beside = f" or in {file_label(location.stem)}.txt" if location else ""
        raise PromptNotFound(f"{label}: no prompt in its metadata{beside}; pass a prompt")
    if not isinstance(first := troubles[0], Undecided) or not first.candidates:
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
        found = _seeds_in(metadata.texts.get(key, ""))
        if seeds := sorted({int(each) for each in found if _DIGITS.fullmatch(str(each))}):
            return seeds[0] if len(seeds) == 1 else "+".join(map(str, seeds))
    return None


def _seeds_in(text: str) -> list[Any]:
    if not text.lstrip().startswith("{"):
        return _SEED_SETTING.findall(text)[-1:]
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return _SEED_SETTING.findall(text)[-1:]  # A prompt may begin with a brace.
    if is_api_graph(data):
        try:
            return [seed for _, seed in noise_seeds(Graph.from_api(data))]
        except Unreadable:
            return []
    inner = data.get("sui_image_params")
    return [(inner if isinstance(inner, dict) else data).get("seed")]
