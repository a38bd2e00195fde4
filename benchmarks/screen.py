"""The screen's time, catch rate and false alarms: python -m benchmarks.screen [FOLDER ...]

Real outputs come from COMFYJUDGE_TEST_DATA/comfyui and ComfyUI's template media, or else from the
folders given.
"""

import argparse
import os
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from pytest_comfyjudge.core.findings import ADVISORY
from pytest_comfyjudge.inputs.pixels import to_frame
from pytest_comfyjudge.screen import Screen
from tests.support import renders

# No threshold was fitted to these seeds. Move on to new ones after fitting one.
FIRST_SEED = 20_000


def milliseconds(image: Image.Image, runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        renders.screened(image)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def report_time() -> None:
    print("Median time for one image")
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


def report_seeded(count: int) -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    for title, makers, make in (
        ("Broken renders caught", renders.BROKEN, renders.broken),
        ("Drawn good pictures with a hard finding", renders.GOOD, renders.good),
    ):
        print(title)
        total = 0
        for maker in makers:
            hits = sum(any(f.hard for f in renders.screened(make(maker, s))) for s in seeds)
            total += hits
            print(f"  {maker.__name__:18}{hits:5} of {count}")
        print(f"  {'all':18}{total:5} of {count * len(makers)}")


def real_files(folders: list[Path]) -> Iterator[Path]:
    if not folders:
        folders = [Path(str(files("comfyui_workflow_templates_media_image")))]
        if data := os.environ.get("COMFYJUDGE_TEST_DATA"):
            folders.append(Path(data, "comfyui"))
    for folder in folders:
        paths = sorted(folder.rglob("*"))
        yield from (path for path in paths if path.suffix in (".png", ".webp", ".jpg", ".jpeg"))


def report_real(folders: list[Path]) -> None:
    print("Findings on real outputs")
    rng = np.random.default_rng(FIRST_SEED)
    seen: Counter[str] = Counter()
    noticed: Counter[str] = Counter()
    for path in real_files(folders):
        with Image.open(path) as image:
            screen = Screen(getattr(image, "n_frames", 1))
            for still in ImageSequence.Iterator(image):
                frame = to_frame(still)
                screen.look(frame)
                seen["frames"] += 1
        findings = screen.findings()
        seen.update(["files", *{"hard" if f.hard else f.name for f in findings}])
        for finding in findings:
            print(f"  {path.name}: {finding.message}")
        for name, spoil in renders.BLEMISHES.items():
            noticed[name] += any(f.name == name for f in renders.screened(spoil(rng, frame.image)))
    print(f"Files with a finding, of {seen['files']} with {seen['frames']} frames")
    for name in ("hard", *ADVISORY):
        print(f"  {name:18}{seen[name]:5}")
    print("Blemishes noticed when added to each file's last frame")
    for name, count in noticed.items():
        print(f"  {name:18}{count:5} of {seen['files']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="measure only these good images")
    parser.add_argument("--seeds", type=int, default=200, help="renders of each kind")
    options = parser.parse_args()
    if not options.folders:
        report_time()
        report_seeded(options.seeds)
    report_real(options.folders)


if __name__ == "__main__":
    main()
