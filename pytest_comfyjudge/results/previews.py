"""The thumbnail that travels with a record, and the difference between two."""

import base64
import io
from collections.abc import Sequence
from typing import TypedDict

from PIL import Image, ImageChops, ImageFilter

SIDE = 512
_PREFIX = "data:image/jpeg;base64,"


class Preview(TypedDict):
    uri: str
    """A JPEG thumbnail as a `data:` URI."""
    size: list[int]
    """The width and height of the full image."""
    seen: list[list[float]]
    """The crops that a judge saw, each as left, top, right, bottom in shares of the image."""


def preview(image: Image.Image, seen: Sequence[Sequence[float]] = ()) -> Preview:
    """A thumbnail of at most `SIDE` pixels."""
    scale = min(1.0, SIDE / max(image.size))
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return {
        "uri": _uri(image.resize(size, reducing_gap=2.0)),
        "size": list(image.size),
        "seen": [list(box) for box in seen],
    }


def halved(uri: str) -> str:
    """The same thumbnail at half of `SIDE`."""
    image = _image(uri)
    image.thumbnail((SIDE // 2, SIDE // 2), reducing_gap=1.0)
    return _uri(image, quality=65)


def difference(reference: Preview, new: Preview) -> str:
    """The new picture in dark grey, lit up where it differs, as a `data:` URI."""
    before, after = _image(reference["uri"]), _image(new["uri"])
    # Blurred first, so that grain and the thumbnails' own compression stay dark.
    soft = [each.resize(after.size).filter(ImageFilter.GaussianBlur(2)) for each in (before, after)]
    red, green, blue = ImageChops.difference(*soft).split()
    change = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    backdrop = after.convert("L").point(lambda level: level // 3).convert("RGB")
    backdrop.paste("#ffd23f", mask=change.point(lambda level: 4 * (level - 8)))
    return _uri(backdrop)


def _uri(image: Image.Image, quality: int = 78) -> str:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return _PREFIX + base64.b64encode(file.getvalue()).decode()


def _image(uri: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(uri.removeprefix(_PREFIX))))
