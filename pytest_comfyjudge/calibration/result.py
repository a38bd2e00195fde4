"""What calibration found, as data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..judges.contract import Scale
from .measures import Estimate, Rates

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
        options = ((self.scales[judge].threshold, value) for judge, value in fitted.items())
        return {f"judge_{option.name}": value for option, value in options if option}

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
        from .summary import summary

        return summary(self)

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
