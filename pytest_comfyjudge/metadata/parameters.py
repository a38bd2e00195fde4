"""Settings written as text, in a file's metadata or in a caption beside it.

A1111's form is the prompt, then `Negative prompt:` and its text, then a line of `key: value` pairs.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..comfyui_graph.errors import Unreadable
from ..core.errors import InputError
from ..inputs.errors import cause, file_label
from ..inputs.limits import MAX_PROMPT_CHARACTERS
from .reading import CONTAINERS, EmbeddedPrompt, Fields, found

# Room for a prompt, a negative prompt and settings, at four bytes a character.
MAX_LENGTH = 10 * MAX_PROMPT_CHARACTERS

_LABEL = re.compile(r"\A\s*+(?:positive )?prompt:\s*+", re.IGNORECASE)
_NEGATIVE = re.compile(r"^[ \t]*+Negative [Pp]rompt:", re.MULTILINE)
_SHORT_NEGATIVE = re.compile(r"^Negative:", re.MULTILINE)
_INLINE_NEGATIVE = re.compile(r"\bNegative [Pp]rompt:")
_TEMPLATE = re.compile(r"^(?:Template|Negative template): ", re.MULTILINE)
# Such as JSON that was cut short. A prompt written as JSON has its settings on a further line.
_JSON_LINE = re.compile(r'\s*+\{\s*+".*+\s*+')
_KNOWN = r"(?:Steps|Sampler|CFG scale|Seed|Size|Model): "
# SD.Next has used a bar between its settings.
_PAIR = r'\s*+\w[\w \-/.+]*+: (?:"(?:\\.|[^\\"])*+"|[^,|]*+)\s*+(?:[,|]|$)'
_THREE_PAIRS = re.compile(f"(?:{_PAIR}){{3}}")
_KNOWN_PAIR = re.compile(rf"(?:^|[,|] ){_KNOWN}", re.IGNORECASE)
_FIRST_PAIR = re.compile(r"\s*+(?:Parameters: )?(?:Steps: \d++\s*+(?:[,|]|$)|App: SD\.Next)")
_INLINE_SETTINGS = re.compile(r"\bSteps: \d++(?: \||,) ?\w[\w ]{0,30}+: ")
_DRAW_THINGS = re.compile(r"^Steps: \d+, Sampler: [^,\n]*+, (?:Text )?Guidance(?: Scale)?: ", re.M)


class Parameters(NamedTuple):
    positive: str
    negative: str | None
    marked: bool
    """Whether settings or a label show that the text is a generator's."""

    def prompt(self, source: str) -> EmbeddedPrompt | None:
        return found([self.positive], [self.negative], source)


def a1111(fields: Fields) -> EmbeddedPrompt | None:
    """Also as Forge, SD.Next and stable-diffusion.cpp write it."""
    for key in (*CONTAINERS, "description"):
        for text in fields.texts(key):
            if isinstance(fields.json(text), dict) or _JSON_LINE.fullmatch(text):
                continue
            parameters = parse_parameters(_unquoted(text))
            # A comment may be anything.
            expected = key == "parameters" and not text.lstrip().startswith("{")
            # ComfyUI's Image Saver writes `unknown` when no prompt is wired to it.
            usable = parameters.positive != "unknown" and not _is_from_draw_things(text)
            prompt = parameters.prompt("A1111 parameters")
            if prompt and usable and (parameters.marked or expected):
                return prompt
    return None


def parse_parameters(text: str) -> Parameters:
    if len(text) > MAX_LENGTH:
        raise Unreadable(f"its text is past the limit of {MAX_PROMPT_CHARACTERS:,} characters")
    text, labels = _LABEL.subn("", text.replace("\r\n", "\n").strip())
    lines = text.split("\n")
    end, own_line = len(text), False
    # Extensions add lines after the settings, so they are not always last.
    for index in reversed(range(len(lines))):
        if (column := _settings_start(lines[index], first=index == 0)) is not None:
            end, own_line = sum(len(line) + 1 for line in lines[:index]) + column, column == 0
            break
    has_settings = end < len(text)
    if "App: SD.Next" in text[end:] and (template := _TEMPLATE.search(text, 1, end)):
        end = template.start()
    label = _NEGATIVE.search(text, 0, end) or (labels and _SHORT_NEGATIVE.search(text, 0, end))
    # Websites and editors run the lines together, and may put a comma where each ended.
    joined = has_settings and not own_line
    if not label and not own_line:
        label = _INLINE_NEGATIVE.search(text, 0, end)
    parts = [text[: label.start()], text[label.end() : end]] if label else [text[:end]]
    positive, *negative = (part.strip().removesuffix("," * joined) for part in parts)
    return Parameters(positive, next(iter(negative), None), has_settings or bool(labels))


def _settings_start(line: str, first: bool) -> int | None:
    """A prompt can have the form of settings too, so one key must be known."""
    if _FIRST_PAIR.match(line):
        return 0
    inline = _INLINE_SETTINGS.search(line)
    before = line[: inline.start()] if inline else line
    if _THREE_PAIRS.match(line) and _KNOWN_PAIR.search(line.strip()):
        # Words that run straight into `Steps` are a prompt, unless a known setting came first.
        paired = not inline or (not first and before.endswith((", ", "| ")))
        if (paired or _KNOWN_PAIR.match(line.strip())) and not _INLINE_NEGATIVE.search(before):
            return 0
    return inline.start() if inline else None


def _unquoted(text: str) -> str:
    """ComfyUI's save node encodes as JSON whatever another node hands it to store."""
    if text.startswith('"') and "\\n" in text:
        with suppress(ValueError):
            return str(json.loads(text))
    return text


def draw_things(fields: Fields) -> EmbeddedPrompt | None:
    """XMP with settings as JSON in its comment, and as text in its description."""
    for data in fields.objects("comment"):
        if "c" in data and ("uc" in data or "sampler" in data):
            return found([data["c"]], [data.get("uc")], "Draw Things")
    for text in fields.texts("description"):
        if settings := _DRAW_THINGS.search(text):
            positive, *negative = text[: settings.start()].rstrip().split("\n-")
            if len(negative) > 1:
                raise Unreadable("several lines of its description could start the negative prompt")
            return found([positive], negative, "Draw Things")
    return None


def _is_from_draw_things(text: str) -> bool:
    """It looks like A1111's text, but only a hyphen marks the negative prompt."""
    return "\n-" in text and "Negative prompt:" not in text and bool(_DRAW_THINGS.search(text))


def sidecar(image: Path) -> EmbeddedPrompt | None:
    """The caption in a text file beside the image."""
    names = (image.stem + ".txt", image.stem + ".TXT", image.name + ".txt")
    # Unlike Path.is_file, this never raises.
    file = next(filter(os.path.isfile, map(image.with_name, names)), None)
    if file is None:
        return None
    name = file_label(file.name)
    try:
        if file.stat().st_size > MAX_LENGTH:
            raise InputError(
                f"{name} is too long: the limit is {MAX_PROMPT_CHARACTERS:,} characters"
            )
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({cause(error)})") from None
    if "\0" in text:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8")
    # A1111 can write its whole parameters text beside the image.
    if prompt := parse_parameters(text).prompt(file.name):
        return prompt
    raise Unreadable(f"{name} holds no prompt")
