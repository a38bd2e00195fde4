"""Fit the quality judge's head to rated images. The held-out prompts are never read."""

import argparse
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_curve
from sklearn.model_selection import GroupKFold

from pytest_comfyjudge.judges.quality.head import SHIPPED, Head, rows
from pytest_comfyjudge.judges.quality.surface import MEASURES, surface
from pytest_comfyjudge.models.siglip import Siglip

from .data import Rated, read_rated
from .degrade import FITTED, HARMLESS, delivered

Floats = NDArray[np.float32]
Map = tuple[Floats, Floats, float]
"""The weights on the layers and on the surface, and the bias."""

# Chosen by cross-validation on the choosing part, for inputs that are scaled to unit length.
RIDGE = 0.7
EMBEDDING_SHARE = 0.07
OLD_WEIGHT = 0.15
"""The images of the oldest generators are all poor, and say little about today's."""
RATING_SURFACE_SHARE = 0.03
# Chosen on real renders, which no weights are fitted to.
COPY_WEIGHT = 0.15
FAULT_C = 100
FAULT_LAYERS = 7
FAULT_SURFACE_SHARE = 0.1
COPIES = 1400
# Ratings out of 5. A low-rated image is often smeared in fact, so it is no example of a sound one.
GOOD, SOUND, BAD = 3.0, 2.5, 2.0
WAYS = [
    *((fault, way) for fault, ways in FITTED.items() for way in ways),
    *(("", way) for way in HARMLESS),
]
BOLDER = {"burnt": 2.5, "smeared": 1.5, "half-denoised": 2.0}
"""Added to the log odds, since real faults differ from the copies. Chosen on real renders."""
LEAST_CLIPPED = 0.08
"""A grey or dark image may come out of a burning with less, and look sound."""
ALIKE = {"noisy": "half-denoised"}
"""The second is a worse case of the first, so it is no example of the first's absence."""


class Seen(NamedTuple):
    layers: Floats
    """[images, rows, width]."""
    surfaces: Floats
    """[images, measures]."""

    def only(self, wanted: NDArray[np.bool_]) -> "Seen":
        return Seen(self.layers[wanted], self.surfaces[wanted])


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
    print(report(rated, cross_validated(rated, originals)))


def look(model: Siglip, images: Iterable[Image.Image]) -> Seen:
    read, layers, surfaces = ((model.prepare(each), surface(each)) for each in images), [], []
    while batch := list(islice(read, 64)):
        layers += map(rows, model.embed_each([pixels for pixels, _ in batch], exact=False)[0])
        surfaces += [measures for _, measures in batch]
    return Seen(np.stack(layers), np.stack(surfaces))


def altered_copies(rated: list[Rated], count: int) -> Iterator[Image.Image]:
    """Good images, altered in each of the ways in turn, with strengths that spread evenly."""
    for n, (each, (_, way)) in enumerate(zip(_sources(rated, count), cycle(WAYS), strict=False)):
        rng = np.random.default_rng(n)
        yield delivered(way(_open(each.path), n * 0.618 % 1, rng), rng)


def _sources(rated: list[Rated], count: int) -> list[Rated]:
    good = [each for each in rated if each.modern and (each.quality or 0) >= GOOD]
    random.Random(0).shuffle(good)
    return list(islice(cycle(good), count))


def _faults(copies: Seen) -> NDArray[np.str_]:
    return np.resize([fault for fault, _ in WAYS], len(copies.layers))


class Inputs:
    """What was seen as flat rows of about unit length, and the way back to a head's weights."""

    def __init__(self, seen: Seen, shares: Sequence[float], surface_share: float) -> None:
        """`shares` are the parts of the variance that the first rows of the layers get."""
        count, _, width = seen.layers.shape
        self._shape = len(shares), width
        flat = np.hstack([seen.layers[:, : len(shares)].reshape(count, -1), seen.surfaces])
        parts = [*np.repeat(shares, width) / width, *[surface_share / MEASURES] * MEASURES]
        self._centre = flat.mean(axis=0)
        self._spread = (flat.std(axis=0) + 1e-6) / np.sqrt(parts, dtype=np.float32)
        self.rows = (flat - self._centre) / self._spread

    def unscaled(self, coefficients: Floats, intercept: float) -> Map:
        weights = coefficients / self._spread
        bias = intercept - float(weights @ self._centre)
        return weights[:-MEASURES].reshape(self._shape), weights[-MEASURES:], bias


