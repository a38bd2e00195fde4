"""What calibration found, as data and as text."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.text import count, one_line
from ..judges.contract import Scale
from .measures import Estimate, Rates
from .search import FOLDS

WIDTH = 80
TITLES = ("threshold", "balanced accuracy", "false passes", "false failures")
COLUMNS = "  {:<8} {:<13} {:<18} {:<17} {}"
ENOUGH = 20
"""Labels of each kind. With fewer, even a rate of zero has an interval that passes 16%."""


@dataclass
class Figures:
    """One judge's, or the panel's. A figure is None where the labels cannot give it."""

    good: int
    bad: int
    auc: Estimate | None
    current_thresholds: Mapping[str, float] = field(default_factory=dict)
    current: Rates | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Fitted to all the labels."""
    fitted: Rates | None = None
    """Cross-validated: each image is judged by thresholds that were fitted without it."""

    @property
    def too_few(self) -> bool:
        return min(self.good, self.bad) < ENOUGH

    @property
    def better_than_chance(self) -> bool:
        """By its scores, or by its votes where it gives no scores."""
        evidence = self.auc or (self.current.balanced_accuracy if self.current else None)
        return evidence is not None and evidence.low > 0.5


@dataclass(frozen=True)
class Calibration:
    good: int
    bad: int
    prompts: int
    by_prompt: bool
    """Whether there were enough prompts to group the folds by."""
    judges: Mapping[str, Figures]
    panel: Figures | None
    notes: Sequence[str]
    scales: Mapping[str, Scale]

    @property
    def settings(self) -> dict[str, float]:
        """The panel's fitted thresholds, by ini key."""
        fitted = self.panel.thresholds if self.panel else {}
        return {
            f"judge_{option.name}": value
            for judge, value in fitted.items()
            if (option := self.scales[judge].threshold)
        }

    @property
    def doubt(self) -> str | None:
        """Why `settings` should not be used, if so."""
        if not self.panel or not self.settings:
            return "none of these judges has a threshold setting"
        if self.panel.too_few or not self.panel.fitted:
            return "the labels are too few"
        if self.panel.fitted.balanced_accuracy.low <= 0.5:
            return "with them the panel is no better than chance"
        return None

    def text(self) -> str:
        """The summary for a terminal, 80 columns wide."""
        return _summary(self)

    def to_dict(self) -> dict[str, Any]:
        panel = self.panel and {
            "thresholds": dict(self.panel.thresholds),
            **_figures(self.panel, {"thresholds": dict(self.panel.current_thresholds)}),
        }
        return {
            "format": 1,
            "good": self.good,
            "bad": self.bad,
            "prompts": self.prompts,
            "grouped_by_prompt": self.by_prompt,
            "judges": {
                name: {
                    "threshold": figures.thresholds.get(name),
                    **_figures(figures, {"threshold": figures.current_thresholds.get(name)}),
                }
                for name, figures in self.judges.items()
            },
            "panel": panel,
            "settings": self.settings,
            "doubt": self.doubt,
            "notes": list(self.notes),
        }


def _figures(figures: Figures, current: dict[str, Any]) -> dict[str, Any]:
    return {
        **_estimate("auc", figures.auc),
        **_rates(figures.fitted),
        "current": current | _rates(figures.current),
        "good": figures.good,
        "bad": figures.bad,
        "too_few": figures.too_few,
        "better_than_chance": figures.better_than_chance,
    }


def _rates(rates: Rates | None) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name in ("balanced_accuracy", "false_passes", "false_failures"):
        entries |= _estimate(name, getattr(rates, name, None))
    return entries


def _estimate(name: str, estimate: Estimate | None) -> dict[str, Any]:
    if estimate is None:
        return {name: None, f"{name}_interval": None}
    value, *interval = (round(x, 4) for x in estimate)
    return {name: value, f"{name}_interval": interval}


def _summary(calibration: Calibration) -> str:
    scales = calibration.scales
    tables = [
        [*_table(name, figures, scales), *_wrap(_remarks(figures, scales[name]), "  ")]
        for name, figures in calibration.judges.items()
    ]
    if calibration.panel and len(tables) > 1:
        tables.append(list(_table("panel", calibration.panel, scales)))
    elif calibration.panel:
        tables.append(["panel: the same as its only judge"])
    tables[0].insert(0, COLUMNS.format("", *TITLES))
    blocks = [_opening(calibration), *tables, _wrap(_legend(calibration)), _advice(calibration)]
    return "\n\n".join("\n".join(block) for block in blocks)


