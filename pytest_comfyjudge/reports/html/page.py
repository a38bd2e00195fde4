"""The report on a run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from ...judges.registry import BUILT_IN
from ...results.records import Record, judges_of
from ...settings.option import flag
from ...settings.table import DEFAULTS, Settings
from .cards import Card, Row, link
from .document import document
from .histogram import histogram
from .keys import mark_keys

FULL_SIZE = 500
"""How many cards, the most urgent first, keep their pictures at full size."""


def render(
    records: Sequence[Record], remarks: Sequence[str] = (), settings: Settings = DEFAULTS
) -> str:
    """The whole page. `remarks` are lines about the run, shown above everything else."""
    judges, keys = judges_of(records), mark_keys(records)
    cards = [Card(record, index, judges, keys[index]) for index, record in enumerate(records)]
    cards.sort(key=lambda card: card.urgency)
    for card in cards[FULL_SIZE:]:
        card.small = True
    rows = {judge: [c.rows[judge] for c in cards if judge in c.rows] for judge in judges}
    voters = {judge: each for judge, each in rows.items() if not each[0].is_check}
    totals = Counter(card.status for card in cards)
    return document(
        "page.html",
        ["page.css", "card.css", "viewer.css"],
        ["marks.js", "browse.js"],
        cards=cards,
        columns={
            "scored": list(voters),
            # Calibration replays a threshold setting, and needs the vote of any other judge.
            "voting": [judge for judge, each in voters.items() if not each[0].scale.threshold],
        },
        calibrate=_calibrate_command(voters, settings),
        charts=[chart for each in rows.values() if (chart := histogram(each))],
        totals=totals,
        headline=_headline(totals),
        remarks=remarks,
        screen_only=sum(record.screen_only for record in records),
        link=partial(link, folder=settings.html and settings.html.parent),
    )


def _calibrate_command(voters: Mapping[str, Sequence[Row]], settings: Settings) -> str:
    """With the thresholds that most images had, for the fitted ones to be set beside."""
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


def _headline(totals: Counter[str]) -> str:
    counted = totals.total() - totals["lost"]
    failing = counted - totals["good"]
    if not counted:
        return "No image counts towards the result" if totals else "No images were judged"
    if counted == 1:
        return "The image needs a look" if failing else "The image passed"
    if not failing:
        return f"All {counted:,} images passed"
    return f"{failing:,} of {counted:,} images need{'s' * (failing == 1)} a look"
