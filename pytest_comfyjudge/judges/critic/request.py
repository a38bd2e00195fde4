"""What the critic is sent."""

import base64
import io
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from PIL import Image

from ...core.case import Case
from ...core.hashing import digest

RUBRIC_VERSION = 1
LONGEST_SIDE = 1568
"""Every current model takes this size. More pixels cost more tokens."""
IMAGE_BYTES = 3_700_000
"""Under 5 MB as base64, which is the lowest limit among the API's hosts."""
REQUEST_BYTES = 12_000_000
QUALITY = 92


@cache
def rubric() -> str:
    return files(__package__).joinpath(f"rubric-{RUBRIC_VERSION}.txt").read_text(encoding="utf-8")


def fingerprint(model: str) -> str:
    return digest(model, rubric(), LONGEST_SIDE, QUALITY)[:16]


def content(case: Case, expect: Sequence[str]) -> list[dict[str, Any]]:
    blocks = []
    budget = min(IMAGE_BYTES, REQUEST_BYTES // len(case.pictures))
    for picture in case.pictures:
        if case.frame_count > 1:
            blocks.append(_text(f"Frame {picture.index + 1} of {case.frame_count}:"))
        data = base64.b64encode(_jpeg(picture.pixels(), budget)).decode()
        source = {"type": "base64", "media_type": "image/jpeg", "data": data}
        blocks.append({"type": "image", "source": source})

    parts = [_fenced("prompt", case.prompt) if case.prompt else "There is no prompt."]
    if expect:
        numbered = "\n".join(f"{n}. {statement}" for n, statement in enumerate(expect, 1))
        parts.append(_fenced("statements", numbered))
    return [*blocks, _text("\n\n".join(parts))]


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text.encode(errors="replace").decode()}


def _fenced(kind: str, text: str) -> str:
    """The tag holds a hash of the text, so the text cannot contain the tag that would close it."""
    tag = f"{kind}-{digest(text)[:16]}"
    return f"<{tag}>\n{text}\n</{tag}>"


def _jpeg(image: Image.Image, budget: int) -> bytes:
    """Encoded from the pixels alone, so that no embedded workflow is uploaded."""
    scale = min(1.0, LONGEST_SIDE / max(image.size))
    while True:
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        file = io.BytesIO()
        resized = image.resize(size, Image.Resampling.LANCZOS)
        resized.save(file, "JPEG", quality=QUALITY, subsampling=0)
        if file.tell() <= budget:
            return file.getvalue()
        scale *= 0.8
