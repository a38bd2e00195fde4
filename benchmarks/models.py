"""The models and images that the benchmarks run on. Made once, in the work folder."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from pytest_comfyjudge.models.clip import downloads
from pytest_comfyjudge.models.clip.config import CONFIG_FILE, DEFAULT_MODEL
from tests.support import tiny_clip

PROMPT = "a majestic lion standing on rocks at sunset"


@dataclass(frozen=True)
class Model:
    folder: Path
    head: Path
    description: str


def full_size(work: Path, head: Path | None) -> Model:
    """The real weights if they are already downloaded, else random ones of the same shape."""
    real = downloads.cached_clip()
    folder = work / ("real" if real else "random")
    weights = folder / downloads.CLIP_FILE
    if not (folder / CONFIG_FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        weights.unlink(missing_ok=True)
        if real:
            weights.symlink_to(real.resolve())
        else:
            _write_random_weights(weights)
        (folder / CONFIG_FILE).write_text(json.dumps({"model_cfg": DEFAULT_MODEL}))
    head = head or downloads.cached_head()
    clip_kind = "the real ViT-L/14 weights" if real else "seeded random weights of ViT-L/14's shape"
    head_kind = f"the head {head.name}" if head else "a seeded random head"
    head = head or tiny_clip.write_head(work / "head.pth")
    return Model(folder, head, f"{clip_kind}; {head_kind}")


def small(work: Path) -> Model:
    folder = work / "small"
    if not (folder / CONFIG_FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        tiny_clip.train(folder)
    return Model(folder, tiny_clip.write_head(work / "head.pth"), "the test suite's small model")


def _write_random_weights(path: Path) -> None:
    import open_clip
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    save_file(open_clip.CLIP(**DEFAULT_MODEL).state_dict(), path)


def images(work: Path, count: int, side: int = 1024) -> Path:
    """A folder of distinct PNGs with detail at every scale, as slow to decode as real renders."""
    folder = work / f"images-{count}x{side}"
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        path = folder / f"{seed:04}.png"
        if not path.exists():
            _picture(seed, side).save(path, compress_level=1)
    return folder


def _picture(seed: int, side: int) -> Image.Image:
    rng = np.random.default_rng(seed)
    pixels = np.zeros((side, side, 3), np.float32)
    for cells, strength in ((3, 0.5), (12, 0.3), (48, 0.14), (side // 2, 0.06)):
        layer = Image.fromarray(rng.integers(0, 256, (cells, cells, 3), np.uint8))
        pixels += strength * np.asarray(layer.resize((side, side), Image.Resampling.BILINEAR))
    return Image.fromarray(pixels.astype(np.uint8))
