"""The settings as flags, ini keys and a marker, and what one run hands to all its workers."""

import contextlib
import os
import tempfile
import uuid
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from ..core.errors import InputError, SettingError
from ..core.opinion import Judge
from ..judges.contract import Voter
from ..pipeline.custom import Own, own_judges
from ..pipeline.ledger import Ledger, SharedLedger
from ..pipeline.selection import validate_demands, validate_names
from ..reports import outputs
from ..results import baseline
from ..settings.option import flag, ini_key, variable
from ..settings.project import config_files
from ..settings.table import DEFAULTS, FIRST, OPTIONS, Settings

_NAMES = [name for name, option in OPTIONS.items() if option.scope != "python"]
"""The settings that have a flag, an ini key and a variable."""
_VARIABLES = frozenset(map(variable, _NAMES))
_PYTESTS_OUTPUTS = {"--junitxml": "xmlpath", "--log-file": "log_file"}
_DRY_RUNS = (
    *("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"),
    *("cacheshow", "help", "markers", "version"),
)


@dataclass(frozen=True, repr=False)
class Layers:
    """The settings as they were typed. Plain data, so that it can travel to a remote worker."""

    ini: dict[str, Any]
    ini_folder: str
    environment: dict[str, str]
    flags: dict[str, Any]
    folder: str

    def resolve(self, environment: Mapping[str, str] | None = None) -> Settings:
        """The settings: flags override variables, which override the ini file."""
        folder = Path(self.folder)
        return (
            DEFAULTS.updated(self.ini, ini_key, Path(self.ini_folder))
            .with_environment(self.environment if environment is None else environment, folder)
            .updated(self.flags, flag, folder)
        )


@dataclass(frozen=True)
class Context:
    """What the controller and every worker know about the run."""

    layers: Layers
    baseline: baseline.Entries
    ledger: Ledger
    ledger_file: str
    """On the controller's disk, where the processes that tests start look for it."""

    @cached_property
    def settings(self) -> Settings:
        return self.layers.resolve()


def declare(parser: pytest.Parser) -> None:
    """Add a flag and an ini key for each setting."""
    for name in [*FIRST, *(name for name in _NAMES if name not in FIRST)]:
        option = OPTIONS[name]
        topic = "judging generated images" if name in FIRST else option.topic
        group = parser.getgroup(f"comfyjudge {topic}", f"comfyjudge, {topic}")
        group.addoption(flag(name), dest=ini_key(name), **option.argument())
        parser.addini(ini_key(name), option.help, option.kind.ini_type, default=None)


def read(config: pytest.Config) -> Context:
    """Read the run's settings and baseline. Raises UsageError for a bad one, before any test."""
    folder = config.invocation_params.dir
    try:
        layers = Layers(
            ini={name: _ini_value(config, name) for name in _NAMES},
            ini_folder=str(config.inipath.parent if config.inipath else folder),
            environment=environment(),
            flags={name: config.getoption(ini_key(name)) for name in _NAMES},
            folder=str(folder),
        )
        settings = layers.resolve()
        check_judges(config, settings)
        _begin_reports(config, settings)
        ledger = SharedLedger(_temporary_folder() / f"comfyjudge-{uuid.uuid4().hex}.json")
        config.add_cleanup(ledger.remove)
        return Context(layers, _read_baseline(settings), ledger, str(ledger.path))
    except (SettingError, InputError) as error:
        raise pytest.UsageError(f"comfyjudge: {error}") from None


def is_dry_run(arguments: object) -> bool:
    """Whether pytest's parsed arguments ask only for information, so that no test will run."""
    return any(getattr(arguments, name, False) for name in _DRY_RUNS)


