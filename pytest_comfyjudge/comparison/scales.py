"""The judges that scored every side, an image's score by each, and the votes that are missing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from ..core.errors import CouldNotJudge, InputError
from ..core.text import count, one_line
from ..judges.contract import Scale
from ..results.records import judges_of
from .pairing import Item

Sides = Mapping[str, Sequence[Item]]
"""Each side's images, by its name."""

TOLERANCE = 0.05
"""The tolerance of a judge that declares none, as a share of its scale."""
PASSING = Scale(top=1.0)
"""A check is measured by the share of images that pass it."""
LIKENESS = Scale("score_0_1", top=1.0)
"""The likeness to the references' subject, which is shown as one more judge."""


def shared_scales(sides: Sides, losses: Sequence[str]) -> tuple[dict[str, Scale], list[str]]:
    """The scale of each judge that scored every side, and a note on any that scored only some."""
    # A side whose images are all broken had no judge, and takes the others'.
    voting = {
        name: _first_votes(items)
        for name, items in sides.items()
        if not all(item.breakage for item in items)
    }
    everyone = {judge: item for side in voting.values() for judge, item in side.items()}
    shared = [judge for judge in everyone if all(judge in side for side in voting.values())]
    if everyone and not shared:
        if losses:
            raise CouldNotJudge("; ".join(losses))
        panels = (f"{n} by {', '.join(side) or 'the screen alone'}" for n, side in voting.items())
        raise InputError(f"the sides were judged apart, {' and '.join(panels)}; use one panel")
    scales = {}
    for judge in shared:
        record = everyone[judge].record
        scales[judge] = PASSING if judge in record.checks else record.about(judge).scale
    if "reference" in shared and all(side["reference"].subject for side in voting.values()):
        scales.setdefault("likeness", LIKENESS)
    return scales, [
        f"{judge} scored only {', '.join(n for n in voting if judge in voting[n])}: left out"
        for judge in everyone
        if judge not in shared
    ]


def score(item: Item, judge: str, scale: Scale) -> float | None:
    """An image's score, or None. A broken one scores 0: leaving it out would flatter its side."""
    if item.breakage:
        return 0.0
    if judge == "likeness" and scale.key == LIKENESS.key:
        likeness = item.subject.get(scale.key)
        return likeness if isinstance(likeness, int | float) else None
    if not item.voted(judge):
        return None
    own = None if judge in item.record.checks else item.record.measure(judge)
    return scale.top * (item.record.answers[judge] == "good") if own is None else own


def refuse_another_judge(judge: str, items: Mapping[str, Item]) -> None:
    """Raise InputError unless the same model, with the same settings, scored all these images."""
    records = {name: item.record for name, item in items.items() if item.voted(judge)}
    prints = {name: record.details[judge].get("fingerprint") for name, record in records.items()}
    judges = [(prints[name], record.about(judge).scale) for name, record in records.items()]
    if any(each != judges[0] for each in judges):
        found = " and ".join(f"{each or 'missing'} in {name}" for name, each in prints.items())
        raise InputError(
            f"the fingerprint of {judge} is {found}, so their scores cannot be compared; "
            "judge all sides with the same models and settings"
        )


def lost_votes(sides: Sides, abstained: Sequence[tuple[str, Item]] = ()) -> Iterator[str]:
    """A line for each judge that scored some images, and failed or abstained on a side's others."""
    for judge in _first_votes([*chain(*sides.values())]):
        silent = {item for each, item in abstained if each == judge}
        for name, items in sides.items():
            if lost := [i for i in items if i in silent or i.record.answers.get(judge) == "failed"]:
                cause = one_line(str(lost[0].record.details[judge].get("error")), 300)
                yield f"{judge} gave no vote on {count(len(lost), 'image')} of {name}: {cause}"


def absent_judges(sides: Sides) -> Iterator[str]:
    """A line for each judge that failed on every image, which favours no side."""
    items = [*chain(*sides.values())]
    voting = _first_votes(items)
    failures = [each for i in items for each in i.record.failures.items() if each[0] not in voting]
    for judge, times in Counter(judge for judge, _ in failures).items():
        cause = dict(failures)[judge]
        yield f"{judge} failed on {count(times, 'image')}, which it leaves out: {cause}"


def copy_warnings(sides: Sides) -> Iterator[str]:
    """A line for each side that has near copies of a reference."""
    for name, items in sides.items():
        if copies := sum(item.is_copy for item in items):
            yield (
                f"Warning: {name} has a near copy of a reference in {copies:,} of "
                f"{count(len(items), 'image')}, as an overfitted model does."
            )


def _first_votes(items: Sequence[Item]) -> dict[str, Item]:
    """For each judge that voted, an image that can describe it."""
    judges = judges_of(item.record for item in items)
    found = {judge: next((item for item in items if item.voted(judge)), None) for judge in judges}
    return {judge: item for judge, item in found.items() if item is not None}
