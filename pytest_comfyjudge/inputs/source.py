"""One still, animation or video, wherever its pixels are."""

import hashlib
import io
import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import IO, Any, cast

from ..core.errors import InputError
from . import arrays, float_files, image_files, video_files
from .errors import Unusable, file_label
from .image_files import decoding
from .limits import check_size, check_video_frames
from .metadata import Metadata, file_metadata
from .pixels import Frame
from .streams import contents, open_path

# Guards the caller's file objects and Pillow images: a list may hold the same one twice, and two
# threads must not move its position at once.
CALLER_LOCK = threading.RLock()


@dataclass(frozen=True)
class Rendered:
    """A file that a generator made, held in memory. It is accepted wherever an image is.

    Example:
        assert_good_image(Rendered(png_bytes, "fox.png", "a fox", {"seed": 7}))
    """

    data: bytes = field(repr=False)
    name: str
    prompt: str | None = None
    """The prompt that made it. None leaves that to the file's metadata."""
    origin: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """How it was made, such as the workflow and the seed. The values are JSON's."""
    prompt_optional: bool = False
    """Its workflow has no text, so the judges that need none give its verdict."""
    negative: str | None = None
    """The negative prompt that made it."""
    made_from: tuple[Path, ...] = ()
    """The workflow's file and the files uploaded for it, whose projects may forbid sending it."""


@dataclass(frozen=True, eq=False)
class Video:
    """Frames that are judged as one clip instead of as a batch.

    Args:
        frames: A list of images, an array or a tensor, with the frames along the first axis.
        fps: Frames per second. With it, a failure gives a frame's time beside its number.

    Raises:
        InputError: If `fps` is not a number above 0.

    Example:
        assert_good_image(Video(frames, fps=16), "a fox runs through snow")
    """

    frames: object = field(repr=False)
    fps: float | None = None

    def __post_init__(self) -> None:
        fps: object = self.fps
        if fps is not None and not (isinstance(fps, Real) and 0 < float(fps) < math.inf):
            raise InputError(f"fps must be a number above 0, not {fps!r}")


class Source(ABC):
    """Reads nothing until it is asked to. Any failure is an InputError that names the input."""

    def __init__(
        self, original: object, kind: str, name: str | None = None, path: Path | None = None
    ) -> None:
        self.original = original
        """What the caller handed over; for a batch, the slice."""
        self.name = name
        """The file's name as given; None for pixels that were never in a named file."""
        self.path = path
        """Set only when the pixels are exactly that file's."""
        self.label = kind if name is None else file_label(name)
        self.prompt: str | None = None
        """The prompt that made it, where whoever handed it over knows that."""
        self.negative: str | None = None
        """Its negative prompt, likewise."""
        self.filtered = False
        """The pipeline's safety checker flagged it."""
        self.prompt_optional = False
        """It was made without a text, so the judges that need none give its verdict."""
        self.origin: Mapping[str, Any] = {}
        """How it was made, for the records."""

    def frame_count(self) -> int:
        """Checks the limits, and decodes nothing."""
        with self._as_input_error():
            return self._count()

    def frames(self) -> Iterator[Frame]:
        """Decodes one frame at a time."""
        with self._as_input_error():
            for frame in self._frames():
                yield replace(frame, filtered=True) if self.filtered else frame

    def checksum(self) -> str | None:
        """Of the file's bytes. None for pixels that are already decoded."""
        return None

    def metadata(self) -> Metadata | None:
        """None for bare pixels."""
        with self._as_input_error():
            return self._metadata()

    def pin(self) -> None:
        """Copy its pixels now, since the generator that made them may reuse its buffer."""
        # Any error is raised again when the input is read.
        with suppress(InputError), self._as_input_error():
            self._pin()

    def _pin(self) -> None:  # noqa: B027
        """An immutable source has nothing to copy."""

    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...

    def _metadata(self) -> Metadata | None:
        return None

    def location(self) -> Path | None:
        """The file that it came from, even if its pixels have been edited since."""
        return self.path

    def locations(self) -> list[Path]:
        """Every file that it came from. A Video may be made of many."""
        return [path] if (path := self.location()) else []

    @contextmanager
    def _as_input_error(self) -> Iterator[None]:
        try:
            with decoding():
                yield
        except Unusable as error:
            raise InputError(f"{self.label}: {error}") from None
        except MemoryError:
            raise InputError(f"{self.label}: there is not enough memory to read it") from None

    def __repr__(self) -> str:
        return f"<Source {self.label}>"


class Refused(Source):
    """Stands for an unusable item of a list, so that the others are still judged."""

    def __init__(self, original: object, kind: str, reason: str) -> None:
        super().__init__(original, kind)
        self.reason = reason

    def _count(self) -> int:
        raise Unusable(self.reason)

    def _frames(self) -> Iterator[Frame]:
        raise Unusable(self.reason)

    def _metadata(self) -> Metadata:
        raise Unusable(self.reason)


class ArraySource(Source):
    def __init__(self, picture: Any, channels_first: bool) -> None:
        super().__init__(picture, arrays.describe(picture))
        self._channels_first = channels_first

    def _pin(self) -> None:
        self._count()
        self.original = arrays.copied(self.original)

    def _count(self) -> int:
        check_size(*arrays.picture_size(self.original, self._channels_first))
        return 1

    def _frames(self) -> Iterator[Frame]:
        self._count()
        yield arrays.array_frame(self.original, self._channels_first)


