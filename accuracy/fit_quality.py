"""Fit the quality judge's head to rated images. The held-out prompts are never read."""

import argparse
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_curve
from sklearn.model_selection import GroupKFold, cross_val_predict

from pytest_comfyjudge.judges.quality.head import SHIPPED, Head, rows
from pytest_comfyjudge.models.siglip import Siglip

from .data import Rated, read_rated
from .degrade import FITTED

Floats = NDArray[np.float32]

# Chosen by cross-validation on the choosing part, for inputs that are scaled to unit length.
RIDGE = 1.0
EMBEDDING_SHARE = 0.3
FAULT_C = 300
FAULT_LAYERS = 8
BROKEN_COPIES = 450
# Ratings out of 5. A low-rated image is often smeared in fact, so it is no example of a sound one.
GOOD, SOUND, BAD = 3.0, 2.5, 2.0


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m accuracy.fit_quality", description=__doc__)
    parser.add_argument("folder", type=Path, help="images, and a metadata.csv of their ratings")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped head")
    parser.add_argument("--siglip-model", help="a hub name or a folder")
    options = parser.parse_args(arguments)
    model = Siglip.shared(options.siglip_model, "auto", None)
    rated = [each for each in read_rated(options.folder) if not each.held_out]
    layers = embed(model, (_open(each.path) for each in rated))
    broken = embed(model, broken_copies(rated))
    fit(model.weights_hash(), rated, layers, broken).save(options.out)
    print(report(rated, cross_validated(rated, layers)))


def embed(model: Siglip, images: Iterable[Image.Image]) -> Floats:
    """[images, rows, width]."""
    prepared, found = map(model.prepare, images), []
    while batch := list(islice(prepared, 64)):
        found += map(rows, model.embed_images(batch))
    return np.stack(found)


def broken_copies(rated: list[Rated]) -> Iterator[Image.Image]:
    """Good images, spoilt by the faults in turn, with strengths that spread evenly."""
    good = [each for each in rated if each.modern and (each.quality or 0) >= GOOD]
    random.Random(0).shuffle(good)
    ways = [way for turn in zip(*FITTED.values(), strict=True) for way in turn]
    for n, each in enumerate(good[:BROKEN_COPIES]):
        yield ways[n % len(ways)](_open(each.path), n * 0.618 % 1, np.random.default_rng(n))


def fit(model: str, rated: list[Rated], layers: Floats, broken: Floats) -> Head:
    ratings = _ratings(rated)
    weights = np.zeros((1 + len(FITTED), *layers.shape[1:]), np.float32)
    bias = np.zeros(len(weights), np.float32)

    inputs, centre, spread = _for_rating(layers)
    ridge = Ridge(RIDGE).fit(inputs, 2 * ratings)
    weights[0] = ridge.coef_.reshape(spread.shape) / spread
    bias[0] = ridge.intercept_ - (weights[0] * centre).sum()

    sound = layers[ratings >= SOUND]
    classes = np.concatenate([np.zeros(len(sound), int), 1 + np.arange(len(broken)) % len(FITTED)])
    inputs, centre, spread = _scaled(
        np.concatenate([sound[:, :FAULT_LAYERS], broken[:, :FAULT_LAYERS]])
    )
    balance = {0: len(broken) / len(sound)}
    logistic = LogisticRegression(C=FAULT_C, class_weight=balance, max_iter=1000, tol=1e-5)
    logistic.fit(inputs, classes)
    odds = (logistic.coef_[1:] - logistic.coef_[0]).reshape(-1, *spread.shape) / spread
    weights[1:, :FAULT_LAYERS] = odds
    bias[1:] = logistic.intercept_[1:] - logistic.intercept_[0] - (odds * centre).sum(axis=(1, 2))
    return Head(model, tuple(FITTED), weights, bias)


def cross_validated(rated: list[Rated], layers: Floats) -> Floats:
    """Each image's rating out of 10, from a fit that did not see its prompt."""
    scores: Floats = cross_val_predict(
        Ridge(RIDGE),
        _for_rating(layers)[0],
        2 * _ratings(rated),
        groups=[each.group for each in rated],
        cv=GroupKFold(5),
    )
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


def _for_rating(layers: Floats) -> tuple[Floats, Floats, Floats]:
    others = layers.shape[1] - 1
    return _scaled(layers, [(1 - EMBEDDING_SHARE) / others] * others + [EMBEDDING_SHARE])


def _scaled(layers: Floats, shares: list[float] | None = None) -> tuple[Floats, Floats, Floats]:
    """Flat rows of about unit length, and the centre and the spread that were taken out.

    `shares` are each layer's part of the variance, and equal unless given.
    """
    _, count, width = layers.shape
    share = np.array(shares or [1 / count] * count, np.float32)[:, None]
    centre, spread = layers.mean(axis=0), layers.std(axis=0) * (width / share) ** 0.5
    return ((layers - centre) / spread).reshape(len(layers), -1), centre, spread


def _ratings(rated: list[Rated]) -> Floats:
    return np.array([each.quality for each in rated], np.float32)


def _open(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")


if __name__ == "__main__":
    main()
