"""Finding the text that generators leave in a file, or hide in its pixels."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from PIL.PngImagePlugin import iTXt

from . import png
from .errors import Unusable, no_warnings
from .image_files import decoding, open_image
from .pixels import exif_tags

_GENERATOR_KEYS = ("prompt", "workflow", "parameters", "invokeai_metadata", "sd-metadata", "dream")
KEYS = (*_GENERATOR_KEYS, "negative_prompt", "extrametadata", "comment", "description", "software")
_PNG_XMP = "xml:com.adobe.xmp"
# ComfyUI counts down from Model, one tag for each text.
_TAGS = (*range(0x0108, Base.Model + 1), Base.Software, Base.UserComment)
_TAG_KEYS: dict[int, str] = {Base.ImageDescription: "description", Base.Software: "software"}
_LABELLED = re.compile(r'(prompt|workflow):\s*+(?=\[?\{\s*+")', re.IGNORECASE)
_PROBE_ROWS = 8
_SIGNATURES = {
    "A": (b"stealth_pnginfo", b"stealth_pngcomp"),
    "RGB": (b"stealth_rgbinfo", b"stealth_rgbcomp"),
}
_HEADER_BYTES = 19


@dataclass(frozen=True)
class Metadata:
    texts: dict[str, str]
    """By PNG keyword in lower case. Other formats' comments are under `comment`, XMP is `xmp`."""
    format: str | None
    size: tuple[int, int]
    animated: bool


def file_metadata(stream: IO[bytes]) -> Metadata:
    image = open_image(stream)
    texts = _texts(image)
    if image.format == "PNG":
        texts |= _exif_texts(exif_tags(png.exif(stream), _TAGS))
        stored = png.texts(stream, (*KEYS, _PNG_XMP))
        texts |= {"xmp" if key == _PNG_XMP else key: _decode(text) for key, text in stored.items()}
    # Damaged pixels are reported when they are read, and the texts are still returned.
    with suppress(Unusable), decoding(), no_warnings():
        if _lacks_settings(image, texts) and _may_hide_text(image, stream):
            texts |= _hidden(image)
    return _metadata(image, texts)


def image_metadata(image: Image.Image, *, loaded: bool = False) -> Metadata:
    """What Pillow kept from the file when it opened it."""
    texts = _texts(image)
    if loaded and _lacks_settings(image, texts):
        texts |= _hidden(image)
    return _metadata(image, texts)


def _metadata(image: Image.Image, texts: dict[str, str]) -> Metadata:
    return Metadata(texts, image.format, image.size, _is_animated(image))


def _is_animated(image: Image.Image) -> bool:
    # Read from the instance, since a GIF would seek to find out.
    return bool(vars(image).get("is_animated"))


def _lacks_settings(image: Image.Image, texts: dict[str, str]) -> bool:
    comment = texts.get("comment", "")
    told = any(map(texts.get, _GENERATOR_KEYS)) or comment.startswith("{") or "Steps: " in comment
    return not told and not _is_animated(image)


def _may_hide_text(image: Image.Image, stream: IO[bytes]) -> bool:
    """Decoding all the pixels to find out would double the time that a file takes."""
    if image.format == "PNG" and image.mode in ("RGB", "RGBA") and not image.info.get("interlace"):
        # The first rows hold the first letters of a signature.
        top = png.top_rows(stream, image, _PROBE_ROWS)
        return any(_bytes(top, each, len(each)) == b"stealth"[: len(each)] for each in _places(top))
    # Pillow cannot decode part of a WebP, but few have an alpha channel.
    return image.format == "WEBP" and image.mode == "RGBA"


def _hidden(image: Image.Image) -> dict[str, str]:
    return {"parameters": text} if (text := _hidden_text(image)) else {}


def _texts(image: Image.Image) -> dict[str, str]:
    texts = {}
    for key, value in image.info.items():
        if str(key).lower() in (*KEYS, "xmp") and isinstance(value, str | bytes):
            texts[str(key).lower()] = str(value) if isinstance(value, iTXt) else _decode(value)
    named = [data for kind, data, *_ in getattr(image, "private_chunks", ()) if kind == b"comf"]
    # stable-diffusion.cpp writes a JPEG's comment as it would a PNG's text.
    for text in (*map(_decode, named), texts.get("comment", "")):
        key, separator, body = text.partition("\0")
        if separator and key in KEYS:
            texts[key] = body
            if text == texts.get("comment"):
                del texts["comment"]
    tags = exif_tags(image.info.get("exif"), _TAGS)
    # A TIFF's tags are the file's own.
    with no_warnings():
        tags |= {tag: image.tag_v2.get(tag) for tag in _TAGS} if hasattr(image, "tag_v2") else {}
    return texts | _exif_texts(tags)


def _exif_texts(tags: dict[int, object]) -> dict[str, str]:
    texts = {}
    for tag, value in sorted(tags.items()):
        if not isinstance(value, str | bytes):
            continue
        text = _user_comment(value) if tag == Base.UserComment else _decode(value)
        if label := _LABELLED.match(text):
            texts[label[1].lower()] = text[label.end() :]
        elif text.strip() and (tag == Base.UserComment or "Steps: " in text or text[0] == "{"):
            texts["comment"] = text
        elif text.strip() and tag in _TAG_KEYS:
            texts[_TAG_KEYS[tag]] = text
    return texts


def _user_comment(value: str | bytes) -> str:
    """The first eight bytes name the encoding."""
    value = value.encode("latin-1", "replace") if isinstance(value, str) else value
    code, body = value[:8], value[8:]
    if code != b"UNICODE\0":
        return _decode(body if code == b"ASCII\0\0\0" else value)
    # EXIF leaves the byte order open, and writers differ. ASCII's zero bytes give it away.
    order = "le" if body[1::2].count(0) > body[::2].count(0) else "be"
    return body.decode(f"utf-16-{order}", "replace").strip("\0\ufeff")


def _decode(value: str | bytes) -> str:
    """PNG and EXIF prescribe Latin-1, and Pillow reads them so, but many tools write UTF-8."""
    text = value if isinstance(value, str) else value.decode("latin-1")
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode("utf-8")
    return text.strip("\0")


def _hidden_text(image: Image.Image) -> str:
    """From the lowest bit of the pixels, as NovelAI and A1111's stealth extension write it.

    The bits run down each column in turn: a signature, the length in bits, then the text. They are
    in the alpha channel, or in red, green and blue together.
    """
    for bands in _places(image):
        header = _bytes(image, bands, _HEADER_BYTES)
        signature, length = header[:-4], int.from_bytes(header[-4:]) // 8
        if signature in _SIGNATURES[bands]:
            data = _bytes(image, bands, _HEADER_BYTES + length)[_HEADER_BYTES:]
            if len(data) == length:
                data = png.inflate(data) if signature.endswith(b"comp") else data
                return data.decode("utf-8", "replace")
    return ""


def _places(image: Image.Image) -> tuple[str, ...]:
    return {"RGBA": ("A", "RGB"), "RGB": ("RGB",)}.get(image.mode, ())


def _bytes(image: Image.Image, bands: str, count: int) -> bytes:
    """The first bytes, or as many as the image holds."""
    columns = min(image.width, 8 * count // (image.height * len(bands)) + 1)
    pixels = np.asarray(image.crop((0, 0, columns, image.height))).swapaxes(0, 1)
    values = pixels[..., 3] if bands == "A" else pixels[..., :3]
    return np.packbits(values.ravel()[: 8 * count] & 1).tobytes()
