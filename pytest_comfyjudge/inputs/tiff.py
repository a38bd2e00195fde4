"""A check of a TIFF's directories, since Pillow answers damage with a warning and carries on."""

import io
import struct
from typing import IO

from PIL import TiffTags

from .bounds import check_frames
from .streams import Truncated, Unusable

# Bytes in one value, by type code.
_WIDTHS = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1)) | {16: 8}
_STRINGS = (1, 2, 7)
# Later tags are metadata that is never unpacked, and good writers bend the rules there.
_LAST_PICTURE_TAG = 700


def check_directories(stream: IO[bytes]) -> None:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    head = stream.read(4)
    order = "<" if head.startswith(b"II") else ">"
    counter, word, start = ("Q", "Q", 8) if b"+" in head else ("H", "I", 4)

    def read(layout: str) -> tuple[int, ...]:
        length = struct.calcsize(order + layout)
        if len(data := stream.read(length)) < length:
            raise Truncated
        return struct.unpack(order + layout, data)

    stream.seek(start)
    seen: set[int] = set()
    stored = 0
    while (offset := read(word)[0]) and offset not in seen:
        seen.add(offset)
        check_frames(len(seen))
        stream.seek(min(offset, size))
        for _ in range(read(counter)[0]):
            tag, kind, count, pointer = read("HH" + 2 * word)
            length = count * _WIDTHS.get(kind, 0)
            if length > struct.calcsize(word):
                stored += length
                if pointer + length > size or stored > size:
                    raise Unusable(f"the file is truncated or damaged (TIFF tag {tag})")
            single = tag <= _LAST_PICTURE_TAG and TiffTags.lookup(tag).length == 1
            if single and count > 1 and kind not in _STRINGS:
                raise Unusable(f"the file is damaged (TIFF tag {tag} has {count:,} values)")
