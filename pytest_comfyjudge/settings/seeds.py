"""Which seeds a workflow is run with, and how many of them must be good."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice

MAX_SEED = 2**64 - 1
MAX_SEEDS = 1_000


@dataclass(frozen=True)
class PassRate:
    share: Fraction
    out_of: int | None = None
    """The 8 of `7 of 8`."""

    def needed(self, seeds: int) -> int:
        return math.ceil(self.share * seeds)


def pass_rate(value: object) -> PassRate:
    if isinstance(value, PassRate):
        return value
    text = str(value).strip().lower()
    rate = None
    if found := re.fullmatch(r"(\d{1,4})\s*(?:of|out of|/)\s*([1-9]\d{0,3})", text):
        rate = PassRate(Fraction(int(found[1]), int(found[2])), int(found[2]))
    elif found := re.fullmatch(r"(\d*\.?\d+)\s*(%?)", text):
        # A bare 7 is refused below: read as a percentage, it would let almost anything pass.
        rate = PassRate(Fraction(found[1]) / (100 if found[2] else 1))
    if not rate or not 0 < rate.share <= 1 or (rate.out_of or 0) > MAX_SEEDS:
        raise ValueError("a share above none, such as '7 of 8', 90% or 0.9")
    return rate


def seeds(value: object) -> tuple[int, ...]:
    """One number is a count. Anything else lists the seeds themselves."""
    spans: Iterable[range]
    if isinstance(value, str) or not isinstance(value, Iterable):
        text = re.sub(r"\s*-\s*", "-", str(value).strip())
        spans = [range(int(text))] if text.isdecimal() else map(_span, re.findall(r"[^,\s]+", text))
    else:
        spans = (_span(str(item).strip()) for item in value)
    found = tuple(islice(chain.from_iterable(spans), MAX_SEEDS + 1))
    if not 0 < len(found) <= MAX_SEEDS or len(set(found)) < len(found):
        raise ValueError(_WANTED)
    return found


_WANTED = f"a count up to {MAX_SEEDS:,}, or as many different seeds, such as 3,7,42 or 100-107"


def _span(text: str) -> range:
    found = re.fullmatch(r"(\d{1,20})(?:-(\d{1,20}))?", text)
    if not found or not int(found[1]) <= int(found[2] or found[1]) <= MAX_SEED:
        raise ValueError(_WANTED)
    return range(int(found[1]), int(found[2] or found[1]) + 1)
