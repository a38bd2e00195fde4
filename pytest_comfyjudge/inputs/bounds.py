"""Refusing what is past the limits."""

from ..core.limits import MAX_FRAMES, MAX_PIXELS, MAX_VIDEO_FRAMES
from .streams import Unusable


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
