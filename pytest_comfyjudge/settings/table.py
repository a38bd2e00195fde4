"""Every setting, and how the layers in which they are given add up."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import SettingError
from ..core.findings import ALLOWABLE, Finding
from ..core.sample import Sample
from ..core.text import did_you_mean
from . import kinds, servers
from .kinds import FILE, FOLDER, MODEL_SOURCE, SWITCH, choice, integer, names, number
from .option import OPTIONS as OPTIONS
from .option import Chosen, Option, flag, variable
from .servers import Address, Header, PassRate

T = TypeVar("T")
Names = Option[tuple[str, ...]]
PerJudge = Option[Mapping[str, float]]
Place = Option[Path | None]
ModelSource = Option[str | Path | None]

VOTE = "the vote"
CHECKS = "checks"
CRITIC = "the critic"
MODELS = "models and the cache"
COMFYUI = "ComfyUI"
RESULTS = "gates and results"

_FINDINGS = names(*ALLOWABLE)
KEEPS = ("look", "subject", "upscale", "structure", "first_frame")
_SECONDS = number(0.001, 604_800)


class Settings(Chosen):
    """The settings in force. Each is an attribute, and none can be assigned to."""

    panel = Names((), names(), VOTE, "the judges to ask, such as local, or screen for no model")
    preset = Option("default", choice("default", "relaxed"), VOTE, "set all thresholds at once")
    threshold = Option(
        6.0, number(0, 10), VOTE, "the lowest good aesthetic score", presets={"relaxed": 5.0}
    )
    clip_threshold = Option(
        0.24, number(0, 1), VOTE, "the lowest good CLIP cosine", presets={"relaxed": 0.18}
    )
    quality_threshold = Option(
        5.0, number(0, 10), VOTE, "the lowest good quality score", presets={"relaxed": 4.0}
    )
    match_threshold = Option(
        0.4, number(0, 1), VOTE, "the lowest good match score", presets={"relaxed": 0.25}
    )
    thresholds = PerJudge({}, kinds.PER_JUDGE, VOTE, "the lowest good scores of your own judges")
    taste = Place(None, FILE, VOTE, "a file from `comfyjudge learn`, which then votes too")
    taste_threshold = Option(0.5, number(0, 1), VOTE, "the lowest good taste score")
    weights = PerJudge({}, kinds.PER_JUDGE, VOTE, "each judge's weight in the score, not the vote")
    require = Names((), names(), VOTE, "judges that must have voted")
    veto = Names((), names(), VOTE, "judges that must have voted, and whose bad is final")
    allow = Names((), _FINDINGS, VOTE, "faults to permit; defects leaves that check out")
    forbid = Names((), _FINDINGS, VOTE, "faults that block even when slight or asked for")
    frames = Option(4, integer(1, 20), VOTE, "frames that the judges see of a clip")
    crop = Option("center", choice("center", "whole"), VOTE, "what CLIP sees of the image")

    expect = Names(
        (), kinds.STATEMENTS, CHECKS, "a statement that must be true; may be repeated", adds_up=True
    )
    text = Names(
        (), kinds.LETTERING, CHECKS, "a string that must be legible; may be repeated", adds_up=True
    )
    checks = Option[tuple[Callable[[Sample], object], ...]](
        (), kinds.FUNCTIONS, CHECKS, "your own checks, in Python", scope="python", adds_up=True
    )
    negative = Option[str | None](
        None, kinds.PHRASE, CHECKS, "things that must not be there, such as 'people, watermark'"
    )
    reference = Option[object](
        None, kinds.REFERENCES, CHECKS, "a picture or a folder to compare with; may be repeated"
    )
    keep = Option[str | None](
        None, choice(*KEEPS), CHECKS, "what must stay as in the reference (look)"
    )
    mask = Option[object](None, kinds.MASKS, CHECKS, "white or transparent where the edit belongs")
    look_tolerance = Option(1.0, number(0.1, 10), CHECKS, "multiplies the limits of keep=look")
    mask_tolerance = Option(1.0, number(0.1, 10), CHECKS, "multiplies the limits outside a mask")
    subject_threshold = Option(0.5, number(0, 1), CHECKS, "the lowest likeness for keep=subject")

    skip_llm = Option(False, SWITCH, CRITIC, "leave the critic out")
    max_llm_calls = Option[int | None](
        None, integer(0), CRITIC, "the most requests in the whole run (default: 200 paid ones)"
    )
    model = Option("claude-opus-4-8", kinds.TEXT, CRITIC, "the critic's model")
    llm_server = Option[str | None](
        None, servers.CHAT, CRITIC, "ask this server, such as Ollama, and not Claude", secret=True
    )
    llm_timeout = Option(60.0, number(0.001, 86_400), CRITIC, "the total seconds for one image")
    llm_concurrency = Option(4, integer(1, 64), CRITIC, "the most requests in flight for a batch")
    llm_max_tokens = Option[int | None](
        None, integer(1, 1_000_000), CRITIC, "the longest reply (default: 8192, or llm_server's)"
    )
    llm_image_size = Option(1568, integer(64, 8000), CRITIC, "the longest side of what is sent")

    device = Option("auto", choice("auto", "cpu", "cuda", "mps"), MODELS, "where models run")
    precision = Option("auto", choice("auto", "fp32"), MODELS, "auto uses the fast number type")
    venv_python = Place(None, FILE, MODELS, "run the models in this Python, which has torch")
    clip_model = Place(None, FOLDER, MODELS, "a CLIP model in open_clip's local-dir format")
    aesthetic_head = Place(None, FILE, MODELS, "the aesthetic head's .pth file")
    siglip_model = ModelSource(None, MODEL_SOURCE, MODELS, "a SigLIP model: a hub name or a folder")
    quality_head = Place(None, FILE, MODELS, "a refitted quality head")
    match_model = ModelSource(None, MODEL_SOURCE, MODELS, "an image-text-to-text model for match")
    dino_model = ModelSource(None, MODEL_SOURCE, MODELS, "a DINOv2 model: a hub name or a folder")
    cache_dir = Place(None, FOLDER, MODELS, "where the judges' results are kept")
    cache_size = Option(4000.0, number(0.001, 1e6), MODELS, "the cache's bound in megabytes")
    no_cache = Option(False, SWITCH, MODELS, "neither read nor write the cache")

    server = Option[tuple[Address, ...]](
        (), servers.ADDRESSES, COMFYUI, "its address; several spread xdist's workers", secret=True
    )
    comfyui_dir = Place(None, FOLDER, COMFYUI, "a checkout to start for the run", scope="run")
    comfyui_python = Place(None, FILE, COMFYUI, "its Python, if not in its own venv", scope="run")
    comfyui_args = Option("", kinds.TEXT, COMFYUI, "more arguments for it", scope="run")
    server_header = Option[tuple[Header, ...]](
        (), servers.HEADERS, COMFYUI, "a header for its proxy; may be repeated", secret=True
    )
    server_timeout = Option(1800.0, _SECONDS, COMFYUI, "the seconds that a job may run")
    queue_timeout = Option(3600.0, _SECONDS, COMFYUI, "the seconds that a job may wait to start")
    seeds = Option[tuple[int, ...]](
        (), servers.SEEDS, COMFYUI, "run with this many seeds, or those listed, such as 3,7,42"
    )
    pass_rate = Option[PassRate | None](
        None, servers.PASS_RATE, COMFYUI, "how many seeds must be good, such as '7 of 8' (all)"
    )

    report_only = Option(False, SWITCH, RESULTS, "record bad verdicts without failing")
    fail_under = Option[float | None](
        None, kinds.PERCENT, RESULTS, "fail when fewer of the verdicts are good", scope="run"
    )
    tolerance = PerJudge({}, kinds.PER_JUDGE, RESULTS, "how far each score may fall")
    json = Place(None, kinds.REPORT, RESULTS, "write the results as JSON; - is stdout", scope="run")
    csv = Place(None, kinds.REPORT, RESULTS, "write a row for each image; - is stdout", scope="run")
    html = Place(None, kinds.REPORT, RESULTS, "write the HTML report", scope="run")
    label = Option[str | None](
        None, kinds.TEXT, RESULTS, "a name for this run, shown in its results", scope="run"
    )
    no_junit_properties = Option(
        False, SWITCH, RESULTS, "keep properties off JUnit test cases", scope="pytest"
    )
    failures_dir = Place(
        None, FOLDER, RESULTS, "where failing in-memory images are saved", scope="pytest"
    )
    baseline = Place(
        None, kinds.OUTPUT, RESULTS, "fail where scores fall below this file's", scope="pytest"
    )
    update_baseline = Option(
        False, SWITCH, RESULTS, "write this run's scores to the baseline", scope="pytest"
    )
    prune_baseline = Option(
        False, SWITCH, RESULTS, "while updating, also remove stale entries", scope="pytest"
    )
    approve = Option(
        False, SWITCH, RESULTS, "store what assert_looks_like is given as approved", scope="pytest"
    )

    def __getitem__(self, option: Option[T]) -> T:
        return option.__get__(self, Settings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and all(self[o] == other[o] for o in OPTIONS.values())

    def __repr__(self) -> str:
        shown = [name for name in vars(self) if not OPTIONS[name].secret]
        return f"Settings({', '.join(f'{name}={vars(self)[name]!r}' for name in shown)})"

    @property
    def screen_only(self) -> bool:
        return self.panel == ("screen",)

    @property
    def panel_has_the_critic(self) -> bool:
        return not self.panel or not {"llm", "default"}.isdisjoint(self.panel)

    def blocks(self, finding: Finding) -> bool:
        """Whether this finding of the screen makes the image bad."""
        return finding.name in self.forbid or (finding.hard and finding.name not in self.allow)

    def allows(self, finding: Finding) -> bool:
        return finding.name in self.allow and finding.name not in self.forbid

    def without(self, *options: Option[Any]) -> "Settings":
        """With these back at their defaults."""
        return self._with({option.name: option.default for option in options})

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
            if name not in OPTIONS:
                raise SettingError(f"there is no setting {name!r}{did_you_mean(name, OPTIONS)}")
            if value is None:
                continue
            option = OPTIONS[name]
            try:
                parsed[name] = option.kind.parse(value, folder)
            except ValueError as wanted:
                where = name if spell(name) == name else f"{name} ({spell(name)})"
                quoted = "" if option.secret else f", not {value!r:.200}"
                raise SettingError(f"{where} must be {wanted}{quoted}") from None
            if option.adds_up and parsed[name]:
                parsed[name] = tuple(dict.fromkeys((*self[option], *parsed[name])))
        if preset := parsed.get("preset"):
            tuned = [option for option in OPTIONS.values() if option.presets]
            parsed = {each.name: each.presets.get(preset, each.default) for each in tuned} | parsed
        if both := set(parsed.get("allow", ())) & set(parsed.get("forbid", ())):
            raise SettingError(f"allow and forbid both name {', '.join(sorted(both))}")
        # The nearer layer has the last word on a finding.
        if "allow" in parsed:
            parsed.setdefault("forbid", tuple(f for f in self.forbid if f not in parsed["allow"]))
        elif "forbid" in parsed:
            parsed["allow"] = tuple(f for f in self.allow if f not in parsed["forbid"])
        if parsed.get("server") and "comfyui_dir" in parsed:
            raise SettingError("server and comfyui_dir each name a ComfyUI; give one of them")
        if parsed.get("server") or "comfyui_dir" in parsed:
            parsed = {"server": (), "comfyui_dir": None} | parsed
        return self._with(parsed)

    def with_environment(
        self, environ: Mapping[str, str], folder: Path | None = None
    ) -> "Settings":
        __tracebackhide__ = True
        given = {name: environ.get(variable(name)) or None for name in OPTIONS}
        return self.updated(given, variable, folder)

    def with_keywords(self, keywords: Mapping[str, object]) -> "Settings":
        """The layer of a call or a marker, which may lower the run's cap and never raise it."""
        __tracebackhide__ = True
        for name, value in keywords.items():
            if name in OPTIONS and OPTIONS[name].scope in ("run", "pytest") and value is not None:
                raise SettingError(f"{name} applies to a whole run: pass {flag(name)} to pytest")
        return self.updated(keywords).capped_at(self.max_llm_calls)

    def capped_at(self, cap: int | None) -> "Settings":
        """With `max_llm_calls` no higher than `cap`, if there is one."""
        caps = [each for each in (cap, self.max_llm_calls) if each is not None]
        return self._with({"max_llm_calls": min(caps)}) if caps else self

    def _with(self, values: Mapping[str, object]) -> "Settings":
        changed = Settings()
        vars(changed).update(vars(self), **values)
        return changed


DEFAULTS = Settings()
FIRST = (
    *("panel", "skip_llm", "max_llm_calls", "preset", "allow"),
    *("server", "reference", "baseline", "fail_under", "html"),
)
"""The ten that `--help` shows before the rest."""


def from_environment() -> Settings:
    return DEFAULTS.with_environment(os.environ)
