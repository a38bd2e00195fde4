"""The caller's PIL image: its pixels as edited, and its other frames from its file."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageFile

from .bounds import check_size
from .files import frame_numbers
from .frame import Frame
from .metadata import Metadata, image_metadata
from .pixels import to_frame
from .source import CALLERS_OBJECTS, PathSource, Source, StreamSource, file_name
from .streams import Unusable

_REOPENED = ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "GIF", "BMP")


def pillow_source(image: Image.Image) -> Source:
    """Reads the image's file afresh where it can, so that the image is not loaded or moved."""
    if not isinstance(image, ImageFile.ImageFile) or image.format not in _REOPENED:
        return _Still(image)
    if image._im is None and image.palette is not None and image.palette.rawmode is None:
        # A new palette is the one edit that Pillow makes without loading the pixels.
        with CALLERS_OBJECTS, suppress(OSError, ValueError, AssertionError):
            image.load()
    if image._im is None and not getattr(image, "decoderconfig", ()):
        return _file_behind(image, image.fp) or _Still(image)
    # Asked whether it is animated, a GIF seeks to find out, which wipes any edits.
    if not vars(image).get("is_animated", image.format == "GIF"):
        return _Still(image)
    # Once loaded, a WebP or AVIF has raw pixels in `fp`, and no `_fp`.
    if file := _file_behind(image, vars(image).get("_fp")):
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
        with CALLERS_OBJECTS:
            if _is_closed(self._pixels):
                raise Unusable("the image has been closed")
            self._pixels.load()
        return self._pixels

    def _metadata(self) -> Metadata:
        return image_metadata(self._image)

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

    def _frames(self) -> Iterator[Frame]:
        image = self._image
        with CALLERS_OBJECTS:
            numbers = frame_numbers(image)
        try:
            for number in numbers:
                yield to_frame(self._borrow(number), take=True)
        finally:
            if self._current is not None:
                with CALLERS_OBJECTS:
                    image.load()
                    image.im = self._current.im.copy()

    def _borrow(self, number: int) -> Image.Image:
        image = self._image
        with CALLERS_OBJECTS:
            position, info = image.tell(), image.info.copy()
            if number == position and self._current is not None:
                return self._current.copy()
            try:
                image.seek(number)
                return image.copy()
            finally:
                image.seek(position)
                image.info = info


def _holds_its_frame(image: Image.Image) -> bool:
    return image._im is not None and not _is_closed(image) and not getattr(image, "tile", None)


def _is_closed(image: Image.Image) -> bool:
    if image._im is None:
        return getattr(image, "fp", None) is None and image.format not in ("WEBP", "AVIF")
    # Closing replaces the pixels with an object that raises when it is used.
    return type(image._im).__name__ == "DeferredError"
