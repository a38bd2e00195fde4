"""One side's cost for each image: `python -m benchmarks.probes SIDE PANEL IMAGES` prints JSON.

SIDE is `peer`, or else our precision: `auto` or `fp32`.
"""

import json
import resource
import sys
import time
from pathlib import Path

from .material import PANELS, prompt


def ours(panel, precision):
    from pytest_comfyjudge import Panel

    # A judge that failed would be quick, and so would flatter us.
    options, voters = PANELS[panel]
    judges = Panel(**options, precision=precision, no_cache=True)

    def judge(path, text):
        verdict = judges(path, text)
        if not all(verdict.votes.get(name) in ("good", "bad") for name in voters):
            raise RuntimeError(f"a judge did not vote: {verdict.reasons}")
        details = {name: verdict.details[name] for name in voters}
        return {
            name: [each.get("score_0_1", each.get("score_0_10")), verdict.votes[name]]
            for name, each in details.items()
        }

    return judge


def main(side, panel, folder):
    if side == "peer":
        from .stock import peer

    judge = peer(panel) if side == "peer" else ours(panel, side)
    ends, answers = [], []
    for path in sorted(Path(folder).iterdir()):
        answers.append(judge(path, prompt(path)))
        ends.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"ends": ends, "answers": answers, "gigabytes": gigabytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
