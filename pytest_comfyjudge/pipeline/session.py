"""Where the importable functions find the running pytest session, without importing pytest."""

from typing import Any, Protocol

from ..judges.contract import Budget
from ..settings.table import Settings


class Session(Protocol):
    @property
    def budget(self) -> Budget: ...

    def settings(self) -> Settings: ...

    def panel(self) -> Any:
        """The Panel whose verdicts reach the vote table."""


running: list[Session] = []
"""A stack, because a test may start pytest in its own process."""


def current() -> Session | None:
    return running[-1] if running else None
