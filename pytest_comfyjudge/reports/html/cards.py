"""What a card shows of one record."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...core.case import PASSED_IN
from ...core.decision import CRITIC
from ...core.files import digest
from ...results import baseline
from ...results.migrations import old_mark_keys
from ...results.records import Change, Record
from ..names import short_name

STATUSES = ("error", "bad", "drifted", "good", "lost", "spared")
"""In the order that cards are shown."""
_LAID_OUT = ("check", "defect", "fix")
"""The labels of the critic's `explain` lines. The card builds those itself, from the details."""

Box = tuple[float, ...]


class VoteRow:
    """One judge's line on a card."""

    def __init__(self, record: Record, judge: str) -> None:
        self.judge, self.about = judge, record.about(judge)
        self.scale = self.about.scale
        self.vote = record.answers[judge]
        self.voted = self.vote in ("good", "bad")
        self.is_check = judge in record.checks
        self.detail: dict[str, Any] = record.details[judge]
        self.known = {} if judge in record.custom else self.detail
        """The details of a built-in judge. A user's own judge may put anything in its details."""
        self.critique = self.known if self.about.name == CRITIC else {}
        """The details that hold a judge's `checks` of statements, its `defects` and its `fix`."""
        self.value = record.measure(judge) if self.voted else None
        self.threshold = record.threshold(judge)
        self.change: Change | None = record.baseline.get(judge)

    def along(self, number: float) -> str:
        """A number's place on the meter."""
        return f"{min(max(number / self.scale.top, 0), 1):.1%}"

    @property
    def lines(self) -> Iterator[tuple[str, str]]:
        """Its reasons for a bad vote, and what else it has to tell, each with a label."""
        if not self.voted:
            return
        told = list(self.about.explain(self.detail))
        if self.vote == "bad" and not self.critique.get("defects"):
            repeated = {text for _, text in told}
            reasons = self.detail.get("reasons", ())
            yield from ((self.judge, each) for each in reasons if each not in repeated)
        yield from (line for line in told if not (self.critique and line[0] in _LAID_OUT))


class Figure(NamedTuple):
    caption: str
    uri: str
    crops: Sequence[Box] = ()
    regions: Sequence[Box] = ()
    """Each is x, y, width and height in pixels. `crops` has the same form."""


class MarkKeys(NamedTuple):
    """The names under which a browser stores an image's mark."""

    own: list[str]
    """From the most exact key to one that survives a rename. A mark is written under all."""
    old: list[str]
    """The keys of the first two releases, which are only read."""


