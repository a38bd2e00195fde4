"""The kinds of WorkflowError that callers inside the package tell apart."""

from ..core.errors import InputError, WorkflowError
from ..core.text import one_line


class InvalidWorkflowError(WorkflowError, InputError):
    """The graph, or a change to it, was refused before any server was asked."""


class NoAnswer(WorkflowError):
    """The server, or the proxy before it, gave no reply. That may pass."""


class NotConnected(NoAnswer):
    """No connection was made, so nothing was sent."""


class TooLarge(WorkflowError):
    """A reply was past its limit."""


def in_one_line(error: WorkflowError) -> str:
    return one_line(str(error).replace("\n", "; "))
