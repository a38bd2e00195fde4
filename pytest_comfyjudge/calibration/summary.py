"""A calibration as text."""

import textwrap
from collections.abc import Iterator, Mapping

from ..core.text import count, one_line
from ..judges.contract import Scale
from .measures import Estimate, Rates
from .result import ENOUGH, Calibration, Figures
from .search import FOLDS

WIDTH = 80
TITLES = ("threshold", "balanced accuracy", "false passes", "false failures")
COLUMNS = "  {:<8} {:<13} {:<18} {:<17} {}"


def summary(calibration: Calibration) -> str:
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
