"""The prompt that made a file, from its metadata or from a text file beside it."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..core.errors import AmbiguousPrompt, InputError, PromptNotFound
from ..inputs.messages import file_label, shorten
from ..inputs.metadata import Metadata
from ..inputs.sources import Source, split
from . import sidecar
from .comfyui.stored import read_graph, read_workflow
from .fields import Fields
from .found import EmbeddedPrompt, Undecided, Unreadable
from .syntax import check_prompt
from .tools import (
    a1111,
    civitai,
    draw_things,
    invokeai,
    json_parameters,
    midjourney,
    novelai,
    script,
)

__all__ = ["EmbeddedPrompt", "embedded_prompt", "find_prompt", "read_prompt"]

_LISTED_CANDIDATES = 5
# A format that shows which tool wrote it comes before the general ones that would also fit it.
_TOOLS = (civitai, novelai, draw_things, script, a1111, json_parameters, invokeai, midjourney)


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
    yield from (partial(tool.read, fields) for tool in _TOOLS)
    if location:
        yield partial(sidecar.read, location)
    yield partial(read_workflow, fields, metadata, location)


def _excerpts(texts: tuple[str, ...]) -> list[str]:
    """Short forms that start near where the texts begin to differ."""
    columns = enumerate(zip(*texts, strict=False))
    shared = next((i for i, chars in columns if len(set(chars)) > 1), min(map(len, texts)))
    shared = shared if len(texts) > 1 else 0
    start = texts[0].rfind(" ", 0, shared - 10) + 1 if shared > 30 else 0
    return [("..." if start else "") + shorten(text[start:]) for text in texts]
