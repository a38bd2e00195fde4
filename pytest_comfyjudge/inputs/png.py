"""A PNG as a list of chunks.

Pillow refuses a valid picture over a large embedded workflow, and shows text that follows the
pixels only after decoding them all. So the text is read here, and Pillow gets the rest.
"""

import io
import struct
import zlib
from collections.abc import Collection, Iterator
from typing import IO, NamedTuple

from PIL import Image

from .errors import Truncated, Unusable
from .limits import check_frames, check_size

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt", b"comf")
_MAX_TEXT_BYTES = 16 * 2**20


class Chunk(NamedTuple):
    kind: bytes
    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length + 12


def chunks(stream: IO[bytes]) -> Iterator[Chunk]:
    """Each chunk, with the stream at its data. Limits are checked as soon as they show."""
    size = stream.seek(0, io.SEEK_END)
    position = len(SIGNATURE)
    animated = False
    while position + 12 <= size:
        stream.seek(position)
        length, kind = struct.unpack(">I4s", stream.read(8))
        chunk = Chunk(kind, position, length)
        if not kind.isalpha():
            raise Unusable(f"the file is damaged at byte {position:,}")
        if chunk.end > size:
            break
        if kind == b"IHDR" and length >= 8:
            check_size(*struct.unpack(">II", stream.read(8)))
        elif kind == b"acTL":
            frames = int.from_bytes(stream.read(4))
            if animated or not frames:
                raise Unusable("the file is damaged: its frame count is zero or given twice")
            check_frames(frames)
            animated = True
        stream.seek(position + 8)
        yield chunk
        if kind == b"IEND":
            return
        position = chunk.end
    raise Truncated


def picture_ranges(stream: IO[bytes]) -> list[range]:
    """The file without its text."""
    ranges = [range(len(SIGNATURE))]
    for chunk in chunks(stream):
        if chunk.kind not in _TEXT_CHUNKS:
            start = ranges.pop().start if ranges[-1].stop == chunk.start else chunk.start
            ranges.append(range(start, chunk.end))
    return ranges


def texts(stream: IO[bytes], keys: Collection[str]) -> dict[str, bytes]:
    """The text stored under any of these lower-case keys."""
    found = {}
    for chunk in chunks(stream):
        if chunk.kind in _TEXT_CHUNKS:
            name, _, body = stream.read(chunk.length).partition(b"\0")
            if (key := name.decode("latin-1").lower()) in keys:
                found[key] = chunk.kind, body
    # Inflated only here, so that a key stored a thousand times costs no more than once.
    return {key: _text(*stored) for key, stored in found.items()}


def top_rows(stream: IO[bytes], image: Image.Image, count: int) -> Image.Image:
    """The first rows of an 8-bit image, without decoding the others."""
    data, wanted = b"", 2 * 4 * image.width * count + 1024
    for chunk in chunks(stream):
        if chunk.kind == b"IDAT":
            data += stream.read(min(chunk.length, wanted - len(data)))
            if len(data) == wanted:
                break
    return Image.frombytes(image.mode, (image.width, count), data, "zip", image.mode)


def exif(stream: IO[bytes]) -> bytes:
    return next((stream.read(c.length) for c in chunks(stream) if c.kind == b"eXIf"), b"")


def _text(kind: bytes, body: bytes) -> bytes:
    if kind == b"iTXt":
        # Two bytes on compression, then a language and a translated key.
        text = body[2:].split(b"\0", 2)[-1]
        return inflate(text) if body[:1] == b"\1" else text
    return inflate(body[1:]) if kind == b"zTXt" else body


def inflate(data: bytes) -> bytes:
    """The text, or nothing if it is damaged or absurdly large: the picture is still good."""
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # With a zlib or a gzip header.
    try:
        text = inflater.decompress(data, _MAX_TEXT_BYTES)
    except zlib.error:
        return b""
    return text if inflater.eof else b""
