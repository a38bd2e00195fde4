"""Messages between a worker and its `venv_python` child: one line of JSON each, never a pickle."""

import base64
import json
from typing import IO, Any

import numpy as np

# Whatever a wrapper script or a start-up hook prints lacks this mark, and is passed over.
MARK = b"@comfyjudge "


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    stream.write(b"\n" + MARK + json.dumps(message, default=_pack).encode() + b"\n")
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any]:
    for line in stream:
        if line.startswith(MARK) and line.endswith(b"\n"):
            message: dict[str, Any] = json.loads(line[len(MARK) :], object_hook=_unpack)
            return message
    raise EOFError


def _pack(array: "np.ndarray[Any, Any]") -> dict[str, Any]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"ndarray": data, "dtype": array.dtype.str, "shape": array.shape}


def _unpack(value: dict[str, Any]) -> Any:
    if "ndarray" not in value:
        return value
    data = bytearray(base64.b64decode(value["ndarray"]))
    return np.frombuffer(data, value["dtype"]).reshape(value["shape"])
