"""The built-in judges together with a user's own, and which of them the settings ask for."""

import re
from collections.abc import Iterable
from typing import Any

from ..core.errors import SettingError
from ..core.opinion import Judge
from ..core.text import did_you_mean
from ..core.vote import Rules
from ..judges.contract import Check, Voter
from ..settings.project import project_settings
from ..settings.table import Settings
from .custom import Custom
from .registry import BUILT_IN

_RESERVED = ("screen", "animation")
_VOTERS = {name: judge for name, judge in BUILT_IN.items() if isinstance(judge, Voter)}


class Roster:
    def __init__(self, judges: Iterable[Judge | Voter] = ()) -> None:
        self.custom = _adapted(judges)
        self.voters: dict[str, Voter] = {**_VOTERS, **self.custom}

    @property
    def panel_names(self) -> list[str]:
        groups = dict.fromkeys(voter.group for voter in _VOTERS.values() if voter.group)
        return [*self.voters, *groups, "screen"]

    def keyed(self, settings: Settings) -> dict[str, Voter]:
        """The voters that always have a key in `votes`: those asked, and the default three."""
        keyed = {*self._chosen(settings), *_members("default")}
        return {name: voter for name, voter in self.voters.items() if name in keyed}

    def stand_ins(self, settings: Settings) -> dict[str, Voter]:
        """Those that vote where the critic does not. A panel that the user names gets none."""
        names = () if self._expanded(settings.panel) else _members("local")
        return {name: self.voters[name] for name in names}

    def checks(self, settings: Settings) -> dict[str, Check]:
        return {n: j for n, j in BUILT_IN.items() if isinstance(j, Check) and j.asked(settings)}

    def asked(self, settings: Settings) -> dict[str, Voter | Check]:
        unasked = self._unasked(settings)
        voters = {n: j for n, j in self.keyed(settings).items() if n not in unasked}
        return {**voters, **self.checks(settings)}

    def scales(self) -> dict[str, list[Any]]:
        """What a report cannot look up, since it may be made in another process."""
        own = {n: judge.scale for n, judge in self.custom.items() if not isinstance(judge, Custom)}
        return {name: [s.key, s.top, s.digits, s.tolerance] for name, s in own.items()}

    def rules(self, settings: Settings) -> Rules:
        unasked = self._unasked(settings)
        asked = {n: voter for n, voter in self.keyed(settings).items() if n not in unasked}
        critics = [name for name, voter in asked.items() if voter.remote and voter.group]
        return Rules(
            require=self._expanded(settings.require),
            veto=self._expanded(settings.veto),
            weights=settings.weights,
            allow=settings.allow,
            forbid=settings.forbid,
            screen_only=settings.screen_only,
            unasked=unasked,
            expendable=() if settings.panel else _members("default"),
            # The critic answers the question of every built-in voter.
            backers={
                name: [(*others, *critics) for others in voter.backed_by]
                for name, voter in asked.items()
                if voter.group
            },
            yields_to={n: voter.yields_to for n, voter in asked.items() if not voter.group},
        )

    def validate_names(self, settings: Settings, *, strict: bool = False) -> None:
        """Refuse a judge's name that nobody has: a misspelt veto must not go unnoticed.

        Unless `strict`, the project's file may give figures for judges of its conftest.py.
        """
        *named, _ = self.panel_names
        known = {Settings.panel: self.panel_names, Settings.require: named, Settings.veto: named}
        for option, allowed in known.items():
            _refuse_unknown(option.name, settings[option], allowed)
        for amounts, allowed in {
            Settings.weights: [*self.voters],
            Settings.tolerance: [*self.voters],
            Settings.thresholds: [*self.custom],
        }.items():
            if (strange := settings[amounts].keys() - set(allowed)) and not strict:
                strange -= project_settings()[amounts].keys() - _VOTERS.keys()
            _refuse_unknown(amounts.name, strange, allowed)
        for name in settings.tolerance.keys() & self.voters.keys():
            if self.voters[name].remote:
                raise SettingError(
                    f"tolerance names {name!r}, whose score is reported and never gated"
                )

    def validate(self, settings: Settings) -> None:
        """For the settings of one call, which have all their layers."""
        self.validate_names(settings)
        self.validate_demands(settings)
        for judge in (*BUILT_IN.values(), *self.custom.values()):
            judge.validate(settings)
        for name in self.checks(settings).keys() & self.custom.keys():
            raise SettingError(f"to use the {name} check, rename your own judge {name!r}")

    def validate_demands(self, settings: Settings) -> None:
        """A judge that must vote cannot also be switched off."""
        asked = self.asked(settings)
        for option in (Settings.require, Settings.veto):
            for name in set(self._expanded(settings[option])) - asked.keys():
                off = f"panel={','.join(settings.panel)}"
                if self._unasked(settings).get(name) == "skip_llm":
                    off = "skip_llm"
                raise SettingError(
                    f"{option.name} names {name!r}, which {off} leaves out; drop one of the two"
                )

    def _chosen(self, settings: Settings) -> set[str]:
        if settings.screen_only:
            return set()
        named = set(self._expanded(settings.panel))
        own = {name for name, judge in self.custom.items() if not judge.group}
        # Only the pair takes the stand-ins' place. One such name alone is just the user's judge.
        namesakes = self.custom.keys() & _members("local")
        demanded = self._expanded((*settings.require, *settings.veto))
        return {
            *(named or _members("default")),
            # A panel that names some of the user's judges has chosen among them.
            *(() if named & own else own),
            *(namesakes if len(namesakes) == 1 and not named & own else ()),
            *(name for name, voter in _VOTERS.items() if voter.joins(settings)),
            # No image is sent away that the panel keeps at home.
            *(name for name in demanded if name in self.voters and not self.voters[name].remote),
        }

    def _unasked(self, settings: Settings) -> dict[str, str]:
        chosen = self._chosen(settings)
        return {
            name: "skip_llm" if name in chosen else "panel"
            for name, voter in self.keyed(settings).items()
            if name not in chosen or (voter.remote and settings.skip_llm)
        }

    def _expanded(self, names: Iterable[str]) -> list[str]:
        """With each group's members in its place. A judge's own name comes before a group's."""
        return [
            member
            for name in names
            for member in ([] if name in self.voters else _members(name)) or [name]
        ]


def _members(group: str) -> list[str]:
    return [name for name, voter in _VOTERS.items() if voter.group == group]


def _refuse_unknown(setting: str, names: Iterable[str], allowed: list[str]) -> None:
    for name in names:
        if name not in allowed:
            known = ", ".join(allowed) or "your own judges"
            hint = did_you_mean(name, allowed) or "; conftest.py's judges exist only under pytest"
            raise SettingError(f"{setting} names {name!r}, which is none of {known}{hint}")


def _adapted(judges: Iterable[Judge | Voter]) -> dict[str, Voter]:
    custom: dict[str, Voter] = {}
    for judge in judges:
        if isinstance(judge, type) or not isinstance(judge, Judge | Voter):
            raise SettingError(f"a judge is an object with a name and a judge method: {judge!r}")
        name = judge.name
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", str(name)) or name in (*_RESERVED, *custom):
            raise SettingError(
                f"a judge cannot be named {name!r}: use a lower-case word that no other judge "
                f"has, and neither {' nor '.join(_RESERVED)}"
            )
        custom[name] = judge if isinstance(judge, Voter) else Custom(judge)
    return custom
