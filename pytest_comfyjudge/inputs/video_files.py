"""Reading MP4, MOV, WebM and MKV files through PyAV, which is imported only for them."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any

from PIL import Image

from .bounds import check_size, check_video_frames
from .containers import MP4, check_whole
from .frame import Frame
from .messages import cause
from .metadata import Metadata
from .pixels import to_frame
from .streams import Unusable

if TYPE_CHECKING:
    from av import Packet, VideoCodecContext, VideoFrame, VideoStream
    from av.container import InputContainer
    from av.video.reformatter import VideoReformatter

# FFmpeg's own decoders drop the alpha of these, which would show the colours hidden under it.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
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


def count_frames(stream: IO[bytes], container: str) -> int:
    """From the packets, as WebM and fragmented MP4 state no count. Nothing is decoded."""
    with _opened(stream, container) as (file, video):
        count = 0
        for packet in file.demux(video):
            count += _is_shown(packet, video)
            check_video_frames(count)
    if not count:
        raise Unusable("the video has no frames")
    return count


def read_frames(stream: IO[bytes], container: str) -> Iterator[Frame]:
    with _opened(stream, container) as (file, video):
        from av.video.reformatter import VideoReformatter

        # Shared, because setting one up costs more than converting a frame.
        reformatter = VideoReformatter()
        decoder = _decoder(video)
        expected, count, start, turn = 0, 0, 0, None
        for packet in file.demux(video):
            expected += _is_shown(packet, video)
            for picture in decoder.decode(packet):
                count += 1
                check_video_frames(count)
                check_size(picture.width, picture.height)
                if picture.is_corrupt:
                    raise Unusable(f"the file is damaged at frame {count}")
                if count == 1:
                    start, turn = picture.pts or 0, _turn(picture)
                time = None
                if picture.pts is not None and video.time_base:
                    time = float((picture.pts - start) * video.time_base)
                yield _frame(picture, reformatter, turn, time)
    if count != expected:
        raise Unusable(f"the file is damaged: its {expected} frames decode to {count}")


def video_metadata(stream: IO[bytes], container: str) -> Metadata:
    with _opened(stream, container) as (file, video):
        # Matroska's keys come in upper case.
        texts = {key.lower(): text for key, text in file.metadata.items()}
        size = video.codec_context.width, video.codec_context.height
        return Metadata(texts, "MP4" if container == MP4 else "WEBM", size, True)


@contextmanager
def _opened(stream: IO[bytes], container: str) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    try:
        import av
    except ImportError as error:
        raise Unusable(
            f"reading a video needs PyAV ({cause(error)}); pip install 'pytest-comfyjudge[video]'"
        ) from None
    check_whole(stream, container)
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
    """Not so for frames that an editor trimmed off, nor for those that VP8 only refers to."""
    if packet.is_corrupt:
        raise Unusable("the file is truncated or damaged: a frame is incomplete")
    if not packet.size or packet.is_discard:
        return False
    return video.codec_context.name != "vp8" or bool(bytes(packet)[0] & 0x10)


def _decoder(video: "VideoStream") -> "VideoCodecContext":
    import av

    decoder: Any = video.codec_context
    tags = {key.lower(): text for key, text in video.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
        decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
    return decoder  # type: ignore[no-any-return]


def _turn(picture: "VideoFrame") -> Image.Transpose | None:
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return _UPRIGHT.get(tuple(round(value / (max(abs(a), abs(b)) or 1)) for value in (a, b, c, d)))


def _frame(
    picture: "VideoFrame",
    reformatter: "VideoReformatter",
    turn: Image.Transpose | None,
    time: float | None,
) -> Frame:
    alpha = picture.format.has_palette or any(part.is_alpha for part in picture.format.components)
    # Four bytes a pixel is Pillow's own layout, so the copy is several times faster than to_image.
    plane: Any = reformatter.reformat(picture, format="rgba", threads=1).planes[0]
    mode, layout = ("RGBA", "RGBA") if alpha else ("RGB", "RGBX")
    image = Image.frombytes(
        mode, (plane.width, plane.height), plane, "raw", layout, plane.line_size
    )
    frame = to_frame(image if turn is None else image.transpose(turn), take=True)
    return replace(frame, time=time)
