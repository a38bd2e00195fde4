"""A clip that was saved as numbered frames, which a history lists as one name with `%03d` in it."""

import io
import re
import struct
import zlib
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import count

from ..inputs import png
from ..inputs.errors import Unusable
from ..inputs.limits import check_frames

NUMBERED = re.compile(r"%(?:0(\d))?d")
_USUAL_RATE = 16
_DESCRIBING = (b"IHDR", b"PLTE", b"tRNS", b"iCCP", b"sRGB", b"gAMA", b"cHRM")


def frames_of(pattern: str, fetch: Callable[[str], bytes | None]) -> list[bytes]:
    """Nothing says how many there are, so they are fetched until two in a row are missing."""
    if not (number := NUMBERED.search(pattern)):
        return []
    frames: list[bytes] = []
    missing = None
    for place in count():  # ffmpeg counts from 1, and other tools from 0.
        digits = str(place).zfill(int(number[1] or 0))
        frame = fetch(pattern[: number.start()] + digits + pattern[number.end() :])
        if frame is None and missing is not None:
            break
        if frame is None:
            missing = place or None
        elif missing is not None:
            raise Unusable(f"its frame {missing} is missing")
        else:
            frames.append(frame)
            check_frames(len(frames))
    return frames


def as_clip(frames: Sequence[bytes], rate: float | None) -> bytes:
    """One animated PNG of the same compressed pixels.

    Pillow would merge frames that repeat, and make a still picture of a clip that is frozen.
    """
    if len(frames) == 1:
        return frames[0]
    delay = Fraction(1 / (rate if rate and 0.1 < rate < 1000 else _USUAL_RATE))
    timing = delay.limit_denominator(1000).as_integer_ratio()
    header, _ = _parts(frames[0])
    clip, order = [*header, (b"acTL", struct.pack(">II", len(frames), 0))], count()
    for place, frame in enumerate(frames):
        own, pixels = _parts(frame)
        if own != header:
            raise Unusable(f"its frame {place + 1} has another size or other colours")
        size = header[0][1][:8]
        clip.append((b"fcTL", struct.pack(">I8sIIHHBB", next(order), size, 0, 0, *timing, 0, 0)))
        clip.append((b"fdAT", next(order).to_bytes(4) + pixels) if place else (b"IDAT", pixels))
    return png.SIGNATURE + b"".join(
        len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
        for kind, data in (*clip, (b"IEND", b""))
    )


def _parts(frame: bytes) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """The chunks that say how to read the pixels, and the pixels."""
    if not frame.startswith(png.SIGNATURE + b"\0\0\0\rIHDR"):
        raise Unusable("its frames are not PNG files")
    stream = io.BytesIO(frame)
    chunks = [(chunk.kind, stream.read(chunk.length)) for chunk in png.chunks(stream)]
    pixels = b"".join(data for kind, data in chunks if kind == b"IDAT")
    return [chunk for chunk in chunks if chunk[0] in _DESCRIBING], pixels
