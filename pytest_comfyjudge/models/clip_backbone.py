"""The CLIP model that `aesthetic` and `clip` share: its folder, and the crops that it sees."""

import functools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.errors import JudgeError
from . import hub
from .failures import Once, explained
from .handle import Handle
from .hub import Repo

if TYPE_CHECKING:
    from .clip_backbone_engine import ClipBackboneEngine  # noqa: F401

Box = tuple[float, float, float, float]

WEIGHTS = "open_clip_model.safetensors"
REPO = Repo(
    "timm/vit_large_patch14_clip_224.openai",
    "18d0535469bb561bf468d76c1d73aa35156c922b",
    (WEIGHTS,),
    "9ce2e8a8ebfff3793d7d375ad6d3c35cb9aebf3de7ace0fc7308accab7cd207e",
)
# Raise this when the same input would get another embedding: it invalidates cached scores.
PREPROCESSING_VERSION = 1
REMEMBERED_TEXTS = 1024
# A strip too long for this many squares is cut into this many equal pieces, which are squeezed.
MAX_CROPS = 16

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
class ClipConfig:
    model: dict[str, Any]
    preprocess: dict[str, Any]
    width: int
    side: int


class Vectors(NamedTuple):
    vectors: NDArray[np.float32]
    exact: bool


class ClipBackbone(Handle["ClipBackboneEngine"]):
    engine_class = "clip_backbone_engine:ClipBackboneEngine"
    remedy = "replace or delete that file, or set clip_model to another folder"

    def __init__(self, folder: Path | None, device: str, venv_python: Path | None) -> None:
        super().__init__(folder, device, venv_python)
        self.name = folder.name if folder else f"{DEFAULT_ARCHITECTURE}/openai"
        self._folder = folder
        self._config_once = Once[ClipConfig]()
        self._remembered = functools.lru_cache(REMEMBERED_TEXTS)(self._embed_text)

    @property
    def quick_gelu(self) -> bool:
        return bool(self._config.model.get("quick_gelu"))

    @property
    def width(self) -> int:
        return self._config.width

    def prepare(self, image: Image.Image, crop: str) -> NDArray[np.uint8]:
        """An RGB image as the model's input, [crops, side, side, 3]."""
        side, preprocess = self._config.side, self._config.preprocess
        bilinear = preprocess["interpolation"] == "bilinear"
        resample = Image.Resampling.BILINEAR if bilinear else Image.Resampling.BICUBIC
        if preprocess["resize_mode"] == "squash":
            image = image.resize((side, side), resample)
        return cut(image, crop, side, resample)

    def embed_images(self, crops: NDArray[np.uint8], *, exact: bool) -> Vectors:
        """Unit-length vectors of prepared crops: in fp32 if `exact`, else in the fastest type."""
        if not len(crops):
            return Vectors(np.empty((0, self.width), np.float32), True)
        with self.loaded() as engine:
            return Vectors(*engine.embed_images(crops, exact))

    def embed_each(
        self, pictures: list[NDArray[np.uint8]], exact: bool
    ) -> tuple[list[NDArray[np.float32]], bool]:
        """`embed_images` on the crops of several pictures, with the vectors of each kept apart."""
        vectors, exact = self.embed_images(np.concatenate(pictures), exact=exact)
        return np.split(vectors, np.cumsum([len(crops) for crops in pictures])[:-1]), exact

    def embed_text(self, text: str) -> NDArray[np.float32]:
        """The unit-length fp32 vector of a text of any length."""
        return np.array(self._remembered(text))

    def _embed_text(self, text: str) -> NDArray[np.float32]:
        with self.loaded() as engine:
            return engine.embed_text(text)

    @property
    def _config(self) -> ClipConfig:
        return self._config_once.get(lambda: read_config(self._folder))

    def _needs_download(self) -> bool:
        return not (self._folder or REPO.cached())

    def _find(self) -> Path:
        if self._folder:
            read_config(self._folder)  # A folder that is no model at all gets the clearer message.
            return find_checkpoint(self._folder)
        with explained(
            f"cannot download the CLIP weights {REPO.name}",
            "run `comfyjudge fetch` where the model hub can be reached, "
            "or set clip_model to a folder",
        ):
            return REPO.fetch() / WEIGHTS

    def _facts(self) -> Any:
        weights = hub.content_hash(self.fetch())
        return [weights, self._config.model, self._config.preprocess, PREPROCESSING_VERSION]

    def _spec(self) -> dict[str, Any]:
        return {
            "model": self._config.model,
            "mean": self._config.preprocess["mean"],
            "std": self._config.preprocess["std"],
            # The `model_name` and `pretrained` under which stock open_clip loads the same model.
            "stock_name": f"local-dir:{self._folder}" if self._folder else DEFAULT_ARCHITECTURE,
            "stock_pretrained": None if self._folder else str(self.fetch()),
        }


