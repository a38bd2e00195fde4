"""The thumbnail that travels with a record."""

import base64
import io
from collections.abc import Sequence

from PIL import Image

from .records import Preview

SIDE = 512


def preview(image: Image.Image, seen: Sequence[Sequence[float]] = ()) -> Preview:
    scale = min(1.0, SIDE / max(image.size))
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    file = io.BytesIO()
    image.resize(size, reducing_gap=2.0).save(file, "JPEG", quality=78)
    return {
        "uri": "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode(),
        "size": list(image.size),
        "seen": [list(box) for box in seen],
    }
