"""Fit what `learn` knows before any mark, and measure it on simulated tastes.

    python -m accuracy.taste AGIQA_FOLDER --vectors vectors.npz [--fit]

A simulated taste likes one generator's pictures, or those whose prompt names one style.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.stats import rankdata

from pytest_comfyjudge.calibration import learning
from pytest_comfyjudge.judges.siglip_features import siglip
from pytest_comfyjudge.settings.table import from_environment

from .data import Rated, read_rated

STYLES = ("abstract", "anime", "baroque", "realistic", "sci-fi")
MARKS, DRAWS, RESAMPLES = 20, 20, 200
LOOKS = """
photorealistic, realistic, snapshot, studio photograph, cinematic, film noir, black and white,
sepia, vintage film, polaroid, fashion editorial, documentary, macro, aerial, long exposure, HDR,
tilt-shift, product photograph, anime, manga, cartoon, comic book, chibi, children's book
illustration, caricature, pixel art, low poly, voxel, isometric, 3D render, claymation, video game,
vector art, flat design, line art, logo, sticker, poster, collage, paper craft, oil painting,
watercolor, gouache, pastel drawing, pencil sketch, charcoal, ink drawing, woodcut, engraving,
stained glass, mosaic, embroidery, graffiti, sculpture, digital painting, concept art, matte
painting, renaissance, baroque, rococo, gothic, romantic, impressionist, expressionist, cubist,
surrealist, abstract, pop art, art nouveau, art deco, ukiyo-e, folk art, minimalist, geometric,
psychedelic, fantasy, sci-fi, cyberpunk, steampunk, vaporwave, horror, medieval, retro, futuristic,
cute, elegant, ornate, gritty, dreamy, moody, dark, bright, colorful, muted, monochrome, pastel
colored, neon, warm toned, cool toned, high contrast, low contrast, soft lighting, dramatic
lighting, golden hour, night, foggy, close-up, wide shot, symmetrical, cluttered, simple, highly
detailed, sharp, blurry, shallow depth of field, grainy, glossy, distorted, amateur
"""


def embedded(rated: list[Rated], kept: Path) -> np.ndarray:
    known = dict(np.load(kept)) if kept.exists() else {}
    model, new = siglip(from_environment()), [r.path for r in rated if r.path.name not in known]
    for start in range(0, len(new), 64):
        paths = new[start : start + 64]
        prepared = [model.prepare(Image.open(path).convert("RGB")) for path in paths]
        features, _ = model.embed_each(prepared, exact=False)
        known |= {path.name: each.vector for path, each in zip(paths, features, strict=True)}
        np.savez(kept, **known)
    return np.array([known[each.path.name] for each in rated], float)


def named_looks() -> np.ndarray:
    names = " ".join(LOOKS.split()).split(", ")
    texts = [t.format(n) for n in names for t in ("a picture in {} style", "a portrait, {} style")]
    return siglip(from_environment()).embed_texts(texts).reshape(len(names), 2, -1).mean(axis=1)


def fit(vectors: np.ndarray, groups: np.ndarray, looks: np.ndarray, model: str) -> None:
    """It reads no generator's or style's label."""
    rows = vectors - vectors.mean(axis=0)
    means = np.array([rows[groups == group].mean(axis=0) for group in groups])
    spread, directions = np.linalg.eigh(means.T @ means / len(means))
    damping = spread.clip(0) / (spread.clip(0) + 10 * spread.mean())
    subjects = (directions * np.sqrt(damping))[:, -96:]
    looks = (looks - looks.mean(axis=0)).T
    looks = looks / (rows @ looks).std(axis=0)
    rest = np.sum(rows**2) - np.sum((rows @ subjects) ** 2)
    left, sizes, _ = np.linalg.svd(looks, full_matrices=False)
    looks = (left * sizes)[:, :64] * np.sqrt(0.25 * rest / np.sum((rows @ looks) ** 2))
    pictures = np.random.RandomState(0).permutation(vectors)[:128]
    arrays = {"pictures": pictures, "subjects": subjects, "looks": looks}
    path = Path(learning.__file__).with_name("typical.npz")
    np.savez(path, model=model, **{name: each.astype("f2") for name, each in arrays.items()})


def scores(vectors: np.ndarray, likes: np.ndarray, held: np.ndarray, way: str) -> np.ndarray:
    """[draws, held-out pictures], each from marks on other prompts."""
    random, typical, rows = np.random.RandomState(0), learning.typical(), []
    for _ in range(DRAWS):
        liked, others = (random.permutation(vectors[~held & kind]) for kind in (likes, ~likes))
        liked, others = (
            (liked[:MARKS], typical.pictures)
            if way == "liked alone"
            else (liked[: MARKS // 2], others[: MARKS // 2])
        )
        marks = np.arange(len(liked) + len(others)) < len(liked)
        metric = None if way == "plain probe" else typical.metric
        weights, _ = learning.ridge_regression(np.vstack([liked, others]), marks, metric)
        rows.append(vectors[held] @ weights)
    return np.array(rows)


def auc(scores: np.ndarray, likes: np.ndarray) -> float:
    wins = rankdata(scores, axis=1)[:, likes].mean() - (likes.sum() + 1) / 2
    return wins / (~likes).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--vectors", type=Path, required=True, help="where embeddings are kept")
    parser.add_argument("--fit", action="store_true", help="write typical.npz first")
    arguments = parser.parse_args()
    rated = read_rated(arguments.folder)
    vectors = embedded(rated, arguments.vectors)
    groups = np.array([zlib.crc32(each.group.encode()) for each in rated])
    held = groups % 3 == 0
    if arguments.fit:
        fit(vectors[~held], groups[~held], named_looks(), siglip(from_environment()).weights_hash())
    generators = sorted({each.generator for each in rated})
    tastes = {g: np.array([r.generator == g for r in rated]) for g in generators}
    tastes |= {s: np.array([f"{s} style" in r.prompt.lower() for r in rated]) for s in STYLES}
    places = [np.flatnonzero(groups[held] == group) for group in np.unique(groups[held])]
    drawn = np.random.RandomState(0).randint(len(places), size=(RESAMPLES, len(places)))
    samples = [np.arange(held.sum()), *(np.concatenate([places[n] for n in d]) for d in drawn)]
    print(f"{held.sum()} held-out pictures from {len(places)} subjects")
    for way in ("learn", "liked alone", "plain probe"):
        found = {name: scores(vectors, likes, held, way) for name, likes in tastes.items()}
        aucs = {n: [auc(found[n][:, s], tastes[n][held][s]) for s in samples] for n in tastes}
        print(way, {name: round(float(each[0]), 2) for name, each in aucs.items()})
        for title, names in (("generators", generators), ("styles", STYLES), ("all", tastes)):
            value, *again = np.mean([aucs[name] for name in names], axis=0)
            low, high = np.percentile(again, [2.5, 97.5])
            print(f"  {title}: {value:.2f} ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
