"""Where the importable functions find the running pytest session, without importing pytest."""

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from .panel import Panel


class Session(Protocol):
    def panel(self) -> "Panel":
        """The panel whose verdicts reach the vote table."""

    def quiet_panel(self, client: Any) -> "Panel":
        """One with the run's settings and cap, which records nothing."""


running: list[Session] = []
"""A stack, because a test may start pytest in its own process."""


def current() -> Session | None:
    return running[-1] if running else None
