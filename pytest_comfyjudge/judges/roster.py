"""The built-in judges together with a user's own, and which of them the settings ask for."""

import re
from collections.abc import Iterable

from ..core.errors import SettingError
from ..core.opinion import Judge
from ..core.text import did_you_mean
from ..core.vote import Rules
from ..settings.table import Settings
from .contract import Check, Voter
from .custom import Custom
from .registry import BUILT_IN

_RESERVED = ("screen", "animation")


class Roster:
    def __init__(self, judges: Iterable[Judge] = ()) -> None:
        self.custom = _adapted(judges)
        built_in = {n: j for n, j in BUILT_IN.items() if isinstance(j, Voter)}
        self.voters: dict[str, Voter] = {**built_in, **self.custom}

    def panel(self, settings: Settings) -> dict[str, Voter]:
        """The voters that have a key in `votes`. The default ones always do."""
        chosen = self._expanded(settings.panel)
        return {n: j for n, j in self.voters.items() if _is_default(j) or n in chosen}

    def checks(self, settings: Settings) -> dict[str, Check]:
        return {n: j for n, j in BUILT_IN.items() if isinstance(j, Check) and j.asked(settings)}

    def asked(self, settings: Settings) -> dict[str, Voter | Check]:
        unasked = self.rules(settings).unasked
        voters = {n: j for n, j in self.panel(settings).items() if n not in unasked}
        return {**voters, **self.checks(settings)}

    def rules(self, settings: Settings) -> Rules:
        chosen, unasked = self._expanded(settings.panel), {}
        for name, voter in self.panel(settings).items():
            if chosen and name not in chosen:
                unasked[name] = "panel"
            elif voter.remote and settings.skip_llm:
                unasked[name] = "skip_llm"
        return Rules(
            require=self._expanded(settings.require),
            veto=self._expanded(settings.veto),
            weights=settings.weights,
            allow=settings.allow,
            forbid=settings.forbid,
            screen_only=settings.screen_only,
            unasked=unasked,
        )

    def validate_names(self, settings: Settings) -> None:
        """Refuse a judge's name that nobody has: a misspelt veto must not go unnoticed."""
        groups = [
            voter.group for voter in BUILT_IN.values() if isinstance(voter, Voter) and voter.group
        ]
        named = [*self.voters, *dict.fromkeys(groups)]
        known = {
            "panel": [*named, "screen"],
            "require": named,
            "veto": named,
            "weights": list(self.voters),
            "tolerance": list(self.voters),
        }
        for setting, allowed in known.items():
            for name in getattr(settings, setting):
                if name not in allowed:
                    raise SettingError(
                        f"{setting} names {name!r}, which is none of "
                        f"{', '.join(allowed)}{did_you_mean(name, allowed)}"
                    )
        for name in settings.tolerance:
            if self.voters[name].remote:
                raise SettingError(
                    f"tolerance names {name!r}, whose score is reported and never gated"
                )

    def validate(self, settings: Settings) -> None:
        """For the settings of one call, which have all their layers."""
        self.validate_names(settings)
        for judge in BUILT_IN.values():
            judge.validate(settings)
        for name in self.checks(settings).keys() & self.custom.keys():
            raise SettingError(f"to use the {name} check, rename your own judge {name!r}")

    def _expanded(self, names: Iterable[str]) -> list[str]:
        """With each group's members in its place. A judge's own name comes before a group's."""
        return [
            member
            for name in names
            for member in ([] if name in self.voters else _members(name)) or [name]
        ]


def _members(group: str) -> list[str]:
    return [n for n, j in BUILT_IN.items() if isinstance(j, Voter) and j.group == group]


def _is_default(voter: Voter) -> bool:
    return voter.group == "default"


def _adapted(judges: Iterable[Judge]) -> dict[str, Custom]:
    custom: dict[str, Custom] = {}
    for judge in judges:
        if isinstance(judge, type) or not isinstance(judge, Judge):
            raise SettingError(f"a judge is an object with a name and a judge method: {judge!r}")
        name = judge.name
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", str(name)) or name in (*_RESERVED, *custom):
            raise SettingError(
                f"a judge cannot be named {name!r}: use a lower-case word that no other judge "
                f"has, and neither {' nor '.join(_RESERVED)}"
            )
        custom[name] = Custom(judge)
    return custom
