"""Where the importable functions find the running pytest session, without importing pytest."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Protocol

from ..settings.table import Settings
from .spending import Accounts

if TYPE_CHECKING:
    from ..panel import Panel


class Session(Protocol):
    @property
    def accounts(self) -> Accounts: ...

    def settings(self) -> Settings: ...

    def uncaptured(self) -> AbstractContextManager[object]: ...

    def panel(self) -> "Panel":
        """The panel whose verdicts reach the vote table."""

    def quiet_panel(self, client: Any) -> "Panel":
        """One with the run's settings and cap, which records nothing."""


running: list[Session] = []
"""A stack, because a test may start pytest in its own process."""


def current() -> Session | None:
    return running[-1] if running else None


def uncaptured() -> AbstractContextManager[object]:
    """Lets a progress bar past pytest's capture, or a download would look like a hang."""
    return running[-1].uncaptured() if running else nullcontext()
