"""A way past pytest's output capture, for code that must not import pytest."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

suspenders: list[Callable[[], AbstractContextManager[object]]] = []
"""One for each running pytest session."""


def uncaptured() -> AbstractContextManager[object]:
    """Lets a progress bar through, or a download would look like a hang."""
    return suspenders[-1]() if suspenders else nullcontext()
