"""Private, seekable views of a file's bytes."""

import io
import stat
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from .errors import Truncated, Unusable, cause

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


def open_path(path: Path) -> IO[bytes]:
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise Unusable("this is a folder, not an image file")
        if not stat.S_ISREG(mode):
            raise Unusable("this is not a regular file")
        return path.open("rb")
    except FileNotFoundError:
        raise Unusable("no such file") from None
    except (OSError, ValueError) as error:
        raise Unusable(f"the file cannot be opened ({cause(error)})") from None


def contents(file: Any) -> bytes:
    """Everything in a caller's file object, leaving its position alone where it can seek."""
    try:
        try:
            position = file.tell()
            file.seek(0)
        except (AttributeError, OSError):
            data = file.read()
        else:
            try:
                data = file.read()
            finally:
                file.seek(position)
    except UnicodeDecodeError:
        data = ""
    except (OSError, ValueError) as error:
        raise Unusable(f"the file object cannot be read ({cause(error)})") from None
    if not isinstance(data, bytes | bytearray | memoryview):
        raise Unusable('the file is open as text; open it with "rb"')
    return bytes(data)


class Spliced(io.RawIOBase):
    """Some ranges of another stream, read as one."""

    def __init__(self, stream: IO[bytes], ranges: Sequence[range]) -> None:
        self._stream = stream
        self._ranges = ranges
        self._starts = [0, *accumulate(map(len, ranges))]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        # With a descriptor, libtiff reads one page instead of being handed the whole file.
        return self._stream.fileno() if len(self._ranges) == 1 else super().fileno()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._starts[-1])[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index >= len(self._ranges):
            return 0
        view = memoryview(buffer)
        wanted = self._ranges[index][self._position - self._starts[index] :][: len(view)]
        self._stream.seek(wanted.start)
        data = self._stream.read(len(wanted))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)


class Strict(io.BufferedReader):
    """Raises when a decoder asks for more than there is.

    Pillow would paint the rest black if any library had set its LOAD_TRUNCATED_IMAGES.
    """

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if not data and size is not None and size > 0:
            raise Truncated
        return data
