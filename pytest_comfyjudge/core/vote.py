"""To be deleted once nothing imports it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import decision
from .findings import Finding
from .verdict import of_batch as of_batch


@dataclass(frozen=True)
class Rules:
    veto: Collection[str] = ()
    allow: Collection[str] = ()
    forbid: Collection[str] = ()
    stand_ins: Sequence[str] = ()
    unasked: Mapping[str, str] = field(default_factory=dict)

    def blocks(self, finding: Finding) -> bool:
        return finding.name in self.forbid or (finding.hard and finding.name not in self.allow)


class Count(NamedTuple):
    good: bool


def counted(opinions: Any, rules: Rules) -> Count:
    given = decision.Rules(veto=[each for each in rules.veto if each in opinions])
    steps = decision.trace(opinions, {}, given, rules.stand_ins)
    return Count(bool(steps) and decision.deciding(steps).result == "good")
