"""The prompt that made a file, from its metadata or from a text file beside it."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import AmbiguousPrompt, InputError, PromptNotFound
from ..core.limits import MAX_PROMPT_CHARACTERS
from ..inputs.messages import cause, file_label, shorten
from ..inputs.metadata import Metadata
from ..inputs.sources import Source, split
from .comfyui.graph import Graph, Undecided, Unreadable, is_api_graph
from .comfyui.outputs import saved_prompt
from .comfyui.workflow import from_workflow, is_workflow
from .parameters import Parameters, parse_json, parse_text
from .syntax import check_prompt, is_blank

_LISTED_CANDIDATES = 5
# Room for a prompt, a negative prompt and settings, at four bytes a character.
_MAX_SIDECAR_BYTES = 10 * MAX_PROMPT_CHARACTERS


@dataclass(frozen=True)
class EmbeddedPrompt:
    """A file's prompt. The texts are as they were typed, weights and tags included."""

    positive: tuple[str, ...]
    """Several when regions, or a base model and a refiner, each had their own."""
    negative: tuple[str, ...]
    source: str
    """Where it was found, such as `ComfyUI graph`, `A1111 parameters` or `lion.txt`."""

    @property
    def text(self) -> str:
        """The positive texts, one after another, as the judges get them."""
        return "\n".join(text.strip() for text in self.positive)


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
    for key in ("prompt", "parameters", "invokeai_metadata", "comment"):
        if key in metadata.texts:
            yield partial(_from_text, key, metadata, location)
    if location:
        yield partial(_from_sidecar, location)
    # The editor's form can differ from what ran, so it never overrules the graph that did.
    if "workflow" in metadata.texts and not is_api_graph(_json(metadata.texts.get("prompt"))):
        yield partial(_from_workflow, metadata, location)


def _from_text(key: str, metadata: Metadata, location: Path | None) -> EmbeddedPrompt | None:
    text = metadata.texts[key]
    data = _json(text)
    if isinstance(data, dict):
        # Video savers wrap the graph, and some encode it twice.
        graph = data if is_api_graph(data) else _json(data.get("prompt"))
        if is_api_graph(graph):
            positive, negative = saved_prompt(Graph.from_api(graph), metadata, location)
            return EmbeddedPrompt(positive, negative, "ComfyUI graph")
        return None if key == "prompt" else _found(parse_json(data), "JSON parameters")
    if key == "prompt":
        if text.lstrip().startswith(("{", "[")):
            raise Unreadable("its ComfyUI graph is damaged")
        if text.strip() == "null":
            return None
        plain = Parameters(text, metadata.texts.get("negative_prompt"), False)
        return _found(plain, "PNG prompt text")
    parameters = parse_text(text)
    # A comment may be anything, and broken JSON is no prompt. Settings show what the text is.
    if parameters.has_settings or (key == "parameters" and not text.lstrip().startswith("{")):
        # ComfyUI's Image Saver writes this word when no prompt is wired to it.
        return None if parameters.positive == "unknown" else _found(parameters, "A1111 parameters")
    return None


def _from_workflow(metadata: Metadata, location: Path | None) -> EmbeddedPrompt:
    data = _json(metadata.texts["workflow"])
    if is_workflow(data):
        graph = from_workflow(data)
    elif is_api_graph(data):
        graph = Graph.from_api(data)
    else:
        raise Unreadable("its ComfyUI workflow is damaged")
    return EmbeddedPrompt(*saved_prompt(graph, metadata, location), "ComfyUI workflow")


def _from_sidecar(image: Path) -> EmbeddedPrompt | None:
    candidates = (image.with_suffix(suffix) for suffix in (".txt", ".TXT"))
    # Unlike Path.is_file, this never raises.
    file = next((path for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113
    if file is None:
        return None
    name = file_label(file.name)
    try:
        if file.stat().st_size > _MAX_SIDECAR_BYTES:
            raise InputError(
                f"{name} is too long: the limit is {MAX_PROMPT_CHARACTERS:,} characters"
            )
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({cause(error)})") from None
    if "\0" in text:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8")
    # A1111 can write its whole parameters text beside the image.
    if found := _found(parse_text(text), file.name):
        return found
    raise Unreadable(f"{name} holds no prompt")


def _found(parameters: Parameters | None, source: str) -> EmbeddedPrompt | None:
    if parameters is None or is_blank(parameters.positive):
        return None
    negative = () if parameters.negative is None else (parameters.negative,)
    return EmbeddedPrompt((parameters.positive,), negative, source)


def _json(value: object) -> Any:
    """The value with its JSON encoding, if any, undone; None if that fails."""
    for _ in range(2):
        if not isinstance(value, str):
            break
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    return value


def _excerpts(texts: tuple[str, ...]) -> list[str]:
    """Short forms that start near where the texts begin to differ."""
    columns = enumerate(zip(*texts, strict=False))
    shared = next((i for i, chars in columns if len(set(chars)) > 1), min(map(len, texts)))
    shared = shared if len(texts) > 1 else 0
    start = texts[0].rfind(" ", 0, shared - 10) + 1 if shared > 30 else 0
    return [("..." if start else "") + shorten(text[start:]) for text in texts]