def fit(model: str, rated: list[Rated], originals: Seen, copies: Seen) -> Head:
    maps = [_rating(rated, originals, copies), *_detectors(rated, originals, copies)]
    on_layers, on_surface, bias = zip(*maps, strict=True)
    weights = np.zeros((len(maps), *originals.layers.shape[1:]), np.float32)
    for row, some in zip(weights, on_layers, strict=True):
        row[: len(some)] = some
    return Head(model, tuple(FITTED), weights, np.array(bias, "f4"), np.array(on_surface, "f4"))


def _rating(rated: list[Rated], originals: Seen, copies: Seen) -> Map:
    """A harmless copy keeps its source's rating, so that a style the set lacks is not poor."""
    harmless = _faults(copies) == ""
    inputs = _for_rating(_joined(originals, copies.only(harmless)))
    ratings = [*_ratings(rated), *_ratings(_sources(rated, len(harmless)))[harmless]]
    importance = [*_importance(rated), *[COPY_WEIGHT] * harmless.sum()]
    ridge = Ridge(RIDGE).fit(inputs.rows, 2 * np.array(ratings), np.array(importance, "f4"))
    return inputs.unscaled(ridge.coef_, ridge.intercept_)


def _detectors(rated: list[Rated], originals: Seen, copies: Seen) -> Iterator[Map]:
    """Each fault against all else, so that a prompt can excuse one and leave the others."""
    sound = originals.only(_ratings(rated) >= SOUND)
    # The first two measures are the roots of the shares of coloured pixels that are clipped.
    burns = (copies.surfaces[:, :2] ** 2).sum(axis=1) >= LEAST_CLIPPED
    plain = burns | (_faults(copies) != "burnt")
    faults = np.array([""] * len(sound.layers) + [*_faults(copies)[plain]])
    depth = min(FAULT_LAYERS, sound.layers.shape[1])
    inputs = Inputs(_joined(sound, copies.only(plain)), [1 / depth] * depth, FAULT_SURFACE_SHARE)
    for fault in FITTED:
        used = faults != ALIKE.get(fault, "none")
        logistic = LogisticRegression(C=FAULT_C, max_iter=1000, tol=1e-5)
        logistic.fit(inputs.rows[used], faults[used] == fault)
        yield inputs.unscaled(logistic.coef_[0], logistic.intercept_[0] + BOLDER.get(fault, 0))


def cross_validated(rated: list[Rated], originals: Seen) -> Floats:
    """Each image's rating out of 10, from a fit that saw neither its prompt nor any copy."""
    inputs, ratings, importance = _for_rating(originals).rows, _ratings(rated), _importance(rated)
    scores = np.zeros_like(ratings)
    for known, other in GroupKFold(5).split(inputs, groups=[each.group for each in rated]):
        ridge = Ridge(RIDGE).fit(inputs[known], 2 * ratings[known], importance[known])
        scores[other] = ridge.predict(inputs[other])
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


def _for_rating(seen: Seen) -> Inputs:
    others = seen.layers.shape[1] - 1
    shares = [(1 - EMBEDDING_SHARE) / others] * others + [EMBEDDING_SHARE]
    return Inputs(seen, shares, RATING_SURFACE_SHARE)


def _joined(first: Seen, second: Seen) -> Seen:
    return Seen(*map(np.concatenate, zip(first, second, strict=True)))


def _importance(rated: list[Rated]) -> Floats:
    return np.array([1 if each.modern else OLD_WEIGHT for each in rated], np.float32)


def _ratings(rated: list[Rated]) -> Floats:
    return np.array([each.quality for each in rated], np.float32)


def _open(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")


if __name__ == "__main__":
    main()
