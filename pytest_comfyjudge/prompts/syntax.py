"""Prompts as people type them. Every function here takes time linear in the text."""

import re
import unicodedata
from collections import Counter

from ..core.errors import InputError
from ..inputs.limits import MAX_PROMPT_CHARACTERS

# A noncharacter marks where syntax stood, so that a comma left with nothing to separate can go.
_GONE = "\uffff"
_PROMPT_START = re.compile(r"<prompt start>", re.IGNORECASE)
_CHAT_SYSTEM = "<|im_start|>system"
_CHAT_END = "<|im_end|>"
_TAG = re.compile(
    r"<(?:lora|lyco|locon|hypernet|embed|embedding):[^<>]*>"
    r"|(?<![\w-])(?:embedding|artist):[^\s,:()\[\]<>]+(?::-?[\d.]+)?"
    r"|<\|im_start\|>(?:user|assistant)?|<\|(?:im_end|vision_start|vision_end|image_pad)\|>",
    re.IGNORECASE,
)
_BREAK = re.compile(r"\bBREAK\b")
_BRACKET = re.compile(r"(\\[()\[\]]|[()\[\]])")
_SCHEDULE = re.compile(r"\[([^\[\]:]*+):([^\[\]:]*+):\s*+[\d.]++\s*+\]")
# NovelAI's "1.5::rain ::" and "{{rain}}". A weight below zero asks for its absence.
_AGAINST = re.compile(r"(?<![\w.])-[\d.]++::(?:[^:\n]|:(?!:)){0,200}+(?:::)?")
_EMPHASIS = re.compile(r"(?<![\w.])[\d.]++::|::(?:-?[\d.]++(?![\w.:]))?")
_BRACES = re.compile(r"[{}]")
_CHOICE = re.compile(r"\{([^{}|]*+(?:\|[^{}|]*+)++)\}")
JSON_START = re.compile(r"""\{\s*+(["'])[^"'\n]{1,80}+\1\s*+:""")
_NUMBER = re.compile(r"\s*+[-+]?(?:\d++\.?\d*+|\.\d++)\s*+")
_OPENER = {")": "(", "]": "["}
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def check_prompt(prompt: object) -> str:
    """The prompt as given, once it is known to be text of a usable length."""
    if not isinstance(prompt, str):
        raise InputError(f"the prompt must be a string, not {type(prompt).__name__}")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise InputError(
            f"the prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}"
        )
    if is_blank(prompt):
        raise InputError("the prompt is empty")
    return _SURROGATE.sub("\ufffd", prompt)


def is_blank(text: str) -> bool:
    """Whether the text shows nothing: spaces, controls and zero-width characters only."""
    return all(unicodedata.category(char) in ("Zs", "Zl", "Zp", "Cc", "Cf") for char in text)


def description(prompt: str) -> str:
    """The words that describe the picture, without the syntax that steers the generator."""
    text = _without_system_text(prompt)
    text = _TAG.sub(_GONE, text)
    text = _BREAK.sub(_GONE + "\n", text)
    if not JSON_START.search(text):
        text = _CHOICE.sub(lambda found: found[1].replace("|", " or "), text)
        text = _BRACES.sub(_GONE, _EMPHASIS.sub(_GONE, _AGAINST.sub(_GONE, text)))
    text = _SCHEDULE.sub(r"[\1 \2]", text)
    text = _without_weights(text)
    if text == prompt:
        return prompt
    clauses = [part for part in text.split(",") if not _emptied(part)]
    lines = (" ".join(line.split()) for line in _closed_up(",".join(clauses)).splitlines())
    return "\n".join(line for line in lines if line).replace(" ,", ",").replace("\n,", ",")


def mostly_non_latin(text: str) -> bool:
    """Whether most of the letters are in a script that CLIP was not trained to read."""
    balance = 0
    for char, count in Counter(unicodedata.normalize("NFKC", text)).items():
        if not char.isalpha():
            continue
        if unicodedata.name(char, "").startswith("LATIN"):
            balance -= count
        else:
            # A Chinese, Japanese or Korean character says as much as several letters.
            balance += count * (2 if unicodedata.east_asian_width(char) == "W" else 1)
    return balance > 0


def _without_system_text(text: str) -> str:
    first, *turns = text.split(_CHAT_SYSTEM)
    text = first + "".join(turn.partition(_CHAT_END)[2] or turn for turn in turns)
    _, *prompts = _PROMPT_START.split(text)
    if not prompts:
        return text
    # Where several prompts were joined, each further system text starts on its own line.
    return "\n".join([*(part.rpartition("\n")[0] or part for part in prompts[:-1]), prompts[-1]])


def _without_weights(text: str) -> str:
    """Drop paired brackets and their weights. A bracket with no partner is ordinary text."""
    pieces = _BRACKET.split(text)
    opened: dict[str, list[int]] = {"(": [], "[": []}
    for index in range(1, len(pieces), 2):
        bracket = pieces[index]
        if bracket in opened:
            opened[bracket].append(index)
        elif bracket not in _OPENER:
            pieces[index] = bracket.removeprefix("\\")
        elif partners := opened[_OPENER[bracket]]:
            pieces[partners.pop()] = pieces[index] = _GONE
            words, colon, weight = pieces[index - 1].rpartition(":")
            if colon and _NUMBER.fullmatch(weight):
                pieces[index - 1] = words
    return "".join(pieces)


def _emptied(clause: str) -> bool:
    return _GONE in clause and not clause.replace(_GONE, "").strip()


def _closed_up(text: str) -> str:
    """Remove the marks, keeping apart the words that only syntax separated."""
    return re.sub(rf"(?<=\w){_GONE}++(?=\w)", " ", text).replace(_GONE, "")
