"""An old set of images against a new one: better, worse, the same, or unclear."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from ..core.errors import CouldNotJudge
from ..core.text import count, one_line
from .evidence import NEGLIGIBLE, UNANIMOUS, Breakage, MeanChange, Outcome, breakage, estimate
from .pairing import ImagePair, Item, Pairing, pair
from .result import NOT_SCORED, TRIED, Result, joined, unjudged_loss
from .scales import TOLERANCE, absent_judges, copy_warnings, lost_votes, shared_scales
from .scored_pair import Direction, ScoredPair
from .variety import Variety, describe, varieties

BROKEN = "the count of broken images"


class Decision(NamedTuple):
    outcome: Outcome
    reason: str
    more_prompts: int = 0


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """What `compare` returns. It is true only if the outcome is `better` or `same`."""

    judges: Mapping[str, MeanChange]
    pairs: Sequence[ScoredPair]
    """The pairs in which both images got a verdict."""
    breakage: Breakage
    variety: Sequence[Variety]
    pairing: Pairing
    """Every pair, judged or not, and the images that have no partner."""

    @property
    def outcome(self) -> Outcome:
        """`better`, `worse`, `same` or `unclear`. After a loss it is `worse` or `unclear`."""
        return self._decision.outcome

    @property
    def reason(self) -> str:
        """Why it has that outcome, in a line."""
        return self._decision.reason

    @property
    def more_prompts(self) -> int | None:
        """About how many more prompts would settle an unclear outcome, if more would."""
        return self._decision.more_prompts or None

    @property
    def could_not_judge(self) -> bool:
        """Something was lost, and the rest does not show that the new images are worse."""
        return not self.ok and self.outcome != "worse"

    @cached_property
    def directions(self) -> Counter[Direction]:
        return Counter(each.direction for each in self.pairs)

    @cached_property
    def _decision(self) -> Decision:
        by_scores = self._by_scores()
        if by_scores.outcome == "worse":
            return by_scores
        if self.losses:
            return Decision("unclear", "; ".join(self.losses))
        # Copies of one good picture score well, so they must not pass for an improvement.
        if (more := sum(each.pair.new.is_copy - each.pair.old.is_copy for each in self.pairs)) > 0:
            copies = count(more, "more near copy", "more near copies")
            return Decision("unclear", f"{copies} of a reference")
        collapsed = [each for each in self.variety if each.collapsed]
        if collapsed and 2 * len(collapsed) >= len(self.variety):
            prompts = sum(each.prompt is not None for each in collapsed)
            where = f" in {count(prompts, 'prompt')}" if prompts else ""
            return Decision("unclear", f"variety collapsed{where}")
        return by_scores

    def _by_scores(self) -> Decision:
        """No rise makes up for a fall, since each judge answers a question of its own."""
        judges = self.judges
        tests: dict[str, MeanChange | Breakage] = {**judges, BROKEN: self.breakage}
        up, down, unsure = (
            [name for name, each in tests.items() if each.outcome == outcome]
            for outcome in ("better", "worse", "unclear")
        )

        def by(names: list[str]) -> str:
            narrow = all(name in judges and judges[name].prompts_tried_only for name in names)
            return f"by {joined(names)}{TRIED * narrow}"

        if down:
            return Decision("worse", by(down) + f", although better {by(up)}" * bool(up))
        if _unanimous(self.pairs) == "worse":
            return Decision("worse", "every pair fell")
        excess = len(self.breakage.broke) - len(self.breakage.mended)
        falling = [j for j in unsure if j in judges and judges[j].difference < -judges[j].tolerance]
        falling += [BROKEN] * (excess > TOLERANCE * len(self.pairs))
        if up and not falling:
            return Decision("better", by(up))
        if all(each.identical for each in self.pairs) and all(
            each.difference >= -NEGLIGIBLE * each.tolerance for each in judges.values()
        ):
            return Decision("same", "every pair is one picture")
        if not judges:
            return Decision("unclear", f"the pictures differ, and {NOT_SCORED}")
        if not unsure:
            narrow = any(each.prompts_tried_only for each in judges.values())
            return Decision("same", f"no judge fell by more than its tolerance{TRIED * narrow}")
        why = f"{joined(unsure)} cannot tell"
        if up:
            why = f"better {by(up)}, but perhaps worse by {joined(falling)}"
        elif disputed := [judge for judge, each in judges.items() if each.disputed]:
            why = f"by {joined(disputed)}, some prompts got better and some worse"
        more = max(1, *(tests[name].more_prompts for name in (falling if up else unsure)))
        return Decision(
            "unclear", f"{why}; about {count(more, 'more prompt')} would settle it", more
        )

    def __bool__(self) -> bool:
        return self.outcome in ("better", "same")

    def __repr__(self) -> str:
        return f"<Comparison: {self.outcome}, {self.reason}>"

    @property
    def headline(self) -> str:
        pairs = count(len(self.pairs), "pair")
        if prompts := len({each.pair.prompt for each in self.pairs} - {None}):
            pairs += f" from {count(prompts, 'prompt')}"
        word = "Could not judge" if self.could_not_judge else self.outcome.capitalize()
        if word == "Unclear" and not self.judges:
            word = "Not scored"
        return one_line(f"{word}: {self.reason} ({pairs})")

    @property
    def legend(self) -> str:
        legend = (
            "A prompt's images count as one observation, and a broken image scores 0. "
            "Together, the intervals hold with at least 95% confidence."
        )
        if narrow := [judge for judge, each in self.judges.items() if each.prompts_tried_only]:
            legend += f" For {joined(narrow)}, that is over other seeds of these prompts only."
        return legend

    def table(self) -> list[tuple[str, ...]]:
        scales, caveat = self.scales, ", on incomplete evidence" * self.could_not_judge
        rows = [
            (
                one_line(judge),
                scales[judge].figure(each.old),
                scales[judge].figure(each.new),
                self.signed(judge, each.difference),
                " to ".join(self.signed(judge, end) for end in each.interval or ()) or "none",
                each.outcome + caveat,
                f"{each.prompts:,}",
            )
            for judge, each in self.judges.items()
        ]
        titles = ("judge", "old", "new", "difference", "interval", "outcome", "prompts")
        return [titles, *rows] if rows else []

    def signed(self, judge: str, change: float) -> str:
        """A change in that judge's digits, with its sign."""
        digits = self.scales[judge].digits
        return f"{round(change, digits) + 0:+.{digits}f}"

    def remarks(self) -> Iterator[str]:
        if not self.could_not_judge:
            yield from (f"Left out: {loss}" for loss in self.losses)
        if any((broken := self._broken()).values()):
            yield (
                "Broken images: {old:,} old, {new:,} new; "
                "{broke:,} turned broken, {mended:,} mended."
            ).format_map(broken)
        if prompted := [each for each in self.variety if each.prompt]:
            over = count(len(prompted), "prompt")
            yield f"Variety within a prompt, over {over}: {describe(prompted)}."
        if bare := [each for each in self.variety if not each.prompt]:
            yield f"Variety among the images with no prompt: {describe(bare)}."
        yield from self.notes

    def _broken(self) -> dict[str, int]:
        """Every broken image counts, even one whose partner is missing or unjudged."""
        pairs, only_old, only_new = self.pairing
        return {
            "broke": len(self.breakage.broke),
            "mended": len(self.breakage.mended),
            "old": sum(bool(i.breakage) for i in (*only_old, *(each.old for each in pairs))),
            "new": sum(bool(i.breakage) for i in (*only_new, *(each.new for each in pairs))),
        }

    def lists(self) -> dict[str, list[str]]:
        return {
            "Variety collapsed": [
                f"{one_line(each.prompt or 'no prompt', 60)}: {describe([each])}"
                for each in self.variety
                if each.collapsed
            ],
            "Unpaired, only in old": [item.name for item in self.pairing.only_old],
            "Unpaired, only in new": [item.name for item in self.pairing.only_new],
        } | super().lists()

    def going(self, direction: Direction) -> list[ScoredPair]:
        """The pairs that went one way, the largest change first."""
        chosen = (each for each in self.pairs if each.direction == direction)
        return sorted(chosen, key=lambda each: each.size, reverse=True)

    def text_lists(self) -> dict[str, list[str]]:
        titles: dict[Direction, str] = {
            "worse": "Pairs that got worse",
            "broken": "Pairs that are still broken",
            "better": "Pairs that got better",
        }
        return {
            title: [f"{each.pair.name}: {each.changes}" for each in self.going(direction)]
            for direction, title in titles.items()
        } | self.lists()

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON data, as `compare --json` writes it."""
        return super().to_dict() | {
            "outcome": self.outcome,
            "reason": self.reason,
            "more_prompts": self.more_prompts,
            "judges": {judge: each.to_dict() for judge, each in self.judges.items()},
            "broken": self._broken(),
            "unpaired": {
                "old": [item.record.name for item in self.pairing.only_old],
                "new": [item.record.name for item in self.pairing.only_new],
            },
            "variety": [each.to_dict() for each in self.variety],
            "pairs": [each.to_dict() for each in self.pairs],
        }


def compare_items(
    old: Sequence[Item],
    new: Sequence[Item],
    tolerance: Mapping[str, float],
    notes: Sequence[str] = (),
    shared_only: bool = False,
) -> Comparison:
    """Pair two sides' judged images and test each judge's scores.

    Raises:
        InputError: Different judges or models scored the two sides.
        CouldNotJudge: No pair has two verdicts.
    """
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
        raise CouldNotJudge(". ".join([why, *pairing.name_clashes]))
    sides = {"old": [each.old for each in pairs], "new": [each.new for each in pairs]}
    losses = [*unjudged_loss({"old": old, "new": new}), *lost_votes(sides, [*_abstained(pairs)])]
    losses += [] if shared_only else pairing.losses
    scales, left_out = shared_scales(sides, losses)
    scales = {
        judge: replace(s, tolerance=tolerance.get(judge, s.tolerance or TOLERANCE * s.top))
        for judge, s in scales.items()
    }
    scored = [ScoredPair(each, scales) for each in pairs]
    columns = {j: c for j in scales if (c := [p.scores[j] for p in scored if j in p.scores])}
    judges = {
        judge: estimate(column, scales[judge].tolerance or 0, len(columns), _unanimous(scored))
        for judge, column in columns.items()
    }
    notes = [*copy_warnings(sides), *notes, *left_out, *absent_judges(sides), *pairing.name_clashes]
    return Comparison(
        unjudged, notes, losses, scales, judges, scored, breakage(pairs), varieties(pairs), pairing
    )


def _unanimous(pairs: Sequence[ScoredPair]) -> str | None:
    """The direction of every pair, if they agree and are too many to agree by chance."""
    directions = {each.direction for each in pairs}
    return directions.pop() if len(directions) == 1 and len(pairs) >= UNANIMOUS else None


def _abstained(pairs: Sequence[ImagePair]) -> Iterator[tuple[str, Item]]:
    """Each judge that scored an old image, was asked about the new one, and abstained."""
    for old, new in pairs:
        for judge, vote in new.record.answers.items():
            asked = not (new.breakage or judge in new.record.unasked)
            if vote == "skipped" and asked and old.voted(judge):
                yield judge, new
