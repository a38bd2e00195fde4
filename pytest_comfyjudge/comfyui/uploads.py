"""Putting files and pictures on the server, for the nodes that load them."""

import hashlib
import io
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from ..comfyui_graph.workflow import Workflow
from ..core.errors import WorkflowError
from ..inputs import arrays
from ..inputs.errors import Unusable, cause
from ..inputs.source import Rendered
from ..inputs.streams import contents, open_path
from .downloads import Outputs
from .loading import locate
from .transport import TRANSFER_SECONDS, Transport

MAX_UPLOAD_BYTES = 100 * 2**20
"""ComfyUI's own default."""
SUBFOLDER = "comfyjudge"


def upload_files(transport: Transport, workflow: Workflow, folder: Path | None) -> None:
    """Replace each value that is a file or a picture with the name that the server gave it."""
    for key, name, value in workflow.inputs():
        if getattr(value, "shape", None) == ():
            value = workflow.nodes[key]["inputs"][name] = value.item()  # A numpy or torch number.
        with suppress(TypeError):
            json.dumps(value)
            continue
        try:
            data, suffix = _file(value, folder)
            if len(data) > MAX_UPLOAD_BYTES:
                raise Unusable(f"it is past the limit of {MAX_UPLOAD_BYTES // 2**20} MB")
        except Unusable as trouble:
            what = os.fspath(value) if isinstance(value, os.PathLike) else type(value).__name__
            raise workflow.refusal(
                f"{what} cannot be uploaded for {name} of {workflow.label(key)}: {trouble}"
            ) from None
        workflow.nodes[key]["inputs"][name] = _upload(transport, data, suffix)


def _upload(transport: Transport, data: bytes, suffix: str) -> str:
    # Named by its content: workers cannot collide, and the server's cache still serves a rerun.
    name = hashlib.sha256(data).hexdigest()[:32] + re.sub(r"[^.\w]", "", suffix, flags=re.ASCII)
    route = "/upload/image"
    reply = transport.send(
        "POST",
        route,
        TRANSFER_SECONDS,
        files={"image": (name, data)},
        data={"subfolder": SUBFOLDER},
    )
    if reply.status == 413:
        raise WorkflowError(f"{transport.url} refused an upload of {len(data):,} bytes as too big")
    stored = transport.content(route, reply, needs=["name"])
    return "/".join(filter(None, (stored.get("subfolder"), stored["name"])))


def _file(value: Any, folder: Path | None) -> tuple[bytes, str]:
    """The bytes, and the suffix of their name."""
    if isinstance(value, Outputs):
        value = _only(value.images)
    if isinstance(value, Rendered):
        return value.data, Path(value.name).suffix
    if isinstance(value, os.PathLike):
        with open_path(locate(value, folder)) as file:
            return file.read(MAX_UPLOAD_BYTES + 1), Path(value).suffix
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value), ".png"  # LoadImage goes by the content.
    if callable(getattr(value, "read", None)):
        return contents(value), Path(str(getattr(value, "name", ""))).suffix or ".png"
    if arrays.is_array(value):
        value = _from_array(value)
    if not isinstance(value, Image.Image):
        raise Unusable("pass a number, text, a Path, bytes, a PIL image, an array or a tensor")
    return _png(value), ".png"


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    try:
        if getattr(image, "is_animated", False):
            raise Unusable("it is an animation; pass its Path, or a copy() of one frame")
        upright = ImageOps.exif_transpose(image)
        if upright.mode in ("CMYK", "YCbCr", "HSV"):
            upright = upright.convert("RGB")
        upright.save(file, "PNG", compress_level=1)
    except (OSError, ValueError) as error:
        raise Unusable(cause(error)) from None
    return file.getvalue()


def _from_array(array: Any) -> Image.Image:
    pictures, channels_first = arrays.pictures(array)
    picture = _only(pictures)
    if len(picture.shape) == 2 or picture.shape[0 if channels_first else -1] != 4:
        return arrays.array_frame(picture, channels_first).image
    # LoadImage makes its mask from the alpha, so that must not be flattened.
    colour, alpha = (
        (picture[:3], picture[3]) if channels_first else (picture[..., :3], picture[..., 3])
    )
    image = arrays.array_frame(colour, channels_first).image
    image.putalpha(arrays.array_frame(alpha, False).image.convert("L"))
    return image


def _only(items: Any) -> Any:
    if len(items) != 1:
        raise Unusable(f"it holds {len(items)} pictures; pick one")
    return items[0]
