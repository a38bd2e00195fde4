"""What ComfyUI's string nodes and those of common packs give, worked out again from their inputs.

None means that the result is not certain.
"""

import json
import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..inputs.errors import no_warnings
from ..inputs.limits import MAX_PROMPT_CHARACTERS
from .errors import Unreadable

if TYPE_CHECKING:
    import regex

MAX_REGEX_SECONDS = 1.0
_MAX_PATTERN = 3_000
_MAX_UNROLLED = 300_000
_MAX_WIDE_RANGES = 50
_WIDE_RANGE = re.compile(r"-(?:[^\0-\xff]|\\[uUN]|\\[^\0-\xff])")
# The `regex` package, used for its time limit, reads these otherwise than `re`, which ComfyUI ran:
# fuzzy matching, POSIX classes, and spaces or comments inside a repeat count.
_READ_OTHERWISE = re.compile(r"(?<!\\)\{[\d<=+,]*+[eids][\d<=+,eids]*+[}:]|\[:|\(\?[a-zA-Z]*x")
_FLAGS = {"case_insensitive": re.IGNORECASE, "multiline": re.MULTILINE, "dotall": re.DOTALL}
_CASES = {
    "UPPERCASE": str.upper,
    "lowercase": str.lower,
    "Capitalize": str.capitalize,
    "Title Case": str.title,
}
_TRIMS = {"Both": str.strip, "Left": str.lstrip, "Right": str.rstrip}
_COMPARISONS: dict[str, Callable[[str, str], bool]] = {
    "Equal": str.__eq__,
    "Starts With": str.startswith,
    "Ends With": str.endswith,
}

TESTS = ("stringlength", "stringcontains", "stringcompare", "regexmatch")
_OWN = (
    *TESTS,
    *("stringsubstring", "caseconverter", "stringtrim", "stringreplace", "jsonextractstring"),
    *("regexextract", "regexreplace"),
)
# Packs spell a replacement's three inputs in their own ways, and some number several pairs.
_SUBJECTS = ("text", "string", "prompt", "source")
_PAIRS = (
    ("find", "replace"),
    ("search", "replace"),
    ("old", "new"),
    ("to_replace", "replace_with"),
)


def is_edit(kind: str, names: Collection[str]) -> bool:
    return kind in (*_OWN, "stringfunctionpysssss") or ("replace" in kind and bool(_pairs(names)))


def _pairs(names: Collection[str]) -> list[tuple[str, str]]:
    numbered = [(old + n, new + n) for old, new in _PAIRS for n in ("", *"123456789")]
    return [(old, new) for old, new in numbered if old in names and new in names]


