"""Measure every judge and check on real weights, and print the results as Markdown.

Each part is also a command with options of its own, such as `python -m accuracy.faults`. Scores
are cached, so a run that was stopped resumes.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

PARTS = ("study", "faults", "statements", "skills", "loop", "look", "mask", "text", "subject")
"""The longest come first, so that the others fill the remaining cores."""
MOST_PROCESSES = 4


def run(part: str) -> bool:
    command = [sys.executable, "-m", f"accuracy.{part}"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    print(f"\n## {part}{' (failed)' * bool(done.returncode)}\n\n{done.stdout}", flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m accuracy", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parts = parser.parse_args().only
    if not os.environ.get("COMFYJUDGE_TEST_DATA"):
        parser.error("set COMFYJUDGE_TEST_DATA to the folder of outside test files")
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_PROCESSES)) as pool:
        sys.exit(0 if all(list(pool.map(run, parts))) else 3)


if __name__ == "__main__":
    main()
