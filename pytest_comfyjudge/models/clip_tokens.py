"""A text of any length as token sequences that each fit the model."""

import functools
import importlib.util
import math
import re
from pathlib import Path
from typing import Any

from .hardware import no_side_effects

# The tokenizer's time grows with the square of a word's length, and that of its text repair with
# the square of nested HTML escapes. In a text too long to fit anyway, such runs are broken up.
SHORT_TEXT = 2_500
LONG_RUNS = (re.compile(r"\S{2000}"), re.compile(r"[^\W\d_]{64}|(?:[^\w\s]|_){64}"))
CLAUSE_END = re.compile(r"[,.;:!?][\"')\]]*</w>$")


@functools.cache
def tokenizer_module() -> Any:
    """open_clip's own tokenizer, without the seconds that importing the whole package takes."""
    package = importlib.util.find_spec("open_clip")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'open_clip'")
    path = Path(package.origin).with_name("tokenizer.py")
    spec = importlib.util.spec_from_file_location("comfyjudge_open_clip_tokenizer", path)
    assert spec and spec.loader  # noqa: PT018
    module = importlib.util.module_from_spec(spec)
    with no_side_effects():
        try:
            spec.loader.exec_module(module)
        except ImportError:  # A version whose tokenizer needs its siblings.
            return importlib.import_module("open_clip.tokenizer")
    return module


def make_tokenizer(text_config: dict[str, Any]) -> Any:
    with no_side_effects():
        return tokenizer_module().SimpleTokenizer(
            context_length=text_config.get("context_length", 77),
            **(text_config.get("tokenizer_kwargs") or {}),
        )


def split(tokenizer: Any, text: str) -> list[tuple[int, ...]]:
    """Every token of `text`, in parts that each have their start and end token."""
    if len(text) > SHORT_TEXT:
        for run in LONG_RUNS:
            text = run.sub(r"\g<0> ", text)
    tokens = tokenizer.encode(text)
    pieces = [tokenizer.decoder[token] for token in tokens]
    room = tokenizer.context_length - 2
    cuts = [0]
    while len(tokens) - cuts[-1] > room:
        cuts.append(_next_cut(pieces, cuts[-1], room))
    return [
        (tokenizer.sot_token_id, *tokens[start:end], tokenizer.eot_token_id)
        for start, end in zip(cuts, [*cuts[1:], len(tokens)], strict=True)
    ]


def _next_cut(pieces: list[str], start: int, room: int) -> int:
    """A clause end, else a word end, that keeps the parts even: each weighs the same."""
    left = len(pieces) - start
    parts = math.ceil(left / room)
    places = range(start + max(1, room // 4), start + room + 1)
    choices = (
        [place for place in places if _ends_clause(pieces, place)]
        or [place for place in places if pieces[place - 1].endswith("</w>")]
        or places
    )

    def cost(place: int) -> tuple[bool, float]:
        needs_another_part = len(pieces) - place > (parts - 1) * room
        return needs_another_part, abs(place - start - left / parts)

    return min(choices, key=cost)


def _ends_clause(pieces: list[str], place: int) -> bool:
    inside_number = pieces[place - 2][0].isdigit() and pieces[place][0].isdigit()
    return bool(CLAUSE_END.search(pieces[place - 1])) and not inside_number
