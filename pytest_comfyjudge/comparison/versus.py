"""An old set of images against a new one: better, worse, the same, or unclear."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from ..core.errors import CouldNotJudge
from ..core.text import count, one_line
from ..judges.contract import Scale
from .evidence import (
    FEWEST_PROMPTS,
    NEGLIGIBLE,
    Breakage,
    MeanChange,
    Outcome,
    Scores,
    Variety,
    breakage,
    estimate,
    varieties,
)
from .pairing import ImagePair, Item, pair
from .scales import (
    TOLERANCE,
    absent_judges,
    copy_warnings,
    lost_votes,
    refuse_another_judge,
    score,
    shared_scales,
)
from .wording import TRIED, Account, joined, unjudged_loss


class Gauge(NamedTuple):
    scale: Scale
    found: MeanChange

    def signed(self, change: float) -> str:
        return f"{round(change, self.scale.digits) + 0:+.{self.scale.digits}f}"


class Move(NamedTuple):
    pair: ImagePair
    scores: Mapping[str, Scores]


@dataclass(frozen=True, repr=False)
class Comparison(Account):
    """True only when the new images are shown to be better, or the same."""

    judges: Mapping[str, Gauge]
    pairs: Sequence[Move]
    breakage: Breakage
    variety: Sequence[Variety]
    only_old: Sequence[Item]
    only_new: Sequence[Item]

    @property
    def outcome(self) -> Outcome:
        """Unless it is `ok`, either `worse` or `unclear`."""
        return self._decision[0]

    @property
    def reason(self) -> str:
        return self._decision[1]

    @property
    def could_not_judge(self) -> bool:
        """Something was lost, and the rest does not show that the new images are worse."""
        return not self.ok and self.outcome != "worse"

    @property
    def collapsed(self) -> list[Variety]:
        """The prompts whose pictures have become alike."""
        return [each for each in self.variety if each.collapsed]

    @cached_property
    def moved(self) -> list[Move]:
        """The pairs that changed, by how far: first those that broke, or were mended."""

        def size(move: Move) -> tuple[bool, float]:
            shares = [abs(s.new - s.old) / self.judges[j].scale.top for j, s in move.scores.items()]
            return bool(move.pair.old.breakage) != bool(move.pair.new.breakage), sum(shares)

        return sorted((move for move in self.pairs if any(size(move))), key=size, reverse=True)

    def steps(self, move: Move) -> dict[str, float]:
        """Each judge's change as a share of its scale, or 0 where a device could have caused it."""
        changes = {judge: each.new - each.old for judge, each in move.scores.items()}
        return {
            judge: changes[judge] / scale.top * (abs(changes[judge]) > NEGLIGIBLE * found.tolerance)
            for judge, (scale, found) in self.judges.items()
            if judge in changes
        }

    def direction(self, move: Move) -> Outcome:
        """Of one pair, by all its judges together."""
        broke = bool(move.pair.new.breakage) - bool(move.pair.old.breakage)
        step = -broke or round(sum(self.steps(move).values()), 9)
        return "better" if step > 0 else "worse" if step < 0 else "same"

    @cached_property
    def directions(self) -> Counter[Outcome]:
        return Counter(map(self.direction, self.pairs))

    @cached_property
    def _decision(self) -> tuple[Outcome, str]:
        outcome, reason = self._by_scores()
        if outcome == "worse":
            return outcome, reason
        if self.losses:
            return "unclear", "; ".join(self.losses)
        # Copies of one good picture score well.
        if (more := sum(new.is_copy - old.is_copy for (old, new), _ in self.pairs)) > 0:
            return "unclear", f"{count(more, 'more near copy', 'more near copies')} of a reference"
        if self.collapsed and 2 * len(self.collapsed) >= len(self.variety):
            prompts = sum(each.prompt is not None for each in self.collapsed)
            where = f" in {count(prompts, 'prompt')}" if prompts else ""
            return "unclear", f"variety collapsed{where}"
        return outcome, reason

    def _by_scores(self) -> tuple[Outcome, str]:
        found = {judge: gauge.found for judge, gauge in self.judges.items()}
        said = {judge: each.outcome for judge, each in found.items()}
        said["the count of broken images"] = self.breakage.outcome
        up, down, unsure = (
            joined([judge for judge in said if said[judge] == outcome])
            for outcome in ("better", "worse", "unclear")
        )
        if up and down:
            return "unclear", f"better by {up}, but worse by {down}"
        if up or down:
            telling = [judge for judge in said if said[judge] in ("better", "worse")]
            narrow = all(judge in found and found[judge].prompts_tried_only for judge in telling)
            return "better" if up else "worse", f"by {up or down}{TRIED * narrow}"
        if all(map(_identical, self.pairs)) and all(each.negligible for each in found.values()):
            return "same", "every pair is one picture"
        if not found:
            return "unclear", "the pictures differ, and no judge scored them"
        if not unsure:
            narrow = any(each.prompts_tried_only for each in found.values())
            return "same", f"every judge's interval is within its tolerance{TRIED * narrow}"
        if disputed := joined([judge for judge, each in found.items() if each.disputed]):
            return "unclear", f"by {disputed}, some prompts got better and some worse"
        if (most := max(each.prompts for each in found.values())) < FEWEST_PROMPTS:
            enough = f"it takes {FEWEST_PROMPTS} prompts, or more seeds, to tell"
            return "unclear", f"{enough}, and these have {most}"
        return "unclear", f"{unsure} cannot tell; more prompts would help"

    def __bool__(self) -> bool:
        return self.outcome in ("better", "same")

    def __repr__(self) -> str:
        return f"<Comparison: {self.outcome}, {self.reason}>"

    @property
    def headline(self) -> str:
        pairs = count(len(self.pairs), "pair")
        if prompts := len({move.pair.prompt for move in self.pairs} - {None}):
            pairs += f" from {count(prompts, 'prompt')}"
        word = "Could not judge" if self.could_not_judge else self.outcome.capitalize()
        return one_line(f"{word}: {self.reason} ({pairs})")

    @property
    def legend(self) -> str:
        legend = (
            "A prompt's images count as one observation, and a broken image scores 0. "
            "Together, the intervals hold with at least 95% confidence."
        )
        if narrow := [j for j, gauge in self.judges.items() if gauge.found.prompts_tried_only]:
            legend += f" For {joined(narrow)}, that is over other seeds of these prompts only."
        return legend

    def table(self) -> list[tuple[str, ...]]:
        rows = [
            (
                one_line(judge),
                gauge.scale.figure(gauge.found.old),
                gauge.scale.figure(gauge.found.new),
                gauge.signed(gauge.found.difference),
                " to ".join(map(gauge.signed, gauge.found.interval or ())) or "none",
                gauge.found.outcome,
                f"{gauge.found.prompts:,}",
            )
            for judge, gauge in self.judges.items()
        ]
        titles = ("judge", "old", "new", "difference", "interval", "outcome", "prompts")
        return [titles, *rows] if rows else []

    def remarks(self) -> Iterator[str]:
        if not self.could_not_judge:
            yield from (f"Left out: {loss}" for loss in self.losses)
        broke, mended, _ = self.breakage
        if broke or mended:
            yield f"Broken images: {len(broke):,} turned broken, {len(mended):,} mended."
        if prompted := [each for each in self.variety if each.prompt]:
            over = count(len(prompted), "prompt")
            yield f"Variety within a prompt, over {over}: {_variety(prompted)}."
        if bare := [each for each in self.variety if not each.prompt]:
            yield f"Variety among the images with no prompt: {_variety(bare)}."
        yield from self.notes

    def lists(self) -> dict[str, list[str]]:
        return {
            "Variety collapsed": [
                f"{one_line(each.prompt or 'no prompt', 60)}: {_variety([each])}"
                for each in self.collapsed
            ],
            "Unpaired, only in old": [item.name for item in self.only_old],
            "Unpaired, only in new": [item.name for item in self.only_new],
        } | super().lists()

    def _highlights(self) -> dict[str, list[str]]:
        return {
            f"Pairs that got {way} ({self.directions[way]:,})": [
                f"{move.pair.name}: {self.changes(move)}"
                for move in self.moved
                if self.direction(move) == way
            ]
            for way in ("worse", "better")
        }

    def changes(self, move: Move) -> str:
        old, new = move.pair
        if new.breakage:
            return f"{'still' if old.breakage else 'turned'} broken: {new.breakage}"
        if old.breakage:
            return f"mended; before, {old.breakage}"
        return ", ".join(
            f"{judge} {' -> '.join(map(self.judges[judge].scale.figure, (each.old, each.new)))}"
            for judge, each in move.scores.items()
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "outcome": self.outcome,
            "reason": self.reason,
            "judges": {
                judge: {"outcome": found.outcome, "difference": found.difference, **vars(found)}
                for judge, (_, found) in self.judges.items()
            },
            "broken": {side: len(getattr(self.breakage, side)) for side in ("broke", "mended")},
            "unpaired": {
                "old": [item.record.name for item in self.only_old],
                "new": [item.record.name for item in self.only_new],
            },
            "variety": [each.to_dict() for each in self.variety],
            "pairs": [
                {
                    "prompt": pair.prompt,
                    "old": _side(pair.old, {judge: each.old for judge, each in scores.items()}),
                    "new": _side(pair.new, {judge: each.new for judge, each in scores.items()}),
                }
                for pair, scores in self.pairs
            ],
        }