class Strings:
    """One for each graph, whose regular expressions share a time limit."""

    def __init__(self) -> None:
        self._deadline: float | None = None

    def output(self, kind: str, inputs: Mapping[str, Any]) -> object:
        """None if the inputs are not what that node takes."""
        for value in inputs.values():
            check_length(len(value) if isinstance(value, str) else 0)
        try:
            if kind == "stringfunctionpysssss":
                return self._string_function(inputs)
            if "replace" in kind and _pairs(inputs):
                return self._replacements(kind, inputs)
            return self._regex(kind, inputs) if kind.startswith("regex") else _plain(kind, inputs)
        except TimeoutError:
            raise Unreadable(
                f"a regular expression in its graph is past the limit of {MAX_REGEX_SECONDS:g} s"
            ) from None
        except (LookupError, AttributeError, TypeError, ValueError, OverflowError, RecursionError):
            return None

    def _string_function(self, inputs: Mapping[str, Any]) -> object:
        given = (inputs.get(f"text_{letter}", "") for letter in "abc")
        text, old, new = texts = ["" if each == "undefined" else each for each in given]
        tidy = inputs["tidy_tags"] == "yes"
        if inputs["action"] == "append":
            text = (", " * tidy).join(filter(None, texts))
        else:
            is_pattern = old.startswith("/") and old.endswith("/")
            text = self._replaced(text, old[1:-1] if is_pattern else old, new, is_pattern)
        return re.sub(r" ?,+", ",", text.replace("  ", " ")) if tidy and text else text

    def _replacements(self, kind: str, inputs: Mapping[str, Any]) -> object:
        text = [inputs[name] for name in _SUBJECTS if name in inputs][0]  # noqa: RUF015
        for old, new in _pairs(inputs):
            # A numbered pair that is left empty is not in use. WAS's node takes a pattern.
            if text is not None and (inputs[old] or not old[-1].isdigit()):
                text = self._replaced(text, inputs[old], inputs[new], kind == "textfindandreplace")
        return text

    def _replaced(self, text: str, old: str, new: str, is_pattern: bool) -> Any:
        if is_pattern:
            inputs = {"string": text, "regex_pattern": old, "replace": new}
            return self._regex("regexreplace", inputs | {"case_insensitive": False})
        check_length(len(text) + str.count(text, old) * (len(new) - len(old)))
        return text.replace(old, new)

    def _regex(self, kind: str, inputs: Mapping[str, Any]) -> object:
        import regex

        self._time_left()
        text, source = inputs["string"], inputs["regex_pattern"]
        flags = sum(flag for name, flag in _FLAGS.items() if inputs.get(name, flag == re.I))
        _check_pattern(source)
        if _READ_OTHERWISE.search(source):
            return None
        try:
            with no_warnings():
                re.compile(source, flags)
            pattern = regex.compile(source, flags | regex.VERSION0, cache_pattern=False)
            matches = pattern.finditer(text, timeout=self._time_left())
            if kind == "regexmatch":
                return next(matches, None) is not None
            if kind == "regexextract":
                return _extract(matches, inputs["mode"], inputs.get("group_index", 1))
            return self._replace(matches, text, inputs["replace"], inputs.get("count", 0))
        except (re.error, regex.error):
            return None

    def _replace(
        self, matches: "Iterator[regex.Match[str]]", text: str, template: str, count: int
    ) -> str:
        pieces, end, length = [], 0, 0
        for number, match in enumerate(matches, 1):
            self._time_left()
            longest = max(stop - start for start, stop in match.regs)
            # Each reference to a group copies it, so the size is checked before it is built.
            check_length(template.count("\\") * longest // 100)
            pieces.append(text[end : match.start()] + match.expand(template))
            end, length = match.end(), length + len(pieces[-1])
            check_length(length)
            if number == count:
                break
        return "".join(pieces) + text[end:]

    def _time_left(self) -> float:
        """In processor time, so that a busy machine reads the same prompts."""
        self._deadline = self._deadline or time.thread_time() + MAX_REGEX_SECONDS
        if (left := self._deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return left


def check_length(length: int) -> None:
    """Checked before joining, since a few nodes that each double a text would fill the memory."""
    if length > MAX_PROMPT_CHARACTERS:
        raise Unreadable(f"its prompt is past the limit of {MAX_PROMPT_CHARACTERS:,} characters")


def _plain(kind: str, inputs: Mapping[str, Any]) -> object:
    fold = str.__str__ if inputs.get("case_sensitive", True) else str.lower
    match kind, inputs:
        case "stringsubstring", {"string": str(text), "start": int(start), "end": int(end)}:
            return text[start:end]
        case "stringlength", {"string": str(text)}:
            return len(text)
        case "caseconverter", {"string": str(text), "mode": mode}:
            return _CASES[mode](text)
        case "stringtrim", {"string": str(text)}:
            return _TRIMS[inputs.get("mode", "Both")](text)
        case "stringcontains", {"string": text, "substring": part}:
            return fold(part) in fold(text)
        case "stringcompare", {"string_a": one, "string_b": other, "mode": mode}:
            return _COMPARISONS[mode](fold(one), fold(other))
        case "jsonextractstring", {"json_string": text, "key": key}:
            value = dict.get(json.loads(text), key)
            return "" if value is None else str(value)
    return None


def _extract(matches: "Iterator[regex.Match[str]]", mode: str, group: int) -> str | None:
    how_many, what = mode.split()
    texts, length = [], -1
    for match in matches:
        if what.startswith("Group"):
            if max(group, mode == "All Groups") > len(match.groups()):
                return ""
            text = match[group]
        elif mode == "All Matches" and match.groups() and match[1] != match[0]:
            # Some versions of ComfyUI give the first group here, and others the whole match.
            return None
        else:
            text = match[0]
        texts.append(text)
        check_length(length := length + len(text) + 1)
        if how_many == "First":
            break
    return "\n".join(texts)


def _check_pattern(source: str) -> None:
    """Compiling has no time limit, and it writes out each range and each nested repeat."""
    if len(source) <= _MAX_PATTERN and len(_WIDE_RANGE.findall(source)) <= _MAX_WIDE_RANGES:
        counts = [int(count) + 1 for count in re.findall(r"\{(\d+)", source)]
        # Only a group can hold another repeat.
        nesting = source.count(")")
        factors = sorted(counts + [2] * source.count("+"), reverse=True)[: nesting + 1]
        if len(source) * math.prod(factors) <= _MAX_UNROLLED:
            return
    raise Unreadable("a regular expression in its graph is too large")
