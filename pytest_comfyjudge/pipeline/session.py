"""Where the importable functions find the running pytest session, without importing pytest."""

import os
from typing import Any, Protocol

from ..judges.contract import Budget
from ..settings.table import Settings
from .parent import VARIABLE, Parent, named


class Session(Protocol):
    @property
    def budget(self) -> Budget: ...

    def settings(self) -> Settings: ...

    def panel(self) -> Any:
        """The Panel whose verdicts reach the vote table."""


running: list[Session] = []
"""A stack, because a test may start pytest in its own process."""
forked: dict[Session, Parent] = {}
"""In a forked child: for each session that it inherited, the way back to the real one."""


def current() -> Session | None:
    return running[-1] if running else None


def parent() -> Parent | None:
    """The pytest run that started this process. A run of the process's own comes first."""
    if running:
        return forked.get(running[-1])
    return named(os.environ[VARIABLE]) if os.environ.get(VARIABLE) else None
