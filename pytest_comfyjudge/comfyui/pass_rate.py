"""One workflow over several seeds, and whether enough of them were good."""

from collections.abc import Collection

from ..settings.table import Settings
from .workflow import Workflow

_LISTED = 10


class SeedPlan:
    def __init__(self, workflow: Workflow, settings: Settings) -> None:
        self.name = workflow.name
        rate = settings.pass_rate
        asked = settings.seeds or tuple(range(rate.out_of or 0) if rate else ())
        self.asked = bool(asked)
        self.seeds: tuple[int | None, ...] = asked if asked and workflow.has_seed else (None,)
        """None is the graph as it stands. With no seed, each run would make the same picture."""
        self.needed = rate.needed(len(self.seeds)) if rate else len(self.seeds)

    def label(self, seed: int | None) -> str:
        return self.name if seed is None else f"{self.name}, seed {seed}"

    def met(self, bad: Collection[int | None]) -> bool:
        return len(self.seeds) - len(bad) >= self.needed

    def summary(self, bad: Collection[int | None], unjudged: Collection[int | None] = ()) -> str:
        if self.seeds == (None,):
            return f"{self.name} has no seed to vary, so it was run once"
        good = len(self.seeds) - len(bad) - len(unjudged)
        parts = [f"{self.name}: {good} of {len(self.seeds)} seeds good, {self.needed} needed"]
        for label, seeds in (("bad", list(bad)), ("could not judge", list(unjudged))):
            if seeds:
                more = ", ..." if len(seeds) > _LISTED else ""
                parts.append(f"{label}: seed {', '.join(map(str, seeds[:_LISTED]))}{more}")
        return "; ".join(parts)
