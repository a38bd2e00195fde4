"""Why a graph, or a file's metadata, cannot be used."""

from collections.abc import Iterable

from ..core.errors import InputError, WorkflowError
from ..core.text import one_line


class Unreadable(Exception):
    """Why the file does not tell its prompt, or why its graph cannot be converted."""


class Undecided(Unreadable):
    """The prompt could be any of `candidates`."""

    def __init__(self, reason: str, candidates: Iterable[str]) -> None:
        super().__init__(reason)
        self.candidates = tuple(dict.fromkeys(text for text in candidates if text.strip()))


class InvalidWorkflowError(WorkflowError, InputError):
    """The graph, or a change to it, was refused before anything was queued."""


def invalid_workflow(name: str, reason: str) -> InvalidWorkflowError:
    """The error for the workflow of this name. Indented lines of the reason stay separate."""
    lines = (one_line(line, 1000) for line in f"{name}: {reason}".split("\n  "))
    return InvalidWorkflowError("\n  ".join(lines))
