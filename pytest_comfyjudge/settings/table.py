"""The settings table. The keywords, marker, flags, variables and ini keys all come from here."""

import difflib
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ..core.errors import SettingError
from ..core.findings import ADVISORY, HARD
from . import kinds as values
from .kinds import Kind

BUILT_IN = ("aesthetic", "clip", "llm")
PRESETS = {
    "default": {"threshold": 6.0, "clip_threshold": 0.24},
    "relaxed": {"threshold": 5.0, "clip_threshold": 0.18},
}
DEFAULT_TOLERANCE = {"aesthetic": 0.25, "clip": 0.02}


@dataclass(frozen=True)
class Option:
    kind: Kind
    help: str
    whole_run: bool
    """It cannot change from one image to the next, so it is no keyword and no marker."""
    pytest_only: bool


def _option(
    default: Any, kind: Kind, help: str, *, whole_run: bool = False, pytest_only: bool = False
) -> Any:
    option = Option(kind, help, whole_run or pytest_only, pytest_only)
    return field(default_factory=lambda: default, metadata={"option": option})


@dataclass(frozen=True)
class Settings:
    skip_llm: bool = _option(False, values.SWITCH, "leave the Claude critic out")
    panel: tuple[str, ...] = _option(
        (), values.names(), "the judges to ask, or 'screen' for the pixel checks alone"
    )
    threshold: float = _option(
        PRESETS["default"]["threshold"], values.number(0, 10), "the lowest good aesthetic score"
    )
    clip_threshold: float = _option(
        PRESETS["default"]["clip_threshold"], values.number(0, 1), "the lowest good CLIP cosine"
    )
    preset: str = _option("default", values.choice(*PRESETS), "set both thresholds at once")
    weights: Mapping[str, float] = _option(
        {}, values.PER_JUDGE, "each judge's weight in the score; never changes a verdict"
    )
    require: tuple[str, ...] = _option((), values.names(), "judges that must have voted")
    veto: tuple[str, ...] = _option((), values.names(), "judges whose bad is final")

    model: str = _option("claude-opus-4-8", values.TEXT, "the critic's model")
    expect: tuple[str, ...] = _option(
        (), values.STATEMENTS, "a statement that the critic must find true; may be repeated"
    )
    llm_timeout: float = _option(
        60.0, values.number(0.001, 86_400), "the critic's total seconds for one image"
    )
    max_llm_calls: int | None = _option(
        None, values.integer(0), "the most requests that the critic may send in the whole run"
    )
    llm_concurrency: int = _option(
        4, values.integer(1, 64), "the most requests that one batch has in flight"
    )

    clip_model: Path | None = _option(
        None, values.FOLDER, "a CLIP model in open_clip's local-dir format"
    )
    aesthetic_head: Path | None = _option(None, values.FILE, "the aesthetic head's .pth file")
    device: str = _option("auto", values.choice("auto", "cpu", "cuda", "mps"), "where CLIP runs")
    precision: str = _option(
        "auto", values.choice("auto", "fp32"), "auto uses the hardware's fast number type"
    )
    venv_python: Path | None = _option(
        None, values.FILE, "run CLIP in this Python, which has torch and open_clip"
    )

    allow: tuple[str, ...] = _option(
        (), values.names(*HARD, *ADVISORY), "screen findings to permit"
    )
    frames: int = _option(4, values.integer(1, 20), "frames that the judges see of an animation")
    crop: str = _option("center", values.choice("center", "whole"), "what CLIP sees of the image")

    report_only: bool = _option(False, values.SWITCH, "record bad verdicts without failing")
    fail_under: float | None = _option(
        None,
        values.PERCENT,
        "fail the run when a smaller share of the verdicts is good, or nothing was judged",
        whole_run=True,
    )

    json: Path | None = _option(None, values.OUTPUT, "write the results as JSON", whole_run=True)
    html: Path | None = _option(None, values.OUTPUT, "write the HTML report", whole_run=True)
    no_junit_properties: bool = _option(
        False, values.SWITCH, "keep properties off JUnit test cases", pytest_only=True
    )
    failures_dir: Path | None = _option(
        None, values.FOLDER, "where failing in-memory images are saved", pytest_only=True
    )

    baseline: Path | None = _option(
        None, values.OUTPUT, "fail a test whose scores fall below this file's", pytest_only=True
    )
    update_baseline: bool = _option(
        False, values.SWITCH, "write this run's scores to the baseline", pytest_only=True
    )
    prune_baseline: bool = _option(
        False, values.SWITCH, "while updating, also remove stale entries", pytest_only=True
    )
    tolerance: Mapping[str, float] = _option(
        {}, values.PER_JUDGE, "how far each score may fall below the baseline"
    )

    cache_dir: Path | None = _option(None, values.FOLDER, "where the judges' results are kept")
    cache_size: float = _option(100.0, values.number(0.001, 1e6), "the cache's bound in megabytes")
    no_cache: bool = _option(False, values.SWITCH, "neither read nor write the cache")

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
        parsed: dict[str, Any] = {}
        for name, value in given.items():
            if name not in OPTIONS:
                raise SettingError(f"there is no setting {name!r}{_hint(name, OPTIONS)}")
            if value is None:
                continue
            try:
                parsed[name] = OPTIONS[name].kind.parse(value, folder)
            except ValueError as wanted:
                where = name if spell(name) == name else f"{name} ({spell(name)})"
                raise SettingError(f"{where} must be {wanted}, not {value!r:.200}") from None
        if parsed.get("expect"):  # A test's own statements must not switch off the suite's.
            parsed["expect"] = tuple(dict.fromkeys((*self.expect, *parsed["expect"])))
        return replace(self, **{**PRESETS.get(parsed.get("preset", ""), {}), **parsed})

    def with_environment(
        self, environ: Mapping[str, str], folder: Path | None = None
    ) -> "Settings":
        given = {name: environ.get(variable(name)) or None for name in OPTIONS}
        return self.updated(given, variable, folder)

    def with_keywords(self, keywords: Mapping[str, object]) -> "Settings":
        """The layer of a call or a marker, which may lower the run's cap and never raise it."""
        for name, value in keywords.items():
            if name in OPTIONS and OPTIONS[name].whole_run and value is not None:
                raise SettingError(f"{name} applies to a whole run: pass {flag(name)} to pytest")
        settings = self.updated(keywords)
        if self.max_llm_calls is not None and (settings.max_llm_calls or 0) > self.max_llm_calls:
            return replace(settings, max_llm_calls=self.max_llm_calls)
        return settings

    def check_judges(self, custom: Collection[str]) -> None:
        """Refuse a judge's name that is not on the panel: a misspelt veto must not go unnoticed."""
        known = [*BUILT_IN, *custom]
        for setting in ("panel", "require", "veto", "weights", "tolerance"):
            allowed = [*known, "screen"] if setting == "panel" else known
            for name in getattr(self, setting):
                if name not in allowed:
                    raise SettingError(
                        f"{setting} names {name!r}, which is none of "
                        f"{', '.join(dict.fromkeys(allowed))}{_hint(name, allowed)}"
                    )
        if "llm" in self.tolerance:
            raise SettingError("tolerance names 'llm', whose score is reported and never gated")

    @property
    def screen_only(self) -> bool:
        return self.panel == ("screen",)

    def why_not_asked(self, judge: str) -> str | None:
        if self.panel and judge not in self.panel:
            return f"panel={','.join(self.panel)}"
        return "skip_llm" if judge == "llm" and self.skip_llm else None


OPTIONS: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(Settings)}


def from_environment() -> Settings:
    return Settings().with_environment(os.environ)


def variable(name: str) -> str:
    return f"COMFYJUDGE_{name.upper()}"


def flag(name: str, prefix: str = "--judge-") -> str:
    return prefix + name.replace("_", "-")


def argument(name: str) -> dict[str, Any]:
    """The keywords that declare a setting's flag to argparse or to pytest."""
    option, default = OPTIONS[name], getattr(Settings(), name)
    shown = f" (default: {default})" if default else ""
    declared: dict[str, Any] = {"default": None, "help": option.help + shown}
    if option.kind is values.SWITCH:
        return declared | {"action": "store_true"}
    action = "append" if option.kind.ini_type == "linelist" else "store"
    return declared | {"action": action, "metavar": option.kind.metavar}


def _hint(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
