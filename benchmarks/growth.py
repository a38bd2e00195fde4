"""What must not grow with a folder or a cache: python -m benchmarks.growth [memory] [cache]"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pytest_comfyjudge import judge_image
from pytest_comfyjudge.core.files import digest
from pytest_comfyjudge.pipeline.cache import Cache
from tests.support import renders, tiny_clip
from tests.support.fake_api import FakeApi, completion, serving

# Linux's own record of the peak. `ru_maxrss` would start from this process's.
PEAK = """\
import sys
from pytest_comfyjudge.cli import main
assert main(["check", *sys.argv[1:], "--no-cache"]) == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
SIDE, ENTRIES, CALLS = 2048, 19_000, 100


def peak_megabytes(*arguments: object) -> float:
    """Of `comfyjudge check`, which must find everything good."""
    command = [sys.executable, "-c", PEAK, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(done.stdout.split()[-1]) * 1024 / 1e6


def report_memory(root: Path) -> None:
    """The model is the tests' small one, as real weights would dwarf any growth."""
    scene = renders.scene(np.random.default_rng(0), (SIDE, SIDE))
    folders = [root / name for name in ("12", "120", "120, the first tiny")]
    for folder in folders:
        folder.mkdir()
    for number in range(120):
        scene.paste(scene.crop((0, 0, 64, 64)), (64 + 16 * number, 64))
        scene.save(file := folders[1] / f"{number:03}.jpg")
        for folder in (folders[0], folders[2])[number >= 12 :]:
            (folder / file.name).hardlink_to(file)
    (tiny := folders[2] / "000.jpg").unlink()
    scene.resize((64, 64)).save(tiny)
    model = [
        f"--clip-model={tiny_clip.train(root)}",
        f"--aesthetic-head={tiny_clip.write_head(root / 'head.pth')}",
    ]
    for panel in ("screen", "aesthetic,clip"):
        print(f"Peak memory for JPEGs of {SIDE} px with no prompt, panel={panel}")
        peaks = []
        for folder in folders:
            peaks.append(peak_megabytes(folder, f"--panel={panel}", *model))
            print(f"  {folder.name:24}{peaks[-1]:6.0f} MB  {peaks[-1] / peaks[0]:.2f}x")


def report_cache(root: Path) -> None:
    """The judge is the critic, on loopback. Each file is new, so every call writes entries."""
    rng, full = np.random.default_rng(0), Cache(root / "full", 100)
    for number in range(ENTRIES):
        full.put(digest(number), [number])
    times: dict[str, list[float]] = {"empty": [], "full": []}
    with serving(FakeApi()) as api:
        api.answers = [completion()]
        for _ in range(CALLS + 1):
            renders.scene(rng, (128, 128)).save(file := root / "image.png")
            for name, taken in times.items():
                settings = {"panel": "llm", "llm_server": api.url, "cache_dir": root / name}
                start = time.process_time()
                assert judge_image(file, "a scene", **settings)["ok"]
                taken.append(1000 * (time.process_time() - start))
    print(f"CPU time of judge_image on {CALLS} new files")
    for name, (_, *taken) in times.items():
        entries = len(list((root / name).rglob("*.json")))
        assert entries > CALLS + ENTRIES * (name == "full"), "the cache was not used, or trimmed"
        median, mean = statistics.median(taken), statistics.mean(taken)
        print(f"  up to {entries:6,} entries: median {median:.1f} ms, mean {mean:.1f} ms")


def main() -> None:
    reports = {"memory": report_memory, "cache": report_cache}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="memory or cache; default: both")
    parts = parser.parse_args().parts or list(reports)
    if unknown := set(parts) - reports.keys():
        parser.error(f"no part {', '.join(unknown)}")
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            reports[part](Path(folder))


if __name__ == "__main__":
    main()
