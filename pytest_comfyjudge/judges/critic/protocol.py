"""What the critic needs of an API. Importing one imports its SDK, which takes seconds."""

from dataclasses import dataclass
from typing import Any, Protocol

from ...settings.table import Settings
from .request import Request


@dataclass(frozen=True)
class Response:
    text: str = ""
    model: object = None
    tokens: tuple[int, int] = (0, 0)
    """In and out."""
    problem: str | None = None
    """Why the text is of no use."""
    refused: bool = False


class Api(Protocol):
    """A module of this package."""

    KEY_HINT: str
    ADDRESS_HINT: str

    def __hash__(self) -> int: ...

    @property
    def sdk(self) -> Any:
        """The two SDKs give their errors the same names."""

    def connect(self, server: str | None) -> Any:
        """A client, or JudgeError. Sends nothing."""

    def send(self, client: Any, request: Request, settings: Settings, schema: bool) -> Response:
        """No SDK validates a reply: a proxy's HTML page comes back as a string."""

    def complaint(self, error: Any) -> tuple[object, bool]:
        """A status error's message, where it has the usual shape, and whether funds ran out."""


def tokens(usage: object, *names: str) -> int:
    return sum(count for name in names if isinstance(count := getattr(usage, name, None), int))


def incomplete(reason: object, at_the_limit: bool) -> str:
    remedy = "; raise llm_max_tokens, or the server's context length" if at_the_limit else ""
    return f"the reply is incomplete (stop reason: {reason}){remedy}"
