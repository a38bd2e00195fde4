"""Fit the quality judge's head to rated images. The held-out prompts are never read.

The head is a ridge regression on SigLIP's layers and its embedding. Besides the rated images it
sees copies of them at other sizes and compressions, and drawn graphics, which rated sets lack.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_curve
from sklearn.model_selection import GroupKFold

from pytest_comfyjudge.judges.quality.head import SHIPPED, Head, rows
from pytest_comfyjudge.judges.siglip_features import prepared
from pytest_comfyjudge.models.siglip import Siglip

from . import drawing
from .data import Rated, read_rated
from .wrecks.tools import encoded, pick

Floats = NDArray[np.float32]

# Chosen by leaving out each generator in turn, and on TIFA's generators, which AGIQA lacks.
RIDGE = 0.7
EMBEDDING_SHARE = 0.2
"""Of the variance. The embedding carries over to other generators better than layers do."""
OLD_WEIGHT = 0.4
"""The images of the oldest generators are all poor, and say less about today's."""
COPIES, COPY_WEIGHT = 320, 0.3
DRAWN_RATING = 3.4
"""Out of 5. It is no person's rating: it says only that a clean graphic is not poor."""
GRAPHICS = (*drawing.DRAWINGS, drawing.logo, drawing.logo, drawing.sprite, drawing.texture)
PRIOR = 0.4
"""The regression starts from SigLIP's own idea of quality, with this spread in points out of 10."""
OPPOSITES = (
    ("a high quality image", "a low quality image"),
    ("a sharp, detailed, well-made picture", "a blurry, distorted, garbled picture"),
    ("a professional photograph", "a badly generated ai image with artifacts"),
    ("a coherent, realistic image", "an incoherent, malformed, deformed image"),
    ("a masterpiece, beautiful artwork", "an ugly, messy, amateur picture"),
)
GOOD, BAD = 3.0, 2.0
"""Ratings out of 5."""


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m accuracy.fit_quality", description=__doc__)
    parser.add_argument("folder", type=Path, help="images, and a metadata.csv of their ratings")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped head")
    parser.add_argument("--siglip-model", help="a hub name or a folder")
    parser.add_argument("--copies", type=int, default=COPIES, help="of each of the two added kinds")
    options = parser.parse_args(arguments)
    model = Siglip.shared(options.siglip_model, "auto", None)
    rated = [each for each in read_rated(options.folder) if not each.held_out]
    rng = np.random.default_rng(0)
    copied = [rated[n] for n in rng.permutation(len(rated))[: options.copies]]
    originals = look(model, (_open(each.path) for each in rated))
    added = [*look(model, (_resaved(each, rng) for each in copied))]
    added += look(model, islice(_graphics(rated, rng), options.copies))
    texts = model.embed_texts([text for pair in OPPOSITES for text in pair])
    direction = (texts[::2] - texts[1::2]).mean(axis=0)
    ratings = [*_ratings([*rated, *copied]), *[DRAWN_RATING] * options.copies]
    importance = [*_importance(rated), *COPY_WEIGHT * _importance(copied)]
    importance += [COPY_WEIGHT] * options.copies
    weights, bias = fit(np.array([*originals, *added]), ratings, importance, direction)
    Head(model.weights_hash(), weights[None], np.array([bias], "f4")).save(options.out)
    print(report(rated, cross_validated(rated, np.array(originals), direction)))


def look(model: Siglip, images: Iterable[Image.Image]) -> list[Floats]:
    """For each image, the [rows, width] that a head reads."""
    inputs, found = (prepared(model, each) for each in images), []
    while batch := list(islice(inputs, 64)):
        found += map(rows, model.embed_each(batch, exact=False)[0])
    return found


def fit(
    seen: Floats, ratings: Sequence[float], importance: Sequence[float], direction: Floats
) -> tuple[Floats, float]:
    """The weights and the bias that give a rating out of 10."""
    _, depth, width = seen.shape
    shares = np.array([(1 - EMBEDDING_SHARE) / (depth - 1)] * (depth - 1) + [EMBEDDING_SHARE], "f4")
    centre, scale = seen.mean(axis=0), np.sqrt(shares[:, None] / width) / (seen.std(axis=0) + 1e-6)
    prior = np.zeros_like(centre)
    prior[-1] = PRIOR * direction / ((seen[:, -1] @ direction).std() + 1e-6)
    rest = 2 * np.array(ratings, "f4") - np.tensordot(seen - centre, prior)
    ridge = Ridge(RIDGE).fit(((seen - centre) * scale).reshape(len(seen), -1), rest, importance)
    weights = prior + ridge.coef_.reshape(depth, width) * scale
    return weights.astype("f4"), float(ridge.intercept_ - np.vdot(weights, centre))


def cross_validated(rated: list[Rated], seen: Floats, direction: Floats) -> Floats:
    """Each image's rating out of 10, from a fit that saw neither its prompt nor any copy."""
    ratings, importance = _ratings(rated), _importance(rated)
    scores = np.zeros_like(ratings)
    for known, other in GroupKFold(5).split(seen, groups=[each.group for each in rated]):
        weights, bias = fit(seen[known], ratings[known], importance[known], direction)
        scores[other] = np.tensordot(seen[other], weights) + bias
    return scores


def report(rated: list[Rated], scores: Floats) -> str:
    ratings, modern = _ratings(rated), np.array([each.modern for each in rated])
    clear = modern & ((ratings >= GOOD) | (ratings <= BAD))
    passed_bad, passed_good, thresholds = roc_curve(ratings[clear] >= GOOD, scores[clear])
    return (
        f"Cross-validated on {len(rated)} images: Spearman {spearmanr(scores, ratings)[0]:.3f}, "
        f"and {spearmanr(scores[modern], ratings[modern])[0]:.3f} on modern generators. "
        f"Good and bad ones part best at {thresholds[np.argmax(passed_good - passed_bad)]:.1f}."
    )


def _resaved(rated: Rated, rng: np.random.Generator) -> Image.Image:
    image = _open(rated.path)
    scale = pick(rng, 320, 384, 768, 1024) / max(image.size)
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    return encoded(image, pick(rng, "JPEG", "WEBP"), rng.uniform(60, 96))


def _graphics(rated: list[Rated], rng: np.random.Generator) -> Iterator[Image.Image]:
    best = sorted(rated, key=lambda each: -(each.quality or 0))[: len(rated) // 4 + 1]
    return (draw(lambda: _open(pick(rng, *best).path), rng) for draw in cycle(GRAPHICS))


def _importance(rated: list[Rated]) -> Floats:
    return np.array([1 if each.modern else OLD_WEIGHT for each in rated], np.float32)


def _ratings(rated: list[Rated]) -> Floats:
    return np.array([each.quality for each in rated], np.float32)


def _open(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")


if __name__ == "__main__":
    main()
