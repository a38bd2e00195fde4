"""What `rank --top` saves, and what it misses, on AGIQA-3K's images with their prompts.

    python -m benchmarks.picks AGIQA_FOLDER EMPTY_CACHE_FOLDER

It uses `panel=local`. A full run would also ask `match` about the spared pictures, so its time is
estimated from a sample of them. Its picks are exact: every spared picture that a perfect match
would lift among them is judged.
"""

import argparse
import random
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

from accuracy.data import read_rated
from pytest_comfyjudge import Panel
from pytest_comfyjudge.picking import Picking, judge_for_picks
from pytest_comfyjudge.pipeline.jobs import find_jobs

SAMPLE = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--top", type=int, default=50)
    arguments = parser.parse_args()
    rated = random.Random(0).sample(read_rated(arguments.folder), arguments.images)
    found = find_jobs(each.path for each in rated)
    jobs = [replace(job, prompt=each.prompt) for job, each in zip(found, rated, strict=True)]
    panel, picking = Panel(panel="local", cache_dir=arguments.cache), Picking(arguments.top)

    started = time.process_time()
    quick = judge_for_picks(panel, jobs, picking, lambda records, _: records)
    taken, spared = time.process_time() - started, [r for r in quick if r.spared]
    print(f"--top: {taken:.0f} CPU-seconds, {len(spared)} spared", flush=True)

    clock = [time.process_time()]
    for _ in panel.records([jobs[r.index] for r in spared[-SAMPLE:]], panel.settings):
        clock.append(time.process_time())
    each = np.diff(clock)[1:]  # The first may have loaded the model.
    low, high = stats.t.interval(0.95, len(each) - 1, each.mean(), stats.sem(each))
    print("a full run adds", *(f"{len(spared) * s:.0f}" for s in (each.mean(), low, high)))

    ours = picking.among(quick)[0][""]
    hopeful = [jobs[r.index] for r in spared if (r.score + 10) / 2 >= ours[-1].score]
    best = picking.among([*ours, *panel.records(hopeful, panel.settings)])[0][""]
    as_good = sum(pick.score >= best[-1].score for pick in ours)
    print(f"{as_good} of {len(best)} picks are the full run's; {len(hopeful)} more were judged")
    print("mean scores:", *(f"{np.mean([r.score for r in picks]):.3f}" for picks in (ours, best)))


if __name__ == "__main__":
    main()
