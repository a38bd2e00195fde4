"""What goes wrong with a model: told in one line with a cause and a remedy, and paid for once."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from ..core.errors import JudgeError
from ..core.text import one_line

T = TypeVar("T")

MAX_CAUSE = 240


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


class Once(Generic[T]):
    """Remembers a result, or the JudgeError that came instead, so no test pays for it twice."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._result: list[T] = []
        self._failure: str | None = None

    def get(self, make: Callable[[], T]) -> T:
        if not self._result:
            with self._lock:
                if self._failure is not None:
                    raise JudgeError(self._failure)
                if not self._result:
                    try:
                        self._result.append(make())
                    except JudgeError as error:
                        self._failure = str(error)
                        raise
        return self._result[0]
