"""Words and figures as the user reads them, and other people's text made safe to show."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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


def nearby(path: Path) -> Path:
    """A path as short as it can be typed from the current folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(judge: str, value: float, limit: float | None = None) -> str:
    """A judge's number, with more digits if rounding would carry it across `limit`."""
    digits = {"clip": 3, "llm": 1}.get(judge, 2)
    while limit is not None and digits < 8 and (round(value, digits) >= limit) != (value >= limit):
        digits += 1
    return f"{value:.{digits}f}"


def exact_figure(judge: str, value: float) -> str:
    """A number that the user typed, in a judge's usual digits unless that would change it."""
    usual = figure(judge, value)
    return usual if float(usual) == value else f"{value:g}"


def check_line(check: Mapping[str, Any]) -> str:
    """One of the critic's checks that did not come out as yes."""
    wrong = "expected but not so" if check["expected"] else "not as prompted"
    note = f" ({check['note']})" if check["note"] else ""
    return f"{wrong if check['answer'] == 'no' else 'cannot tell'}: {check['statement']}{note}"


def defect_line(defect: Mapping[str, str]) -> str:
    return "{severity} {kind} defect, {place}: {description}".format_map(defect)
