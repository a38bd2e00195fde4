"""The screen on stills: python -m benchmarks.screen [time] [drawn] [renders] [rated] ...

Rated images come from COMFYJUDGE_TEST_DATA. Real outputs come from there and from ComfyUI's
template media, or else from the folders given with --outputs.
"""

import argparse
import csv
import os
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from accuracy.data import read_rated
from pytest_comfyjudge.inputs.splitting import find_images, split
from tests.support import renders

from .tally import Tally

# No threshold was fitted to these seeds. Move on to new ones after fitting one.
FIRST_SEED = 40_000
DATA = os.environ.get("COMFYJUDGE_TEST_DATA")
PARTS = ("time", "drawn", "renders", "rated", "spoilt", "outputs")
FAULTY_SAMPLERS = {
    "ddpm": "burnt",
    "res_multistep_ancestral": "burnt",
    "dpm_fast": "noisy",
    "dpm_adaptive": "noisy",
}


def milliseconds(image: Image.Image, runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        renders.screened(image)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def report_time() -> None:
    print("Median CPU time for one image")
    rng = np.random.default_rng(0)
    grey_noise = renders.to_image(128 + 40 * renders.field(rng, (1024, 1024), cell=8))
    scene = renders.scene(rng, (1024, 1024))
    images = {
        "ordinary picture": scene,
        "logo on white": renders.small_logo(rng, scene.size),
        "blank": renders.blank(rng, scene.size),
        "grey noise (meets every test)": grey_noise,
    }
    for name, image in images.items():
        print(f"  1024x1024 {name:32}{milliseconds(image, 51):7.1f} ms")
    for side in (4096, 12_247):
        large = scene.resize((side, side), Image.Resampling.NEAREST)
        print(f"  {f'{side}x{side} ordinary picture':42}{milliseconds(large, 3):7.1f} ms")


def report_drawn(count: int) -> None:
    for title, makers, make in (
        ("Broken renders caught", renders.BROKEN, renders.broken),
        ("Drawn good pictures with a hard finding", renders.GOOD, renders.good),
    ):
        print(title)
        tally = Tally()
        for maker in makers:
            for seed in range(FIRST_SEED, FIRST_SEED + count):
                caught = any(finding.hard for finding in renders.screened(make(maker, seed)))
                for row in ("all", maker.__name__):
                    tally.add(row, caught, f"{maker.__name__} {seed}")
        tally.print()


def real_files(folders: list[Path]) -> list[Path]:
    if not folders:
        folders = [Path(DATA, name) for name in ("comfyui", "comfyui-server") if DATA]
        if templates := find_spec("comfyui_workflow_templates_media_image"):
            folders.append(Path(templates.origin).parent)
    return [path for folder in folders for path in find_images(folder)]


def stills(paths: list[Path]) -> Iterator[tuple[Path, Image.Image]]:
    for source in split(paths):
        if source.frame_count() == 1:
            yield source.path, next(source.frames()).image


def blocking(image: Image.Image) -> list[str]:
    return [finding.name for finding in renders.screened(image) if finding.hard]


def report_stills(title: str, groups: dict[Path, str]) -> None:
    """With no prompt, which could excuse a finding."""
    print(title)
    tally, seen = Tally(), Counter()
    for path, image in stills(list(groups)):
        # The rated images include a few that a safety checker or a failed sampler left black.
        if image.convert("L").getextrema()[1] > 8:
            findings = renders.screened(image)
            tally.add("stopped", any(finding.hard for finding in findings), groups[path])
            seen.update(finding.name + " (slight)" * (not finding.hard) for finding in findings)
    tally.print()
    print(f"  {dict(seen)}")


def report_spoilt(groups: dict[Path, str]) -> None:
    print("Good images with a fault added, saved as JPEG: stopped under its name")
    tally, rng = Tally(), np.random.default_rng(30_000)
    more = [("dead", renders.with_dead_tiles), ("dead", renders.with_black_quarter)]
    images = dict(stills(list(groups)))
    for path, image in images.items():
        for name, spoil in [*renders.ARTIFACTS.items(), *more]:
            found = blocking(renders.saved(spoil(rng, image), "JPEG", 90))
            tally.add(f"{spoil.__name__}: {name}", name in found, groups[path])
        panels = [images[each] for each in rng.choice(list(images), 9)]
        tally.add("a collage: any finding", bool(blocking(renders.collage(rng, panels))), path.name)
    tally.print()


def report_samplers(folder: Path) -> None:
    """Renders of one scene and seed are near twins, so they are one group."""
    kinds = defaultdict(dict)
    with (folder / "metadata.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            kind = "sound" if row["contrast_ok"] == row["photorealistic"] == "1" else "other"
            kind = "collapsed" if float(row["checks_passed"] or 1) == 0 else kind
            kind = FAULTY_SAMPLERS.get(row["sampler"], kind)
            kinds[kind][folder / row["file_name"]] = row["scene"] + row["seed_index"]
    for kind, groups in kinds.items():
        report_stills(f"Qwen-Image renders, {kind}", groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--outputs", nargs="+", type=Path, default=[], metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=50, help="drawn renders of each kind")
    options = parser.parse_args()
    parts = set(options.parts or PARTS)
    if unknown := parts - set(PARTS):
        parser.error(f"no part {', '.join(unknown)}")
    if parts & {"renders", "rated", "spoilt"} and not DATA:
        parser.error("the rated images need COMFYJUDGE_TEST_DATA")
    if "time" in parts:
        report_time()
    if "drawn" in parts:
        report_drawn(options.seeds)
    if "renders" in parts:
        report_samplers(Path(DATA, "renders", "samplers"))
    if parts & {"rated", "spoilt"}:
        rated = [row for name in ("agiqa", "tifa") for row in read_rated(Path(DATA, "rated", name))]
        good = [row for row in rated if row.quality is None or row.quality >= 2.5]
    if "rated" in parts:
        groups = {row.path: row.group for row in good}
        report_stills("TIFA, and AGIQA's of quality 2.5 or more", groups)
        report_stills("AGIQA's others", {r.path: r.group for r in rated if r.path not in groups})
        photographs = find_images(Path(DATA, "rated", "subjects"))
        report_stills("Photographs", {path: path.stem[:-3] for path in photographs})
    if "spoilt" in parts:
        report_spoilt({row.path: row.group for row in good[::10]})
    if "outputs" in parts:
        report_stills("Real outputs", {path: path.name for path in real_files(options.outputs)})


if __name__ == "__main__":
    main()
