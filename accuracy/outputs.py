"""Real outputs to change and compare, and the half of them that no limit was chosen on."""

import hashlib
import io
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

from .data import read_rated

TEMPLATES = Path(str(files("comfyui_workflow_templates_media_image"))) / "templates"
RATED_IMAGES = 60
_NOT_OUTPUTS = ("house_scribble", "pose_present", "shark_depthmap")
_TWIN = "image_to_video_wan_example"
"""Its first frame is flux_dev_example, so it could carry that picture across the split."""


@dataclass(frozen=True)
class Output:
    path: Path
    held_out: bool

    def open(self) -> Image.Image:
        return Image.open(self.path).convert("RGB")

    def random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(_hash(f"{self.path.name} {purpose}"))


def outputs(data: Path, held_out: bool) -> list[Output]:
    """ComfyUI's examples, the stills among its templates, and modern images from AGIQA-3K."""
    examples = [
        path
        for path in (data / "comfyui").iterdir()
        if path.suffix in (".png", ".webp") and path.stem not in (*_NOT_OUTPUTS, _TWIN)
    ]
    # A template's second picture is mostly the input of its first.
    stills = [path for path in TEMPLATES.glob("*-1.webp") if not Image.open(path).is_animated]
    rated = [row for row in read_rated(data / "rated" / "agiqa") if row.modern]
    rated.sort(key=lambda row: _hash(row.path.name))
    return sorted(
        [Output(p, held_out) for p in examples + stills if is_held_out(p.name) == held_out]
        + [Output(r.path, held_out) for r in rated if r.held_out == held_out][: RATED_IMAGES // 2],
        key=lambda output: _hash(output.path.name),
    )


def is_held_out(file_name: str) -> bool:
    return bool(_hash(file_name) % 2)


def jpeg(image: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


def grain(image: Image.Image, levels: float, random: np.random.Generator) -> Image.Image:
    noisy = np.asarray(image) + levels * random.standard_normal((image.height, image.width, 3), "f")
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4])
