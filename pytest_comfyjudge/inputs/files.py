"""Opening an image file and stepping through its frames.

Pillow's format classes are used directly. `Image.open` would try formats that are not wanted
here, and it warns about sizes that are within our own limit.
"""

import io
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from PIL import Image, ImageFile
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from ..core.limits import MAX_PIXELS
from . import png, tiff
from .bounds import check_frames, check_size
from .exif import ORIENTATION
from .frame import Frame
from .messages import cause
from .pixels import to_frame
from .streams import Spliced, Strict, Truncated, Unusable

_SUPPORTED = "PNG, JPEG, WebP, AVIF, TIFF, GIF or BMP"


class _Unwarned(ImageFile.ImageFile):
    def _crop(self, im: Any, box: tuple[float, float, float, float]) -> Any:
        # Pillow repeats its size warning for each frame that it lays over another.
        return im.crop(tuple(map(round, box)))


class _Png(_Unwarned, PngImageFile):
    def load_read(self, read_bytes: int) -> bytes:
        # The pixel data can end early inside a file that is otherwise whole.
        if data := super().load_read(read_bytes):
            return data
        raise Truncated


class _Jpeg(JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Not needed, and it warns about damaged EXIF."""


class _Gif(_Unwarned, GifImageFile):
    def _seek(self, frame: int, update_image: bool = True) -> None:
        # A GIF is counted by walking it, which may as well stop at the limit.
        check_frames(frame)
        super()._seek(frame, update_image)


class _Tiff(TiffImageFile):
    def getexif(self) -> Image.Exif:
        """Only what turns the picture upright. Pillow warns about damage in the rest."""
        exif = Image.Exif()
        if ORIENTATION in self.tag_v2:
            exif[ORIENTATION] = self.tag_v2[ORIENTATION]
        return exif

    def load_prepare(self) -> None:
        # Pillow repeats its size warning when it has to allocate the picture itself.
        if self._im is None:
            self.im = Image.new(self.mode, self._tile_size, None).im
        super().load_prepare()


_FORMATS: dict[bytes, Callable[[IO[bytes]], ImageFile.ImageFile]] = {
    re.escape(png.SIGNATURE): _Png,
    rb"\xff\xd8\xff": _Jpeg,
    rb"RIFF....WEBP": WebPImageFile,
    rb"....ftyp(.{4})*?avi[fs]": AvifImageFile,
    rb"II[*+]\0|MM\0[*+]": _Tiff,
    rb"GIF8[79]a": _Gif,
    rb"BM.{12}[\x0c-\x7c]\0\0\0": BmpImageFile,
}
_LOOKALIKES = {
    rb"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
    rb"....ftyp(hei|hev|mif1|msf1)": f"HEIC; save it as {_SUPPORTED}",
    rb"....ftyp|\x1a\x45\xdf\xa3": "a video; save an animated WebP, or pass the frames",
    rb"\xff\x0a|....JXL ": f"JPEG XL; save it as {_SUPPORTED}",
    rb"v/1\x01": f"OpenEXR; save it as {_SUPPORTED}",
    rb"\s*<": "HTML or XML, perhaps a server's error page",
    rb"\s*[{\[]": "JSON, perhaps a workflow or a server's error",
}


@contextmanager
def decoding() -> Iterator[None]:
    """Turn the many ways in which Pillow reports a bad file into one."""
    try:
        yield
    except Image.DecompressionBombWarning:
        raise Unusable("the image is past Pillow's MAX_IMAGE_PIXELS; raise that limit") from None
    except Image.DecompressionBombError:
        raise Unusable(
            f"the image is too large: the limit is {MAX_PIXELS // 10**6} megapixels,"
            " or Pillow's MAX_IMAGE_PIXELS if that was lowered"
        ) from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        RuntimeError,
        EOFError,
        LookupError,
        TypeError,
        ArithmeticError,
        struct.error,
        Warning,
    ) as error:
        raise Unusable(f"the file is truncated or damaged ({cause(error)})") from None


def open_image(stream: IO[bytes]) -> ImageFile.ImageFile:
    """The image with its header read and its size checked. No pixel is decoded yet."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    head = stream.read(64)
    opener = _opener(head)
    if opener is WebPImageFile and int.from_bytes(head[4:8], "little") + 8 > size:
        raise Truncated
    if opener is _Tiff:
        tiff.check_directories(stream)
    ranges = png.picture_ranges(stream) if opener is _Png else [range(size)]
    if opener is _Png and ImageFile.LOAD_TRUNCATED_IMAGES:
        # With that switch on, Pillow also keeps quiet about pixel data that it cannot decode.
        _Png(_view(stream, ranges)).verify()
    image = opener(_view(stream, ranges))
    check_size(*image.size)
    return image


def frame_numbers(image: Image.Image) -> range:
    """The frames that a viewer would show."""
    # A camera's JPEG may carry previews and depth maps as further frames.
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    # An APNG may start with a still for viewers that cannot animate.
    numbers = range(1 if count > 1 and getattr(image, "default_image", False) else 0, count)
    check_frames(len(numbers))
    return numbers


def read_frames(stream: IO[bytes]) -> Iterator[Frame]:
    image = open_image(stream)
    numbers = frame_numbers(image)
    for number in numbers:
        image.seek(number)
        check_size(*image.size)
        image.load()
        # The next frame is drawn over this one, so only the last can give its memory away.
        yield to_frame(image, take=number == numbers[-1])


def _opener(head: bytes) -> Callable[[IO[bytes]], ImageFile.ImageFile]:
    if not head:
        raise Unusable("the file is empty")
    for pattern, opener in _FORMATS.items():
        if re.match(pattern, head, re.DOTALL):
            return opener
    for pattern, kind in _LOOKALIKES.items():
        if re.match(pattern, head, re.DOTALL):
            raise Unusable(f"not an image that can be read: it is {kind}")
    raise Unusable(f"not an image: expected {_SUPPORTED}")


def _view(stream: IO[bytes], ranges: list[range]) -> IO[bytes]:
    view: Any = Strict(Spliced(stream, ranges), 2**16)
    if isinstance(stream, io.BytesIO):
        # Spares a copy of the whole file for each page of a TIFF.
        view.getvalue = stream.getvalue
    return cast(IO[bytes], view)
