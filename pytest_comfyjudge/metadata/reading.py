"""What a reader of prompts is given, a file's texts by name, and what it gives back."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from ..inputs.metadata import KEYS
from ..prompts.syntax import is_blank

Json = Mapping[str, Any]

# Only PNG has named texts. For other formats, tools put the same names in one JSON object.
CONTAINERS = ("parameters", "comment")
_GRAPH = re.compile(r'"(?:class_type|inputs|nodes)\\?"\s*+:')
_XMP_NAMES = {
    "{http://purl.org/dc/elements/1.1/}description": "description",
    "{http://ns.adobe.com/exif/1.0/}UserComment": "comment",
}


@dataclass(frozen=True)
class EmbeddedPrompt:
    """A file's prompt. The texts are as they were typed, weights and tags included."""

    positive: tuple[str, ...]
    """Several when regions, characters, or a base model and a refiner each had their own."""
    negative: tuple[str, ...]
    source: str
    """Where it was found, such as `ComfyUI graph`, `A1111 parameters` or `lion.txt`."""

    @property
    def text(self) -> str:
        """The positive texts, one after another, as the judges get them."""
        return "\n".join(text.strip() for text in self.positive)


def found(
    positive: Iterable[object], negative: Iterable[object], source: str
) -> EmbeddedPrompt | None:
    """The prompt made of those values that are text; None if no positive one shows anything."""
    texts = tuple(text for text in positive if isinstance(text, str) and not is_blank(text))
    if not texts:
        return None
    return EmbeddedPrompt(texts, tuple(text for text in negative if isinstance(text, str)), source)


class Fields:
    """A file's texts by name, including those that a tool packed into JSON or XMP.

    A name may have several values. The outermost comes first.
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._parsed: dict[str, Any] = {}
        for key, text in (*texts.items(), *_xmp(texts.get("xmp", ""))):
            self._texts[key].append(text)
        for container in list(self.objects(*CONTAINERS)):
            for key, value in container.items():
                if key.lower() in KEYS and isinstance(value, str | dict):
                    text = value if isinstance(value, str) else json.dumps(value)
                    # Any other `prompt` is one of the container's own settings.
                    if key.lower() != "prompt" or resembles_graph(text):
                        self._texts[key.lower()].append(text)

    def texts(self, *keys: str) -> Iterator[str]:
        return (text for key in keys for text in self._texts.get(key, ()))

    def objects(self, *keys: str) -> Iterator[Json]:
        """The texts that are JSON objects."""
        return (data for data in map(self.json, self.texts(*keys)) if isinstance(data, dict))

    def json(self, text: str) -> Any:
        """None if it is not JSON."""
        if text not in self._parsed:
            self._parsed[text] = _parse(text)
        return self._parsed[text]


def _parse(text: str) -> Any:
    try:
        value = json.loads(text)
        # Some savers encode what is JSON already.
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
    # A save node that takes lists gets its graph in one.
    if isinstance(value, list) and value and value.count(value[0]) == len(value):
        return value[0]
    return value


def resembles_graph(text: str) -> bool:
    """True of a ComfyUI graph even if it was cut short."""
    return bool(_GRAPH.search(text))


def at(data: object, *path: str) -> Any:
    """The value under these nested keys; None where the JSON has another shape."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _xmp(packet: str) -> Iterator[tuple[str, str]]:
    # XMP has no document type, whose entities could expand without end.
    if not packet or "<!DOCTYPE" in packet:
        return
    try:
        root = ElementTree.fromstring(packet.strip())
    except ElementTree.ParseError:
        return
    for element in root.iter():
        # A property is an attribute, an element's text, or a list with an item for each language.
        first = element.findtext("{*}Alt/{*}li") if element.tag in _XMP_NAMES else None
        for name, text in (*element.attrib.items(), (element.tag, first or element.text)):
            if name in _XMP_NAMES and text:
                yield _XMP_NAMES[name], text
