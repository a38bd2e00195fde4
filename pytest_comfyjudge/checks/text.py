"""The text check: strings that must be legible. Every letter counts; case and spacing do not."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from ..core.case import Picture
from ..core.errors import JudgeError
from ..core.files import digest
from ..core.opinion import Advice, Opinion
from ..core.sample import Sample
from ..core.text import one_line
from ..judges.contract import Batch, Check, Detail, Model
from ..settings.table import Settings

if TYPE_CHECKING:
    from ..models.ocr import TextLine

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""Chinese and Japanese put no space between words, so a string may begin at any character."""
_WORD = re.compile(rf"\d+(?:[.,:]\d+)+|[^\W_{_UNSPACED}]+|[{_UNSPACED}$€£¥%&#@+]")
_DOUBTFUL = re.compile(
    r"""
    (?<![A-NP-Za-np-z])0 | 0(?![A-NP-Za-np-z])   # The reader guesses from the neighbours, so one
    | (?<![1-9])[Oo] | [Oo](?![1-9])             # that it reads against them both is really there.
    | (?<![A-Za-z])l | (?<=[A-Z])l(?![a-z])      # Where a capital I could stand,
    | (?<=[a-z])I | I(?=[a-z])                   # and where a small l could.
    """,
    re.VERBOSE,
)
"""Many typefaces draw 0 and O alike, and I and l."""
_ONE_SHAPE = str.maketrans("0l", "oi")
_REMEDY = "try another seed, with {} in the prompt as large, plain lettering"


class Text(Check):
    name = "text"

    def asked(self, settings: Settings) -> bool:
        return bool(settings.text)

    def models(self, settings: Settings) -> Sequence[Model]:
        from ..models.ocr import OCR

        return [OCR]

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        return _opinion(sample.picture, batch)

    def explain(self, detail: Detail) -> Iterator[tuple[str, str]]:
        if detail["missing"] and detail["read"]:
            yield "read", ", ".join(map(_quoted, detail["read"]))


def _opinion(picture: Picture, batch: Batch) -> Opinion:
    from ..models.ocr import OCR, TextLine

    key = digest("text 1", OCR.name, picture.digest)
    if (stored := batch.recall(key)) is None:
        batch.cache.put(key, stored := OCR.read(picture.pixels()))
    lines = in_reading_order([TextLine(*line) for line in stored])
    missing = [each for each in batch.settings.text if not is_written(each, lines)]
    for each in missing:
        if foreign := unreadable(each, OCR.alphabet()):
            raise JudgeError(f"{OCR.name} cannot read {_quoted(foreign)}, in {_quoted(each)}")
    reasons = [
        f"the text {_quoted(each)} is not legible: "
        + (f"read {_quoted(nearest(each, lines))}" if lines else "no text was read")
        for each in missing
    ]
    details = {
        "model": OCR.name,
        "wanted": batch.settings.text,
        "missing": missing,
        "read": [line.text for line in lines],
        "regions": [line.box for line in lines],
        "reasons": reasons,
    }
    advice = [
        Advice("lettering", reason, _REMEDY.format(_quoted(each)), each)
        for each, reason in zip(missing, reasons, strict=True)
    ]
    return Opinion("bad" if missing else "good", reasons=reasons, details=details, advice=advice)


def _quoted(text: str) -> str:
    return f'"{one_line(text, 120)}"'


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def unreadable(text: str, alphabet: Iterable[str]) -> str:
    """Its letters that a reader with this alphabet could never report."""
    known = set(unicodedata.normalize("NFKC", " ".join(alphabet)).casefold())
    return "".join(dict.fromkeys(c for c in "".join(words(text)) if c not in known))


def in_reading_order(lines: Sequence["TextLine"]) -> list["TextLine"]:
    rows: list[list[TextLine]] = []
    for line in sorted(lines, key=_middle):
        if rows and _on_one_row(rows[-1][0], line):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda line: line.box[0])]


def is_written(wanted: str, lines: Sequence["TextLine"]) -> bool:
    """In whole words, which may run on over several lines. `lines` are in reading order."""
    letters = "".join(words(wanted))
    readings = [words(n.text) for n in lines], [words(_settled(n.text, wanted)) for n in lines]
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


def _settled(read: str, wanted: str) -> str:
    """Where a glyph could be either of two characters, the wanted string decides."""
    glyphs, doubtful = list(read), {match.start() for match in _DOUBTFUL.finditer(read)}
    ours, theirs = ([c.lower().translate(_ONE_SHAPE) for c in each] for each in (read, wanted))
    for here, there, length in SequenceMatcher(None, ours, theirs, False).get_matching_blocks():
        for place in doubtful.intersection(range(here, here + length)):
            if (asked := wanted[place - here + there]) != "L":
                glyphs[place] = asked
    return "".join(glyphs)


def nearest(wanted: str, lines: Sequence["TextLine"]) -> str:
    """The lines in a row that come closest to it."""
    texts = [line.text for line in lines]
    longest = min(len(words(wanted)), 6)
    runs = (" ".join(texts[i : i + n]) for i in range(len(texts)) for n in range(1, longest + 1))
    return max(runs, key=lambda run: SequenceMatcher(None, run.lower(), wanted.lower()).ratio())


def _following(index: int, lines: Sequence["TextLine"]) -> Iterator[int]:
    """The next line, and the one beneath: a sign beside this one may come between them."""
    line, later = lines[index], range(index + 1, len(lines))
    yield from later[:1]
    for other in later:
        left, _, right, _ = lines[other].box
        if left < line.box[2] and right > line.box[0] and not _on_one_row(line, lines[other]):
            yield other
            return


def _middle(line: "TextLine") -> float:
    return (line.box[1] + line.box[3]) / 2


def _on_one_row(first: "TextLine", second: "TextLine") -> bool:
    height = min(line.box[3] - line.box[1] for line in (first, second))
    return abs(_middle(first) - _middle(second)) < height / 2