def _opening(calibration: Calibration) -> Iterator[str]:
    good, bad, prompts = calibration.good, calibration.bad, calibration.prompts
    source = f", from {count(prompts, 'prompt')}" if prompts else ""
    yield f"{good + bad:,} labelled images: {good:,} good and {bad:,} bad{source}."
    for note in calibration.notes:
        yield from _wrap(note)


def _table(name: str, figures: Figures, scales: Mapping[str, Scale]) -> Iterator[str]:
    auc = f"AUC {_share(figures.auc, 3)}" if figures.auc else "no AUC"
    yield from _wrap(f"{name}: {auc}, {figures.good + figures.bad:,} images")
    if figures.current:
        yield from _row("current", _thresholds(figures.current_thresholds, scales), figures.current)
    if figures.thresholds:
        yield from _row("fitted", _thresholds(figures.thresholds, scales), figures.fitted)


def _row(title: str, thresholds: list[str], rates: Rates | None) -> Iterator[str]:
    """The column holds two thresholds, and any more go under them."""
    first, *more = textwrap.wrap(", ".join(thresholds) or "own vote", 13)
    cells = ["too few labels to cross-validate", "", ""]
    if rates:
        errors = map(_percent, (rates.false_passes, rates.false_failures))
        cells = [_share(rates.balanced_accuracy, 2), *errors]
    yield COLUMNS.format(title, first, *cells).rstrip()
    yield from (COLUMNS.format("", line, "", "", "").rstrip() for line in more)


def _remarks(figures: Figures, scale: Scale) -> str:
    remarks = []
    if figures.too_few:
        remarks.append(
            f"Too few labels: {figures.good} good and {figures.bad} bad, "
            f"where {ENOUGH} of each are needed."
        )
    if figures.auc and figures.auc.high < 0.5:
        remarks.append("No better than chance: it prefers the bad images. Are the labels swapped?")
    elif (figures.auc or figures.current) and not figures.better_than_chance:
        unsure = "So far it cannot be told from chance."
        remarks.append(unsure if figures.too_few else "No better than chance on these labels.")
    if not scale.threshold and figures.thresholds:
        remarks.append("It casts its own vote: no setting applies the fitted threshold.")
    return " ".join(remarks)


def _legend(calibration: Calibration) -> str:
    folds = (
        "grouped by prompt."
        if calibration.by_prompt
        else f"of single images, as there are fewer than {FOLDS} prompts; "
        "other prompts may do worse."
    )
    return (
        "False passes are a share of the bad images, false failures of the good ones. Brackets "
        f"hold 95% intervals. Fitted rows are cross-validated in {FOLDS} folds {folds}"
    )


def _advice(calibration: Calibration) -> Iterator[str]:
    panel, doubt = calibration.panel, calibration.doubt
    if not panel or not calibration.settings:
        yield f"Nothing to paste: {doubt}."
        return
    if doubt:
        yield from _wrap(f"These lines for pyproject.toml are commented out: {doubt}.")
    else:
        advice = ""
        if len(panel.thresholds) > 1:
            advice += "The panel's thresholds are fitted together, for the vote. "
        fitted, current = panel.fitted, panel.current
        if fitted and current and fitted.balanced_accuracy.value <= current.balanced_accuracy.value:
            advice += "The current settings do at least as well, so there is no need to change. "
        yield from _wrap(advice + "To use the fitted ones, paste into pyproject.toml:")
    yield ""
    yield "[tool.pytest.ini_options]"
    values = _thresholds(panel.thresholds, calibration.scales)
    for key, value in zip(calibration.settings, values, strict=True):
        yield f"{'# ' if doubt else ''}{key} = {value}"


def _thresholds(thresholds: Mapping[str, float], scales: Mapping[str, Scale]) -> list[str]:
    return [scales[judge].exact_figure(value) for judge, value in thresholds.items()]


def _share(estimate: Estimate, decimals: int) -> str:
    return "{:.{n}f} ({:.{n}f}-{:.{n}f})".format(*estimate, n=decimals)


def _percent(estimate: Estimate) -> str:
    return "{:3.0f}% ({:.0f}-{:.0f}%)".format(*(100 * x for x in estimate))


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(one_line(text), WIDTH, initial_indent=indent, subsequent_indent=indent)
