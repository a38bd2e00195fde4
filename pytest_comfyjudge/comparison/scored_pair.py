"""One old image and its new partner, with each judge's scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ..judges.contract import Scale
from .evidence import NEGLIGIBLE, Scores
from .pairing import ImagePair
from .scales import refuse_another_judge, score

Direction = Literal["worse", "better", "same", "broken", "unscored"]


@dataclass(frozen=True, eq=False)
class ScoredPair:
    """Each scale has the tolerance that is in force."""

    pair: ImagePair
    scales: Mapping[str, Scale]

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """By each judge that scored both. Raises InputError if its fingerprints differ."""
        scores = {}
        for judge, scale in self.scales.items():
            refuse_another_judge(judge, self.pair._asdict())
            old, new = (score(item, judge, scale) for item in self.pair)
            if old is not None and new is not None:
                scores[judge] = Scores(self.pair.prompt or self.pair.new, old, new)
        return scores

    @cached_property
    def steps(self) -> dict[str, float]:
        """Each judge's change as a share of its scale, or 0 where a device could have caused it."""
        changes = {judge: each.new - each.old for judge, each in self.scores.items()}
        return {
            judge: change / scale.top * (abs(change) > NEGLIGIBLE * (scale.tolerance or 0))
            for judge, scale in self.scales.items()
            if (change := changes.get(judge)) is not None
        }

    @property
    def identical(self) -> bool:
        old, new = self.pair.old.record, self.pair.new.record
        if old.content and new.content:
            return old.content == new.content
        return old.pixels is not None and old.pixels == new.pixels

    @cached_property
    def direction(self) -> Direction:
        """How the pair moved, by all its judges together. `broken` means both images are."""
        old, new = self.pair
        if new.breakage:
            return "broken" if old.breakage else "worse"
        if step := bool(old.breakage) or round(sum(self.steps.values()), 9):
            return "better" if step > 0 else "worse"
        failed = old.record.failures.keys() | new.record.failures.keys()
        complete = self.scores and failed.isdisjoint(self.scales)
        return "same" if complete or self.identical else "unscored"

    @property
    def size(self) -> tuple[bool, float]:
        """A sort key for how far it moved. A pair with a broken image is above every other."""
        return any(item.breakage for item in self.pair), sum(map(abs, self.steps.values()))

    @property
    def changes(self) -> str:
        """What changed, in a line."""
        old, new = self.pair
        if new.breakage:
            return f"{'still' if old.breakage else 'turned'} broken: {new.breakage}"
        if old.breakage:
            return f"mended; before, {old.breakage}"
        return ", ".join(
            f"{judge} {' -> '.join(map(self.scales[judge].figure, (each.old, each.new)))}"
            for judge, each in self.scores.items()
            if self.steps[judge]
        )

    def to_dict(self) -> dict[str, Any]:
        return {"prompt": self.pair.prompt} | {
            side: {
                "image": item.record.name,
                "seed": item.seed,
                "broken": item.breakage,
                "scores": {judge: getattr(each, side) for judge, each in self.scores.items()},
            }
            for side, item in self.pair._asdict().items()
        }
