"""Words and figures as the user reads them, and other people's text made safe to show."""

import difflib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# Control codes, direction overrides, lone surrogates, and the two non-characters that XML forbids.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# What GitHub Actions and Azure Pipelines take for a command in a log.
_COMMAND = re.compile(r"^[^\S\n]*+(?=::)|##(?:vso)?(?=\[)", re.MULTILINE)
_KEY = re.compile(r"sk-ant-[\w-]+|(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 8
"""Anything shorter is a local server's dummy key, and replacing it would mangle plain words."""


def printable(text: str) -> str:
    """Safe in a terminal, XML and UTF-8. Tabs and line breaks stay."""
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str, limit: int | None = None) -> str:
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 3] + "..."


def inert(text: str) -> str:
    """Safe in a CI log. It goes last, since wrapping decides what starts a line."""
    return _COMMAND.sub(r"\g<0>\\", text)


def redact(text: str, *secrets: object) -> str:
    ambient = (os.environ.get("ANTHROPIC_API_KEY"), os.environ.get("ANTHROPIC_AUTH_TOKEN"))
    for secret in (*secrets, *ambient):
        if isinstance(secret, str) and len(secret.strip()) >= _SHORTEST_SECRET:
            text = text.replace(secret.strip(), "[redacted]")
    return _KEY.sub("[redacted]", text)


def nearby(path: Path) -> Path:
    """A path as short as it can be typed from the current folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def listed(title: str, names: Sequence[str], most: int | None = 10) -> str:
    more = len(names[most:]) if most else 0
    return f"{title}: {', '.join(names[:most])}" + f", and {more:,} more (-v lists all)" * (
        more > 0
    )


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
