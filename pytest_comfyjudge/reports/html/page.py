"""The report on a run: its totals, a histogram for each judge, and the cards."""

import bisect
import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ...pipeline.registry import BUILT_IN
from ...results.provenance import Provenance
from ...results.records import Record, judges_of
from ...results.tally import Line
from ...settings.option import flag
from ...settings.table import DEFAULTS, Settings
from .cards import Card, VoteRow, mark_keys
from .document import document, link

FULL_SIZE = 500
"""How many cards, the most urgent first, keep their pictures at full size."""
MOST_BINS = 28
MOST_LINES = 4


def render(
    records: Sequence[Record],
    remarks: Sequence[Line] = (),
    settings: Settings = DEFAULTS,
    run: Provenance | None = None,
    passed: bool = True,
) -> str:
    """The whole page.

    Args:
        records: A card is drawn for each.
        remarks: Lines about the run, shown above everything else.
        settings: They hold the page's own path, which its links start from.
        run: The time, commit, version and label, by default those of this moment.
        passed: False if the run failed, even for a reason that is on no card.
    """
    judges, keys = judges_of(records), mark_keys(records)
    cards = [Card(record, index, judges, keys[index]) for index, record in enumerate(records)]
    cards.sort(key=lambda card: card.urgency)
    for card in cards[FULL_SIZE:]:
        card.small = True
    rows = {judge: [c.rows[judge] for c in cards if judge in c.rows] for judge in judges}
    voters = {judge: each for judge, each in rows.items() if not each[0].is_check}
    totals = Counter(card.status for card in cards)
    return document(
        "run.html",
        ["browse.js", "marks.js"],
        settings,
        run,
        cards=cards,
        columns={
            "scored": list(voters),
            # Calibration replays a threshold setting, and needs the vote of any other judge.
            "voting": [judge for judge, each in voters.items() if not each[0].scale.threshold],
        },
        calibrate=_calibrate_command(voters, settings),
        charts=[chart for each in rows.values() if (chart := histogram(each))],
        totals=totals,
        headline=_headline(totals, not passed),
        remarks=remarks,
        screen_only=sum(record.screen_only for record in records),
        link=partial(link, page=settings.html),
    )


def _calibrate_command(voters: Mapping[str, Sequence[VoteRow]], settings: Settings) -> str:
    """The command to show. It names the thresholds that most images had, as the current ones."""
    words = ["comfyjudge calibrate --scores labels.csv"]
    for rows in voters.values():
        used = Counter(row.threshold for row in rows if row.threshold is not None)
        if (option := rows[0].scale.threshold) and used:
            words.append(f"{flag(option.name, '--')} {used.most_common(1)[0][0]:g}")
    # The command line knows nothing of a user's own judges, and would refuse their names.
    own = voters.keys() - BUILT_IN.keys()
    if veto := [name for name in settings.veto if name not in own]:
        words.append(f"--veto {','.join(veto)}")
    return " ".join(words)


def _headline(totals: Counter[str], failed: bool) -> str:
    counted = totals.total() - totals["lost"] - totals["spared"]
    failing = counted - totals["good"]
    if not counted:
        return "No image counts towards the result" if totals else "No images were judged"
    if failed and not failing:
        return "The run failed, although its images passed"
    if counted == 1:
        return "The image needs a look" if failing else "The image passed"
    if not failing:
        return f"All {counted:,} {'fully judged ' * bool(totals['spared'])}images passed"
    return f"{failing:,} of {counted:,} images need{'s' * (failing == 1)} a look"


@dataclass(frozen=True)
class Bin:
    title: str
    good: int
    bad: int


@dataclass(frozen=True)
class Histogram:
    judge: str
    bins: list[Bin]
    ticks: list[tuple[float, str]]
    """Each a place on the axis from 0 to 100, and a label. `thresholds` has the same form."""
    thresholds: list[tuple[float, str]]
    more_thresholds: int
    median: str
    good: int
    total: int

    @property
    def tallest(self) -> int:
        return max(each.good + each.bad for each in self.bins)


def histogram(rows: Sequence[VoteRow]) -> Histogram | None:
    """One judge's chart, or None without scores. Votes colour the bars, as thresholds can vary."""
    scored = [(row.value, row.vote) for row in rows if row.value is not None]
    if not scored:
        return None
    scale = rows[0].scale
    values = [value for value, _ in scored]
    used = Counter(r.threshold for r in rows if r.value is not None and r.threshold is not None)
    lines = sorted(threshold for threshold, _ in used.most_common(MOST_LINES))
    low, high = min(values + lines), max(values + lines)
    whole = scale.top > 1 and all(value.is_integer() for value in values)
    width = _round_up(max(high - low, scale.top / 5) / (MOST_BINS - 5), 1 if whole else 0)
    margin = max(2, (12 - math.ceil((high - low) / width)) // 2)
    first, last = math.floor(low / width) - margin, math.floor(high / width) + margin + 1
    if low >= 0:
        first = max(first, 0)
    if high <= scale.top:
        last = min(last, math.floor(scale.top / width) + 1)
    # Rounded edges put a score that equals the threshold on its right side.
    edges = [round(step * width, 9) for step in range(first, last + 1)]
    counts = Counter((bisect.bisect_right(edges, value) - 1, vote) for value, vote in scored)

    def place(value: float) -> float:
        return round(100 * (value - edges[0]) / (edges[-1] - edges[0]), 2)

    span = _round_up((edges[-1] - edges[0]) / 6, width)
    # Without a threshold line, whole-number scores are labelled under the middle of their bars.
    shift = width / 2 if whole and width == 1 and not lines else 0
    return Histogram(
        rows[0].judge,
        [
            Bin(f"{edges[i]:g} to under {edges[i + 1]:g}", counts[i, "good"], counts[i, "bad"])
            for i in range(len(edges) - 1)
        ],
        [
            (place(edge + shift), f"{edge:g}")
            for edge in edges[:-1]
            if round(edge / span, 6).is_integer()
        ],
        [(place(line), f"{line:g}") for line in lines],
        len(used) - len(lines),
        scale.figure(statistics.median(values)),
        sum(vote == "good" for _, vote in scored),
        len(scored),
    )


def _round_up(size: float, least: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on, at any power of ten."""
    size = max(size, least)
    power = 10.0 ** math.floor(math.log10(size))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= size * 0.999)
