"""What was made of a reference, kept so that a run makes it once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """The values last used, while their sizes add up to at most `room`. Safe under threads."""

    def __init__(self, room: int, size: Callable[[T], int] = lambda _: 1) -> None:
        self._room, self._size = room, size
        self._values: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            value = self._values.pop(key) if key in self._values else make()
            self._values[key] = value
            while sum(map(self._size, self._values.values())) > self._room:
                self._values.popitem(last=False)
            return value
