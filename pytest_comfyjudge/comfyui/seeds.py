"""One workflow over several seeds, and whether enough of them were good."""

from collections.abc import Iterator
from dataclasses import replace

from ..comfyui_graph.workflow import Workflow
from ..core.errors import BadImage, CouldNotJudge, WorkflowError
from ..core.opinion import Advice
from ..core.verdict import Verdict
from ..reports.failure import failure
from ..results.records import Record
from ..settings.table import Settings

MOST_EXPLAINED = 3

_LISTED = 10
_REPEATED = "seed"
"""The `decided_by` of a picture that another seed gave already."""

Seed = int | None
"""None is the graph as it stands."""


class SeedResults:
    """The seeds to run, and how each went. True if enough were good and all were judged."""

    def __init__(self, workflow: Workflow, settings: Settings) -> None:
        self.name = workflow.name
        rate = settings.pass_rate
        asked = settings.seeds or tuple(range(rate.out_of or 0) if rate else ())
        self.asked = bool(asked)
        # With no seed to set, each run would make the same picture.
        self.seeds: tuple[Seed, ...] = asked if asked and workflow.has_seed else (None,)
        self.needed = rate.needed(len(self.seeds)) if rate else len(self.seeds)
        self.verdicts: list[Verdict] = []
        """One for each seed that ran."""
        self.error: WorkflowError | None = None
        """What ended it before its last seed."""
        self._judged: dict[Seed, list[Record]] = {}
        self._pictures: dict[Seed, object] = {}

    def add(self, seed: Seed, records: list[Record], verdict: Verdict) -> None:
        self._judged[seed] = records
        self.verdicts.append(verdict)

    def unless_repeated(self, seed: Seed, records: list[Record]) -> list[Record]:
        """The records, made bad if an earlier seed gave the very same pictures.

        Pixels are compared and not bytes, since each file's metadata holds its own seed.
        """
        pictures = self._pictures[seed] = [(each.pixels, each.frame_pixels) for each in records]
        first = next(other for other, made in self._pictures.items() if made == pictures)
        if first == seed or not all(records):
            return records
        evidence = f"the seed changed nothing: this is the picture of seed {first} again"
        advice = Advice("repeated", evidence, "check that the seed reaches the sampler's noise")
        return [
            replace(
                record,
                verdict="bad",
                decided_by=_REPEATED,
                summary=evidence,
                reasons=[evidence, str(advice)],
                advice=[advice],
            )
            for record in records
        ]

    @property
    def records(self) -> list[Record]:
        """One for each file."""
        return [record for records in self._judged.values() for record in records]

    @property
    def unjudged(self) -> list[Seed]:
        """The seeds with no verdict, including those that never ran."""
        judged = {s for s, records in self._judged.items() if all(each.ok for each in records)}
        return [seed for seed in self.seeds if seed not in judged]

    @property
    def bad(self) -> list[Seed]:
        """The seeds with a bad verdict, or a score below the baseline."""
        failing = [s for s, records in self._judged.items() if any(r.failing for r in records)]
        unjudged = set(self.unjudged)
        return [seed for seed in failing if seed not in unjudged]

    @property
    def stuck(self) -> bool:
        """Whether every seed gave one picture, which no pass rate allows."""
        first, *others = [*self._pictures.values()] or [None]
        repeated = any(record.decided_by == _REPEATED for record in self.records)
        return repeated and all(pictures == first for pictures in others)

    def __bool__(self) -> bool:
        enough = len(self.seeds) - len(self.bad) >= self.needed
        return enough and not self.unjudged and not self.stuck

    @property
    def summary(self) -> str:
        if self.seeds == (None,) and self.asked:
            return f"{self.name} has no seed to vary, so it was run once"
        if self.seeds == (None,):
            return f"{self.name}: {'not judged' if self.unjudged else 'good' if self else 'bad'}"
        if self.stuck:
            seeds = len(self._pictures)
            return f"{self.name}: the seed changed nothing: {seeds} seeds gave the same picture"
        return "; ".join(self._counts())

    def _counts(self) -> Iterator[str]:
        bad, unjudged = self.bad, self.unjudged
        good = len(self.seeds) - len(bad) - len(unjudged)
        yield f"{self.name}: {good} of {len(self.seeds)} seeds good, {self.needed} needed"
        for label, seeds in (("bad", bad), ("could not judge", unjudged)):
            if seeds:
                more = ", ..." if len(seeds) > _LISTED else ""
                yield f"{label}: seed {', '.join(map(str, seeds[:_LISTED]))}{more}"

    def failure(self, settings: Settings) -> Exception | None:
        """What an assertion on it raises, under these settings."""
        if self.error:
            return self.error
        verdicts = dict(zip(self._judged, self.verdicts, strict=True))
        found = {s: failure(self._judged[s], settings, verdicts[s]) for s in self._judged}
        errors = [error for error in found.values() if error]
        # The pass rate excuses only bad pictures, so an error such as a stale baseline comes first.
        errors.sort(key=lambda error: not isinstance(error, CouldNotJudge))
        if not errors or (self and isinstance(errors[0], BadImage)):
            return None
        heading = [self.summary] * (len(self.seeds) > 1)
        errors[0].args = ("\n".join([*heading, *map(str, errors[:MOST_EXPLAINED])]),)
        return errors[0]

    def __repr__(self) -> str:
        return f"<SeedResults of {self.summary}>"
