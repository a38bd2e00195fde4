"""How many broken renders `quality` stops and names, and how many sound ones it passes.

The screen is off, so that it takes no credit. No weights were fitted on any of these pictures.
"""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from pytest_comfyjudge import Panel
from pytest_comfyjudge.core.findings import FINDINGS
from pytest_comfyjudge.judges.quality.rating import FAULTS

from .degrade import UNSEEN
from .outputs import TEMPLATES
from .tally import Tally, parser

SAMPLERS = {
    "ddpm": "burnt",
    "res_multistep_ancestral": "burnt",
    "dpm_fast": "noisy",
    "dpm_adaptive": "noisy",
}
SOUND = "sound"


def main() -> None:
    options = parser(__doc__).parse_args()
    panel, tally = Panel(panel="quality", allow=FINDINGS, cache_dir=options.cache), Tally()

    def add(source: str, image: Path | Image.Image, picture: object, fault: str) -> None:
        verdict = panel(image, "a picture")
        if fault == SOUND:
            tally.add(f"{source}: sound, passed", picture, bool(verdict))
            return
        named = FAULTS[fault].problem in [each.problem for each in verdict.advice]
        tally.add(f"{source}: {fault}, stopped", picture, verdict.ok and not verdict)
        tally.add(f"{source}: {fault}, named", picture, named)

    for path, picture, fault in renders(options.data / "renders"):
        add("renders", path, picture, fault)
    for path in sorted(TEMPLATES.glob("*-1.webp")):
        if not Image.open(path).is_animated:
            add("templates", path, path, SOUND)
    labels = json.loads((options.data / "comfyui" / "labels.json").read_bytes())
    stills = [each["file"] for each in labels if each["generated"] and each["frames"] == 1]
    for seed, name in enumerate(stills):
        image = Image.open(options.data / "comfyui" / name).convert("RGB")
        add("examples", image, name, SOUND)
        for fault, way in UNSEEN.items():
            add("examples", way(image, 0.5, np.random.default_rng(seed)), name, fault)
    tally.show()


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
