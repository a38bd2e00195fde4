"""Reading MP4, MOV, WebM and MKV files through PyAV, which is imported only for them."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, _imaging

from .errors import Unusable, cause
from .limits import check_size, check_video_frames
from .metadata import Metadata
from .pixels import Frame, to_frame

if TYPE_CHECKING:
    from av import Packet, VideoCodecContext, VideoFrame, VideoStream
    from av.container import InputContainer

# FFmpeg's own decoders drop the alpha of these, which would show the colours hidden under it.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# VP8 and VP9 decode a block of zeros without an error, though real data never holds so many.
_HOLE = bytes(512)
# By the turning part of the display matrix. `frame.rotation` takes a mirror for half a turn.
_UPRIGHT: dict[tuple[int, ...], Image.Transpose] = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}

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


def count_frames(stream: IO[bytes]) -> int:
    """From the packets, as WebM and fragmented MP4 state no count. Nothing is decoded."""
    with _opened(stream) as (file, video):
        count = 0
        for packet in file.demux(video):
            count += _is_shown(packet, video)
            check_video_frames(count)
    if not count:
        raise Unusable("the video has no frames")
    return count


def read_frames(stream: IO[bytes]) -> Iterator[Frame]:
    with _opened(stream) as (file, video):
        decoder = _decoder(video)
        expected = count = start = 0
        for packet in file.demux(video):
            expected += _is_shown(packet, video)
            for picture in decoder.decode(packet):
                count += 1
                check_video_frames(count)
                check_size(picture.width, picture.height)
                if picture.is_corrupt:
                    raise Unusable(f"the file is damaged at frame {count}")
                if count == 1:
                    start, converter = picture.pts or 0, _Converter(picture)
                time = None
                if picture.pts is not None and video.time_base:
                    time = float((picture.pts - start) * video.time_base)
                yield converter.frame(picture, time)
    if count != expected:
        raise Unusable(f"the file is damaged: its {expected} frames decode to {count}")


def file_metadata(stream: IO[bytes]) -> Metadata:
    """The container's tags, where ComfyUI stores its graph."""
    with _opened(stream) as (file, video):
        # Matroska's keys come in upper case.
        texts = {key.lower(): text for key, text in file.metadata.items()}
        size = video.codec_context.width, video.codec_context.height
        return Metadata(texts, "MP4" if "mp4" in file.format.name else "WEBM", size, True)


@contextmanager
def _opened(stream: IO[bytes]) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    try:
        import av
    except ImportError as error:
        raise Unusable(
            f"reading a video needs PyAV ({cause(error)}); pip install 'pytest-comfyjudge[video]'"
        ) from None
    _check_whole(stream, container := container_of(stream))
    try:
        # Left to guess the format, FFmpeg would follow a playlist to other files.
        with av.open(stream, "r", format=container, metadata_errors="replace") as file:
            cover = av.stream.Disposition.attached_pic
            video = next((s for s in file.streams.video if not s.disposition & cover), None)
            if video is None:
                raise Unusable("the file has no video in it")
            if video.codec_context is None:
                raise Unusable("PyAV has no decoder for this video; save it as H.264 or VP9")
            check_size(video.codec_context.width, video.codec_context.height)
            yield file, video
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise Unusable(f"the file is truncated or damaged ({cause(error)})") from None


def _is_shown(packet: "Packet[Any]", video: "VideoStream") -> bool:
    """False for a frame that an editor trimmed off, and for VP8's hidden reference frames."""
    codec = video.codec_context.name
    data = bytes(packet) if codec in ("vp8", "vp9") and packet.size else b""
    if packet.is_corrupt or _HOLE in data.rstrip(b"\0"):
        raise Unusable("the file is truncated or damaged: a frame is incomplete")
    if not packet.size or packet.is_discard:
        return False
    return codec != "vp8" or bool(data[0] & 0x10)


def _decoder(video: "VideoStream") -> "VideoCodecContext":
    import av

    decoder: Any = video.codec_context
    tags = {key.lower(): text for key, text in video.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
        decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
    return decoder  # type: ignore[no-any-return]


class _Converter:
    """Turns PyAV's frames into Frames. Done naively, that costs more than decoding them."""

    def __init__(self, first: "VideoFrame") -> None:
        from av.video.reformatter import VideoReformatter

        self._turn = _turn(first)
        # Kept, because setting one up costs more than converting a frame.
        self._to_rgba, self._to_small = VideoReformatter(), VideoReformatter()

    def frame(self, picture: "VideoFrame", time: float | None) -> Frame:
        alpha = picture.format.has_palette or any(c.is_alpha for c in picture.format.components)
        plane: Any = self._to_rgba.reformat(picture, format="rgba", threads=1).planes[0]
        # Pillow keeps RGB in four bytes too, but `frombuffer` would copy it all the same.
        layout = ("RGBA" if alpha else "RGB", plane.line_size, 1)
        mapped = _imaging.map_buffer(plane, (plane.width, plane.height), "raw", 0, layout)
        image = Image.Image()._new(mapped)
        if alpha or self._turn is not None:
            image = image if self._turn is None else image.transpose(self._turn)
            return replace(to_frame(image, take=True), time=time)
        return Frame(image, time=time, shrunk=partial(self._shrunk, picture))

    def _shrunk(self, picture: "VideoFrame", width: int, height: int) -> NDArray[np.uint8]:
        small: Any = self._to_small.reformat(
            picture, width, height, "gbrp", interpolation="AREA", threads=1
        )
        green, blue, red = (
            np.frombuffer(plane, np.uint8).reshape(height, -1)[:, :width] for plane in small.planes
        )
        return np.array([red, green, blue])


def _turn(picture: "VideoFrame") -> Image.Transpose | None:
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return _UPRIGHT.get(tuple(round(value / (max(abs(a), abs(b)) or 1)) for value in (a, b, c, d)))


def _check_whole(stream: IO[bytes], container: str | None) -> None:
    """FFmpeg decodes what there is of a cut file, and reports no error.

    Both containers state the size of each of their parts, which shows a cut even in a file that
    states no duration or frame count.
    """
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
