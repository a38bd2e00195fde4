"""Score each pair under each judge, and find the differences."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...core.errors import CouldNotJudge, InputError
from ...core.text import count, one_line
from ...judges.contract import Scale
from ..records import Record, judges_of
from .breakage import breakage
from .difference import Scores, difference
from .pairing import Item, Pair, Pairing, pair
from .result import Comparison, Measure, Move
from .variety import varieties

TOLERANCE = 0.05
"""As a share of its scale, for a judge that declares none."""
_SHARE = Scale(top=1.0)
"""A check is measured by the share of images that pass it."""


def compare_records(
    old: Sequence[Item],
    new: Sequence[Item],
    tolerance: Mapping[str, float],
    notes: Sequence[str] = (),
) -> Comparison:
    """Raises InputError if other judges scored the two, and CouldNotJudge if nothing pairs."""
    pairing = pair(old, new)
    unjudged = [item.record for item in (*old, *new) if not item.record.ok]
    pairs = [each for each in pairing.pairs if each.old.record.ok and each.new.record.ok]
    if not pairs and unjudged:
        raise CouldNotJudge(f"no pair could be judged: {one_line(unjudged[0].error or '', 2000)}")
    if not pairs:
        why = (
            f"nothing to compare: none of {count(len(old), 'old image')} shares a name and a "
            f"prompt, or a prompt and a seed, with one of {count(len(new), 'new image')}"
        )
        raise CouldNotJudge(". ".join([why, *_namesakes(pairing)]))
    scales, left_out = _shared_judges(pairs)
    moves = [Move(each, dict(_scores(each, scales))) for each in pairs]
    scored = {j: [move.scores[j] for move in moves if j in move.scores] for j in scales}
    scored = {judge: scores for judge, scores in scored.items() if scores}
    measures = {}
    for judge, scores in scored.items():
        scale = scales[judge]
        allowed = tolerance.get(judge, scale.tolerance or TOLERANCE * scale.top)
        measures[judge] = Measure(scale, difference(scores, allowed, len(scored)))
    return Comparison(
        measures,
        moves,
        breakage(pairs),
        varieties(pairs),
        pairing.only_old,
        pairing.only_new,
        unjudged,
        [*notes, *left_out, *_failed_judges(pairs), *_namesakes(pairing)],
    )


def _namesakes(pairing: Pairing) -> Iterator[str]:
    if shared := {i.name for i in pairing.only_old} & {i.name for i in pairing.only_new}:
        yield (
            f"Not paired: {count(len(shared), 'name')} with another prompt on each side. "
            "To pair such files in two folders, give both one prompt with --prompts."
        )


def _shared_judges(pairs: Sequence[Pair]) -> tuple[dict[str, Scale], list[str]]:
    """The scale of each judge that scored both sides, and a note on any that scored only one."""
    sides = [[i.record for i in side if not i.breakage] for side in zip(*pairs, strict=True)]
    old, new = map(_first_votes, sides)
    # A side whose images are all broken had no judge, and takes the other's.
    old, new = (old if sides[0] else new), (new if sides[1] else old)
    shared = [judge for judge in old if judge in new]
    if (old or new) and not shared:
        raise InputError(
            f"the old images were judged by {', '.join(old) or 'the screen alone'} and the new "
            f"ones by {', '.join(new) or 'the screen alone'}; judge both with one panel"
        )
    alone = [judge for judge in old | new if judge not in shared]
    return (
        {j: _SHARE if j in new[j].checks else new[j].about(j).scale for j in shared},
        [f"{j} scored only the {'old' if j in old else 'new'} images: left out" for j in alone],
    )


def _first_votes(records: Sequence[Record]) -> dict[str, Record]:
    """For each judge that voted, a record that can describe it."""
    found = {j: next((r for r in records if _voted(r, j)), None) for j in judges_of(records)}
    return {judge: record for judge, record in found.items() if record is not None}


def _voted(record: Record, judge: str) -> bool:
    return record.answers.get(judge) in ("good", "bad")


def _scores(pair: Pair, scales: Mapping[str, Scale]) -> Iterator[tuple[str, Scores]]:
    for judge, scale in scales.items():
        if all(_voted(item.record, judge) for item in pair):
            _refuse_another_judge(pair, judge)
        old, new = (_score(item, judge, scale) for item in pair)
        if old is not None and new is not None:
            yield judge, Scores(pair.prompt or pair.new, old, new)


def _score(item: Item, judge: str, scale: Scale) -> float | None:
    """A broken image gets the lowest score. Left out, it would make its set look better."""
    if item.breakage:
        return 0.0
    if not _voted(item.record, judge):
        return None
    own = None if scale is _SHARE else item.record.measure(judge)
    return scale.top * (item.record.answers[judge] == "good") if own is None else own


def _refuse_another_judge(pair: Pair, judge: str) -> None:
    old, new = (item.record.details[judge].get("fingerprint") for item in pair)
    if old != new or pair.old.record.about(judge).scale != pair.new.record.about(judge).scale:
        raise InputError(
            f"the fingerprint of {judge} is {old or 'missing'} in the old results and "
            f"{new or 'missing'} in the new ones, so their scores cannot be compared; "
            "judge both with the same models and settings"
        )


def _failed_judges(pairs: Sequence[Pair]) -> Iterator[str]:
    failures = [
        (judge, item.record.details[judge].get("error"))
        for each in pairs
        for item in each
        for judge, vote in item.record.votes.items()
        if vote == "failed"
    ]
    for judge, times in Counter(judge for judge, _ in failures).items():
        cause = next(cause for name, cause in failures if name == judge)
        yield f"{judge} failed on {count(times, 'image')}, which it leaves out: {cause}"
