"""Which judges the settings ask for, and whether the settings name judges that exist."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..core.decision import DEFAULT_PANEL, FALLBACK, Rules
from ..core.errors import SettingError
from ..core.text import did_you_mean
from ..judges.contract import BaseJudge, Check, Voter
from ..settings.project import project_settings
from ..settings.table import Settings
from .custom import RESERVED, Own, function_checks
from .registry import CHECKS, VOTERS

GROUPS = {"default": DEFAULT_PANEL, "local": FALLBACK}
PANEL_NAMES = (*VOTERS, *GROUPS, "screen")
"""What `panel` takes, besides the names of the user's own judges."""
_NONE = Own({}, {})


@dataclass(frozen=True)
class Selection:
    """The judges of one call."""

    voters: Mapping[str, Voter]
    """Those that have a key in `votes`: all that are asked, and the default three."""
    unasked: Mapping[str, str]
    """For each of `voters` that is switched off, the setting that did it."""
    fallback: Mapping[str, Voter]
    """Those that are asked where the critic gives no vote."""
    checks: Mapping[str, Check]
    rules: Rules
    own: Mapping[str, BaseJudge]
    """All of the user's own voters and checks, whether they are asked or not."""

    @property
    def asked(self) -> dict[str, BaseJudge]:
        """The voters and checks that are asked about every picture."""
        voters = {name: voter for name, voter in self.voters.items() if name not in self.unasked}
        return {**voters, **self.checks}


def select(settings: Settings, own: Own = _NONE) -> Selection:
    known = {**VOTERS, **own.voters}
    require, veto = (_expanded(names, known) for names in (settings.require, settings.veto))
    chosen = set() if settings.screen_only else _chosen(settings, own, known, [*require, *veto])
    voters = {name: each for name, each in known.items() if name in {*chosen, *DEFAULT_PANEL}}
    unasked = {
        name: "skip_llm" if name in chosen else "panel"
        for name, voter in voters.items()
        if name not in chosen or (voter.remote and settings.skip_llm)
    }
    checks = {n: own.checks.get(n, check) for n, check in CHECKS.items() if check.asked(settings)}
    functions = function_checks(settings.checks, taken={*RESERVED, *known, *checks})
    checks |= functions
    return Selection(
        voters,
        unasked,
        {} if settings.panel else {name: known[name] for name in FALLBACK},
        checks,
        Rules(bool(settings.panel), require, veto, [n for n in checks if checks[n].optional]),
        {**own.voters, **own.checks, **functions},
    )


def _chosen(
    settings: Settings, own: Own, known: Mapping[str, Voter], demanded: Iterable[str]
) -> set[str]:
    named = set(_expanded(settings.panel, known))
    extra = own.voters.keys() - {*DEFAULT_PANEL, *FALLBACK}
    # Only the pair replaces the fallback. One judge with such a name is an ordinary voter.
    namesakes = own.voters.keys() & FALLBACK
    joining = extra | namesakes if len(namesakes) == 1 else extra
    return {
        *(named or DEFAULT_PANEL),
        # A panel that names some of the user's judges has chosen among them.
        *(() if named & extra else joining),
        *(name for name, voter in VOTERS.items() if voter.joins(settings)),
        # A demand never brings in a judge that uploads the image.
        *(name for name in demanded if name in known and not known[name].remote),
    }


def _expanded(names: Iterable[str], known: Mapping[str, Voter]) -> list[str]:
    """With each group's members in its place. A judge's own name comes before a group's."""
    return [
        each for name in names for each in ([name] if name in known else GROUPS.get(name, [name]))
    ]


def validate(settings: Settings, own: Own = _NONE) -> None:
    """Raise SettingError if the settings of one call, with all their layers, cannot be obeyed."""
    validate_names(settings, own)
    validate_demands(settings, own)
    for judge in (*VOTERS.values(), *CHECKS.values(), *own.voters.values()):
        judge.validate(settings)
    for name in own.voters.keys() & CHECKS.keys():
        if CHECKS[name].asked(settings):
            raise SettingError(f"to use the {name} check, rename your own judge {name!r}")


def validate_names(settings: Settings, own: Own = _NONE, *, strict: bool = False) -> None:
    """Refuse a name that no judge has, so that a misspelt veto does not go unnoticed.

    Unless `strict`, the project's file may give numbers for the judges of its conftest.py.
    """
    voters = {**VOTERS, **own.voters}
    _refuse_unknown("panel", settings.panel, [*voters, *GROUPS, "screen"])
    for option in (Settings.require, Settings.veto):
        _refuse_unknown(option.name, settings[option], [*voters, *GROUPS])
    for amounts, allowed in {
        Settings.weights: [*voters],
        Settings.tolerance: [*voters],
        Settings.thresholds: [*own.voters],
    }.items():
        if (unknown := settings[amounts].keys() - set(allowed)) and not strict:
            unknown -= project_settings()[amounts].keys() - VOTERS.keys()
        _refuse_unknown(amounts.name, unknown, allowed)
    for name in settings.tolerance.keys() & voters.keys():
        if voters[name].remote:
            raise SettingError(f"tolerance names {name!r}, whose score is reported and never gated")


def validate_demands(settings: Settings, own: Own = _NONE) -> None:
    """Refuse to both demand a judge's vote and switch that judge off."""
    selection = select(settings, own)
    for setting, names in (("require", selection.rules.require), ("veto", selection.rules.veto)):
        for name in set(names) - selection.asked.keys():
            skipped = selection.unasked.get(name) == "skip_llm"
            off = "skip_llm" if skipped else f"panel={','.join(settings.panel)}"
            raise SettingError(
                f"{setting} names {name!r}, which {off} leaves out; drop one of the two"
            )


def _refuse_unknown(setting: str, names: Iterable[str], allowed: list[str]) -> None:
    for name in names:
        if name not in allowed:
            known = ", ".join(allowed) or "your own judges"
            hint = did_you_mean(name, allowed) or "; conftest.py's judges exist only under pytest"
            raise SettingError(f"{setting} names {name!r}, which is none of {known}{hint}")
