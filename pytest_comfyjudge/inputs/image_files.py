"""Opening an image file and stepping through its frames.

Pillow's format classes are used directly. `Image.open` would try formats that are not wanted
here, and its limit on size is not ours.
"""

import io
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from PIL import ExifTags, Image, ImageFile
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from . import png
from .errors import Truncated, Unusable, cause, no_warnings
from .limits import MAX_PIXELS, check_frames, check_size
from .pixels import Frame, to_frame
from .streams import Spliced, Strict

_SUPPORTED = "PNG, JPEG, WebP, AVIF, TIFF, EXR, GIF or BMP"


class _Png(PngImageFile):
    def load_read(self, read_bytes: int) -> bytes:
        # The pixel data can end early inside a file that is otherwise whole.
        if data := super().load_read(read_bytes):
            return data
        raise Truncated


class _Gif(GifImageFile):
    def tell(self) -> int:
        # A GIF is counted by walking it, which may as well stop at the limit.
        check_frames(position := super().tell())
        return position


class _Tiff(TiffImageFile):
    def getexif(self) -> Image.Exif:
        """Only what turns the picture upright, so that other damaged tags do no harm."""
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = self.tag_v2.get(ExifTags.Base.Orientation, 1)
        return exif


_FORMATS: dict[bytes, Callable[[IO[bytes]], ImageFile.ImageFile]] = {
    re.escape(png.SIGNATURE): _Png,
    rb"\xff\xd8\xff": JpegImageFile,
    rb"RIFF....WEBP": WebPImageFile,
    rb"....ftyp(.{4})*?avi[fs]": AvifImageFile,
    rb"II[*+]\0|MM\0[*+]": _Tiff,
    rb"GIF8[79]a": _Gif,
    rb"BM.{12}[\x0c-\x7c]\0\0\0": BmpImageFile,
}
_UNSUPPORTED = {
    rb"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
    rb"....ftyp(hei|hev|mif1|msf1)": f"HEIC; save it as {_SUPPORTED}",
    rb"RIFF....AVI |FLV\x01|OggS|\x30\x26\xb2\x75|\0\0\x01\xba": (
        "a video in another container; save it as MP4, WebM, MOV or MKV"
    ),
    rb"\xff\x0a|....JXL ": f"JPEG XL; save it as {_SUPPORTED}",
    rb"\s*(<\?xml[^>]*>\s*)?<svg": f"SVG; save it as {_SUPPORTED}",
    rb"\s*<": "HTML or XML, perhaps a server's error page",
    rb"\s*[{\[]": "JSON, perhaps a workflow or a server's error",
}


@contextmanager
def decoding() -> Iterator[None]:
    """Turn the many ways in which Pillow reports a bad file into one."""
    try:
        yield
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
    ranges = png.picture_ranges(stream) if opener is _Png else [range(size)]
    if opener is AvifImageFile:
        ranges = _as_sequence(head, size)
    if opener is _Png and ImageFile.LOAD_TRUNCATED_IMAGES:
        # With that switch on, Pillow also keeps quiet about pixel data that it cannot decode.
        _Png(_view(stream, ranges)).verify()
    # Pillow answers a TIFF directory that is cut short with a warning, and carries on without it.
    with no_warnings(raising=opener is _Tiff):
        image = opener(_view(stream, ranges))
    check_size(*image.size)
    return image


def frame_numbers(image: Image.Image) -> range:
    """The frames that a viewer would show."""
    # A camera's JPEG may carry previews and depth maps as further frames.
    with no_warnings(raising=image.format == "TIFF"):
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    # An APNG may start with a still for viewers that cannot animate.
    numbers = range(1 if count > 1 and getattr(image, "default_image", False) else 0, count)
    check_frames(len(numbers))
    return numbers


def count_frames(stream: IO[bytes]) -> int:
    """The number of frames, without decoding them."""
    return len(frame_numbers(open_image(stream)))


def read_frames(stream: IO[bytes]) -> Iterator[Frame]:
    """Decodes one frame at a time."""
    image = open_image(stream)
    numbers = frame_numbers(image)
    for number in numbers:
        with no_warnings():
            image.seek(number)
            check_size(*image.size)
            image.load()
        # The next frame is drawn over this one, so only the last can be used without a copy.
        yield to_frame(image, take=number == numbers[-1])


def _opener(head: bytes) -> Callable[[IO[bytes]], ImageFile.ImageFile]:
    if not head:
        raise Unusable("the file is empty")
    for pattern, opener in _FORMATS.items():
        if re.match(pattern, head, re.DOTALL):
            return opener
    for pattern, kind in _UNSUPPORTED.items():
        if re.match(pattern, head, re.DOTALL):
            raise Unusable(f"not an image that can be read: it is {kind}")
    raise Unusable(f"not an image: expected {_SUPPORTED}")


def _as_sequence(head: bytes, size: int) -> list[range]:
    """The file with `avis` for its major brand, if that is among its brands.

    ComfyUI writes the still's brand on an animation, of which libavif then shows one frame.
    """
    brands = range(16, min(int.from_bytes(head[:4]), len(head)), 4)
    start = next((start for start in brands if head[start : start + 4] == b"avis"), 8)
    return [range(8), range(start, start + 4), range(12, size)]


def _view(stream: IO[bytes], ranges: list[range]) -> IO[bytes]:
    view: Any = Strict(Spliced(stream, ranges), 2**16)
    if isinstance(stream, io.BytesIO):
        # Spares a copy of the whole file for each page of a TIFF.
        view.getvalue = stream.getvalue
    return cast(IO[bytes], view)
