"""Reading the caller's PIL image, with any edits, and without changing it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image, ImageFile

from .errors import Unusable, no_warnings
from .image_files import frame_numbers
from .limits import check_size
from .metadata import Metadata, image_metadata
from .pixels import Frame, to_frame
from .source import CALLER_LOCK, PathSource, Source, StreamSource, file_name

_REOPENED = ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "GIF", "BMP")
_BORROWED_PIXELS = 2**25


def pillow_source(image: Image.Image) -> Source:
    """Reads the image's file afresh where it can, so that the image is not loaded or moved."""
    if not isinstance(image, ImageFile.ImageFile) or image.format not in _REOPENED:
        return _InMemory(image)
    if not _is_loaded(image) and image.palette is not None and image.palette.rawmode is None:
        # A new palette is the one edit that Pillow makes without loading the pixels.
        with CALLER_LOCK, suppress(OSError, ValueError, AssertionError):
            image.load()
    untouched = not _is_loaded(image) and not getattr(image, "decoderconfig", ())
    if untouched and isinstance(image.fp, io.IOBase) and not image.fp.closed:
        return StreamSource(image.fp, image)
    name = file_name(image.filename)
    if (untouched or _may_be_animated(image)) and name and Path(name).is_file():
        file = PathSource(name, image)
        return _Reopened(image, file) if _is_loaded(image) else file
    return _InMemory(image)


class _InMemory(Source):
    """An image that may have been edited since it was opened. Its own decoder gives its frames."""

    def __init__(self, image: Image.Image) -> None:
        super().__init__(image, "PIL image", file_name(getattr(image, "filename", None)))
        self._image = self._pixels = image

    def _pin(self) -> None:
        if self._count() == 1:
            self.original = self._pixels = self._loaded().copy()

    def _count(self) -> int:
        check_size(*self._pixels.size)
        with _restoring(self._pixels):
            return len(frame_numbers(self._pixels))

    def _frames(self) -> Iterator[Frame]:
        if self._count() == 1:
            yield to_frame(self._loaded())
            return
        image, numbers = self._image, frame_numbers(self._image)
        # Several at a time, since going back to the caller's frame decodes from the start.
        step = 1 + _BORROWED_PIXELS // (image.width * image.height)
        for start in range(0, len(numbers), step):
            with _restoring(image) as edited:
                run = numbers[start : start + step]
                frames = [edited.get(number) or _at(image, number).copy() for number in run]
            yield from map(to_frame, frames)

    def _loaded(self) -> Image.Image:
        with CALLER_LOCK, no_warnings():
            try:
                self._pixels.load()
            except (AssertionError, ValueError):
                if getattr(self._pixels, "fp", None):
                    raise
                raise Unusable("the image has been closed") from None
        return self._pixels

    def _metadata(self) -> Metadata:
        with _restoring(image := self._image):
            if _may_be_animated(image) and image.format == "PNG":
                # ComfyUI puts its graph after the last frame.
                _at(image, frame_numbers(image)[-1]).load()
            return image_metadata(image, loaded=_is_loaded(image))

    def location(self) -> Path | None:
        return Path(self.name) if self.name else None


class _Reopened(_InMemory):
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


@contextmanager
def _restoring(image: Image.Image) -> Iterator[dict[int, Image.Image]]:
    """Restores the image's current frame and its edits on exit. Yields that frame by its number."""
    with CALLER_LOCK, no_warnings():
        position, info = image.tell(), image.info.copy()
        edited = {position: image.copy()} if _may_be_animated(image) and _is_loaded(image) else {}
        try:
            yield edited
        finally:
            if edited:
                _at(image, position).load()
                image.im = edited[position].im.copy()
            _at(image, position).info = info


def _at(image: Image.Image, number: int) -> Image.Image:
    if number < image.tell() and image.format == "PNG":
        # Pillow loses its place in an APNG when it goes back from any frame but the last.
        image.seek(frame_numbers(image)[-1])
    image.seek(number)
    return image


def _may_be_animated(image: Image.Image) -> bool:
    # Asked whether it is animated, a GIF seeks to find out, which wipes any edits.
    return bool(vars(image).get("is_animated", image.format == "GIF"))


def _is_loaded(image: Image.Image) -> bool:
    """Pillow's `im` raises before the first frame is decoded, and after the image is closed."""
    with suppress(AssertionError, ValueError):
        return image.im is not None and not getattr(image, "tile", None)
    return False
