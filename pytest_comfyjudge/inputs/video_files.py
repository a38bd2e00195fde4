"""Reading MP4, MOV, WebM and MKV files through PyAV, which is imported only for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

from .bounds import check_size, check_video_frames
from .containers import MP4, check_whole
from .frame import Frame
from .messages import cause
from .metadata import Metadata
from .streams import Unusable

if TYPE_CHECKING:
    from av import Packet, VideoCodecContext, VideoStream
    from av.container import InputContainer

# FFmpeg's own decoders drop the alpha of these, which would show the colours hidden under it.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# They also decode a block that was never written, with no error. Their own data has no such run.
_HOLE = bytes(512)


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
        from .video_frames import Converter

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
                    start, converter = picture.pts or 0, Converter(picture)
                time = None
                if picture.pts is not None and video.time_base:
                    time = float((picture.pts - start) * video.time_base)
                yield converter.frame(picture, time)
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
