"""How well near copies are told from different pictures: `python -m accuracy.near_copies DATA`.

Nothing in `core/perceptual_hash.py` was chosen on AGIQA's pictures, which this measures.
"""

import random
import sys
import time
from pathlib import Path

from PIL import Image
from scipy.stats import binomtest

from pytest_comfyjudge.core.perceptual_hash import near_copies, perceptual_hash
from tests.support.near_copies import COPIES, posters

from .data import read_rated

CHANGED = 100


def row(title: str, found: list[bool]) -> None:
    low, high = binomtest(sum(found), len(found)).proportion_ci(method="wilson")
    print(f"| {title} | {sum(found):,} of {len(found):,} | {low:.1%} to {high:.1%} |", flush=True)


def main(data: Path) -> None:
    files = [each.path for each in read_rated(data / "rated" / "agiqa") if each.modern]
    images = [Image.open(file).convert("RGB") for file in random.Random(0).sample(files, CHANGED)]
    originals = [perceptual_hash(image) for image in images]
    print("| Picture | Taken for a near copy | 95% interval |\n|---|---|---|")
    for title, change in COPIES.items():
        copies = (perceptual_hash(change(image)) for image in images)
        row(title, [bool(near_copies(c, [o])) for c, o in zip(copies, originals, strict=True)])
    for share in (0.07, 0.04, 0.02):
        pairs = ([*map(perceptual_hash, posters(image, share)[:2])] for image in images)
        title = f"one word of a headline differs, {share:.0%} of the height"
        row(title, [bool(near_copies(first, [second])) for first, second in pairs])
    prints = [perceptual_hash(Image.open(file).convert("RGB")) for file in files]
    start = time.process_time()
    found = [near_copies(each, prints[:place]) for place, each in enumerate(prints)]
    seconds = time.process_time() - start
    row("any render, against all before it", [*map(bool, found)])
    print(f"\n{len(prints):,} renders, each against all before it: {seconds:.1f} s of CPU")
    for file, places in zip(files, found, strict=True):
        if places:
            print(file.name, "is taken for", files[places[0]].name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
