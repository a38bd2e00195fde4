"""The caller's PIL image: its pixels as edited, and its other frames from its file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image, ImageFile

from .bounds import check_size
from .files import frame_numbers
from .frame import Frame
from .metadata import Metadata, image_metadata
from .pixels import to_frame
from .quiet import no_warnings
from .source import CALLERS_OBJECTS, PathSource, Source, StreamSource, file_name
from .streams import Unusable

_REOPENED = ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "GIF", "BMP")
_BORROWED_PIXELS = 2**25


def pillow_source(image: Image.Image) -> Source:
    """Reads the image's file afresh where it can, so that the image is not loaded or moved."""
    if not isinstance(image, ImageFile.ImageFile) or image.format not in _REOPENED:
        return _Still(image)
    if _is_lazy(image) and image.palette is not None and image.palette.rawmode is None:
        # A new palette is the one edit that Pillow makes without loading the pixels.
        with CALLERS_OBJECTS, suppress(OSError, ValueError, AssertionError):
            image.load()
    if _is_lazy(image) and not getattr(image, "decoderconfig", ()):
        return _file_behind(image, image.fp) or _Still(image)
    # Asked whether it is animated, a GIF seeks to find out, which wipes any edits.
    if not vars(image).get("is_animated", image.format == "GIF"):
        return _Still(image)
    if file := _file_behind(image, None):
        return _Reopened(image, file) if _holds_its_frame(image) else file
    return _Borrowed(image)


def _file_behind(image: ImageFile.ImageFile, file: object) -> Source | None:
    if isinstance(file, io.IOBase) and not file.closed:
        return StreamSource(file, image)
    if (name := file_name(image.filename)) and Path(name).is_file():
        return PathSource(name, image)
    return None


class _Still(Source):
    """An image that lives in memory, where it may have been edited since it was opened."""

    def __init__(self, image: Image.Image) -> None:
        super().__init__(image, "PIL image", file_name(getattr(image, "filename", None)))
        self._image = image
        self._pixels = image

    def _pin(self) -> None:
        if self._count() == 1:
            self.original = self._pixels = self._loaded().copy()

    def _count(self) -> int:
        check_size(*self._pixels.size)
        with CALLERS_OBJECTS:
            return len(frame_numbers(self._pixels))

    def _frames(self) -> Iterator[Frame]:
        if self._count() > 1:
            yield from _Borrowed(self._image)._frames()
        else:
            yield to_frame(self._loaded())

    def _loaded(self) -> Image.Image:
        with CALLERS_OBJECTS, no_warnings():
            if _is_closed(self._pixels):
                raise Unusable("the image has been closed")
            self._pixels.load()
        return self._pixels

    def _metadata(self) -> Metadata:
        with CALLERS_OBJECTS:
            return image_metadata(self._image, loaded=_holds_its_frame(self._image))

    def location(self) -> Path | None:
        return Path(self.name) if self.name else None


class _Reopened(_Still):
    """An animation read from its file, except for the frame that the caller may have edited."""

    def __init__(self, image: Image.Image, file: Source) -> None:
        super().__init__(image)
        self._file = file
        self._position = image.tell() - bool(getattr(image, "default_image", False))

    def _pin(self) -> None:
        self._file.pin()
        self._pixels = self._loaded().copy()

    def _count(self) -> int:
        return self._file._count()

    def _frames(self) -> Iterator[Frame]:
        for position, frame in enumerate(self._file._frames()):
            yield to_frame(self._loaded()) if position == self._position else frame

    def _metadata(self) -> Metadata:
        return self._file._metadata() or super()._metadata()


class _Borrowed(_Still):
    """An animation with no file to read again. Its frames are decoded in the caller's object."""

    def __init__(self, image: Image.Image) -> None:
        super().__init__(image)
        self._current: Image.Image | None = None
        # A frame that cannot be decoded holds no edits, and is reported when it is read.
        with CALLERS_OBJECTS, suppress(OSError, EOFError, ValueError, RuntimeError):
            self._current = image.copy() if _holds_its_frame(image) else None

    def _count(self) -> int:
        with self._moved():
            return super()._count()

    def _frames(self) -> Iterator[Frame]:
        with self._moved() as image:
            numbers, position = frame_numbers(image), image.tell()
        # Several at a time, since going back to the caller's frame decodes from the start.
        step = 1 + _BORROWED_PIXELS // (image.width * image.height)
        for start in range(0, len(numbers), step):
            frames = []
            with self._moved():
                for number in numbers[start : start + step]:
                    _seek(image, number)
                    frames.append((number == position and self._current) or image.copy())
            yield from map(to_frame, frames)

    def _metadata(self) -> Metadata:
        with self._moved() as image:
            if image.format == "PNG":
                # ComfyUI puts its graph after the last frame.
                image.seek(frame_numbers(image)[-1])
                image.load()
            return image_metadata(image)

    @contextmanager
    def _moved(self) -> Iterator[Image.Image]:
        """The caller's image, put back afterwards on its frame and with its edits."""
        image = self._image
        with CALLERS_OBJECTS, no_warnings():
            position, info = image.tell(), image.info.copy()
            try:
                yield image
            finally:
                _seek(image, position)
                image.info = info
                if self._current is not None:
                    image.load()
                    image.im = self._current.im.copy()


def _seek(image: Image.Image, number: int) -> None:
    if number < image.tell() and image.format == "PNG":
        # Pillow loses its place in an APNG when it goes back from any frame but the last.
        image.seek(frame_numbers(image)[-1])
    image.seek(number)


def _is_lazy(image: Image.Image) -> bool:
    """Whether it has never been decoded."""
    try:
        return image.im is None
    except (AssertionError, ValueError) as error:
        return isinstance(error, AssertionError)


def _holds_its_frame(image: Image.Image) -> bool:
    return not (_is_lazy(image) or _is_closed(image) or getattr(image, "tile", None))


def _is_closed(image: Image.Image) -> bool:
    if _is_lazy(image):
        return getattr(image, "fp", None) is None and image.format not in ("WEBP", "AVIF")
    try:
        return image.im is None
    except ValueError:
        return True
