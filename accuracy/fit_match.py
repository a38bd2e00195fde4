"""Fit the match judge's regressions to people's ratings. The held-out prompts are never read."""

import argparse
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from tqdm import tqdm

from pytest_comfyjudge.judges.match.questions import questions, siglip_texts
from pytest_comfyjudge.judges.match.regression import SHIPPED, Floats, Regression, terms
from pytest_comfyjudge.models.siglip import Siglip
from pytest_comfyjudge.models.vlm import Vlm
from pytest_comfyjudge.prompts.request import lower_first, read_request

from . import samples
from .samples import Example

# So few prompts cannot settle how much each term counts, so the weights are kept close together.
SHRINKAGE_C = 0.003


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m accuracy.fit_match", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds rated/ and comfyui/")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped file")
    options = parser.parse_args(arguments)
    vlm, siglip = Vlm.shared(None, "auto", None), Siglip.shared(None, "auto", None)

    def opened(path: Path) -> Image.Image:
        with Image.open(path) as file:
            file.seek(getattr(file, "n_frames", 1) - 1)
            return file.convert("RGB")

    found = fit(
        options.data,
        lambda path, asked: vlm.ask(opened(path), asked, exact=False).odds,
        functools.cache(lambda path: siglip.embed_images([siglip.prepare(opened(path))])[0].vector),
        functools.cache(lambda text: siglip.embed_texts([text])[0]),
        siglip.weights_hash(),
    )
    found.save(options.out)
    print(f"Weights alone: {found.alone.round(2)}; blended: {found.blended.round(2)}")


def fit(
    data: Path,
    ask: Callable[[Path, list[str]], list[float]],
    image: Callable[[Path], Floats],
    text: Callable[[str], Floats],
    siglip: str,
) -> Regression:
    rated = samples.match_choosing(data)
    plain = sorted({each.prompt for each in rated if each.image.parent.name == "tifa"})
    typical = np.mean([text(read_request(prompt).whole) for prompt in plain], axis=0)
    found = Regression(*[typical] * 5, siglip)

    def near(example: Example, words: str) -> float:
        return found.closeness(image(example.image), text(words))

    def row(example: Example) -> list[float]:
        request = read_request(example.prompt)
        odds = ask(example.image, questions(request))
        return [*terms(request, odds), near(example, request.whole)]

    def by_closeness(examples: list[Example], count: int) -> Floats:
        texts = [siglip_texts(lower_first(each.prompt)) for each in examples]
        usable = [pair for pair in zip(examples, texts, strict=True) if len(pair[1]) == count]
        rows = [[near(example, each) for each in words] for example, words in usable]
        return _weights(np.array(rows), [example for example, _ in usable])

    short = np.array([row(each) for each in tqdm(rated, leave=False, disable=None)])
    long = np.array([row(each) for each in samples.comfyui(data)])
    blended = _with_allowance(short, long, rated)
    return replace(
        found,
        # Fitted without SigLIP, the allowance would be large enough to pass an unrelated picture.
        alone=np.insert(_weights(short[:, 2:-1], rated, free=1), 1, blended[1]),
        blended=blended,
        foreign=by_closeness(samples.translated(data, held_out=False), 2),
        noun=by_closeness(samples.translated_nouns(data, held_out=False), 1),
    )


def _with_allowance(short: Floats, long: Floats, rated: list[Example]) -> Floats:
    """Nobody rated long prompts. They get the least that takes nine in ten sound outputs to 0.5."""
    constant, *weights = _weights(short[:, 2:], rated, free=1)
    long = long[long[:, 1] > 0]
    needed = -(constant + long[:, 2:] @ weights) / long[:, 1]
    return np.array([constant, np.quantile(needed, 0.9, method="higher"), *weights], np.float32)


def _weights(rows: Floats, examples: list[Example], free: int = 0) -> Floats:
    """A constant, and one for each column. The first `free` columns are not shrunk."""
    good = [bool(each.truth) for each in examples]
    classes = [f"{each.image.parent} {bool(each.truth)}" for each in examples]
    shares = compute_sample_weight("balanced", classes)  # Good and bad of each set count alike.
    scaler = StandardScaler().fit(evidence := rows[:, free:])
    shrunk = LogisticRegression(C=SHRINKAGE_C).fit(scaler.transform(evidence), good, shares)
    direction = shrunk.coef_[0] / scaler.scale_
    # Shrinking pulls every probability towards a half, so their scale is fitted again.
    summed = np.column_stack([rows[:, :free], evidence @ direction])
    final = LogisticRegression(C=100).fit(summed, good, shares)
    *others, scale = final.coef_[0]
    return np.array([*final.intercept_, *others, *scale * direction], np.float32)


if __name__ == "__main__":
    main()
