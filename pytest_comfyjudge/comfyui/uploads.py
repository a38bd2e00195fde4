"""Putting files and pictures on the server, for the nodes that load them."""

import hashlib
import io
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from ..comfyui_graph.texts import Input
from ..comfyui_graph.workflow import Workflow
from ..core.errors import InputError, WorkflowError
from ..inputs import arrays
from ..inputs.errors import Unusable
from ..inputs.source import Rendered
from ..inputs.splitting import split
from ..inputs.streams import contents, open_path
from .downloads import Outputs
from .loading import locate
from .transport import TRANSFER_SECONDS, Transport

MAX_UPLOAD_BYTES = 100 * 2**20
"""ComfyUI's own default."""
SUBFOLDER = "comfyjudge"


def files_to_upload(workflow: Workflow, folder: Path | None) -> dict[Input, tuple[bytes, str]]:
    """The bytes and the suffix of each input that is a file or a picture. Nothing is sent yet."""
    files = {}
    for key, name, value in workflow.inputs():
        if getattr(value, "shape", None) == ():
            value = workflow.nodes[key]["inputs"][name] = value.item()  # A numpy or torch number.
        with suppress(TypeError):
            json.dumps(value)
            continue
        try:
            value = locate(value, folder) if isinstance(value, os.PathLike) else value
            data, suffix = _file(value)
            workflow.files += tuple(p.absolute() for s in split(value) for p in s.locations())
            if len(data) > MAX_UPLOAD_BYTES:
                raise Unusable(f"it is past the limit of {MAX_UPLOAD_BYTES // 2**20} MB")
        except (Unusable, InputError) as error:
            what = os.fspath(value) if isinstance(value, os.PathLike) else type(value).__name__
            raise workflow.refusal(
                f"{what} cannot be uploaded for {name} of {workflow.label(key)}: {error}"
            ) from None
        files[key, name] = data, suffix
    return files


def upload(transport: Transport, data: bytes, suffix: str) -> str:
    """Returns the name that the server gave the file."""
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


def _file(value: Any) -> tuple[bytes, str]:
    """The bytes, and the suffix of their name."""
    if isinstance(value, Outputs):
        value = _only(value.images)
    if isinstance(value, Rendered):
        return value.data, Path(value.name).suffix
    if isinstance(value, os.PathLike):
        with open_path(Path(value)) as file:
            return file.read(MAX_UPLOAD_BYTES + 1), Path(value).suffix
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value), ".png"  # LoadImage goes by the content.
    if callable(getattr(value, "read", None)):
        return contents(value), Path(str(getattr(value, "name", ""))).suffix or ".png"
    if not (arrays.is_array(value) or isinstance(value, Image.Image)):
        raise Unusable("pass a number, text, a Path, bytes, a PIL image, an array or a tensor")
    source, file = _only(split(value)), io.BytesIO()
    if source.frame_count() > 1:
        raise Unusable("it is an animation; pass its Path, or a copy() of one frame")
    [frame] = source.frames()
    # LoadImage makes its mask from the alpha, so that must not be flattened.
    (frame.rgba or frame.image).save(file, "PNG", compress_level=1)
    return file.getvalue(), ".png"


def _only(items: Any) -> Any:
    if len(items) != 1:
        raise Unusable(f"it holds {len(items)} pictures; pick one")
    return items[0]
