"""Fit the probes and regressions of `match`. No picture that it is measured on is read."""

import argparse
import shelve
import zlib
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from pytest_comfyjudge.judges.match.questions import describing, shows, siglip_texts
from pytest_comfyjudge.judges.match.regression import PROBES, SHIPPED, Floats, Regression, terms
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.vlm import Vlm
from pytest_comfyjudge.prompts.request import read_request

from . import match_examples, samples
from .match_examples import Labelled
from .samples import Example

SIDE, LAYERS, FOLDS = 320, 20, 5
# These were chosen on the fitting data. The penalties also keep int8, bf16 and fp32 in agreement.
SHRINKAGE = dict.fromkeys(PROBES, 300.0) | {"whole": 10000.0, "thing": 3000.0, "unwanted": 3000.0}
SWAPPED_SHARE = 0.3
# So few prompts cannot settle how much each term counts, so the weights are kept close together.
SHRINKAGE_C, LONG_C = 0.01, 1.0
# How many times worse a false alarm is than a miss: on a long prompt, and for each probe
# whose yes fails the picture.
LONG_CAUTION = 1.3
CAUTION = {"unwanted": 2, "several": 2, "text": 3, "subtitles": 3, "watermark": 4}


class Features:
    """What the real models make of the pictures. It is stored, so that a stopped run resumes."""

    def __init__(self, store: MutableMapping[str, Any]) -> None:
        self._store = store
        self.vlm, self.siglip = Vlm.shared(None, "auto", None), Siglip.shared(None, "auto", None)

    def states(self, path: Path, questions: list[str]) -> Floats:
        def compute() -> Floats:
            return self.vlm.states(_opened(path), questions, SIDE, LAYERS, False)[0]

        return self._kept((path, questions, SIDE, LAYERS), compute)

    def image(self, path: Path) -> Floats:
        model = self.siglip
        return self._kept(
            path, lambda: model.embed_images([model.prepare(_opened(path))])[0].vector
        )

    def text(self, text: str) -> Floats:
        return self._kept(text, lambda: self.siglip.embed_texts([text])[0])

    def _kept(self, key: object, compute: Callable[[], Floats]) -> Floats:
        if repr(key) not in self._store:
            self._store[repr(key)] = compute()
        return self._store[repr(key)]


def _opened(path: Path) -> Image.Image:
    with Image.open(path) as file:
        file.seek(getattr(file, "n_frames", 1) - 1)
        return file.convert("RGB")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m accuracy.fit_match", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds rated/ and comfyui/")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped file")
    parser.add_argument("--cache", type=Path, default=Path(".cache/fit_match"))
    options = parser.parse_args(arguments)
    options.cache.mkdir(parents=True, exist_ok=True)
    with shelve.open(options.cache / "features") as store:
        found = fit(options.data, options.cache, Features(store))
    found.save(options.out)
    print(f"Weights for short prompts: {found.short.round(2)}; for long: {found.long.round(2)}")


