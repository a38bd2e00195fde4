"""Making other people's text safe to show: prompts, file names, replies and error messages."""

import os
import re

# Control codes, direction overrides, lone surrogates, and the two non-characters that XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_KEY = re.compile(r"sk-ant-[\w-]+|(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 8
"""Anything shorter is a local server's dummy key, and replacing it would mangle plain words."""


def one_line(text: str, limit: int | None = None) -> str:
    line = _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 3] + "..."


def redact(text: str, *secrets: object) -> str:
    ambient = (os.environ.get("ANTHROPIC_API_KEY"), os.environ.get("ANTHROPIC_AUTH_TOKEN"))
    for secret in (*secrets, *ambient):
        if isinstance(secret, str) and len(secret.strip()) >= _SHORTEST_SECRET:
            text = text.replace(secret.strip(), "[redacted]")
    return _KEY.sub("[redacted]", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(judge: str, value: float, limit: float | None = None) -> str:
    """A judge's number, with more digits when rounding would put it on the wrong side of `limit`."""
    digits = {"clip": 3, "llm": 1}.get(judge, 2)
    while limit is not None and digits < 8 and (round(value, digits) >= limit) != (value >= limit):
        digits += 1
    return f"{value:.{digits}f}"


def exact_figure(judge: str, value: float) -> str:
    """A number that the user typed, in a judge's usual digits unless that would change it."""
    usual = figure(judge, value)
    return usual if float(usual) == value else f"{value:g}"
