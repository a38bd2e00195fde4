"""Every exception that the package raises on purpose."""

from collections.abc import Sequence

from .verdict import Verdict


class _VerdictError(Exception):
    def __init__(self, message: str, verdict: Verdict | None = None) -> None:
        super().__init__(message)
        self.verdict = verdict


class BadImage(_VerdictError, AssertionError):
    """The verdict was bad."""

    __module__ = "pytest_comfyjudge"


class CouldNotJudge(_VerdictError):
    """No verdict was reached. Not an AssertionError, so `xfail` cannot hide an outage."""

    __module__ = "pytest_comfyjudge"


class SettingError(ValueError):
    """A setting has an unknown name or a bad value."""

    __module__ = "pytest_comfyjudge"


class InputError(ValueError):
    """An image, a prompt or a user's file cannot be used. The message is one line."""

    __module__ = "pytest_comfyjudge"


class PromptNotFound(InputError):
    """The file carries no prompt."""

    __module__ = "pytest_comfyjudge"


class AmbiguousPrompt(InputError):
    """The file carries several prompts and does not say which one made it."""

    __module__ = "pytest_comfyjudge"

    def __init__(self, message: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.candidates = tuple(candidates)


class WorkflowError(Exception):
    """The server refused the graph, ran only part of it, failed or lost it."""

    __module__ = "pytest_comfyjudge"


class JudgeError(Exception):
    """A judge cannot work. The message is one line with the cause and the remedy."""


class NoKey(JudgeError):
    """The critic has no credentials, which on the default panel is nothing wrong."""


class WouldOverwrite(SettingError):
    """An output's path is that of an input, or of another output."""
