"""Fit a linear classifier to a few marks, and cross-validate it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
from scipy import optimize, special

from .measures import Estimate, Flags, Floats, Ints, auc
from .search import deal

LEAST_LIKED, LEAST_DISLIKED = 4, 3
LEAST_AUC = 0.6
"""Below this on held-out marks, a taste would only shuffle a ranking."""
REPEATS = 5


@dataclass(frozen=True)
class Typical:
    """A prior on generated pictures. `python -m accuracy.taste` fits it."""

    model: str
    """The hash of the weights of the SigLIP that it holds for."""
    pictures: Floats
    """Embeddings of varied pictures, used as the disliked ones where there are none."""
    subjects: Floats
    """[width, n]: directions in which pictures differ by what they show, which count for less."""
    looks: Floats
    """The same for the names of media, styles and lights, which count for more."""

    @cached_property
    def metric(self) -> Floats:
        width = len(self.looks)
        return np.eye(width) - self.subjects @ self.subjects.T + self.looks @ self.looks.T


@cache
def typical() -> Typical:
    with files(__package__).joinpath("typical.npz").open("rb") as file, np.load(file) as stored:
        arrays = (stored[name].astype(float) for name in ("pictures", "subjects", "looks"))
        return Typical(str(stored["model"]), *arrays)


@dataclass(frozen=True)
class Fit:
    weights: Floats
    bias: float
    """With `weights`, the log odds of a like."""
    agreement: Estimate
    """The cross-validated AUC."""

    @property
    def is_worth_keeping(self) -> bool:
        return self.agreement.value >= LEAST_AUC

    @property
    def is_certain(self) -> bool:
        return self.agreement.low > 0.5


def grouped(prompts: Sequence[str], liked: Sequence[object]) -> tuple[Ints, bool]:
    """The groups for cross-validation, and whether they are prompts.

    They are if each label has three prompts. Otherwise each picture is a group of its own.
    """
    keys = [" ".join(prompt.lower().split()) or place for place, prompt in enumerate(prompts)]
    sizes = Counter(kind for _, kind in set(zip(keys, liked, strict=True)))
    enough = all(size >= min(3, liked.count(kind)) for kind, size in sizes.items())
    if not (enough and any(prompts)):
        return np.arange(len(keys)), False
    return np.array([keys.index(key) for key in keys]), True


def learn(vectors: Floats, liked: Flags, groups: Ints, metric: Floats | None) -> Fit:
    """Fit to all the marks, and cross-validate by group. Each label needs two groups or more."""
    held_out = np.zeros(len(liked))
    for folds in deal(liked, groups, REPEATS):
        for fold in np.unique(folds):
            out = folds == fold
            weights, bias = ridge_regression(vectors[~out], liked[~out], metric)
            held_out[out] += (vectors[out] @ weights + bias) / REPEATS
    weights, bias = ridge_regression(vectors, liked, metric)
    slope, shift = _platt_scaling(held_out, liked)
    return Fit(weights * slope, bias * slope + shift, auc(held_out, liked, groups))


def ridge_regression(vectors: Floats, liked: Flags, metric: Floats | None) -> tuple[Floats, float]:
    """Ridge regression in which both kinds weigh the same, and zero lies midway between them."""
    middle = (vectors[liked].mean(axis=0) + vectors[~liked].mean(axis=0)) / 2
    sizes = np.where(liked, liked.sum(), (~liked).sum())
    rows, share = vectors - middle, np.sqrt(sizes.min() / sizes)
    stretched = rows if metric is None else rows @ metric
    ridge = np.mean(np.sum(rows * stretched, axis=1)) + 1e-9
    products = stretched @ rows.T * np.outer(share, share) + ridge * np.eye(len(rows))
    weights = stretched.T @ (share * np.linalg.solve(products, np.where(liked, share, -share)))
    return weights, float(-middle @ weights)


def _platt_scaling(scores: Floats, liked: Flags) -> tuple[float, float]:
    """Platt's slope and shift, with soft targets, so that a few marks give no certainty."""
    sizes, unit = np.where(liked, liked.sum(), (~liked).sum()), scores.std() or 1.0
    wanted = np.where(liked, sizes + 1, 1) / (sizes + 2)

    def loss(fit: Sequence[float]) -> float:
        odds = fit[0] * scores / unit + fit[1]
        each = wanted * special.log_expit(odds) + (1 - wanted) * special.log_expit(-odds)
        return float(-(each / sizes).sum())

    slope, shift = optimize.minimize(loss, [1, 0], bounds=[(0.25, 4), (-10, 10)]).x
    return float(slope / unit), float(shift)


def most_informative(vectors: Floats, odds: Floats, marked: Floats, number: int) -> list[int]:
    """The indexes of the pictures that the fit is least sure of, and unlike any marked one."""
    doubt, chosen = special.expit(-np.abs(odds)), list[int]()
    nearest = (vectors @ marked.T).max(axis=1)
    for _ in range(min(number, len(vectors))):
        worth = doubt * (1 - nearest)
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        nearest = np.maximum(nearest, vectors @ vectors[chosen[-1]])
    return chosen
