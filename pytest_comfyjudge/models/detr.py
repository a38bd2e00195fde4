"""DETR: an object detector for the 80 categories of COCO."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from .handle import PretrainedHandle
from .hub import Repo

if TYPE_CHECKING:
    from .detr_engine import DetrEngine  # noqa: F401

# It looks twice, at these short sides and once mirrored. What it only imagines seldom shows twice.
VIEWS = ((480, False), (640, True))
LEAST_SCORE = 0.1
# Two boxes of a category are one object if this share of the smaller lies in the larger.
SAME_OBJECT = 0.85

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the picture's width and height."""


class Detection(NamedTuple):
    category: str
    score: float
    """From 0 to 1: the mean over the views, counting 0 for a view that missed it."""
    box: Box


class Detr(PretrainedHandle["DetrEngine"]):
    engine_class = "detr_engine:DetrEngine"
    setting = "detr_model"
    repos = (
        Repo(
            "facebook/detr-resnet-50",
            "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
            ("config.json", "preprocessor_config.json", "model.safetensors"),
            "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
        ),
    )

    def detect(self, image: Image.Image) -> list[Detection]:
        """The objects in an RGB image, the surest first. Raises JudgeError."""
        labels = self.read_json("config.json")["id2label"]
        found = []
        for view, (side, mirrored) in enumerate(VIEWS):
            scale = min(side / min(image.size), side * 5 / 3 / max(image.size))
            width, height = (max(32, round(scale * length)) for length in image.size)
            shown = image.resize((width, height), Image.Resampling.BILINEAR)
            with self.loaded() as engine:
                rows = engine.detect(np.asarray(ImageOps.mirror(shown) if mirrored else shown))
            for query, label in np.argwhere(rows[:, 4:] > LEAST_SCORE):
                x, y, w, h = rows[query, :4].tolist()
                x = 1 - x if mirrored else x
                box = x - w / 2, y - h / 2, x + w / 2, y + h / 2
                found.append((view, Detection(labels[str(label)], rows[query, 4 + label], box)))
        return merged(found)


def merged(found: list[tuple[int, Detection]]) -> list[Detection]:
    """One detection for each object, from those of all views, each given with its view's number."""
    objects: list[tuple[Detection, dict[int, float]]] = []
    for view, each in sorted(found, key=lambda pair: -pair[1].score):
        nearest = max(objects, key=lambda known: _overlap(known[0], each), default=None)
        if nearest is None or _overlap(nearest[0], each) < SAME_OBJECT:
            objects.append(nearest := (each, {}))
        nearest[1].setdefault(view, float(each.score))
    means = (first._replace(score=sum(scores.values()) / len(VIEWS)) for first, scores in objects)
    return sorted(means, key=lambda each: -each.score)


def _overlap(a: Detection, b: Detection) -> float:
    if a.category != b.category:
        return 0.0
    starts, ends = np.array([a.box, b.box]).reshape(2, 2, 2).swapaxes(0, 1)
    common = np.maximum(ends.min(0) - starts.max(0), 0).prod()
    return float(common / max((ends - starts).prod(1).min(), 1e-9))
