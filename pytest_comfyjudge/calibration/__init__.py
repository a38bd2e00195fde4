"""Measure the judges against a person's own labels, and fit their thresholds to those."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.decision import CRITIC, Rules, deciding, trace
from ..core.errors import InputError
from ..core.opinion import Opinion
from ..pipeline.registry import BUILT_IN
from .fitted import Calibration, Figures
from .labels import Labelled, Row, from_records, read_scores, scale_of
from .measures import Estimate, Flags, Floats, Ints, Rates, auc, rates
from .search import FOLDS, Problem, steps_cleared, threshold_at

__all__ = ["Calibration", "Labelled", "calibrate", "from_records", "read_scores"]


def calibrate(
    labelled: Labelled,
    thresholds: Mapping[str, float],
    veto: Sequence[str] = (),
    fallback: Sequence[str] = (),
) -> Calibration:
    """Measure each judge and the panel against the labels, and fit their thresholds.

    Args:
        labelled: From `read_scores` or `from_records`.
        thresholds: Each judge's current threshold, which the fitted one is compared with.
        veto: The judges whose bad vote is final.
        fallback: The judges that are asked where the critic gives no vote.

    Raises:
        InputError: The labels are all good, or all bad.

    Example:
        print(calibrate(read_scores("labels.csv"), {"aesthetic": 6.0, "clip": 0.24}).text())
    """
    # Sorted, so that the order of a file's rows cannot change the folds.
    rows = sorted((row for row in labelled.rows if row.scores or row.votes), key=_content)
    notes = list(labelled.notes)
    if unscored := len(labelled.rows) - len(rows):
        notes.append(f"Images that no judge voted on, left out: {unscored:,}.")
    good = np.array([row.good for row in rows], dtype=bool)
    if good.all() or not good.any():
        raise InputError(
            f"too few labels: {good.sum():,} good and {(~good).sum():,} bad images have a score; "
            "calibration needs both kinds"
        )
    prompts = len({row.prompt for row in rows} - {""})
    by_prompt = prompts >= FOLDS
    table = _Table(rows, good, _groups(rows) if by_prompt else np.arange(len(rows)))
    for judge in table.scores:
        if judge not in table.tuned and judge not in table.votes:
            notes.append(f"{judge} has scores and no votes, so the panel's figures leave it out.")
        elif judge in table.votes and judge in thresholds:
            notes.append(f"{judge} casts its own votes, so it is read as a judge of your own.")
    return Calibration(
        good=int(good.sum()),
        bad=int((~good).sum()),
        prompts=prompts,
        by_prompt=by_prompt,
        judges={judge: table.judge(judge, thresholds) for judge in table.judges},
        panel=table.panel(thresholds, veto, fallback),
        notes=notes,
        scales=table.scales,
    )


def _content(row: Row) -> tuple[object, ...]:
    return row.prompt, row.good, sorted(row.scores.items()), sorted(row.votes.items())


def _groups(rows: Sequence[Row]) -> Ints:
    """A number for each prompt. An image without one is a group of its own."""
    numbers: dict[str | int, int] = {}
    return np.array([numbers.setdefault(r.prompt or i, len(numbers)) for i, r in enumerate(rows)])


def _columns(cells: Sequence[Mapping[str, float]]) -> dict[str, Floats]:
    names = sorted({name for row in cells for name in row})
    return {name: np.array([row.get(name, np.nan) for row in cells], float) for name in names}


class _Table:
    """The rows as columns, with NaN where a judge did not vote."""

    def __init__(self, rows: Sequence[Row], good: Flags, groups: Ints) -> None:
        self.good, self.groups = good, groups
        self.scores = _columns([row.scores for row in rows])
        self.votes = _columns([row.votes for row in rows])
        self.nothing = np.full(len(rows), np.nan)
        names = self.scores.keys() | self.votes.keys()
        self.judges = [*(name for name in BUILT_IN if name in names), *sorted(names - {*BUILT_IN})]
        self.scales = {name: scale_of(name, name in self.votes) for name in self.judges}
        self.tuned = [name for name, scale in self.scales.items() if scale.threshold]

    def judge(self, name: str, thresholds: Mapping[str, float]) -> Figures:
        scores = self.scores.get(name, self.nothing)
        votes = self.votes.get(name, self.nothing)
        scored, voted = ~np.isnan(scores), ~np.isnan(votes)
        figures = self._figures(scored | voted, scores)
        if name in self.tuned:
            figures.current_thresholds = {name: thresholds[name]}
            figures.current = self._rates(scores >= thresholds[name], scored)
        else:
            figures.current = self._rates(votes == 1, voted)
        if self._has_both(scored):
            scale = self.scales[name]
            problem = Problem.alone(self.good, steps_cleared(scale, scores))
            figures.thresholds = {name: threshold_at(scale, *problem.only(scored).best())}
            figures.fitted = self._cross_validated(problem, scored)
        return figures

    def panel(
        self, thresholds: Mapping[str, float], veto: Sequence[str], fallback: Sequence[str]
    ) -> Figures | None:
        """Fit the thresholds together, since each judge's own best need not be the vote's."""
        tuned, voters = self.tuned, [*self.tuned, *self.votes]
        if not voters:
            return None
        ballots = np.column_stack([*(self.scores[j] * 0 for j in tuned), *self.votes.values()])
        rows = np.count_nonzero(~np.isnan(ballots), axis=1) > 0
        if not self._has_both(rows):
            return None
        cleared = np.empty((len(rows), len(tuned)), np.int64)
        reached = np.empty(cleared.shape, bool)
        for column, name in enumerate(tuned):
            cleared[:, column] = steps_cleared(self.scales[name], np.nan_to_num(self.scores[name]))
            reached[:, column] = self.scores[name] >= thresholds[name]
        problem = Problem(
            self.good, cleared, _outcomes(voters, len(tuned), ballots, veto, fallback)
        )
        figures = self._figures(rows, self._panel_score(voters))
        figures.current_thresholds = {name: thresholds[name] for name in tuned}
        figures.current = self._rates(problem.decide(reached), rows)
        if tuned:
            steps = zip(tuned, problem.only(rows).best(), strict=True)
            figures.thresholds = {j: threshold_at(self.scales[j], step) for j, step in steps}
            figures.fitted = self._cross_validated(problem, rows)
        return figures

    def _panel_score(self, judges: Sequence[str]) -> Floats:
        """A verdict's `score` at equal weights."""
        total, count = np.zeros(len(self.good)), np.zeros(len(self.good))
        for judge in judges:
            scores = self.scores.get(judge, self.nothing) * (10 / self.scales[judge].top)
            scores = np.where(np.isnan(scores), 10 * self.votes.get(judge, self.nothing), scores)
            total += np.nan_to_num(scores.clip(0, 10))
            count += ~np.isnan(scores)
        return np.where(count > 0, total / np.maximum(count, 1), np.nan)

    def _figures(self, rows: Flags, scores: Floats) -> Figures:
        good = self.good[rows]
        return Figures(int(good.sum()), int((~good).sum()), self._auc(scores))

    def _has_both(self, rows: Flags) -> bool:
        return bool(self.good[rows].any() and not self.good[rows].all())

    def _auc(self, scores: Floats) -> Estimate | None:
        rows = ~np.isnan(scores)
        if not self._has_both(rows):
            return None
        return auc(scores[rows], self.good[rows], self.groups[rows])

    def _rates(self, passed: Flags, rows: Flags) -> Rates | None:
        if not self._has_both(rows):
            return None
        return rates(passed[rows].astype(float), self.good[rows], self.groups[rows])

    def _cross_validated(self, problem: Problem, rows: Flags) -> Rates | None:
        good, groups = self.good[rows], self.groups[rows]
        # A label that only one group has would be missing when that group is held out.
        if min(len(np.unique(groups[good])), len(np.unique(groups[~good]))) < 2:
            return None
        return rates(problem.only(rows).cross_validate(groups), good, groups)


