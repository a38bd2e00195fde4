"""How many broken pictures the screen, `defects` and `quality` stop, and how many sound ones fail.

The showcase rows use the half on which nothing was fitted or chosen, each picture with its own
prompt. The renders and the faces fitted no weights, but limits and methods were chosen on them.
"""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

from pytest_comfyjudge import Panel
from pytest_comfyjudge.core.findings import FINDINGS

from . import wrecks
from .examples import UNCLEAR, may_choose_on
from .tally import parser, wilson

SAMPLERS = {
    "ddpm": "burnt",
    "res_multistep_ancestral": "burnt",
    "dpm_fast": "noisy",
    "dpm_adaptive": "noisy",
}
SOUND = "sound"
FAMILIES = {
    "kinds that were fitted": ([k for k in wrecks.FITTED if k.name not in UNCLEAR], 4),
    "kinds that nothing was fitted or chosen on": (wrecks.UNSEEN, 2),
    "rolled, upside down or with turned hues": ([wrecks.KINDS[name] for name in UNCLEAR], 0.25),
}
"""With how many wrecks of each family are made for each picture."""
Cases = list[tuple[object, bool]]
"""For each case, the picture that it was made from, and whether it counts."""


def main(arguments: Sequence[str] | None = None) -> None:
    made = parser(__doc__)
    made.add_argument("--limit", type=int, help="the most pictures of a set; default: all")
    options = made.parse_args(arguments)
    panel = Panel(panel="quality", require="quality", cache_dir=options.cache)
    folder = options.data / "showcase"
    gallery = [(folder / row["file_name"], row["prompt"]) for row in _rows(folder)]
    gallery = [each for each in gallery if may_choose_on(each[0]) == options.choosing]
    print("| Sample | Measure | n | Result (95% interval) |\n" + "|---" * 4 + "|")
    sound(panel, gallery[: options.limit])
    for family in FAMILIES:
        wrecked(panel, gallery[: options.limit], family)
    real(panel, list(islice(renders(options.data / "renders"), options.limit)))
    faces(panel, options.data / "anatomy", options.limit)


def sound(panel: Panel, gallery: list[tuple[Path, str]]) -> None:
    verdicts = {path: panel(path, prompt) for path, prompt in gallery}
    _show("Showcase, sound", "fail", [(path, not each) for path, each in verdicts.items()])
    for rule in ("screen", "defects"):
        cases = [(path, each.decided_by == rule) for path, each in verdicts.items()]
        _show("Showcase, sound", f"fail by `{rule}`", cases)


def wrecked(panel: Panel, gallery: list[tuple[Path, str]], family: str) -> None:
    kinds, each_picture = FAMILIES[family]
    stopped, named = Cases(), Cases()
    for seed in range(max(1, round(each_picture * len(gallery)))):
        rng = np.random.default_rng(seed)
        (path, prompt), kind = gallery[seed % len(gallery)], kinds[rng.integers(len(kinds))]
        if image := wrecks.wrecked(Image.open(path).convert("RGB"), kind, rng):
            verdict = panel(wrecks.delivered(image, rng), prompt)
            stopped.append((path, verdict.ok and not verdict))
            if fault := verdict.details["defects"].get("fault"):
                named.append((path, fault == kind.fault))
    _show(f"Showcase, wrecked: {family}", "stopped", stopped)
    _show(f"Showcase, wrecked: {family}", "named rightly, of those that `defects` stops", named)


def real(panel: Panel, labelled: list[tuple[Path, object, str]]) -> None:
    failed: dict[str, Cases] = {}
    for path, picture, fault in labelled:
        failed.setdefault(fault, []).append((picture, not panel(path, "a picture")))
    for fault, cases in failed.items():
        _show(f"Qwen-Image renders, {fault}", "fail", cases)


def faces(panel: Panel, folder: Path, limit: int | None) -> None:
    """The mean over generators of the AUC of `quality` within each, with a bootstrap interval."""
    by_generator: dict[str, list[tuple[bool, float]]] = {}
    for row in _rows(folder)[:limit]:
        details = panel(folder / row["file_name"], row["prompt"], allow=FINDINGS).details
        pair = float(row["face"]) < 2, details["quality"]["score_0_10"]
        by_generator.setdefault(row["generator"], []).append(pair)
    rng, groups = np.random.default_rng(0), [np.array(each) for each in by_generator.values()]
    if groups := [each for each in groups if 0 < each[:, 0].mean() < 1]:
        draws = [_mean_auc([rng.choice(each, len(each)) for each in groups]) for _ in range(300)]
        low, high = np.nanpercentile(draws, [2.5, 97.5])
        figure = f"{_mean_auc(groups):.2f} ({low:.2f} to {high:.2f})"
        count = sum(map(len, groups))
        print(f"| Malformed faces | AUC of `quality` within a generator | {count} | {figure} |")


def _mean_auc(groups: list[np.ndarray]) -> float:
    mixed = (0 < each[:, 0].mean() < 1 for each in groups)
    return np.mean([roc_auc_score(*each.T) for each in groups]) if all(mixed) else np.nan


def _show(sample: str, measure: str, cases: Cases) -> None:
    if cases:
        share = np.mean([counts for _, counts in cases])
        low, high = wilson(share, len({picture for picture, _ in cases}))
        figure = f"{share:.1%} ({low:.1%} to {high:.1%})"
        print(f"| {sample} | {measure} | {len(cases)} | {figure} |", flush=True)


def renders(folder: Path) -> Iterator[tuple[Path, object, str]]:
    """Each render that has a clear label, with its scene and seed, and its fault."""
    for row in _rows(folder / "samplers"):
        sound = row["contrast_ok"] == row["photorealistic"] == "1"
        if fault := SAMPLERS.get(row["sampler"], SOUND if sound else None):
            yield folder / "samplers" / row["file_name"], (row["scene"], row["seed_index"]), fault
    sweeps = _rows(folder / "sweeps")
    # These seeds made the samplers' renders too, so they add no independent picture.
    seeds = {seed: str(n) for n, seed in enumerate(sorted({row["seed"] for row in sweeps}))}
    for row in sweeps:
        value = float(row["value"])
        if row["setting"] == "steps":
            fault = "smeared" if value == 1 else SOUND if value >= 15 else None
        else:  # At the highest guidance only the parrot is plainly burnt.
            burnt = value == 14 and row["scene"] == "parrot"
            fault = "burnt" if burnt else SOUND if 3 <= value <= 8 else None
        if fault:
            yield folder / "sweeps" / row["file_name"], (row["scene"], seeds[row["seed"]]), fault


def _rows(folder: Path) -> list[dict[str, str]]:
    with (folder / "metadata.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


if __name__ == "__main__":
    main()
