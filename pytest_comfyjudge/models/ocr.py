"""RapidOCR, with the models that its own wheel holds."""

import os
import threading
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..core.errors import JudgeError
from .failures import Once, explained

REMEDY = 'install the extra with `pip install "pytest-comfyjudge[text]"`'
SMALLEST_SIDE, LARGEST_SIDE = 736, 1536
"""The bounds on a picture's longer side as it is read."""
_LEAST_SIDE = 64


class TextLine(NamedTuple):
    text: str
    box: list[float]
    """Left, top, right and bottom, in shares of the picture."""
    confidence: float = 1.0


class Ocr:
    """It runs on the CPU of this process. Safe under threads; every method may raise JudgeError."""

    def __init__(self) -> None:
        self._engine = Once[Any]()
        self._alphabet = Once[list[str]]()
        self._reading = threading.Lock()

    @property
    def name(self) -> str:
        return f"RapidOCR {_distribution().version}"

    def is_installed(self) -> bool:
        """Whether the `text` extra is there."""
        return any(metadata.distributions(name="rapidocr"))

    def fetch(self) -> Path:
        return _weights("det").parent

    def state(self) -> tuple[bool, str]:
        try:
            self._engine.get(_load)
            return True, f"{self.name} at {self.fetch()}"
        except JudgeError as error:
            return False, str(error)

    def alphabet(self) -> list[str]:
        """All the characters that it can read."""
        self._engine.get(_load)
        return self._alphabet.get(_read_alphabet)

    def read(self, image: Image.Image) -> list[TextLine]:
        scale = min(max(SMALLEST_SIDE, max(image.size)), LARGEST_SIDE) / max(image.size)
        size = [max(1, round(side * scale)) for side in image.size]
        # The detector refuses a thin strip, or enlarges it without bound.
        page = Image.new("RGB", (max(size[0], _LEAST_SIDE), max(size[1], _LEAST_SIDE)))
        page.paste(image.resize(size))
        engine = self._engine.get(_load)
        with self._reading, explained("RapidOCR failed", REMEDY):
            found = engine(page)
        if not getattr(found, "txts", None):
            return []
        corners = (np.asarray(found.boxes, float) / size).clip(0, 1).round(3)
        boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)]).tolist()
        return [*map(TextLine, found.txts, boxes, map(float, found.scores))]


def _load() -> Any:
    # ONNX Runtime reports to Microsoft unless this is set before it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # Given paths, it downloads nothing.
    paths = {f"{part}.model_path": str(_weights(part.lower())) for part in ("Det", "Cls", "Rec")}
    with explained("cannot load RapidOCR", REMEDY):
        from rapidocr import RapidOCR

        quiet = {"Global.log_level": "critical", "Det.limit_side_len": _LEAST_SIDE}
        threads = {"EngineConfig.onnxruntime.intra_op_num_threads": _threads()}
        return RapidOCR(params=paths | quiet | threads)


def _read_alphabet() -> list[str]:
    with explained("cannot load RapidOCR", REMEDY):
        from onnxruntime import InferenceSession

        model = InferenceSession(str(_weights("rec")), providers=["CPUExecutionProvider"])
        return str(model.get_modelmeta().custom_metadata_map["character"]).splitlines()


def _threads() -> int:
    """Left alone, ONNX Runtime takes every core of the host in each of xdist's workers."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT") or 1))


def _distribution() -> metadata.Distribution:
    try:
        return metadata.distribution("rapidocr")
    except metadata.PackageNotFoundError:
        raise JudgeError(f"reading text needs RapidOCR; {REMEDY}") from None


def _weights(part: str) -> Path:
    for file in _distribution().files or ():
        if file.suffix == ".onnx" and f"_{part}_" in file.name:
            return Path(file.locate())
    raise JudgeError(f"this RapidOCR came without its {part} model; {REMEDY}")


OCR = Ocr()
