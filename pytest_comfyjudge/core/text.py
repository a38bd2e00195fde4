"""Words and figures as the user reads them, and other people's text made safe to show."""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path

# Control codes, direction overrides, lone surrogates, and the two non-characters that XML forbids.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_KEY = re.compile(r"sk-ant-[\w-]+|(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 8
"""Anything shorter is a local server's dummy key, and replacing it would mangle plain words."""


def printable(text: str) -> str:
    """Safe in a terminal, XML and UTF-8. Tabs and line breaks stay."""
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str, limit: int | None = None) -> str:
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 3] + "..."


def redact(text: str, *secrets: object) -> str:
    ambient = (os.environ.get("ANTHROPIC_API_KEY"), os.environ.get("ANTHROPIC_AUTH_TOKEN"))
    for secret in (*secrets, *ambient):
        if isinstance(secret, str) and len(secret.strip()) >= _SHORTEST_SECRET:
            text = text.replace(secret.strip(), "[redacted]")
    return _KEY.sub("[redacted]", text)


def nearby(path: Path) -> Path:
    """A path as short as it can be typed from the current folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
