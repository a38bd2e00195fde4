"""Exact facts about a file: its size, its number of frames and of colours, and its transparency."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.opinion import Advice, Opinion
from ..core.sample import Sample
from ..core.text import count
from ..judges.contract import Batch, Check
from ..settings.kinds import SWITCH, Kind, integer
from ..settings.option import Option
from ..settings.table import CHECKS

if TYPE_CHECKING:
    from PIL import Image

_SIZE = re.compile(r"[(\[]?\s*([1-9]\d{0,5})\s*[x\u00d7,*\s]\s*([1-9]\d{0,5})\s*[)\]]?", re.I)


def _parse_size(value: object, _: Path | None) -> tuple[int, int]:
    text = value if isinstance(value, str) else ""
    if isinstance(value, list | tuple):
        text = "x".join(map(str, value))
    if not (match := _SIZE.fullmatch(text.strip())):
        raise ValueError("a width and a height in pixels, such as 1024x768")
    return int(match[1]), int(match[2])


def _bad(problem: str, reason: str, suggestion: str, **details: Any) -> Opinion:
    """These facts come from how a workflow is wired, so another seed would fail in the same way."""
    return Opinion.bad(Advice(problem, reason, suggestion, seed_can_help=False), **details)


def _frames(sample: Sample) -> "Iterable[tuple[str, Image.Image]]":
    """Every frame with the words that name it, decoded one at a time."""
    if sample.case.frame_count == 1:
        return [("it", sample.image)]
    return ((f"frame {n}", frame) for n, frame in enumerate(sample.case.all_frames(), 1))


def _sizes(sample: Sample) -> Iterable[tuple[str, tuple[int, int]]]:
    """The same with each frame's size. That of a still is known without its pixels."""
    if sample.case.frame_count == 1:
        return [("it", sample.picture.size)]
    return ((name, frame.size) for name, frame in _frames(sample))


class Size(Check):
    """The image has exactly this width and height."""

    name = "size"
    whole_clip = True
    size = Option[tuple[int, int] | None](
        None, Kind(_parse_size, "WxH"), CHECKS, "the exact width and height, such as 1024x768"
    )

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        wanted = batch.settings[self.size] or ()
        name, found = next((each for each in _sizes(sample) if each[1] != wanted), ("it", wanted))
        if found == wanted:
            return Opinion("good", details={"found": found, "wanted": wanted})
        whose = "its size" if name in ("it", "frame 1") else f"the size of {name}"
        reason = "{} is {}x{}, and must be {}x{}".format(whose, *found, *wanted)
        suggestion = "check the latent's width and height, and each resize or crop"
        if found[::-1] == wanted:
            suggestion = "swap the width and the height; size takes the width first"
        return _bad("wrong_size", reason, suggestion, found=found, wanted=wanted)


class FrameCount(Check):
    """The clip has exactly this many frames. A still has one."""

    name = "frame_count"
    whole_clip = True
    frame_count = Option[int | None](None, integer(1), CHECKS, "the exact number of frames")

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        found, wanted = sample.case.frame_count, batch.settings[self.frame_count]
        if found == wanted:
            return Opinion("good", details={"found": found, "wanted": wanted})
        reason = f"it has {count(found, 'frame')}, and must have {wanted:,}"
        suggestion = (
            "check the latent's length, which video models round to a multiple of 4 or 8 plus 1; "
            "GIF and WebP encoders also merge repeated frames"
        )
        if found == 1:
            suggestion = "save the frames as one clip, or wrap a batch of them in Video(...)"
        return _bad("wrong_length", reason, suggestion, found=found, wanted=wanted)


class MaxColors(Check):
    """The visible pixels of all frames together have at most this many RGB colours."""

    name = "max_colors"
    whole_clip = True
    max_colors = Option[int | None](None, integer(1), CHECKS, "the most distinct colours")

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        import numpy as np

        seen = np.zeros(1 << 24, bool)
        for _, frame in _frames(sample):
            pixels = np.asarray(frame.convert("RGBA")).view("<u4")  # Alpha is the highest byte.
            seen[pixels[pixels >> 24 > 0] & 0xFFFFFF] = True
        found, limit = int(np.count_nonzero(seen)), batch.settings[self.max_colors] or 0
        if found <= limit:
            return Opinion("good", details={"found": found, "limit": limit})
        reason = f"it has {found:,} colours, and may have at most {limit:,}"
        suggestion = (
            "reduce the palette last, as with ImageQuantize; after that, resize only by nearest "
            "neighbour and save without loss"
        )
        return _bad("too_many_colors", reason, suggestion, found=found, limit=limit)


class Alpha(Check):
    """Every frame has real transparency, or no frame has any."""

    name = "alpha"
    whole_clip = True
    alpha = Option[bool | None](
        None, SWITCH, CHECKS, "true: it must have real transparency; false: it must have none"
    )
    NEARLY_OPAQUE = 230
    """A decoded alpha channel strays a little below 255, which nobody can see through."""
    LEAST_SHARE = 0.005
    """Of the pixels. Rounded corners have more, and stray pixels have less."""

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        wanted = batch.settings[self.alpha]
        for name, frame in _frames(sample):
            levels, area = (
                frame.convert("RGBA").getchannel("A").histogram(),
                frame.width * frame.height,
            )
            clear = sum(levels[: self.NEARLY_OPAQUE if wanted else 255])
            details = {"transparent_share": clear / area, "wanted": wanted}
            if clear and not wanted:
                reason = (
                    f"{name} has transparency in {clear:,} of {area:,} pixels, and may have none"
                )
                suggestion = (
                    "composite it on a background, or drop its alpha with SplitImageWithAlpha"
                )
                return _bad("has_alpha", reason, suggestion, **details)
            if wanted and clear < self.LEAST_SHARE * area:
                found = f"only {clear:,} of its {area:,} pixels" if clear else "none of its pixels"
                reason = (
                    f"{name} is opaque: {found} can be seen through, "
                    f"and at least {self.LEAST_SHARE:.1%} must be"
                )
                suggestion = (
                    "remove the background, join its mask as with JoinImageWithAlpha, "
                    "and save as PNG or WebP"
                )
                return _bad("no_alpha", reason, suggestion, **details)
        return Opinion("good", details=details)
