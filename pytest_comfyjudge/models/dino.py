"""DINOv2: what a picture shows as a whole, and in each of its patches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .handle import PretrainedHandle
from .hub import Repo

if TYPE_CHECKING:
    from .dino_engine import DinoEngine  # noqa: F401


class Tokens(NamedTuple):
    """Each of unit length."""

    whole: NDArray[np.float32]
    """The class token, [images, width]."""
    patches: NDArray[np.float32]
    """[images, rows, columns, width]."""


class Dino(PretrainedHandle["DinoEngine"]):
    engine_class = "dino_engine:DinoEngine"
    setting = "dino_model"
    repos = (
        Repo(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            ("config.json", "preprocessor_config.json", "model.safetensors"),
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
    )

    def embed(self, images: Sequence[Image.Image], grid: tuple[int, int] = (16, 16)) -> Tokens:
        """Of one or more whole RGB images, each resized to a `grid` of (columns, rows) patches."""
        columns, rows = grid
        patch = self.read_json("config.json").get("patch_size", 14)
        size = columns * patch, rows * patch
        pixels = [np.asarray(image.resize(size, Image.Resampling.BICUBIC)) for image in images]
        with self.loaded() as engine:
            tokens = engine.embed(np.stack(pixels))
        return Tokens(tokens[:, 0], tokens[:, 1:].reshape(len(images), rows, columns, -1))