def disown_earlier_reports(config: pytest.Config, why: str) -> None:
    """For a run that could not start. Any other setting may be wrong, so each is read alone."""
    folder, given = config.invocation_params.dir, config.known_args_namespace
    ini_folder = config.inipath.parent if config.inipath else folder
    for name in outputs.FORMATS:
        with contextlib.suppress(SettingError):
            layers = Layers(
                {name: _ini_value(config, name)},
                str(ini_folder),
                {key: value for key, value in environment().items() if key == variable(name)},
                {name: getattr(given, ini_key(name), None)},
                str(folder),
            )
            outputs.disown_earlier_files(layers.resolve(), why, create=False)


def environment() -> dict[str, str]:
    """The variables that hold settings."""
    return {name: os.environ[name] for name in _VARIABLES.intersection(os.environ)}


def marked(node: pytest.Item | pytest.Collector | None, settings: Settings) -> Settings:
    """The settings under a node's markers, of which the nearest wins."""
    for mark in reversed(list(node.iter_markers("judge") if node else ())):
        if mark.args:
            raise SettingError("the judge marker takes keywords only, such as threshold=5.5")
        settings = settings.with_keywords(mark.kwargs)
    return settings


def custom_judges(config: pytest.Config) -> list[Judge | Voter]:
    """The judges that the project's `pytest_comfyjudge_judges` hooks return."""
    answers = config.hook.pytest_comfyjudge_judges(config=config)
    return [judge for answer in reversed(answers) for judge in answer]


def check_judges(config: pytest.Config, settings: Settings) -> None:
    """Raise SettingError if the settings name a judge that there is not, or that is off."""

    def check(own: Own) -> None:
        validate_names(settings, own, strict=True)
        validate_demands(settings, own)

    try:
        check(own_judges(()))
    except SettingError:  # Only now are the user's judges built, which may be slow.
        check(own_judges(custom_judges(config)))


def unread_settings(config: pytest.Config) -> str | None:
    """A warning if the file that pytest reads hides another that holds our settings."""
    with contextlib.suppress(SettingError):
        for path, keys in config_files(config.inipath.parent) if config.inipath else ():
            lost = [
                ini_key(n) for n in _NAMES if ini_key(n) in keys and _ini_value(config, n) is None
            ]
            if lost:
                return (
                    f"NOT APPLIED: {', '.join(lost)} in {path}, because pytest reads only "
                    f"{config.inipath}. Remove that file: a node pack needs none"
                )
    return None


def _temporary_folder() -> Path:
    try:
        return Path(tempfile.gettempdir())
    except OSError:  # A run that judges nothing must not fail for want of one.
        return Path.cwd()


def _begin_reports(config: pytest.Config, settings: Settings) -> None:
    given = {name: config.getoption(dest, None) for name, dest in _PYTESTS_OUTPUTS.items()}
    folder = config.invocation_params.dir
    others = {name: folder / os.path.expanduser(path) for name, path in given.items() if path}  # noqa: PTH111
    if (settings.baseline or outputs.requested(settings)) and not is_dry_run(config.option):
        outputs.begin(settings, [config.inipath] if config.inipath else [], others)


def _ini_value(config: pytest.Config, name: str) -> object:
    """A key as it was written. pytest's strict types would refuse "90%" and [1024, 768]."""
    key = ini_key(name)
    with warnings.catch_warnings(action="ignore"):
        with contextlib.suppress(TypeError, ValueError, pytest.UsageError):
            return config.getini(key)
        config._parser.addini(key, OPTIONS[name].help, "string", default=None)
        try:
            return config.getini(key)
        except (TypeError, pytest.UsageError):
            return config._inicfg[key].value


def _read_baseline(settings: Settings) -> baseline.Entries:
    if settings.prune_baseline and not settings.update_baseline:
        raise SettingError(f"prune_baseline needs {flag('update_baseline')}")
    if settings.baseline:
        return baseline.read(settings.baseline, may_be_missing=settings.update_baseline)
    if settings.update_baseline:
        raise SettingError(f"update_baseline needs {flag('baseline')}=FILE")
    return {}
