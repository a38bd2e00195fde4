"""Telling MP4 and Matroska files by their first bytes, and whether they are whole.

FFmpeg decodes what there is of a cut file, and reports no error. Both containers state the size of
each of their parts, which shows a cut even in a file that states no duration or frame count.
"""

import io
import re
from typing import IO

from .streams import Unusable

MP4, MATROSKA = "mp4", "matroska"

_STILL_BRANDS = rb"....ftyp((.{4})*?avi[fs]|hei|hev|mif1|msf1|crx )"
# An old QuickTime file has no `ftyp` box.
_MP4_START = rb"....(ftyp|moov|mdat)|\0\0..(wide|free|skip)"
_MATROSKA_START = b"\x1a\x45\xdf\xa3"
_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_CUT = "the file is truncated: it ends before the video does"


def container_of(stream: IO[bytes]) -> str | None:
    """FFmpeg's name for it, or None for anything else."""
    stream.seek(0)
    head = stream.read(64)
    stream.seek(0)
    if head.startswith(_MATROSKA_START):
        return MATROSKA
    is_still = re.match(_STILL_BRANDS, head, re.DOTALL)
    return MP4 if re.match(_MP4_START, head, re.DOTALL) and not is_still else None


def check_whole(stream: IO[bytes], container: str) -> None:
    size = stream.seek(0, io.SEEK_END)
    (_check_boxes if container == MP4 else _check_elements)(stream, size)
    stream.seek(0)


def _check_boxes(stream: IO[bytes], size: int) -> None:
    position, kind, kinds = 0, b"", set()
    while position + 8 <= size:
        stream.seek(position)
        header = stream.read(16)
        length, kind = int.from_bytes(header[:4]), header[4:8]
        kinds.add(kind)
        # A length of 1 is followed by the real one, and 0 means the rest of the file.
        length = int.from_bytes(header[8:]) if length == 1 else length or size - position
        position += max(length, 8)
    # Phones append data of their own, so a cut counts only where frames or their index were.
    in_fragments = b"moof" in kinds and (position != size or kind == b"moof")
    if in_fragments or (position > size and kind in (b"mdat", b"moov")) or b"moov" not in kinds:
        raise Unusable(_CUT)


def _check_elements(stream: IO[bytes], size: int) -> None:
    position, end = 0, size
    while position < end:
        stream.seek(position)
        kind, _ = _number(stream)
        marked, marker = _number(stream)
        position, length = stream.tell(), marked - marker
        # A file that was written to a pipe leaves the size of these two open, as all ones.
        nests = kind in (_SEGMENT, _CLUSTER)
        if nests and length == marker - 1:
            continue
        if position + length > size:
            raise Unusable(_CUT)
        if kind == _SEGMENT:
            end = position + length
        if not nests:
            position += length


def _number(stream: IO[bytes]) -> tuple[int, int]:
    """An EBML number, and its leading bit, whose place says how many bytes the number has."""
    first = stream.read(1)
    if first == b"\0":
        raise Unusable(f"the file is damaged at byte {stream.tell() - 1:,}")
    width = 9 - int.from_bytes(first).bit_length()
    data = first + stream.read(width - 1)
    if len(data) < width:
        raise Unusable(_CUT)
    return int.from_bytes(data), 1 << 7 * width
