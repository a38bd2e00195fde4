"""What each way of calling the judges costs, from the start of its process to its end."""

import numpy as np

from . import material
from .processes import Bench, mean, table

SUITE = """\
import os
import pytest
from benchmarks.material import read
from pytest_comfyjudge import assert_good_image

@pytest.mark.parametrize("path, prompt", read(os.environ["BENCH_FOLDER"]))
def test_image(path, prompt):
    assert assert_good_image(path, prompt).ok
"""
NAMES = ("pytest", "pytest -n 4", "check", "rank --top", "compare", "nodes", "MCP")
SMALL_SIDE = 512


def _run(bench, name, count, side=1024):
    """Judge `count` images. An exit code of 1 is a bad verdict; 3 would be a missing one."""
    folder = material.folder(bench.work, count, side)
    if name.startswith("pytest"):
        (bench.work / "pytest.ini").write_text("[pytest]\n")
        (bench.work / "test_images.py").write_text(SUITE)
        command = ("-m", *name.split(), "-q", "test_images.py", "--judge-report-only")
        return bench.under(BENCH_FOLDER=str(folder)).python(*command, total=True)
    if name in ("nodes", "MCP"):
        return bench.python("-m", "benchmarks.drivers", name.lower(), folder)
    if name == "compare":
        sides = (material.folder(bench.work, count // 2, side, variant=n) for n in (0, 1))
        run = bench.python("-m", "pytest_comfyjudge", name, *sides, exits=(0, 1, 3))
        assert "could not" not in run.output.lower(), run.output  # 3 may also mean unclear.
        return run
    arguments = ["rank", "--top", max(1, count // 10)] if name == "rank --top" else [name]
    return bench.python("-m", "pytest_comfyjudge", *arguments, folder, exits=(0, 1))


def screen(bench: Bench):
    """With no model, so that what shows is our own overhead."""
    bench = bench.under(COMFYJUDGE_PANEL="screen", COMFYJUDGE_NO_CACHE="1")
    large = 16 * bench.images

    def rows():
        for name in NAMES:
            few, many = (
                np.array([_run(bench, name, count, SMALL_SIDE).cpu for _ in range(bench.repeats)])
                for count in (2, large)
            )
            each = (many - few) * 1000 / (large - 2)
            yield name, mean(few, "s"), mean(many, "s"), mean(each, "ms", 1)

    header = ["Interface", "2 images", f"{large} images", "Each further image"]
    table(f"The screen alone, at {SMALL_SIDE} px", header, rows())


def default(bench: Bench, repeats: int):
    bench = bench.under(COMFYJUDGE_SKIP_LLM="1", COMFYJUDGE_NO_CACHE="1")
    runs = {}

    def rows():
        for name in NAMES:
            runs[name] = [_run(bench, name, 4) for _ in range(1 if name == NAMES[1] else repeats)]
            peak = max(run.peak for run in runs[name])
            yield name, mean([run.cpu for run in runs[name]], "s", 1), f"{peak:.1f} GB"

    table("The default panel, 4 images", ["Interface", "In all", "Peak of one process"], rows())
    one, four = (np.array([run.total for run in runs[name]]) for name in NAMES[:2])
    print(f"\nEach further pytest worker adds {mean((four - one.mean()) / 3, 'GB')} at the peak.")


def checks(bench: Bench):
    folder = material.folder(bench.work, min(bench.images, 3) + 1)
    found = bench.python("-m", "benchmarks.drivers", "checks", folder).json
    rows = ((name, mean(times[1:], "ms", 0), f"{times[0]:.0f} ms") for name, times in found.items())
    header = ["Check", "Each further image", "The first, with its model's loading"]
    table("Each check, with the screen, at 1024 px", header, rows)