def compare_items(
    old: Sequence[Item],
    new: Sequence[Item],
    tolerance: Mapping[str, float],
    notes: Sequence[str] = (),
    shared_only: bool = False,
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
        raise CouldNotJudge(". ".join([why, *pairing.namesakes]))
    sides = {"old": [each.old for each in pairs], "new": [each.new for each in pairs]}
    both = [*sides["old"], *sides["new"]]
    losses = [*unjudged_loss(unjudged), *lost_votes(both, [*_fallen_silent(pairs)])]
    losses += [] if shared_only else pairing.losses
    scales, left_out = shared_scales(sides, losses)
    moves = [Move(each, dict(_scores(each, scales))) for each in pairs]
    scored = {j: [move.scores[j] for move in moves if j in move.scores] for j in scales}
    scored = {judge: scores for judge, scores in scored.items() if scores}
    gauges = {}
    for judge, scores in scored.items():
        scale = scales[judge]
        allowed = tolerance.get(judge, scale.tolerance or TOLERANCE * scale.top)
        gauges[judge] = Gauge(scale, estimate(scores, allowed, len(scored)))
    return Comparison(
        unjudged,
        [*copy_warnings(sides), *notes, *left_out, *absent_judges(both), *pairing.namesakes],
        losses,
        gauges,
        moves,
        breakage(pairs),
        varieties(pairs),
        pairing.only_old,
        pairing.only_new,
    )


def _fallen_silent(pairs: Sequence[ImagePair]) -> Iterator[tuple[str, Item]]:
    """Each judge that scored an old image, was asked about the new one, and abstained."""
    for old, new in pairs:
        for judge, vote in new.record.answers.items():
            asked = not (new.breakage or judge in new.record.unasked)
            if vote == "skipped" and asked and old.voted(judge):
                yield judge, new


def _scores(pair: ImagePair, scales: Mapping[str, Scale]) -> Iterator[tuple[str, Scores]]:
    for judge, scale in scales.items():
        refuse_another_judge(judge, pair._asdict())
        old, new = (score(item, judge, scale) for item in pair)
        if old is not None and new is not None:
            yield judge, Scores(pair.prompt or pair.new, old, new)


def _identical(move: Move) -> bool:
    old, new = move.pair.old.record, move.pair.new.record
    if old.content and new.content:
        return old.content == new.content
    return old.pixels is not None and old.pixels == new.pixels


def _side(item: Item, scores: Mapping[str, float]) -> dict[str, Any]:
    return {"image": item.record.name, "seed": item.seed, "broken": item.breakage, "scores": scores}


def _variety(prompts: Sequence[Variety]) -> str:
    sides = [each.old for each in prompts], [each.new for each in prompts]
    old, new = (sum(spread.pictures for spread in side) for side in sides)
    text = f"{old:,} -> {new:,} different pictures of {sum(each.images for each in prompts):,}"
    distances = [[s.distance for s in side if s.distance is not None] for side in sides]
    if not all(distances):
        return text
    return text + ", mean distance {:.2f} -> {:.2f}".format(*map(fmean, distances))
