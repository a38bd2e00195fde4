"""The lettering in a picture, and whether it spells a string. Case and spacing do not count."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches
from typing import TYPE_CHECKING

from ..core.case import Picture
from ..core.files import digest
from ..core.opinion import Advice
from ..core.text import one_line
from .contract import Batch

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
MOST_WORDS, LEAST_LETTERS = 6, 4
"""A prompt's own quotation is checked only if it is this short, and only in words this long."""
NEAR = 0.7
"""How alike a word must be, by difflib's ratio, to count as a misspelling of another."""
CONFIDENT = 0.95
"""The reader stumbles over ornate letters, and is then less sure than this of what it read."""


def read_lines(picture: Picture, batch: Batch) -> list["TextLine"]:
    """The picture's lines in reading order, cached. Raises JudgeError without the extra."""
    from ..models.ocr import OCR, TextLine

    key = digest("text 2", OCR.name, picture.digest)
    if (stored := batch.recall(key)) is None:
        batch.cache.put(key, stored := OCR.read(picture.pixels()))
    return in_reading_order([TextLine(*line) for line in stored])


def misspelt(quotes: Sequence[str], prompt: str, picture: Picture, batch: Batch) -> dict[str, str]:
    """For each of a prompt's short quotations that the picture spells wrongly, what it reads.

    Nothing is found without the `text` extra. Lettering that is absent is no misspelling, since
    quotation marks also hold titles and emphasis.
    """
    from ..models.ocr import OCR

    short = [each for each in quotes if each.isascii() and 0 < len(words(each)) <= MOST_WORDS]
    if not (short and OCR.is_installed()):
        return {}
    lines = read_lines(picture, batch)
    return {each: nearest(each, lines) for each in short if is_near_miss(each, prompt, lines)}


def is_near_miss(wanted: str, prompt: str, lines: Sequence["TextLine"]) -> bool:
    """Whether each longer word of it is there or nearly so, and some word only nearly."""

    def shapes(text: str) -> list[str]:
        return [word.translate(_ONE_SHAPE) for word in words(text)]

    written = "".join(shapes(" ".join(line.text for line in lines)))
    absent = [w for w in shapes(wanted) if len(w) >= LEAST_LETTERS and w not in written]
    # A piece of the prompt is a word that was asked for too, or one that is partly hidden.
    asked = "".join(shapes(prompt))
    sure = (line.text for line in lines if line.confidence >= CONFIDENT)
    strange = [word for word in shapes(" ".join(sure)) if word not in asked]
    run_together = get_close_matches("".join(shapes(wanted)), strange, 1, NEAR)
    if not absent or not (
        run_together or all(get_close_matches(w, strange, 1, NEAR) for w in absent)
    ):
        return False
    # Among a poster's many words, some are like these by chance.
    return SequenceMatcher(None, nearest(wanted, lines).lower(), wanted.lower()).ratio() >= NEAR


def advice(wanted: str, evidence: str) -> Advice:
    """What to try about a string that came out wrong."""
    remedy = f"try another seed, with {quoted(wanted)} in the prompt as large, plain lettering"
    return Advice("lettering", evidence, remedy, wanted)


def quoted(text: str) -> str:
    """For a message: on one line, shortened, in quotation marks."""
    return f'"{one_line(text, 120)}"'


def words(text: str) -> list[str]:
    """Its words, numbers and signs such as $, in lower case."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def unreadable(text: str, alphabet: Iterable[str]) -> str:
    """Its letters that a reader with this alphabet could never report."""
    known = set(unicodedata.normalize("NFKC", " ".join(alphabet)).casefold())
    return "".join(dict.fromkeys(c for c in "".join(words(text)) if c not in known))


def in_reading_order(lines: Sequence["TextLine"]) -> list["TextLine"]:
    """Row by row from the top, and each row from the left."""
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
