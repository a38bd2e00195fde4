"""Turns a model's errors into one line with a remedy, and keeps them from being retried at once."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from ..core.errors import JudgeError
from ..core.text import one_line

T = TypeVar("T")

MAX_CAUSE = 240
COOLDOWN_SECONDS = 60.0


@contextmanager
def explained(what: str, remedy: str) -> Iterator[None]:
    """Turn any exception into a JudgeError that reads "`what` (its cause); `remedy`"."""
    try:
        yield
    except JudgeError:
        raise
    except Exception as error:
        # httpx ends its messages with a link to a general page on the status code.
        message = str(error).partition("\nFor more information")[0]
        cause = one_line(f"{type(error).__name__}: {message}", MAX_CAUSE).rstrip(":. ")
        raise JudgeError(f"{what} ({cause}); {remedy}") from error


class Cooldown:
    """After a failure, raises the same error for a while without trying again.

    So a slow failure is not repeated for every test, and a long-lived server still recovers.
    """

    def __init__(self) -> None:
        self._failure, self._when, self._cost = "", 0.0, 0.0

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Surround one try. Raises the last JudgeError instead while it is recent."""
        start = time.monotonic()
        # Trying again takes at most a tenth of a run's time.
        if self._failure and start - self._when < max(COOLDOWN_SECONDS, 10 * self._cost):
            raise JudgeError(self._failure)
        try:
            yield
        except JudgeError as error:
            self._failure, self._when = str(error), time.monotonic()
            self._cost = self._when - start
            raise


class Once(Generic[T]):
    """Computes a value once, safely under threads. A JudgeError starts a `Cooldown`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._result: list[T] = []
        self._cooldown = Cooldown()

    def get(self, make: Callable[[], T]) -> T:
        """The value, from `make` if this is the first call to succeed."""
        if not self._result:
            with self._lock:
                if not self._result:
                    with self._cooldown.attempt():
                        self._result.append(make())
        return self._result[0]