class _Encoded(Source):
    """An image or video file's bytes."""

    @abstractmethod
    def _open(self) -> IO[bytes]:
        """A new stream, with a position of its own."""

    def checksum(self) -> str:
        with self._as_input_error(), self._open() as stream:
            return hashlib.file_digest(cast(io.BufferedIOBase, stream), "sha256").hexdigest()

    def _count(self) -> int:
        with self._open() as stream:
            return int(_reader(stream).count_frames(stream))

    def _frames(self) -> Iterator[Frame]:
        with self._open() as stream:
            yield from _reader(stream).read_frames(stream)

    def _metadata(self) -> Metadata:
        with self._open() as stream:
            reader = _reader(stream)
            return file_metadata(stream) if reader is image_files else reader.file_metadata(stream)


def _reader(stream: IO[bytes]) -> Any:
    """The module that reads this file. Its content decides, and not its name."""
    if video_files.container_of(stream):
        return video_files
    return float_files if float_files.format_of(stream) else image_files


class PathSource(_Encoded):
    def __init__(self, path: "str | os.PathLike[Any]", original: object = None) -> None:
        name = os.fsdecode(path)
        # Unlike Path.expanduser, this leaves a file called "~draft.png" alone.
        self._file = Path(os.path.expanduser(name))  # noqa: PTH111
        super().__init__(path if original is None else original, "file", name, self._file)
        self._pinned: tuple[int, int] | None = None

    def _pin(self) -> None:
        # Holding the bytes instead would fill the memory for a glob over a large folder.
        self._pinned = self._version()

    def _version(self) -> tuple[int, int]:
        with open_path(self._file) as file:
            status = os.fstat(file.fileno())
        return status.st_mtime_ns, status.st_size

    def _open(self) -> IO[bytes]:
        if self._pinned and self._pinned != self._version():
            raise Unusable("a later image overwrote the file; yield its bytes, or use a new name")
        if self.label.startswith(("http://", "https://", "data:")):
            raise Unusable("this is a URL, not a file; pass the image's bytes")
        if not self.name:
            raise Unusable("the path is empty")
        return open_path(self._file)


class BytesSource(_Encoded):
    def __init__(self, data: bytes | bytearray | memoryview) -> None:
        super().__init__(data, "image bytes")
        self._data = data

    def _pin(self) -> None:
        self.original = self._data = bytes(self._data)

    def _open(self) -> IO[bytes]:
        return io.BytesIO(bytes(self._data))


class RenderedSource(_Encoded):
    def __init__(self, file: Rendered) -> None:
        super().__init__(file, "file", file.name)
        self.prompt, self.negative, self.origin = file.prompt, file.negative, file.origin
        self.prompt_optional = file.prompt_optional
        self._data, self._made_from = file.data, file.made_from

    def locations(self) -> list[Path]:
        return list(self._made_from)

    def _open(self) -> IO[bytes]:
        return io.BytesIO(self._data)


class StreamSource(_Encoded):
    def __init__(self, file: object, original: object = None) -> None:
        name = file_name(getattr(file, "name", None))
        # A member of an archive has a name too, but no file of that name holds its bytes.
        on_disk = name != "<stdin>" and isinstance(getattr(file, "raw", file), io.FileIO)
        super().__init__(
            file if original is None else original,
            f"{type(file if original is None else original).__name__} object",
            name,
            Path(name) if name and on_disk else None,
        )
        self._file = file
        self._data: bytes | None = None

    def _pin(self) -> None:
        self._open()

    def _open(self) -> IO[bytes]:
        # Kept, because a pipe or an HTTP response can be read only once.
        with CALLER_LOCK:
            if self._data is None:
                self._data = contents(self._file)
        return io.BytesIO(self._data)


def file_name(name: object) -> str | None:
    return os.fsdecode(name) if name and isinstance(name, str | bytes | os.PathLike) else None


class VideoSource(Source):
    def __init__(self, video: Video, parts: list[Source]) -> None:
        super().__init__(video, "Video")
        self._fps = video.fps
        self._parts = parts
        self.prompt, self.origin = parts[0].prompt, parts[0].origin
        self.prompt_optional, self.negative = parts[0].prompt_optional, parts[0].negative

    def _pin(self) -> None:
        for part in self._parts:
            part.pin()

    def _count(self) -> int:
        check_video_frames(len(self._parts))
        count = 0
        for part in self._parts:
            with _in_frame(part, count):
                count += part._count()
            check_video_frames(count)
        return count

    def _frames(self) -> Iterator[Frame]:
        index = 0
        for part in self._parts:
            with _in_frame(part, index):
                for frame in part._frames():
                    # Frames cut from an animation remember durations that no longer hold.
                    timed = replace(frame, duration=None) if len(self._parts) > 1 else frame
                    yield replace(timed, time=index / float(self._fps)) if self._fps else timed
                    index += 1

    def _metadata(self) -> Metadata | None:
        with _in_frame(self._parts[0], 0):
            return self._parts[0]._metadata()

    def location(self) -> Path | None:
        return next(filter(None, (part.location() for part in self._parts)), None)

    def locations(self) -> list[Path]:
        return [path for part in self._parts for path in part.locations()]


@contextmanager
def _in_frame(part: Source, index: int) -> Iterator[None]:
    try:
        yield
    except Unusable as error:
        raise Unusable(f"frame {index + 1} ({part.label}): {error}") from None
