"""Costly set-up that is tried once per process."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from ..core.errors import JudgeError

T = TypeVar("T")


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
