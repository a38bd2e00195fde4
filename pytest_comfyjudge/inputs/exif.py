"""The few EXIF tags that matter here.

Pillow's reader warns about damaged EXIF, which fails a suite run with `-W error`, and a warning
cannot be silenced for one thread alone.
"""

import struct
from contextlib import suppress

ORIENTATION = 0x0112
USER_COMMENT = 0x9286
_SUB_DIRECTORY = 0x8769
_BYTE_TYPES = (1, 2, 7)
_NUMBER_TYPES = {3: "H", 4: "I", 13: "I"}

Tags = dict[int, int | bytes]


def read_tags(data: object) -> Tags:
    """Numbers and byte strings from the main and the Exif directory, as far as they are whole."""
    tags: Tags = {}
    if not isinstance(data, bytes):
        return tags
    data = data.removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0")
    order = "<" if data.startswith(b"II") else ">"
    with suppress(struct.error):
        _read_directory(data, order, struct.unpack_from(order + "I", data, 4)[0], tags)
        if isinstance(offset := tags.get(_SUB_DIRECTORY), int):
            _read_directory(data, order, offset, tags)
    return tags


def _read_directory(data: bytes, order: str, offset: int, tags: Tags) -> None:
    (entries,) = struct.unpack_from(order + "H", data, offset)
    # Entries may overlap, so without a budget a small block could be copied thousands of times.
    budget = 2 * len(data)
    for entry in range(offset + 2, offset + 2 + 12 * entries, 12):
        tag, kind, count, pointer = struct.unpack_from(order + "HHII", data, entry)
        if kind in _NUMBER_TYPES and count == 1:
            (tags[tag],) = struct.unpack_from(order + _NUMBER_TYPES[kind], data, entry + 8)
        elif kind in _BYTE_TYPES:
            start = pointer if count > 4 else entry + 8
            if start + count <= len(data) and count <= budget:
                tags[tag] = data[start : start + count]
                budget -= count
