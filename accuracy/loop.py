"""How often `improve` mends a bad start, on recorded renders: python -m accuracy.loop

A loopback server returns the render nearest to the graph's `cfg` and `steps`. It stays with one
scene and one seed, so neither a new seed nor a weight can help.
"""

import csv
import math
from collections import defaultdict
from pathlib import Path

from PIL import Image

from pytest_comfyjudge import ComfyUI, Panel
from tests.support.fake_api import serving
from tests.support.fake_comfyui import FakeComfyUI, text_to_image

from .tally import Tally, parser

CENTRE = {"cfg": 3.0, "steps": 20}
"""Each sweep varies one of these and holds the other: here the two give the same picture."""
STARTS = ({"cfg": 14.0}, {"steps": 1})
PANELS = {"default, no critic": {"skip_llm": True}, "local": {"panel": "local"}}


def sweeps(folder: Path) -> dict[tuple[str, str], dict[Path, dict[str, float]]]:
    """By prompt and seed, the settings of each render."""
    found: dict[tuple[str, str], dict[Path, dict[str, float]]] = defaultdict(dict)
    with (folder / "metadata.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            settings = CENTRE | {row["setting"]: float(row["value"])}
            found[row["prompt"], row["seed"]][folder / row["file_name"]] = settings
    return found


def nearest(renders: dict[Path, dict[str, float]], asked: dict[str, float]) -> Image.Image:
    def distance(file: Path) -> float:
        return math.hypot(*(math.log(renders[file][name] / asked[name]) for name in CENTRE))

    return Image.open(min(renders, key=distance))


def main() -> None:
    arguments, tally = parser(__doc__).parse_args(), Tally()
    with serving(FakeComfyUI()) as server:
        for label, settings in PANELS.items():
            judge = Panel(cache_dir=arguments.cache, **settings)
            for (prompt, seed), renders in sweeps(arguments.data / "renders" / "sweeps").items():
                server.draw = lambda _, r=renders: nearest(r, server.graphs[-1]["5"]["inputs"])
                for start in STARTS:
                    graph = text_to_image(prompt, int(seed))
                    graph["5"]["inputs"] |= CENTRE | start
                    found = ComfyUI(server.url).improve(graph, judge=judge)
                    print(f"{label}, {prompt[:20]}, seed {seed}, {start}: {found}", flush=True)
                    if not found.tries[0]:
                        for row in (f"{label}, from {start}", f"{label}, all bad starts"):
                            tally.add(row, (prompt, seed, *start), bool(found))
    tally.show()


if __name__ == "__main__":
    main()
