"""What a model folder says about its model, read without torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import JudgeError
from ..errors import explained

CONFIG_FILE = "open_clip_config.json"
DEFAULT_ARCHITECTURE = "ViT-L-14-quickgelu"
DEFAULT_MODEL = {
    "embed_dim": 768,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 224, "layers": 24, "width": 1024, "patch_size": 14},
    "text_cfg": {
        "context_length": 77,
        "vocab_size": 49408,
        "width": 768,
        "heads": 12,
        "layers": 12,
    },
}
DEFAULT_PREPROCESS = {
    "mean": [0.48145466, 0.4578275, 0.40821073],
    "std": [0.26862954, 0.26130258, 0.27577711],
    "interpolation": "bicubic",
    "resize_mode": "shortest",
}
# open_clip's order of preference. The file that is hashed must be the file that it would load.
CHECKPOINT_NAMES = (
    "open_clip_model.safetensors",
    "open_clip_pytorch_model.safetensors",
    "open_clip_pytorch_model.bin",
    "open_clip_pytorch_model.pth",
    "model.safetensors",
    "pytorch_model.bin",
    "pytorch_model.pth",
    "model.pth",
)
FOLDER_REMEDY = f"set clip_model to a folder with {CONFIG_FILE} and its weights"


@dataclass(frozen=True)
class Config:
    model: dict[str, Any]
    preprocess: dict[str, Any]
    width: int
    side: int


def read_config(folder: Path | None) -> Config:
    """The config in a folder of open_clip's `local-dir:` format, or that of the default model."""
    if folder is None:
        return _parse({"model_cfg": DEFAULT_MODEL})
    with explained(f"cannot use {folder / CONFIG_FILE}", FOLDER_REMEDY):
        return _parse(json.loads((folder / CONFIG_FILE).read_bytes()))


def _parse(document: dict[str, Any]) -> Config:
    model = document["model_cfg"]
    given = document.get("preprocess_cfg") or {}
    preprocess = {key: given.get(key) or value for key, value in DEFAULT_PREPROCESS.items()}
    size = model["vision_cfg"].get("image_size", 224)
    side, other_side = size if isinstance(size, list) else (size, size)
    if side != other_side or preprocess["resize_mode"] not in ("shortest", "squash"):
        raise ValueError("only square inputs with resize_mode shortest or squash are supported")
    text = model["text_cfg"]
    if any(text.get(key) for key in ("hf_model_name", "hf_tokenizer_name", "tokenizer_type")):
        raise ValueError("only models that use CLIP's own tokenizer are supported")
    return Config(model, preprocess, int(model["embed_dim"]), int(side))


def find_checkpoint(folder: Path) -> Path:
    candidates = [folder / name for name in CHECKPOINT_NAMES]
    candidates += sorted(folder.glob("*.safetensors"))
    candidates += sorted([*folder.glob("*.bin"), *folder.glob("*.pth")])
    for path in candidates:
        if path.is_file():
            return path
    raise JudgeError(f"no weights (.safetensors, .bin or .pth) in {folder}; {FOLDER_REMEDY}")