def fit(data: Path, drawn: Path, features: Features) -> Regression:
    """`drawn` is a folder for the pictures that are made."""
    rated = [each for each in samples.match_choosing(data) if read_request(each.prompt).whole]
    sound = [each for each in rated if each.truth > 0]
    # Of the galleries, only this one's licence lets weights be fitted on it.
    unmeasured = samples.gallery(data, described=False) + samples.showcase(data, held_out=False)
    posters = [e for e in unmeasured if "gpt-4o" in e.group and read_request(e.prompt).things]
    long = samples.templates() + samples.comfyui(data)
    labelled = [
        *match_examples.swapped(sound),
        *match_examples.swapped(long),
        *match_examples.recoloured(sound + long + posters),
        *match_examples.marked(data, sound[::-1], drawn),
        *match_examples.doubled(data, long + sound, drawn),
    ]
    probes = np.stack([_probe(name, labelled, rated, features) for name in PROBES], axis=1)

    translated = samples.translated(data, held_out=False)
    texts = (
        [text for each in translated if each.truth for text in siglip_texts(each.prompt)],
        sorted({read_request(e.prompt).whole for e in rated if e.image.parent.name == "tifa"}),
    )
    unfitted = dict.fromkeys(["alone", "short", "long", "foreign", "noun"], np.zeros(0))
    found = Regression(
        probes=probes[-1],
        side=SIDE,
        layers=LAYERS,
        typical_image=np.mean([features.image(each.image) for each in long + posters], axis=0),
        typical_texts=np.array([np.mean([*map(features.text, each)], axis=0) for each in texts]),
        vlm=features.vlm.weights_hash(),
        siglip=features.siglip.weights_hash(),
        **unfitted,
    )

    def near(example: Example, texts: list[str], english: bool) -> float:
        vectors = np.array([*map(features.text, texts)])
        return found.closeness(features.image(example.image), vectors, english)

    def row(example: Example) -> list[float]:
        """By probes that never saw this prompt, so that they are trusted no more than is due."""
        request, unseen = read_request(example.prompt), probes[_fold(example.group)]
        questions = describing(request)
        states = features.states(example.image, [each.text for each in questions])
        odds = [*map(replace(found, probes=unseen).odds, questions, states)]
        return [*terms(request, odds)[1:], near(example, [request.whole], True)]

    def by_closeness(examples: list[Example]) -> Floats:
        rows = [[near(each, siglip_texts(each.prompt), False)] for each in examples]
        return _weights(np.array(rows), examples)

    # Several of ComfyUI's examples have one subject, so only the templates lend their prompts.
    long += posters + samples.with_others(samples.templates(), (3, 7, 19))
    long += samples.with_others(posters, (3, 7))
    rows = np.array([*map(row, rated)])
    return replace(
        found,
        alone=_weights(rows[:, :-1], rated),
        short=_weights(rows, rated),
        long=_weights(np.array([*map(row, long)]), long, LONG_C) + np.log([LONG_CAUTION, 1, 1, 1]),
        foreign=by_closeness(translated),
        noun=by_closeness(samples.translated_nouns(data, held_out=False)),
    )


def _fold(group: str) -> int:
    return zlib.crc32(group.encode()) % FOLDS


def _probe(name: str, labelled: list[Labelled], rated: list[Example], features: Features) -> Floats:
    """One probe for each fold, fitted without it, and last one that is fitted on all."""
    taught = "thing" if name == "unwanted" else name
    examples = [each for each in labelled if each.question.probe == taught]
    targets = [each.yes * 2.0 - 1 for each in examples]
    shares = compute_sample_weight("balanced", targets)
    if name == "whole":
        examples += [
            Labelled(e.image, shows(read_request(e.prompt).whole), e.truth > 0, e.group)
            for e in rated
        ]
        targets += [each.truth for each in rated]
        shares = np.append(shares * SWAPPED_SHARE, np.ones(len(rated)))
    states = np.concatenate([features.states(e.image, [e.question.text]) for e in examples])
    folds, scaler = np.array([_fold(each.group) for each in examples]), StandardScaler().fit(states)
    probes = []
    for fold in range(FOLDS + 1):
        ridge = Ridge(SHRINKAGE[name]).fit(
            scaler.transform(states), targets, shares * (folds != fold)
        )
        weights = ridge.coef_ / scaler.scale_
        probes.append([ridge.intercept_ - weights @ scaler.mean_, *weights])
    # A ridge's output is no probability. Its answers on the folds that it did not see make it one.
    unseen = np.array(probes)[folds]
    answers = unseen[:, :1] + (unseen[:, 1:] * states).sum(axis=1, keepdims=True)
    yes = [each.yes for each in examples]
    odds = LogisticRegression(C=100, class_weight={False: CAUTION.get(name, 1), True: 1})
    odds.fit(answers, yes, compute_sample_weight("balanced", yes))
    scaled = np.array(probes) * odds.coef_[0]
    scaled[:, 0] += odds.intercept_
    return scaled.astype(np.float32)


def _weights(rows: Floats, examples: list[Example], c: float = SHRINKAGE_C) -> Floats:
    """A constant, and one for each column."""
    good = [each.truth > 0 for each in examples]
    classes = [f"{each.image.parent.name == 'tifa'} {each.truth > 0}" for each in examples]
    shares = compute_sample_weight("balanced", classes)  # Good and bad of each set count alike.
    scaler = StandardScaler().fit(rows)
    shrunk = LogisticRegression(C=c).fit(scaler.transform(rows), good, shares)
    direction = shrunk.coef_[0] / scaler.scale_
    direction /= (rows @ direction).std()
    # Shrinking pulls every probability towards a half, so their scale is fitted again.
    final = LogisticRegression(C=3).fit((rows @ direction)[:, None], good, shares)
    return np.array([*final.intercept_, *final.coef_[0] * direction], np.float32)


if __name__ == "__main__":
    main()
