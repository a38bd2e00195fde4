"""keep="subject" on DreamBooth's photographs: python -m accuracy.subject

A photograph is judged against others of its subject, and against those of another subject of its
class. Each subject weighs the same. Only three classes have two subjects, too few to set some
aside, so each class is also judged with a threshold that was chosen on the other classes.
The method itself was chosen on all of them.
"""

import csv
from itertools import combinations

import numpy as np

from pytest_comfyjudge.settings.table import DEFAULTS

from .data import read_rated
from .outputs import TEMPLATES
from .tally import checks_alone, parser

THRESHOLDS = np.arange(0.3, 0.8, 0.01)
UNRELATED = 16
PORTRAITS = [
    "api_magnific_image_upscale_precise",
    "api_magnific_skin_enhancer",
    "flux1_krea_dev",
    "flux_dev_checkpoint_example",
    "hidream_e1_1",
    "image_hidream_o1",
    "image_z_image_turbo",
    "image_z_image_turbo_fun_union_controlnet",
]
"""Generated portraits of different women, model-labelled."""


def balanced(own: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """From the share that passes for each subject, along the first axis."""
    return (own.mean(axis=0) + 1 - np.nanmean(rivals, axis=0)) / 2


def show(title: str, own: np.ndarray, rivals: np.ndarray) -> None:
    random, paired = np.random.default_rng(0), rivals[~np.isnan(rivals)]
    draws = [random.choice(each, (len(each), 2000)) for each in (own, paired)]
    low, high = np.percentile(balanced(*draws), [2.5, 97.5])
    print(
        f"  {title}: balanced accuracy {balanced(own, rivals):.3f} ({low:.2f} to {high:.2f}); "
        f"own pass {own.mean():.0%}, rivals fail {1 - paired.mean():.0%}"
    )


def main() -> None:
    arguments = parser(__doc__).parse_args()
    panel, folder = checks_alone(arguments.cache), arguments.data / "rated" / "subjects"
    with (folder / "metadata.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    classes = {row["subject"]: row["class"] for row in rows}
    photos = {s: [folder / r["file_name"] for r in rows if r["subject"] == s] for s in classes}

    def scores(images: list, references: list) -> list[float]:
        verdicts = panel.each(images, reference=references, keep="subject") if images else []
        return [verdict.details["reference"]["score_0_1"] for verdict in verdicts]

    def passing(found: list[float]) -> np.ndarray:
        passes = np.array(found)[:, None] >= THRESHOLDS.round(2)
        return passes.mean(axis=0) if found else np.full(len(THRESHOLDS), np.nan)

    for wanted in (1, 3):
        own, rivals = [], []
        for subject, ours in photos.items():
            theirs = [p for s in photos if s != subject for p in photos[s]]
            theirs = [p for p in theirs if classes[p.stem.rpartition("_")[0]] == classes[subject]]
            sets = [list(each) for each in combinations(ours, wanted)]
            own.append(passing([x for s in sets for x in scores([*set(ours) - set(s)], s)]))
            rivals.append(passing([x for s in sets for x in scores(theirs, s)]))
        own, rivals, kinds = np.array(own), np.array(rivals), np.array([*classes.values()])
        print(f"{wanted} reference(s)")
        shipped = np.abs(THRESHOLDS - DEFAULTS.subject_threshold).argmin()
        show("the default threshold", own[:, shipped], rivals[:, shipped])
        chosen = [balanced(own[kinds != k], rivals[kinds != k]).argmax() for k in kinds]
        show(
            "chosen on other classes", *(each[range(len(kinds)), chosen] for each in (own, rivals))
        )
        for kind in np.unique(kinds[~np.isnan(rivals[:, 0])]):
            show(f"{kind}, default", own[kinds == kind, shipped], rivals[kinds == kind, shipped])

    rated = [row for row in read_rated(arguments.data / "rated" / "agiqa") if row.modern]
    unrelated = {row.group: row.path for row in rated if row.held_out}
    for what, pictures in {
        "different people": [TEMPLATES / f"{name}-1.webp" for name in PORTRAITS],
        "outputs of different prompts": [*unrelated.values()][:UNRELATED],
    }.items():
        found = [x for n, each in enumerate(pictures) for x in scores(pictures[:n], [each])]
        alike = sum(score >= DEFAULTS.subject_threshold for score in found)
        print(f"{alike} of {len(found)} pairs of {what} pass as one subject")


if __name__ == "__main__":
    main()
