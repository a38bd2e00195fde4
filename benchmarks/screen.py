"""The screen on stills: python -m benchmarks.screen [time] [drawn] [rated] [outputs]

Rated images come from COMFYJUDGE_TEST_DATA. Real outputs come from there and from ComfyUI's
template media, or else from the folders given with --outputs.
"""

import argparse
import os
import statistics
import time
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
PARTS = ("time", "drawn", "rated", "outputs")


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


def report_stills(groups: dict[Path, str], *, spoilt: bool = True) -> None:
    """Each still as it is, and with each blemish added. Every hard or dead finding is listed."""
    tally, rng = Tally(), np.random.default_rng(30_000)
    spoilers = [*renders.BLEMISHES.items(), ("dead", renders.with_dead_tiles)] if spoilt else []
    for source in split(list(groups)):
        if source.frame_count() > 1:
            continue
        [frame], group = source.frames(), groups[source.path]
        findings = renders.screened(frame)
        for finding in findings:
            if finding.hard or finding.name == "dead":
                print(f"  {source.path.name}: {finding.message}")
        # The rated images include a few that a safety checker or a failed sampler left black.
        black = frame.image.convert("L").getextrema()[1] <= 8
        blocked = any(finding.hard for finding in findings)
        tally.add("as it is: blocked, and black", blocked and black, group)
        tally.add("as it is: blocked, though not black", blocked and not black, group)
        for name in renders.BLEMISHES:
            tally.add(f"as it is: {name}", any(f.name == name for f in findings), group)
        for name, spoil in spoilers:
            found = renders.screened(spoil(rng, frame.image))
            tally.add(f"{spoil.__name__}: {name}", any(f.name == name for f in found), group)
    tally.print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--outputs", nargs="+", type=Path, default=[], metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=50, help="drawn renders of each kind")
    options = parser.parse_args()
    parts = set(options.parts or PARTS)
    if unknown := parts - set(PARTS):
        parser.error(f"no part {', '.join(unknown)}")
    if "rated" in parts and not DATA:
        parser.error("the rated images need COMFYJUDGE_TEST_DATA")
    if "time" in parts:
        report_time()
    if "drawn" in parts:
        report_drawn(options.seeds)
    if "rated" in parts:
        rated = [row for name in ("agiqa", "tifa") for row in read_rated(Path(DATA, "rated", name))]
        print("All rated images")
        report_stills({row.path: row.group for row in rated}, spoilt=False)
        print("Rated images whose prompts no threshold was set on")
        report_stills({row.path: row.group for row in rated if row.held_out})
    if "outputs" in parts:
        print("Real outputs")
        report_stills({path: path.name for path in real_files(options.outputs)})


if __name__ == "__main__":
    main()