def _outcomes(
    judges: Sequence[str], tuned: int, ballots: Floats, veto: Sequence[str], fallback: Sequence[str]
) -> Flags:
    """Whether each image passes, for every way that the first `tuned` judges could vote.

    It runs the real decision, once for each distinct combination of the other votes.
    """
    codes = np.nan_to_num(ballots, nan=2).astype(np.int64)
    _, examples, kinds = np.unique(
        codes @ 3 ** np.arange(len(judges)), return_index=True, return_inverse=True
    )
    # A file's column names are read in lower case.
    final = [judge for judge in judges if judge.lower() in map(str.lower, veto)]
    outcomes = np.zeros((len(examples), 2**tuned), dtype=bool)
    for kind, bits in np.ndindex(outcomes.shape):
        ballot = codes[examples[kind]].tolist()
        cast = zip(
            judges, ballot, [*(bits >> n & 1 for n in range(tuned)), *ballot[tuned:]], strict=True
        )
        votes = {j: Opinion("good" if vote else "bad") for j, code, vote in cast if code != 2}
        asked = [judge for judge in fallback if judge in votes and CRITIC not in votes]
        steps = trace(votes, {}, Rules(veto=votes.keys() & final), asked)
        outcomes[kind, bits] = bool(steps) and deciding(steps).result == "good"
    return outcomes[kinds]
