"""Measure each judge and panel against people, on real weights, and print a Markdown table."""

import argparse
import os
from pathlib import Path

import platformdirs

from pytest_comfyjudge import CouldNotJudge, Panel

from .study import MEASURES, Study

LEAST_LIMIT = 6


def main(arguments: list[str] | None = None) -> None:
    judges = list(dict.fromkeys(who for _, named in MEASURES.values() for who in named))
    parser = argparse.ArgumentParser(prog="python -m accuracy", description=__doc__)
    parser.add_argument("--sample", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--judge", nargs="+", choices=judges, default=judges, help="or panel")
    parser.add_argument("--limit", type=int, help="the most images of a sample; default: all")
    parser.add_argument(
        "--cache-dir",
        type=Path,
        default=platformdirs.user_cache_path("comfyjudge", appauthor=False) / "accuracy",
        help="where scores are kept, so that a stopped run resumes",
    )
    options = parser.parse_args(arguments)
    data = Path(os.environ.get("COMFYJUDGE_TEST_DATA", ""))
    if not (data / "rated").is_dir():
        parser.error("set COMFYJUDGE_TEST_DATA to the folder that holds rated/ and comfyui/")
    if options.limit is not None and options.limit < LEAST_LIMIT:
        parser.error(f"--limit must be at least {LEAST_LIMIT}")

    panel = Panel(skip_llm=True, frames=1, cache_dir=options.cache_dir)
    study = Study(data, panel, options.limit)
    print("| Sample | Judge or panel | Measure | n | Result (95% interval) |\n" + "|---" * 5 + "|")
    try:
        for sample in options.sample:
            measure, named = MEASURES[sample]
            for who in (each for each in named if each in options.judge):
                for what, count, figure in measure(study, who):
                    print(f"| {sample} | {who} | {what} | {count} | {figure} |", flush=True)
    except CouldNotJudge as error:
        parser.exit(3, f"{error}\n")


if __name__ == "__main__":
    main()
