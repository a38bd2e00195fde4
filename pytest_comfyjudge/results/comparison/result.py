"""What a comparison found, and its outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ...core.text import count
from ...judges.contract import Scale
from ..records import Record
from .breakage import Breakage
from .difference import FEWEST_PROMPTS, Difference, Outcome, Scores
from .pairing import Item, Pair
from .variety import Variety


class Measure(NamedTuple):
    scale: Scale
    found: Difference

    def signed(self, change: float) -> str:
        return f"{round(change, self.scale.digits) + 0:+.{self.scale.digits}f}"


class Move(NamedTuple):
    pair: Pair
    scores: Mapping[str, Scores]


@dataclass(frozen=True, repr=False)
class Comparison:
    """True only when the new images are shown to be better, or the same."""

    judges: Mapping[str, Measure]
    pairs: Sequence[Move]
    breakage: Breakage
    variety: Sequence[Variety]
    only_old: Sequence[Item]
    only_new: Sequence[Item]
    unjudged: Sequence[Record]
    notes: Sequence[str]

    @property
    def outcome(self) -> Outcome:
        return self._decision[0]

    @property
    def reason(self) -> str:
        return self._decision[1]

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

    @cached_property
    def _decision(self) -> tuple[Outcome, str]:
        outcome, reason = self._by_scores()
        if outcome == "worse":
            return outcome, reason
        if self.unjudged:
            return "unclear", f"{count(len(self.unjudged), 'image')} could not be judged"
        # Copies of one good picture score well.
        if self.collapsed and 2 * len(self.collapsed) >= len(self.variety):
            return "unclear", f"variety collapsed in {count(len(self.collapsed), 'prompt')}"
        return outcome, reason

    def _by_scores(self) -> tuple[Outcome, str]:
        found = {judge: measure.found for judge, measure in self.judges.items()}
        said = {judge: each.outcome for judge, each in found.items()}
        said["the count of broken images"] = self.breakage.outcome
        up, down, unsure = (
            _listed([judge for judge in said if said[judge] == outcome])
            for outcome in ("better", "worse", "unclear")
        )
        if up and down:
            return "unclear", f"better by {up}, but worse by {down}"
        if up or down:
            return ("better", f"by {up}") if up else ("worse", f"by {down}")
        if all(map(_identical, self.pairs)) and all(each.negligible for each in found.values()):
            return "same", "every pair is one picture"
        if not found:
            return "unclear", "the pictures differ, and no judge scored them"
        if not unsure:
            return "same", "every judge's interval is within its tolerance"
        if (most := max(each.prompts for each in found.values())) < FEWEST_PROMPTS:
            return "unclear", f"it takes {FEWEST_PROMPTS} prompts to tell, and these have {most}"
        return "unclear", f"{unsure} cannot tell; more prompts would help"

    def __bool__(self) -> bool:
        return self.outcome in ("better", "same")

    def __repr__(self) -> str:
        return f"<Comparison: {self.outcome}, {self.reason}>"

    def __str__(self) -> str:
        return self.text()

    def text(self, verbose: bool = False) -> str:
        """The summary for a terminal. `verbose` cuts no list short."""
        from .summary import summary

        return summary(self, verbose)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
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
            "could_not_judge": [{"image": r.name, "error": r.error} for r in self.unjudged],
            "variety": [each.to_dict() for each in self.variety],
            "notes": list(self.notes),
            "pairs": [
                {
                    "prompt": pair.prompt,
                    "old": _side(pair.old, {judge: each.old for judge, each in scores.items()}),
                    "new": _side(pair.new, {judge: each.new for judge, each in scores.items()}),
                }
                for pair, scores in self.pairs
            ],
        }


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _identical(move: Move) -> bool:
    old, new = move.pair.old.record, move.pair.new.record
    if old.content and new.content:
        return old.content == new.content
    return old.pixels is not None and old.pixels == new.pixels


def _side(item: Item, scores: Mapping[str, float]) -> dict[str, Any]:
    return {"image": item.record.name, "seed": item.seed, "broken": item.breakage, "scores": scores}
