"""What goes wrong with a model: told in one line with a cause and a remedy, and seldom paid for."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from ..core.errors import JudgeError
from ..core.text import one_line

T = TypeVar("T")

MAX_CAUSE = 240
REST_SECONDS = 60.0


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


class Rest:
    """Repeats a failure for a while: no test pays for it again, and a server still recovers."""

    def __init__(self) -> None:
        self._failure, self._when, self._cost = "", 0.0, 0.0

    @contextmanager
    def attempt(self) -> Iterator[None]:
        start = time.monotonic()
        # Trying again takes at most a tenth of a run's time.
        if self._failure and start - self._when < max(REST_SECONDS, 10 * self._cost):
            raise JudgeError(self._failure)
        try:
            yield
        except JudgeError as error:
            self._failure, self._when = str(error), time.monotonic()
            self._cost = self._when - start
            raise


class Once(Generic[T]):
    """Remembers a result for good, and a JudgeError that came instead for a `Rest`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._result: list[T] = []
        self._rest = Rest()

    def get(self, make: Callable[[], T]) -> T:
        if not self._result:
            with self._lock:
                if not self._result:
                    with self._rest.attempt():
                        self._result.append(make())
        return self._result[0]
