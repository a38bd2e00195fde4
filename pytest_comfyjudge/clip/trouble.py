"""Other libraries' exceptions, as one line with a cause and a remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import JudgeError

MAX_CAUSE = 240


def one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= MAX_CAUSE else line[: MAX_CAUSE - 3] + "..."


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
        cause = one_line(f"{type(error).__name__}: {message}").rstrip(":. ")
        raise JudgeError(f"{what} ({cause}); {remedy}") from error
