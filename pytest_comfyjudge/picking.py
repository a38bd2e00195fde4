"""The best of many: which they are, finding them without every judge on all, and their copies."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .core.files import write_new
from .core.perceptual_hash import near_copies
from .core.verdict import leading_scores, shares, standing
from .inputs.limits import is_media_name
from .panel import Panel
from .pipeline.jobs import Job
from .pipeline.selection import select
from .results.records import Record
from .settings.table import Settings

LEAST_JUDGED = 24
"""This many pictures get every judge before their scores are used to estimate the rest."""
MOST_MISSED = 0.08
"""The share of the picks that a spared picture may be expected to beat."""
STEP = 8

Watch = Callable[[Iterable[Record], int], Iterable[Record]]
"""Passes records through, as for a progress bar. The number is how many are expected."""


@dataclass(frozen=True)
class Picking:
    top: int
    per_prompt: bool = False
    distinct: bool = False

    def group(self, record: Record) -> str:
        return " ".join((record.prompt or "").split()) if self.per_prompt else ""

    def among(self, records: Iterable[Record]) -> tuple[dict[str, list[Record]], list[str]]:
        """Each group's picks, best first, and the names of the near copies passed over.

        An image that is unjudged, broken or false to a check is never picked.
        """
        groups: defaultdict[str, list[Record]] = defaultdict(list)
        twins = []
        for record in sorted(records, key=standing):
            picks = groups[self.group(record)]
            if len(picks) == self.top or not (record or record.decided_by in ("vote", "veto")):
                continue
            taken = [pick.thumbprint or "" for pick in picks]
            if self.distinct and near_copies(record.thumbprint or "", taken):
                twins.append(record.name)
            else:
                picks.append(record)
        return groups, twins


def judge_for_picks(
    panel: Panel, jobs: Sequence[Job], picking: Picking, watch: Watch
) -> list[Record]:
    """A record for each job. One that could not have been picked is spared the costly judges."""
    settings = panel.settings
    quick, spared = _quick_settings(panel)
    if not spared or len(jobs) <= max(LEAST_JUDGED, picking.top):
        return list(watch(panel.records(jobs, settings), len(jobs)))
    drafts = list(watch(panel.records(jobs, quick), len(jobs)))
    search = _Search(drafts, picking, settings)
    judging = panel.judging(settings)
    expected = search.most_promising(max(LEAST_JUDGED, 2 * picking.top * len(search.groups)))
    judging.check_the_bill([jobs[index] for index in expected])

    def in_full() -> Iterator[Record]:
        while chosen := search.next_to_judge():
            verdicts = judging.verdicts([jobs[index] for index in chosen])
            for index, (case, verdict) in zip(chosen, verdicts, strict=True):
                search.judged[index] = Record.of(verdict, index, case, jobs[index].source, settings)
                yield search.judged[index]

    judged = {record.index: record for record in watch(in_full(), len(expected))}
    return [judged[g.index] if g.index in judged else _spared(g, spared) for g in drafts]


def _quick_settings(panel: Panel) -> tuple[Settings, list[str]]:
    """The settings of the cheap first pass, and the names of the judges that it leaves out."""
    settings = panel.settings
    selection = select(settings, panel.own)
    asked = selection.asked
    if settings.reference is not None and settings.keep != "subject":
        return settings, []  # These may be paired with the pictures by their place.
    quick = settings.without(Settings.require, Settings.veto, Settings.expect, Settings.text)
    if settings.taste and "taste" in asked:
        names = ["taste"]
    elif settings.keep == "subject":
        names = ["screen"]
    else:
        names = [
            name for name, judge in asked.items() if name in selection.voters and not judge.costly
        ]
    if not names:
        return settings, []
    quick = quick.updated({"panel": names})
    if not panel.judging(settings).can_ask_a_critic():
        asked = {n: judge for n, judge in asked.items() if not judge.remote}
        asked |= selection.fallback
    asked_first = select(quick, panel.own).asked
    return quick, [name for name in asked if name not in asked_first]


class _Search:
    """Chooses the pictures that the costly judges see next.

    A draft is a picture's record from the cheap judges alone. The costly judges' scores so far
    estimate those of the remaining pictures. The estimate is high, since the best go first.
    """

    def __init__(self, drafts: Sequence[Record], picking: Picking, settings: Settings) -> None:
        self._drafts, self._picking, self._weights = drafts, picking, settings.weights
        self.groups = {picking.group(draft) for draft in drafts}
        self.judged: dict[int, Record] = {}
        open_ = [draft for draft in drafts if draft or draft.decided_by == "vote"]
        self._waiting = [each.index for each in sorted(open_, key=lambda g: -_merit(g))]
        # A quick judge that gave no vote says nothing of a picture's chances.
        self._unknown = [each.index for each in drafts if not each.ok or each.failures]

    def most_promising(self, number: int) -> list[int]:
        return self._waiting[:number]

    def next_to_judge(self) -> list[int]:
        if unknown := [index for index in self._unknown if index not in self.judged]:
            return unknown
        waiting = [index for index in self._waiting if index not in self.judged]
        sample = [r for i, r in self.judged.items() if r.ok and i not in self._unknown]
        if len(sample) < LEAST_JUDGED or not waiting:
            return waiting[: max(LEAST_JUDGED - len(sample), STEP)]
        groups, _ = self._picking.among(self.judged.values())
        chances = self._chances([self._drafts[index] for index in waiting], sample, groups)
        short = chances.max() == 1
        if not short and chances.sum() <= MOST_MISSED * sum(map(len, groups.values())):
            return []
        order = np.argsort(-chances, kind="stable")[: max(STEP, len(sample) // 10)]
        return [waiting[place] for place in order if chances[place]]

    def _chances(
        self,
        drafts: Sequence[Record],
        sample: Sequence[Record],
        groups: dict[str, list[Record]],
    ) -> NDArray[np.float64]:
        """For each draft, the chance that it would beat the last pick of its group."""
        weights = shares(sample[0].voters, sample[0].stand_ins, self._weights)
        asked = self._drafts[sample[0].index].voters
        quick = 1 if leading_scores(sample[0]) else sum(weights.get(judge, 0) for judge in asked)
        added = np.sort([_merit(r) - quick * _merit(self._drafts[r.index]) for r in sample if r])
        bars = {
            group: _merit(picks[-1])
            for group, picks in groups.items()
            if len(picks) == self._picking.top and all(picks)
        }
        lacking = [bars.get(self._picking.group(g), np.nan) - quick * _merit(g) for g in drafts]
        enough = len(added) - np.searchsorted(added, lacking, "right")
        return np.where(np.isnan(lacking), 1.0, enough / (len(sample) + 1))


def _merit(record: Record) -> float:
    return (*leading_scores(record), record.score)[0]


def _spared(draft: Record, judges: Sequence[str]) -> Record:
    """A fault that the screen or a check found still counts. An incomplete vote does not."""
    if not draft and draft.decided_by != "vote":
        return draft
    return replace(
        draft,
        ok=False,
        verdict="spared",
        summary=f"spared {' and '.join(judges)}, as it would not have been picked",
        spared=tuple(judges),
        decided_by=None,
        advice=[],
        counted=False,
    )


def copy_picks(picks: Sequence[Record], folder: Path) -> tuple[int, list[str]]:
    """Copy each that is not there yet. Gives their number, and the earlier picks now displaced."""
    folder.mkdir(parents=True, exist_ok=True)
    current, copied = set(), 0
    for file in (Path(pick.path) for pick in picks if pick.path):
        target, written = write_new(folder / file.name, file.read_bytes())
        if written:
            status = file.stat()
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
        current.add(target)
        copied += written
    left = {file for file in folder.iterdir() if is_media_name(file.name)} - current
    return copied, sorted(file.name for file in left)
