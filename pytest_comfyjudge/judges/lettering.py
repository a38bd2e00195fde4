"""Finding a string among the lines that were read. Every letter counts; case and spacing do not."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..models.ocr import Line

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""Chinese and Japanese put no space between words, so a string may begin at any character."""
_WORD = re.compile(rf"\d+(?:[.,:]\d+)+|[^\W_{_UNSPACED}]+|[{_UNSPACED}$€£¥%&#@+]")
_CAPITAL_I = re.compile(r"(?<=[A-Z])l(?![a-z])")
"""Most typefaces draw I and l alike, so `AI` is often read as `Al`."""


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def unreadable(text: str, alphabet: Iterable[str]) -> str:
    """Its letters that a reader with this alphabet could never report."""
    known = set(unicodedata.normalize("NFKC", " ".join(alphabet)).casefold())
    return "".join(dict.fromkeys(c for c in "".join(words(text)) if c not in known))


def in_reading_order(lines: Sequence["Line"]) -> list["Line"]:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=_middle):
        if rows and _on_one_row(rows[-1][0], line):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda line: line.box[0])]


def is_written(wanted: str, lines: Sequence["Line"]) -> bool:
    """In whole words, which may run on over several lines. `lines` are in reading order."""
    letters = "".join(words(wanted))
    readings = [words(n.text) for n in lines], [words(_CAPITAL_I.sub("I", n.text)) for n in lines]
    for texts in readings:
        # Each is a line, a word of it, and the number of letters found before that word.
        pending = [(line, word, 0) for line, text in enumerate(texts) for word in range(len(text))]
        seen = set(pending)
        while pending:
            line, word, found = pending.pop()
            if word == len(texts[line]):
                steps = {(following, 0, found) for following in _following(line, lines)}
            elif letters.startswith(texts[line][word], found):
                found += len(texts[line][word])
                if found == len(letters):
                    return True
                steps = {(line, word + 1, found)}
            else:
                continue
            pending += steps - seen
            seen |= steps
    return False


def nearest(wanted: str, lines: Sequence["Line"]) -> str:
    """The lines in a row that come closest to it."""
    texts = [line.text for line in lines]
    longest = min(len(words(wanted)), 6)
    runs = (" ".join(texts[i : i + n]) for i in range(len(texts)) for n in range(1, longest + 1))
    return max(runs, key=lambda run: SequenceMatcher(None, run.lower(), wanted.lower()).ratio())


def _following(index: int, lines: Sequence["Line"]) -> Iterator[int]:
    """The next line, and the one beneath: a sign beside this one may come between them."""
    line, later = lines[index], range(index + 1, len(lines))
    yield from later[:1]
    for other in later:
        left, _, right, _ = lines[other].box
        if left < line.box[2] and right > line.box[0] and not _on_one_row(line, lines[other]):
            yield other
            return


def _middle(line: "Line") -> float:
    return (line.box[1] + line.box[3]) / 2


def _on_one_row(first: "Line", second: "Line") -> bool:
    height = min(line.box[3] - line.box[1] for line in (first, second))
    return abs(_middle(first) - _middle(second)) < height / 2
