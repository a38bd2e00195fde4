"""Finding the text that generators leave in a file."""

import re
from dataclasses import dataclass
from typing import IO

from PIL import Image

from . import png
from .exif import USER_COMMENT, Tags, read_tags
from .files import open_image

_KEYS = ("prompt", "negative_prompt", "workflow", "parameters", "comment", "invokeai_metadata")
# ComfyUI counts down from Model (0x0110), one tag for each text.
_COMFY_TAGS = range(0x0108, 0x0111)
_LABELLED = re.compile(r"(prompt|workflow):\s*(?=\{)", re.IGNORECASE)


@dataclass(frozen=True)
class Metadata:
    texts: dict[str, str]
    """By PNG keyword in lower case. Other formats' comments are under `comment`."""
    format: str | None
    size: tuple[int, int]
    animated: bool


def file_metadata(stream: IO[bytes]) -> Metadata:
    image = open_image(stream)
    texts = _texts(image)
    if image.format == "PNG":
        texts |= _exif_texts(read_tags(png.exif(stream))) | png.texts(stream, _KEYS)
    return _metadata(image, texts)


def image_metadata(image: Image.Image) -> Metadata:
    """What Pillow kept from the file when it opened it."""
    return _metadata(image, _texts(image))


def _metadata(image: Image.Image, texts: dict[str, str]) -> Metadata:
    # Read from the instance, since a GIF would seek to find out.
    return Metadata(texts, image.format, image.size, bool(vars(image).get("is_animated")))


def _texts(image: Image.Image) -> dict[str, str]:
    texts = {}
    for key, value in image.info.items():
        if str(key).lower() in _KEYS and isinstance(value, str | bytes):
            texts[str(key).lower()] = value if isinstance(value, str) else _decode(value)
    for kind, data, *_ in getattr(image, "private_chunks", ()):
        if kind == b"comf":
            name, _, text = data.decode("latin-1").partition("\0")
            texts[name] = text
    tags = read_tags(image.info.get("exif"))
    for tag in (*_COMFY_TAGS, USER_COMMENT):
        # A TIFF's tags are the file's own, and Pillow has read their text as Latin-1.
        value = getattr(image, "tag_v2", {}).get(tag)
        if isinstance(value, str | bytes):
            tags[tag] = value.encode("latin-1", "replace") if isinstance(value, str) else value
    return texts | _exif_texts(tags)


def _exif_texts(tags: Tags) -> dict[str, str]:
    texts = {}
    for tag in (*_COMFY_TAGS, USER_COMMENT):
        value = tags.get(tag)
        if not isinstance(value, bytes):
            continue
        text = _user_comment(value) if tag == USER_COMMENT else _decode(value)
        if label := _LABELLED.match(text):
            texts[label[1].lower()] = text[label.end() :]
        elif text.strip() and (tag == USER_COMMENT or "Steps: " in text or text.startswith("{")):
            texts["comment"] = text
    return texts


def _user_comment(value: bytes) -> str:
    """The first eight bytes name the encoding."""
    code, body = value[:8], value[8:]
    if code != b"UNICODE\0":
        return _decode(body if code in (b"ASCII\0\0\0", bytes(8)) else value)
    # EXIF leaves the byte order open, and writers differ. ASCII's zero bytes give it away.
    order = "le" if body[1::2].count(0) > body[::2].count(0) else "be"
    return body.decode(f"utf-16-{order}", "replace").strip("\0\ufeff")


def _decode(value: bytes) -> str:
    return value.decode("utf-8", "replace").rstrip("\0")
