"""What the judges' models cost, against stock libraries and against a released checkout."""

import numpy as np

from pytest_comfyjudge.pipeline.registry import BUILT_IN

from . import material
from .processes import Bench, mean, ratio, table


def _further(runs, clock="cpu"):
    return np.concatenate([np.diff(run.json[clock]) for run in runs])


def _first(runs):
    return [run.json["cpu"][0] for run in runs]


def _folders(bench, further):
    """One for each repeat, with other pictures."""
    starts = (n * (bench.images + 1) for n in range(bench.repeats))
    return [material.folder(bench.work, further + 1, start=start) for start in starts]


def panels(bench: Bench):
    """A new image and prompt at each call. Scores near a threshold pay for their second pass."""
    # Our time varies with those second passes, so it needs more pictures than the others' does.
    folders, few = _folders(bench, bench.images), _folders(bench, max(1, bench.images // 4))
    found = {}

    def rows():
        for panel in ("clip", "default"):
            sides = {"ours": folders, "released": few if bench.released else []}
            sides["stock"] = few if panel == "clip" else few[:1]
            runs = {side: [] for side in sides if sides[side]}
            for repeat in range(bench.repeats):  # In turns, so that a change of load hits all.
                for side in runs:
                    runs[side] += [bench.probe(side, panel, f) for f in sides[side][repeat:][:1]]
            found[panel] = ours = runs["ours"]
            for side, theirs in runs.items():
                cells = [panel, side]
                for seconds in (_further, _first):
                    gain = "" if side == "ours" else ratio(seconds(theirs), seconds(ours))
                    cells += [mean(seconds(theirs), "s"), gain]
                yield [*cells, f"{max(run.peak for run in theirs):.1f} GB"]

    header = ["Panel", "Code", "Each further image", "Ours is", "First verdict", "Ours is", "Peak"]
    table("Panels", header, rows())
    fast = found["default"][0].json["scores"]
    exact = bench.probe("exact", "default", folders[0]).json["scores"]
    header = ["Judge", "Most that it moves", "Guard band", "Votes changed"]
    table("The fast type against fp32", header, _drift(fast, exact))


def _drift(fast, exact):
    for judge in fast[0]:
        ours, wanted = (np.array([each[judge] for each in run]) for run in (fast, exact))
        changed = ((ours[:, 0] >= ours[:, 1]) != (wanted[:, 0] >= wanted[:, 1])).sum()
        band = BUILT_IN[judge].guard_band
        moved = np.abs(ours - wanted).max()
        yield judge, f"{moved:.4f}", str(band), f"{changed} of {len(ours)}"


def forward(bench: Bench):
    """Our forward passes against the libraries', on the same work and in the same number type."""
    folder = material.folder(bench.work, min(bench.images, 3) + 1)

    def rows():
        for model in ("CLIP", "SigLIP", "SmolVLM"):
            theirs, ours = ([bench.probe(side, model, folder)] for side in ("stock-fast", "ours"))
            cells = [model]
            for seconds in (_further, _first):
                pair = seconds(theirs), seconds(ours)
                cells += [*(mean(each, "s") for each in pair), ratio(*pair)]
            yield [*cells, f"{theirs[0].peak:.1f} GB, {ours[0].peak:.1f} GB"]

    header = ["Model", "Stock, each", "Ours", "Ours is", "Stock, first", "Ours", "Ours is", "Peaks"]
    table("Forward passes, both in the fast type", header, rows())


def gpu(bench: Bench, count: int = 400):
    """By the clock, on all cores: the stock loop against `comfyjudge check`, without loading."""
    few, many = (material.folder(bench.work, each) for each in (count // 4, count))
    options = {
        "clip": "--panel=aesthetic,clip --allow=defects",
        "local": "--panel=local",
        "default": "--skip-llm",
    }

    def rows():
        for panel, option in options.items():
            stock = _further([bench.probe("stock", panel, few)], "clock")[2:] * 1000
            single = _further([bench.probe("ours", panel, few)], "clock")[2:] * 1000
            command = ("-m", "benchmarks.drivers", "gpu_sweeps", many, bench.repeats, option)
            found = bench.python(*command).json
            sweeps = np.array(found["seconds"]) * 1000 / count
            times = [mean(each, "ms", 1) for each in (stock, single, sweeps)]
            yield panel, *times, f"{stock.mean() / sweeps.mean():.1f}x", f"{found['peak']:.1f} GB"

    header = ["Panel", "Stock", "One call each", "`check`", "`check` is", "GPU memory"]
    table(f"A sweep of {count} images on a GPU, for each image", header, rows())