def read_config(folder: Path | None) -> ClipConfig:
    """The config in a folder of open_clip's `local-dir:` format, or that of the default model."""
    if folder is None:
        return _parse({"model_cfg": DEFAULT_MODEL})
    with explained(f"cannot use {folder / CONFIG_FILE}", FOLDER_REMEDY):
        return _parse(json.loads((folder / CONFIG_FILE).read_bytes()))


def _parse(document: dict[str, Any]) -> ClipConfig:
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
    return ClipConfig(model, preprocess, int(model["embed_dim"]), int(side))


def find_checkpoint(folder: Path) -> Path:
    candidates = [folder / name for name in CHECKPOINT_NAMES]
    candidates += sorted(folder.glob("*.safetensors"))
    candidates += sorted([*folder.glob("*.bin"), *folder.glob("*.pth")])
    for path in candidates:
        if path.is_file():
            return path
    raise JudgeError(f"no weights (.safetensors, .bin or .pth) in {folder}; {FOLDER_REMEDY}")


def boxes(size: tuple[int, int], crop: str) -> list[Box]:
    """The (left, top, right, bottom) of each crop, as shares of the width and the height."""
    width, height = size
    share = min(size) / max(size)
    if crop == "center" or width == height:
        starts = [(1 - share) / 2]
    else:
        count = min(math.ceil(max(size) / min(size)), MAX_CROPS)
        share = max(share, 1 / count)
        starts = [(1 - share) * index / (count - 1) for index in range(count)]
    spans = [(start, min(start + share, 1.0)) for start in starts]
    if width >= height:
        return [(start, 0.0, end, 1.0) for start, end in spans]
    return [(0.0, start, 1.0, end) for start, end in spans]


def hidden_share(size: tuple[int, int]) -> float:
    """The share of the picture that the centre crop leaves out."""
    return 1 - min(size) / max(size)


def cut(image: Image.Image, crop: str, side: int, resample: Image.Resampling) -> NDArray[np.uint8]:
    """The pixels of each of `boxes`, as [crops, side, side, 3]."""
    width, height = image.size
    regions = boxes(image.size, crop)
    if len(regions) == 1 and max(image.size) <= MAX_CROPS * min(image.size):
        squares = [_stock_centre(image, side, resample)]
    else:
        squares = [
            image.resize((side, side), resample, (x0 * width, y0 * height, x1 * width, y1 * height))
            for x0, y0, x1, y1 in regions
        ]
    return np.stack([np.asarray(square) for square in squares])


def _stock_centre(image: Image.Image, side: int, resample: Image.Resampling) -> Image.Image:
    """Resize everything, then crop, rounding as torchvision does: published scores rest on it."""
    width, height = (int(side * length / min(image.size)) for length in image.size)
    left, top = round((width - side) / 2), round((height - side) / 2)
    return image.resize((width, height), resample).crop((left, top, left + side, top + side))
