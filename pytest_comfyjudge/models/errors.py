"""Other libraries' exceptions, as one line with a cause and a remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import JudgeError
from ..core.text import one_line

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
