"""Fit the match judge's regression to people's ratings. The held-out prompts are never read."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from pytest_comfyjudge.judges.match.parts import content
from pytest_comfyjudge.judges.match.questions import questions
from pytest_comfyjudge.judges.match.regression import SHIPPED, Floats, Regression, terms
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.smolvlm import SmolVlm
from pytest_comfyjudge.prompts.syntax import description

from .samples import Example, match_choosing

# So few prompts cannot settle how much each term counts, so the weights are kept close together.
SHRINKAGE_C = 0.01


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m accuracy.fit_match", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds rated/")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped file")
    options = parser.parse_args(arguments)
    vlm, siglip = (kind.shared(None, "auto", None) for kind in (SmolVlm, Siglip))
    found = fit(match_choosing(options.data), vlm, siglip)
    found.save(options.out)
    print(f"Weights alone: {found.alone.round(2)}; blended: {found.blended.round(2)}")


def fit(examples: list[Example], vlm: SmolVlm, siglip: Siglip) -> Regression:
    answers, images, texts = [], [], []
    for example in tqdm(examples, leave=False, disable=None):
        asked = content(description(example.prompt))
        with Image.open(example.image) as file:
            image = file.convert("RGB")
        answers.append(terms(vlm.ask(image, questions(asked)).odds))
        images.append(siglip.embed_images([siglip.prepare(image)])[0].vector)
        texts.append(siglip.embed_texts([asked.whole])[0])
    good = [bool(example.truth) for example in examples]
    alone = _weights(np.array(answers), good)
    found = Regression(alone, alone, np.mean(texts, axis=0), siglip.weights_hash())
    closeness = list(map(found.closeness, images, texts))
    return replace(found, blended=_weights(np.column_stack([answers, closeness]), good))


def _weights(rows: Floats, good: list[bool]) -> Floats:
    """For rows that begin with a constant. Both classes count alike, so 0.5 balances the errors."""
    scaler = StandardScaler().fit(rows[:, 1:])
    shrunk = LogisticRegression(C=SHRINKAGE_C, class_weight="balanced")
    direction = shrunk.fit(scaler.transform(rows[:, 1:]), good).coef_[0] / scaler.scale_
    # Shrinking pulls every probability towards a half, so their scale is fitted again.
    scale = LogisticRegression(C=100, class_weight="balanced")
    scale.fit((rows[:, 1:] @ direction)[:, None], good)
    return np.array([*scale.intercept_, *scale.coef_[0] * direction], np.float32)


if __name__ == "__main__":
    main()
