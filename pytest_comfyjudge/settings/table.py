"""The settings in force. Those that belong to one judge are declared in that judge's file."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from ..core.errors import SettingError
from ..core.findings import ADVISORY, HARD
from ..core.text import did_you_mean
from . import kinds
from .kinds import Kind
from .option import Option, Scope, flag, variable

T = TypeVar("T")
_FINDINGS = kinds.names(*HARD, *ADVISORY)


def _option(default: Any, kind: Kind, help: str, scope: Scope = "call") -> Any:
    return field(
        default_factory=lambda: default, metadata={"kind": kind, "help": help, "scope": scope}
    )


@dataclass(frozen=True)
class Settings:
    """Every setting is an attribute. `settings[option]` reads one with its type."""

    panel: tuple[str, ...] = _option(
        (), kinds.names(), "the judges to ask: 'local' needs no key, 'screen' no model either"
    )
    skip_llm: bool = _option(False, kinds.SWITCH, "leave the critic out")
    max_llm_calls: int | None = _option(
        None, kinds.integer(0), "the most requests that the critic may send in the whole run"
    )
    preset: str = _option(
        "default", kinds.choice("default", "relaxed"), "set the default panel's thresholds at once"
    )
    weights: Mapping[str, float] = _option(
        {}, kinds.PER_JUDGE, "each judge's weight in the score; never changes a verdict"
    )
    require: tuple[str, ...] = _option((), kinds.names(), "judges that must have voted")
    veto: tuple[str, ...] = _option((), kinds.names(), "judges whose bad is final")

    allow: tuple[str, ...] = _option((), _FINDINGS, "screen findings to permit")
    forbid: tuple[str, ...] = _option((), _FINDINGS, "advisory screen findings that block")
    frames: int = _option(4, kinds.integer(1, 20), "frames that the judges see of a clip")

    device: str = _option("auto", kinds.choice("auto", "cpu", "cuda", "mps"), "where models run")
    precision: str = _option(
        "auto", kinds.choice("auto", "fp32"), "auto uses the hardware's fast number type"
    )
    venv_python: Path | None = _option(
        None, kinds.FILE, "run the models in this Python, which has torch"
    )

    report_only: bool = _option(False, kinds.SWITCH, "record bad verdicts without failing")
    fail_under: float | None = _option(
        None,
        kinds.PERCENT,
        "fail the run when a smaller share of the verdicts is good, or nothing was judged",
        "run",
    )

    json: Path | None = _option(None, kinds.REPORT, "write the results as JSON; - is stdout", "run")
    csv: Path | None = _option(None, kinds.REPORT, "write a row for each image; - is stdout", "run")
    html: Path | None = _option(None, kinds.REPORT, "write the HTML report", "run")
    no_junit_properties: bool = _option(
        False, kinds.SWITCH, "keep properties off JUnit test cases", "pytest"
    )
    failures_dir: Path | None = _option(
        None, kinds.FOLDER, "where failing in-memory images are saved", "pytest"
    )

    baseline: Path | None = _option(
        None, kinds.OUTPUT, "fail a test whose scores fall below this file's", "pytest"
    )
    update_baseline: bool = _option(
        False, kinds.SWITCH, "write this run's scores to the baseline", "pytest"
    )
    prune_baseline: bool = _option(
        False, kinds.SWITCH, "while updating, also remove stale entries", "pytest"
    )
    tolerance: Mapping[str, float] = _option(
        {}, kinds.PER_JUDGE, "how far each score may fall below the baseline"
    )
    approve: bool = _option(
        False, kinds.SWITCH, "store what assert_looks_like is given as approved", "pytest"
    )

    cache_dir: Path | None = _option(None, kinds.FOLDER, "where the judges' results are kept")
    cache_size: float = _option(100.0, kinds.number(0.001, 1e6), "the cache's bound in megabytes")
    no_cache: bool = _option(False, kinds.SWITCH, "neither read nor write the cache")

    options: Mapping[str, Option[Any]] = field(default_factory=dict, repr=False, compare=False)
    """Every setting that exists, by name."""
    _declared: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The values of those that are no fields here."""

    @classmethod
    def declaring(cls, more: Iterable[Option[Any]]) -> "Settings":
        """The defaults of the settings above, and of `more`."""
        plain, declared = cls(), {option.name: option for option in more}
        own = {
            each.name: Option(each.name, getattr(plain, each.name), **each.metadata)
            for each in fields(cls)
            if each.metadata
        }
        return cls(options=own | declared, _declared={n: o.default for n, o in declared.items()})

    def __getitem__(self, option: Option[T]) -> T:
        return cast(T, getattr(self, option.name))

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["_declared"][name]
        except KeyError:
            raise AttributeError(name) from None

    def updated(
        self,
        given: Mapping[str, object],
        spell: Callable[[str], str] = str,
        folder: Path | None = None,
    ) -> "Settings":
        """These settings under one more layer. None means that a value was not given.

        `spell` turns a name into the spelling that the user typed, for messages. Paths are made
        absolute against `folder` at once, because tests change directory.
        """
        __tracebackhide__ = True
        parsed: dict[str, Any] = {}
        for name, value in given.items():
            if name not in self.options:
                raise SettingError(
                    f"there is no setting {name!r}{did_you_mean(name, self.options)}"
                )
            if value is None:
                continue
            option = self.options[name]
            try:
                parsed[name] = option.kind.parse(value, folder)
            except ValueError as wanted:
                where = name if spell(name) == name else f"{name} ({spell(name)})"
                quoted = "" if option.secret else f", not {value!r:.200}"
                raise SettingError(f"{where} must be {wanted}{quoted}") from None
            if option.adds_up and parsed[name]:
                parsed[name] = tuple(dict.fromkeys((*self[option], *parsed[name])))
        if preset := parsed.get("preset"):
            tuned = [option for option in self.options.values() if option.presets]
            parsed = {each.name: each.presets.get(preset, each.default) for each in tuned} | parsed
        if both := set(parsed.get("allow", ())) & set(parsed.get("forbid", ())):
            raise SettingError(f"allow and forbid both name {', '.join(sorted(both))}")
        for name, other in (("allow", "forbid"), ("forbid", "allow")):
            if name in parsed:  # The nearer layer has the last word on a finding.
                parsed.setdefault(
                    other, tuple(f for f in getattr(self, other) if f not in parsed[name])
                )
        declared = {name: parsed.pop(name, value) for name, value in self._declared.items()}
        return replace(self, _declared=declared, **parsed)

    def with_environment(
        self, environ: Mapping[str, str], folder: Path | None = None
    ) -> "Settings":
        __tracebackhide__ = True
        given = {name: environ.get(variable(name)) or None for name in self.options}
        return self.updated(given, variable, folder)

    def with_keywords(self, keywords: Mapping[str, object]) -> "Settings":
        """The layer of a call or a marker, which may lower the run's cap and never raise it."""
        __tracebackhide__ = True
        for name, value in keywords.items():
            if name in self.options and self.options[name].scope != "call" and value is not None:
                raise SettingError(f"{name} applies to a whole run: pass {flag(name)} to pytest")
        settings = self.updated(keywords)
        if self.max_llm_calls is not None and (settings.max_llm_calls or 0) > self.max_llm_calls:
            return replace(settings, max_llm_calls=self.max_llm_calls)
        return settings

    @property
    def screen_only(self) -> bool:
        return self.panel == ("screen",)
