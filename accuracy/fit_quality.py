"""Fit the quality judge's head to rated images. The held-out prompts are never read."""

import argparse
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_curve
from sklearn.model_selection import GroupKFold, cross_val_predict

from pytest_comfyjudge.judges.quality.head import SHIPPED, Head, rows
from pytest_comfyjudge.judges.quality.surface import MEASURES, surface
from pytest_comfyjudge.models.siglip import Siglip

from .data import Rated, read_rated
from .degrade import FITTED, HARMLESS, delivered

Floats = NDArray[np.float32]

# Chosen by cross-validation on the choosing part, for inputs that are scaled to unit length.
RIDGE = 1.0
EMBEDDING_SHARE = 0.3
FAULT_C = 100
FAULT_LAYERS = 7
SURFACE_SHARE = 0.3
COPIES = 1400
# Ratings out of 5. A low-rated image is often smeared in fact, so it is no example of a sound one.
GOOD, SOUND, BAD = 3.0, 2.5, 2.0
WAYS = [
    *((fault, way) for fault, ways in FITTED.items() for way in ways),
    *(("", way) for way in HARMLESS),
]
BOLDER = {"burnt": 2.0}
"""Added to the log odds. Real burnt renders are milder than the copies; chosen on such renders."""
ALIKE = {"noisy": "half-denoised"}
"""The second is a worse case of the first, so it is no example of the first's absence."""


class Seen(NamedTuple):
    layers: Floats
    """[images, rows, width]."""
    surfaces: Floats
    """[images, measures]."""


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m accuracy.fit_quality", description=__doc__)
    parser.add_argument("folder", type=Path, help="images, and a metadata.csv of their ratings")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped head")
    parser.add_argument("--siglip-model", help="a hub name or a folder")
    parser.add_argument("--copies", type=int, default=COPIES, help="altered copies to learn from")
    options = parser.parse_args(arguments)
    if options.copies < len(WAYS):
        parser.error(f"--copies must be at least {len(WAYS)}, one for each way to alter an image")
    model = Siglip.shared(options.siglip_model, "auto", None)
    rated = [each for each in read_rated(options.folder) if not each.held_out]
    originals = look(model, (_open(each.path) for each in rated))
    copies = look(model, altered_copies(rated, options.copies))
    fit(model.weights_hash(), rated, originals, copies).save(options.out)
    print(report(rated, cross_validated(rated, originals.layers)))


def look(model: Siglip, images: Iterable[Image.Image]) -> Seen:
    read, layers, surfaces = ((model.prepare(each), surface(each)) for each in images), [], []
    while batch := list(islice(read, 64)):
        layers += map(rows, model.embed_each([pixels for pixels, _ in batch], exact=False)[0])
        surfaces += [measures for _, measures in batch]
    return Seen(np.stack(layers), np.stack(surfaces))


def altered_copies(rated: list[Rated], count: int) -> Iterator[Image.Image]:
    """Good images, altered in each of the ways in turn, with strengths that spread evenly."""
    good = [each for each in rated if each.modern and (each.quality or 0) >= GOOD]
    random.Random(0).shuffle(good)
    for n in range(count):
        (_, way), rng = WAYS[n % len(WAYS)], np.random.default_rng(n)
        yield delivered(way(_open(good[n % len(good)].path), n * 0.618 % 1, rng), rng)


def fit(model: str, rated: list[Rated], originals: Seen, copies: Seen) -> Head:
    ratings = _ratings(rated)
    weights = np.zeros((1 + len(FITTED), *originals.layers.shape[1:]), np.float32)
    surfaces = np.zeros((len(weights), MEASURES), np.float32)
    bias = np.zeros(len(weights), np.float32)

    inputs, centre, spread = _for_rating(originals.layers)
    ridge = Ridge(RIDGE).fit(inputs, 2 * ratings)
    weights[0] = ridge.coef_.reshape(spread.shape) / spread
    bias[0] = ridge.intercept_ - (weights[0] * centre).sum()

    sound = ratings >= SOUND
    made = [WAYS[n % len(WAYS)][0] for n in range(len(copies.layers))]
    examples = Seen(
        np.concatenate([originals.layers[sound, :FAULT_LAYERS], copies.layers[:, :FAULT_LAYERS]]),
        np.concatenate([originals.surfaces[sound], copies.surfaces]),
    )
    faults = np.array([""] * sound.sum() + made)
    for row, found in enumerate(_detectors(examples, faults), 1):
        weights[row, :FAULT_LAYERS], surfaces[row], bias[row] = found
    return Head(model, tuple(FITTED), weights, bias, surfaces)


def _detectors(examples: Seen, faults: NDArray[np.str_]) -> Iterator[tuple[Floats, Floats, float]]:
    """Each fault against all else, so that a prompt can excuse one and leave the others."""
    seen, centre, spread = _scaled(examples.layers)
    felt, middle, scatter = _scaled(examples.surfaces[:, None], [SURFACE_SHARE])
    inputs = np.hstack([seen, felt])
    for fault in FITTED:
        used = faults != ALIKE.get(fault, "none")
        logistic = LogisticRegression(C=FAULT_C, max_iter=1000, tol=1e-5)
        logistic.fit(inputs[used], faults[used] == fault)
        on_layers = logistic.coef_[0, :-MEASURES].reshape(spread.shape) / spread
        on_surface = logistic.coef_[0, -MEASURES:] / scatter[0]
        offset = (on_layers * centre).sum() + (on_surface * middle).sum()
        yield on_layers, on_surface, logistic.intercept_[0] - offset + BOLDER.get(fault, 0)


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
