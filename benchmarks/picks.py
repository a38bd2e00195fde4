"""What `rank --top` saves, and what it misses, on AGIQA-3K's images with their prompts.

    python -m benchmarks.picks AGIQA_FOLDER EMPTY_CACHE_FOLDER

The full run finds the first one's work in the cache, so its cost is that of both, less that of a
third run, which finds everything there.
"""

import argparse
import random
import time
from dataclasses import replace
from pathlib import Path

from accuracy.data import read_rated
from pytest_comfyjudge import Panel
from pytest_comfyjudge.picking import Picking, judge_for_picks
from pytest_comfyjudge.pipeline.jobs import find_jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--top", type=int, default=50)
    parser.add_argument("--panel", default="local")
    arguments = parser.parse_args()
    rated = random.Random(0).sample(read_rated(arguments.folder), arguments.images)
    found = find_jobs(each.path for each in rated)
    jobs = [replace(job, prompt=each.prompt) for job, each in zip(found, rated, strict=True)]
    panel = Panel(panel=arguments.panel, skip_llm=True, cache_dir=arguments.cache)
    picking, clock = Picking(arguments.top), [time.process_time()]

    quick = judge_for_picks(panel, jobs, picking, lambda records, _: records)
    clock.append(time.process_time())
    spared = sum(bool(record.spared) for record in quick)
    print(f"--top: {clock[1] - clock[0]:.0f} CPU-seconds, {spared} spared", flush=True)
    for _ in range(2):
        full = list(panel.records(jobs, panel.settings))
        clock.append(time.process_time())
    print(f"full: {clock[2] - clock[0] - (clock[3] - clock[2]):.0f} CPU-seconds")
    ours, best = (picking.among(records)[0][""] for records in (quick, full))
    as_good = sum(pick.score >= best[-1].score for pick in ours)
    print(f"{as_good} of {len(best)} picks are among the full run's, or score as well")


if __name__ == "__main__":
    main()