class Card:
    """One image of the report, as the template reads it."""

    def __init__(self, record: Record, index: int, judges: Sequence[str], keys: MarkKeys) -> None:
        self.record, self.index, self._keys = record, index, keys
        self.name = short_name(record) if record.test else record.name
        self.all_rows = [VoteRow(record, judge) for judge in record.answers]
        asked = any(row.vote != "skipped" for row in self.all_rows)
        absent = {*record.unasked, *filter(record.excuses, record.votes)}
        on_panel = (row for row in self.all_rows if row.judge not in absent)
        self.rows = {row.judge: row for row in on_panel if asked and row.judge in judges}
        self.status = record.status if record.counted or record.spared else "lost"
        file = record.path or record.saved_as
        self.file = Path(file).absolute() if file else None
        self.small = False
        """Whether its pictures are halved, to keep a long report's file small."""
        self.urgency = STATUSES.index(self.status), record.score

    @property
    def split(self) -> bool:
        """Whether the judges disagree."""
        return {"good", "bad"} <= set(self.record.votes.values())

    @property
    def notes(self) -> list[str]:
        """Where the prompt came from, and the verdict's notes."""
        source, notes = self.record.prompt_source, list(self.record.notes)
        if not (source and self.record.prompt):
            return notes
        return ["prompt passed in" if source == PASSED_IN else f"prompt from {source}", *notes]

    @property
    def advice(self) -> dict[tuple[str, str], list[str]]:
        """Each problem and suggestion once, with the subjects that it does not name."""
        found: dict[tuple[str, str], list[str]] = {}
        for each in self.record.advice:
            subjects = found.setdefault((each.problem, each.suggestion), [])
            subjects += [each.subject] * (each.subject not in each.suggestion)
        return found

    @property
    def fallback(self) -> list[str]:
        """The fallback judges that voted."""
        return [judge for judge in self.record.stand_ins if judge in self.record.voters]

    @property
    def lost_entry(self) -> str | None:
        """A message if the baseline has a score that this run lacks. No judge's row shows that."""
        lost = any(change["status"] == "lost" for change in self.record.baseline.values())
        return baseline.story(self.record) if lost and self.record.ok else None

    @property
    def judges_reasons(self) -> set[str]:
        """The reasons that judges gave. Search skips the others, which every image has."""
        return {
            each for row in self.all_rows if row.voted for each in row.detail.get("reasons", ())
        }

    @property
    def facts(self) -> str:
        """What the script sorts by, stores marks under and writes to the CSV, with every digit."""
        changes = [
            (change["new"] - change["old"]) / self.record.about(judge).scale.top
            for judge, change in self.record.baseline.items()
            if change["new"] is not None and judge != baseline.BATCH_SIZE
        ]
        facts = {
            "index": self.index,
            "score": self.record.score if self.record.voters else None,
            "change": min(changes, default=None),
            "judges": [[row.judge, row.value, row.vote] for row in self.all_rows if row.voted],
            "keys": self._keys.own,
            "oldKeys": self._keys.old,
        }
        return json.dumps(facts, separators=(",", ":"))

    @property
    def figures(self) -> list[Figure]:
        """The picture, and then any reference and where the two differ."""
        if not self.small:
            return self._figures()
        from ...results.previews import halved

        return [figure._replace(uri=halved(figure.uri)) for figure in self._figures()]

    def _figures(self) -> list[Figure]:
        new, reference = self.record.preview, self.record.reference_preview
        if not new:
            return []
        if not reference:
            return [Figure("", new["uri"], _boxes(new["seen"], new["size"]))]
        from ...results.previews import difference

        checks = [row for row in self.all_rows if row.is_check]
        located = [row for row in checks if row.vote == "bad" and "regions" in row.known]
        regions = _boxes([box for row in located for box in row.detail["regions"]], new["size"])
        approved = any(row.detail.get("approved") for row in checks)
        figures = [
            Figure("new", new["uri"], regions=regions),
            Figure("approved" if approved else "reference", reference["uri"]),
        ]
        if located:
            figures.append(Figure("difference", difference(reference, new), regions=regions))
        return figures


def mark_keys(records: Sequence[Record]) -> list[MarkKeys]:
    """A mark follows its picture and prompt. Identical pictures are told apart by their names."""
    pictures = [(record.prompt, record.content or record.name) for record in records]
    copies, seen = Counter(pictures), Counter[object]()
    keys = []
    for record, picture, old in zip(records, pictures, old_mark_keys(records), strict=True):
        # Without its place in a batch, which a change of order would give to another picture.
        name = re.sub(r"\[\d+\]$", "", record.name)
        ways = [("path", record.test, name), ("file", record.test, re.split(r"[/\\]", name)[-1])]
        seen.update((picture, way) for way in ways)
        own = [digest(picture, way, seen[picture, way]) for way in ways]
        own += [digest(picture)] * (copies[picture] == 1)
        keys.append(MarkKeys([key[:20] for key in own], old))
    return keys


def _boxes(shares: Sequence[Sequence[float]], size: Sequence[int]) -> list[Box]:
    width, height = size
    return [
        tuple(round(x, 1) for x in (a * width, b * height, (c - a) * width, (d - b) * height))
        for a, b, c, d in shares
    ]
