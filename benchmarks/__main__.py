"""Measure the local judges against stock open_clip, and print a Markdown table."""

import argparse
import contextlib
import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

from . import models
from .processes import Bench
from .scenarios import SCENARIOS


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}; default: all")
    parser.add_argument("--work", type=Path, help="keep models and images here for the next run")
    parser.add_argument("--head", type=Path, help="the real aesthetic head, if not downloaded")
    options = parser.parse_args()
    if unknown := [name for name in options.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario {', '.join(unknown)}; choose from {', '.join(SCENARIOS)}")
    with tempfile.TemporaryDirectory(prefix="comfyjudge-bench-") as temporary:
        work = (options.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        bench = Bench(work, models.full_size(work, options.head and options.head.resolve()))
        print(f"Machine: {_machine()}.\nWeights: {bench.model.description}.\n", flush=True)
        bench.ours(1)  # So that no scenario but `first` pays for what happens once per machine.
        print("| Measure | Peer | comfyjudge | Result | Goal |\n|---|---|---|---|---|")
        for name in options.scenarios or SCENARIOS:
            for row in SCENARIOS[name](bench):
                print(f"| {' | '.join(row)} |", flush=True)


def _machine():
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0]
    software = [f"{name} {version(name)}" for name in ("torch", "open_clip_torch")]
    hardware = [processor.strip(":\t "), f"{os.cpu_count()} cores", platform.system()]
    return ", ".join([*hardware, f"Python {platform.python_version()}", *software])


if __name__ == "__main__":
    main()
