"""A library's warnings, silenced or raised in this thread alone.

Pillow warns about damage that does no harm, which would fail a suite run with `-W error`, and
`warnings.catch_warnings` is not safe while other threads run.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_raising: ContextVar[bool | None] = ContextVar("raising", default=None)
_installing = threading.Lock()


class _Everything(type):
    """To a filter, every warning is of this category inside the block, and none outside it."""

    def __subclasscheck__(cls, subclass: type) -> bool:
        return _raising.get() is (cls is _Raised)


class _Ignored(Warning, metaclass=_Everything): ...


class _Raised(Warning, metaclass=_Everything): ...


@contextmanager
def no_warnings(*, raising: bool = False) -> Iterator[None]:
    with _installing:
        # The first filter that fits wins, and pytest makes a new list for each test.
        if [entry[2] for entry in warnings.filters[:2]] != [_Raised, _Ignored]:
            warnings.simplefilter("ignore", _Ignored)
            warnings.simplefilter("error", _Raised)
    token = _raising.set(raising)
    try:
        yield
    finally:
        _raising.reset(token)
