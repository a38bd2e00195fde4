"""What ComfyUI's own string nodes give, worked out again from their inputs.

None means that the result is not certain.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ...inputs.limits import MAX_PROMPT_CHARACTERS
from ...inputs.trouble import no_warnings
from ..reading import Unreadable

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

KINDS = (
    *("stringsubstring", "stringlength", "caseconverter", "stringtrim", "stringreplace"),
    *("stringcontains", "stringcompare", "jsonextractstring"),
    *("regexmatch", "regexextract", "regexreplace"),
)


class Strings:
    """One for each graph, whose regular expressions share a time limit."""

    def __init__(self) -> None:
        self._deadline: float | None = None

    def output(self, kind: str, inputs: Mapping[str, Any]) -> object:
        """None if the inputs are not what that node takes."""
        for value in inputs.values():
            check_length(len(value) if isinstance(value, str) else 0)
        try:
            return self._regex(kind, inputs) if kind.startswith("regex") else _plain(kind, inputs)
        except TimeoutError:
            raise Unreadable(
                f"a regular expression in its graph is past the limit of {MAX_REGEX_SECONDS:g} s"
            ) from None
        except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
            return None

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
        case "stringreplace", {"string": str(text), "find": str(old), "replace": str(new)}:
            check_length(len(text) + text.count(old) * (len(new) - len(old)))
            return text.replace(old, new)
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
