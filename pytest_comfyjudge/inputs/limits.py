"""The limits on inputs, and the suffixes of pictures and clips. This does not import Pillow.

Anything larger is refused before it is decoded.
"""

from .errors import Unusable

MAX_PIXELS = 150_000_000
MAX_FRAMES = 2_000
MAX_VIDEO_FRAMES = 10_000
MAX_PROMPT_CHARACTERS = 100_000


_IMAGES = ".png .apng .jpg .jpeg .jpe .jfif .webp .avif .tif .tiff .exr .gif .bmp"
_VIDEOS = ".mp4 .m4v .mov .webm .mkv"
# Listed so that one in a folder is reported as unreadable instead of being passed over.
_UNREADABLE = (
    ".hdr .heic .heif .hif .jxl .jp2 .j2k .tga .dds .qoi .ppm .pgm .pbm .pnm .pfm .dpx .psd"
    " .svg .dng .cr2 .cr3 .nef .arw .avi .mpg .mpeg .m2ts .wmv .flv .ogv .mxf"
)

SUFFIXES = frozenset(f"{_IMAGES} {_VIDEOS} {_UNREADABLE}".split())


def is_media_name(name: str) -> bool:
    return name.lower().endswith(tuple(SUFFIXES))


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unusable(
            f"{width}x{height} is too large: the limit is {MAX_PIXELS // 10**6} megapixels"
        )
    if not width or not height:
        raise Unusable(f"the image is empty: it has {width}x{height} pixels")


def check_frames(count: int) -> None:
    if count > MAX_FRAMES:
        raise Unusable(f"the animation is too long: the limit is {MAX_FRAMES:,} frames")


def check_video_frames(count: int) -> None:
    if count > MAX_VIDEO_FRAMES:
        raise Unusable(f"the video is too long: the limit is {MAX_VIDEO_FRAMES:,} frames")
