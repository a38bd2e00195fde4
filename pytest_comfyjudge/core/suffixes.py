"""What the name of a picture or clip ends in. Kept apart, so that asking imports no Pillow."""

_IMAGES = ".png .apng .jpg .jpeg .jpe .jfif .webp .avif .tif .tiff .gif .bmp"
_VIDEOS = ".mp4 .m4v .mov .webm .mkv"
# Listed so that one in a folder is reported as unreadable instead of being passed over.
_UNREADABLE = (
    ".exr .hdr .heic .heif .hif .jxl .jp2 .j2k .tga .dds .qoi .ppm .pgm .pbm .pnm .pfm .dpx .psd"
    " .svg .dng .cr2 .cr3 .nef .arw .avi .mpg .mpeg .m2ts .wmv .flv .ogv .mxf"
)

SUFFIXES = frozenset(f"{_IMAGES} {_VIDEOS} {_UNREADABLE}".split())


def is_media_name(name: str) -> bool:
    return name.lower().endswith(tuple(SUFFIXES))
