"""The `parameters` text of A1111 and Forge, and the JSON that other front ends put there."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_NEGATIVE = "Negative prompt:"
_SETTING = re.compile(r'\s*+\w[\w \-/.+]*+: (?:"(?:\\.|[^\\"])*+"|[^,]*+)(?:,|$)')
_KNOWN_SETTING = re.compile(r"(?:^|, )(?:Steps|Sampler|CFG scale|Seed|Size|Model): ", re.IGNORECASE)


class Parameters(NamedTuple):
    positive: str
    negative: str | None
    has_settings: bool


def parse_text(text: str) -> Parameters:
    lines = text.replace("\r\n", "\n").strip().split("\n")
    # Extensions add lines after the settings, so they are not always last.
    end = next((i for i in reversed(range(len(lines))) if _is_settings(lines[i])), len(lines))
    start = next((i for i in range(end) if lines[i].lstrip().startswith(_NEGATIVE)), end)
    negative = "\n".join(lines[start:end]).strip().removeprefix(_NEGATIVE).strip()
    return Parameters(
        "\n".join(lines[:start]).strip(), negative if start < end else None, end < len(lines)
    )


def parse_json(data: Mapping[str, Any]) -> Parameters | None:
    """As SwarmUI, Fooocus and InvokeAI write it."""
    if isinstance(inner := data.get("sui_image_params"), dict):
        data = inner
    positive = _first(data, "prompt", "positive_prompt")
    negative = _first(data, "negative_prompt", "negativeprompt")
    return None if positive is None else Parameters(positive, negative, True)


def _first(data: Mapping[str, Any], *keys: str) -> str | None:
    return next((data[key] for key in keys if isinstance(data.get(key), str)), None)


def _is_settings(line: str) -> bool:
    """Three `key: value` pairs. A prompt can have that form too, so one key must be known."""
    position = 0
    for _ in range(3):
        if not (setting := _SETTING.match(line, position)):
            return False
        position = setting.end()
    return bool(_KNOWN_SETTING.search(line.strip())) and not line.startswith(_NEGATIVE)
