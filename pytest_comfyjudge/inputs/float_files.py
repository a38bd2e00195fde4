"""Reading OpenEXR and floating-point TIFF through OpenImageIO, which is imported only for them."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL import TiffImagePlugin as tiff

from .errors import Truncated, Unusable, no_warnings, shorten
from .limits import MAX_PIXELS, check_frames, check_size
from .metadata import KEYS, Metadata
from .pixels import Frame, to_frame, to_levels

_IEEE_FLOAT = 3
_REC_709 = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, 0.3127, 0.3290)


def format_of(stream: IO[bytes]) -> str | None:
    """The format, "exr" or "tiff", or None for any other file and for a TIFF of integers."""
    stream.seek(0)
    head = stream.read(4)
    if head not in tiff.PREFIXES:
        return "exr" if head == b"v/1\x01" else None
    return "tiff" if _IEEE_FLOAT in next(_sample_formats(stream), ()) else None


def count_frames(stream: IO[bytes]) -> int:
    """The number of pages, read from the headers."""
    with _opened(stream) as file:
        return sum(1 for _ in _pages(file, stream))


def read_frames(stream: IO[bytes]) -> Iterator[Frame]:
    """Each page in 8-bit sRGB. Highlights above 1 are clipped, as a viewer clips them."""
    with _opened(stream) as file:
        for spec in _pages(file, stream):
            values = _values(file, spec)
            if file.format_name() == "openexr":
                values[..., :3] = _to_srgb(values[..., :3], spec.getattribute("chromaticities"))
            # A TIFF that is mostly out of range has another scale, which `to_levels` will name.
            if file.format_name() == "openexr" or np.mean((values < 0) | (values > 1)) < 0.25:
                np.clip(values, 0, 1, out=values, where=np.isfinite(values))
            levels, nonfinite = to_levels(values)
            image = Image.fromarray(levels)
            exif = image.getexif()
            exif[ExifTags.Base.Orientation] = spec.get_int_attribute("Orientation", 1)
            profile = spec.getattribute("ICCProfile")
            image.info = {"exif": exif.tobytes(), "icc_profile": np.array(profile).tobytes()}
            yield to_frame(image, take=True, nonfinite=nonfinite)


def file_metadata(stream: IO[bytes]) -> Metadata:
    """The header's texts. ComfyUI stores its graph there under the same keys as in a PNG."""
    with _opened(stream) as file:
        spec = file.spec()
        texts = {key: text for key in KEYS if (text := spec.get_string_attribute(key))}
        return Metadata(texts, str(format_of(stream)).upper(), (spec.width, spec.height), False)


@contextmanager
def _opened(stream: IO[bytes]) -> Iterator[Any]:
    import OpenImageIO

    options = OpenImageIO.ImageSpec()
    options.attribute("oiio:UnassociatedAlpha", 1)
    # The library's Python API reads only from a path.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"image.{format_of(stream)}")
        stream.seek(0)
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        if not (file := OpenImageIO.ImageInput.open(str(path), options)):
            raise OSError(OpenImageIO.geterror().replace(str(path), path.name))
        with closing(file):
            yield file


def _sample_formats(stream: IO[bytes]) -> Iterator[tuple[int, ...]]:
    """One for each page of a TIFF. OpenImageIO does not always notice that one is cut short."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    head = stream.read(16)
    tags = tiff.ImageFileDirectory_v2(head if b"+" in head[2:4] else head[:8])
    while tags.next:
        stream.seek(tags.next)
        with no_warnings(raising=True):
            tags.load(stream)
        formats = tags.get(tiff.SAMPLEFORMAT, ())
        starts = tags.get(tiff.STRIPOFFSETS) or tags.get(tiff.TILEOFFSETS, ())
        lengths = tags.get(tiff.STRIPBYTECOUNTS) or tags.get(tiff.TILEBYTECOUNTS, ())
        if _IEEE_FLOAT in formats and any(
            sum(each) > size for each in zip(starts, lengths, strict=False)
        ):
            raise Truncated
        yield formats


def _pages(file: Any, stream: IO[bytes]) -> Iterator[Any]:
    """Moves to each page of a TIFF. The further parts of an EXR are layers, and are left out."""
    for page, _ in enumerate(_sample_formats(stream) if file.format_name() == "tiff" else [()]):
        check_frames(page + 1)
        if not file.seek_subimage(page, 0):
            raise OSError(file.geterror())
        spec = file.spec()
        check_size(spec.width, spec.height)
        if spec.image_pixels() * spec.nchannels > 4 * MAX_PIXELS:
            raise Unusable(f"{spec.nchannels} channels are too many at this size; save only RGBA")
        yield spec


def _values(file: Any, spec: Any) -> NDArray[np.float32]:
    """The current page as RGB or RGBA, with straight alpha."""
    names = [name.rpartition(".")[2].upper() for name in spec.channelnames]
    if {*"RGB"} <= {*names}:
        channels = [names.index(name) for name in "RGB"]
    elif len(names) - ("A" in names) == 1:
        channels = [0] * 3
    else:
        raise Unusable(f"it has no RGB or grey picture, only {shorten(', '.join(names))}")
    channels += [names.index("A")] if "A" in names else []
    if (stored := file.read_image("float")) is None:
        file.geterror()  # The library prints an error that nobody has collected.
        raise Unusable("the file is truncated or damaged: its pixels cannot be read")
    values: NDArray[np.float32] = stored[..., channels]
    if "A" in names and not spec.get_int_attribute("oiio:UnassociatedAlpha"):
        colour, alpha = values[..., :3], values[..., 3:]
        # EXR prescribes premultiplied colour, but ComfyUI writes it straight.
        if not ((colour > alpha + 0.01) & (alpha < 1)).any():
            np.divide(colour, alpha, out=colour, where=(alpha > 0) & (alpha < 1))
    return values


def _to_srgb(linear: NDArray[Any], chromaticities: tuple[float, ...] | None) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        if chromaticities and not np.allclose(chromaticities, _REC_709, atol=1e-3):
            linear = linear @ np.linalg.solve(_to_xyz(_REC_709), _to_xyz(chromaticities)).T
        curved = 1.055 * linear ** (1 / 2.4) - 0.055
        return np.asarray(np.where(linear <= 0.0031308, 12.92 * linear, curved))


def _to_xyz(chromaticities: tuple[float, ...]) -> NDArray[Any]:
    """The matrix from RGB to XYZ, given the x and y of red, green, blue and white."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    primaries, white = np.split(np.array([x, y, 1 - x - y]), [3], axis=1)
    return np.asarray(primaries * np.linalg.solve(primaries, white / y[3]).T)
