"""Errors about an input, short texts for them, and control of libraries' warnings."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Unusable(Exception):
    """Why an input cannot be read. `Source` adds its name and raises an InputError."""


class Truncated(Unusable):
    def __init__(self) -> None:
        super().__init__("the file is truncated: it ends before the image does")


def shorten(text: str, length: int = 60) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: length * 20]).split())
    return line if len(line) <= length else line[: length - 3] + "..."


def file_label(name: str) -> str:
    """A file's name as given, unless that would break the line or fill the screen."""
    if len(name) > 1000:
        return shorten(name)
    return name if name.isprintable() and name.strip() else repr(name)


def cause(error: BaseException) -> str:
    return shorten(getattr(error, "strerror", None) or str(error) or type(error).__name__, 160)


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
    """A library's warnings, silenced or raised in this thread alone.

    Pillow warns about damage that does no harm, which would fail a suite run with `-W error`, and
    `warnings.catch_warnings` is not safe while other threads run.
    """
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
