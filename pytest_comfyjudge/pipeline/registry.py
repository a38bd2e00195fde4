"""The built-in judges: the voters listed here, and every check in the `checks` package."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from .. import checks
from ..judges import aesthetic, clip, critic, match, taste
from ..judges.contract import BaseJudge, Check, Voter
from ..judges.quality.rating import Quality


def _checks() -> Iterator[Check]:
    """One of each named `Check` that a module or a subpackage of `checks` defines."""
    for found in pkgutil.iter_modules(checks.__path__, f"{checks.__name__}."):
        for each in vars(import_module(found.name)).values():
            is_check = isinstance(each, type) and issubclass(each, Check) and "name" in vars(each)
            if is_check and each.__module__.startswith(found.name):
                yield each()


_VOTERS = aesthetic.Aesthetic, clip.Clip, critic.Critic, Quality, match.Match, taste.Taste
VOTERS: dict[str, Voter] = {voter.name: voter() for voter in _VOTERS}
CHECKS = {check.name: check for check in _checks()}
BUILT_IN: dict[str, BaseJudge] = {**VOTERS, **CHECKS}
