"""`compare` and `leaderboard`: from what the user names to a result."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ..api import quiet_panel
from ..core.errors import CouldNotJudge, InputError
from ..pipeline.jobs import Prompts
from ..settings.table import Settings
from .pairing import Item
from .ranking import Leaderboard, rank_items
from .reading import JudgeJobs, SheetPath, read_sides
from .result import Side
from .versus import Comparison, compare_items

Either = TypeVar("Either", Comparison, Leaderboard)


def compare(
    old: object,
    new: object,
    prompt: Prompts = None,
    *,
    prompts: SheetPath = None,
    shared_only: bool = False,
    **settings: Any,
) -> Comparison:
    """Tell whether a change to a pipeline made its images better or worse.

    Args:
        old: The images before the change: a folder, a results file, or a list of images.
        new: The images after it.
        prompt: One prompt for all, or one for each image. By default each file's own.
        prompts: A CSV or JSON Lines file with a prompt for each image.
        shared_only: Accept that a side lacks some of the images.
        **settings: Any setting, such as `panel="local"` or `tolerance={"clip": 0.03}`.

    Returns:
        A `Comparison`, which is true only if its `outcome` is `better` or `same`.

    Raises:
        CouldNotJudge: An image, its partner or a vote was lost, and the rest is not already worse.
        InputError: A side cannot be read, or different judges scored the two.
        SettingError: A setting is wrong.

    Example:
        result = compare("old", "new", panel="local")
        assert result, result.text()
    """
    __tracebackhide__ = True
    chosen, judge = _judging(settings)
    read, sides, notes = read_sides([old, new], prompt, prompts, judge, shared_only)
    return _complete(_compared(read, sides, chosen, notes, shared_only))


def leaderboard(
    sides: Mapping[str, object] | Sequence[str | os.PathLike[str]],
    prompt: Prompts = None,
    *,
    prompts: SheetPath = None,
    shared_only: bool = False,
    **settings: Any,
) -> Leaderboard:
    """Rank two or more sets of images on the prompts that they share.

    Args:
        sides: Folders and results files, or by name anything that `compare` takes.
        prompt: One prompt for all, or one for each image. By default each file's own.
        prompts: A CSV or JSON Lines file with a prompt for each image.
        shared_only: Accept that a side lacks some of the images.
        **settings: Any setting, such as `weights={"match": 2}`.

    Returns:
        A `Leaderboard`, with its `ranking` and the names of the `best`.

    Raises:
        CouldNotJudge: A side lost an image or a vote, or no judge scored the images.
        InputError: A side cannot be read or is given twice, or different judges scored the sides.
        SettingError: A setting is wrong.

    Example:
        assert "epoch8" in leaderboard(["epoch4", "epoch8", "epoch12"]).best
    """
    __tracebackhide__ = True
    chosen, judge = _judging(settings)
    return _complete(_ranked(sides, prompt, chosen, judge, prompts, shared_only))


def compare_paths(
    paths: Sequence[str],
    prompt: Prompts,
    settings: Settings,
    judge: JudgeJobs,
    sheet: SheetPath = None,
    shared_only: bool = False,
) -> Comparison | Leaderboard:
    """Compare two paths or rank more, for a front end. The result may be `could_not_judge`."""
    if len(paths) > 2:
        return _ranked(paths, prompt, settings, judge, sheet, shared_only)
    read, sides, notes = read_sides(paths, prompt, sheet, judge, shared_only)
    return _compared(read, sides, settings, notes, shared_only)


def _complete(result: Either) -> Either:
    __tracebackhide__ = True
    if result.could_not_judge:
        raise CouldNotJudge(result.text())
    return result


def _compared(
    read: list[list[Item]], sides: list[Side], settings: Settings, notes: list[str], shared: bool
) -> Comparison:
    result = compare_items(read[0], read[1], settings.tolerance, notes, shared)
    return replace(result, sides={"old": sides[0], "new": sides[1]})


def _ranked(
    given: Mapping[str, object] | Sequence[str | os.PathLike[str]],
    prompt: Prompts,
    settings: Settings,
    judge: JudgeJobs,
    sheet: SheetPath,
    shared_only: bool,
) -> Leaderboard:
    named = dict[str, object](given if isinstance(given, Mapping) else {str(s): s for s in given})
    if isinstance(given, str) or len(named) < max(2, len(given)):
        raise InputError("a leaderboard takes a list of sides, at least two and each once")
    read, sides, notes = read_sides([*named.values()], prompt, sheet, judge, shared_only)
    # A results file goes by its label, unless the caller named it or another side has that name.
    taken = [*named, *(side.label for side in sides)]
    names = [
        side.label if side.label and taken.count(side.label) == 1 and name == side.path else name
        for name, side in zip(named, sides, strict=True)
    ]
    result = rank_items(dict(zip(names, read, strict=True)), settings.weights, notes, shared_only)
    return replace(result, sides=dict(zip(names, sides, strict=True)))


def _judging(keywords: dict[str, Any]) -> tuple[Settings, JudgeJobs]:
    __tracebackhide__ = True
    panel = quiet_panel(keywords.pop("client", None))
    chosen = panel.settings_for(keywords).without(Settings.html)
    return chosen, lambda jobs: panel.records(jobs, chosen)
