"""The things that an English clause names: a part-of-speech tagger, and its noun phrases."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .lexicon import DETERMINERS, MANNERS, NUMBERS, PROPS, Entry, is_compound, look_up

# How much the lack of each kind of thing would be noticed.
WEIGHTS = {"being": 1.0, "object": 1.0, "detail": 0.7, "scenery": 0.6, "stuff": 0.4}
UNKNOWN_WEIGHT = 0.5
# The model denies a long run of adjectives even where the thing is there.
MAX_WORDS = 3

_TOKEN = re.compile(r"\"[^\"]*+\"|(?<!\w)'[^']*+'(?!\w)|[^\W_]++(?:[-'./:][^\W_]++)*+")
# Noun, verb, adjective, adverb, determiner, and link, which also stands for either end of a clause.
_TAGS = "NVARDL"
# How readily each tag follows the one that names the row.
_FOLLOWS = {
    "N": (0.5, 0.9, 0.25, 0.2, 0.03, 1.0),
    "V": (0.5, 0.05, 0.5, 0.6, 1.5, 0.9),
    "A": (1.5, 0.05, 0.8, 0.05, 0.02, 0.15),
    "R": (0.05, 1.0, 1.5, 0.3, 0.2, 0.5),
    "D": (1.2, 0.01, 1.2, 0.3, 0.2, 0.1),
    "L": (1.0, 0.5, 1.0, 0.5, 1.0, 1.0),
}


class Word(NamedTuple):
    text: str
    """In lower case."""
    start: int
    end: int
    entry: Entry


@dataclass(frozen=True)
class Thing:
    words: str
    """As the clause has them: "a red scarf"."""
    head: str
    """The noun alone: "scarf"."""
    kind: str
    weight: float
    start: int
    end: int
    bare: bool = False
    """It is one of a kind that is counted, and has no article: "girl"."""


def words_of(clause: str) -> list[Word]:
    words: list[Word] = []
    for found in _TOKEN.finditer(clause):
        text, start = found[0].lower(), found.start()
        if text[0] in "\"'":  # Lettering names nothing.
            words.append(Word("that", start, found.end(), look_up("that")))
            continue
        # "A man drinking water" has no drinking water in it.
        acts = words[1:] and words[-1].entry.form == "ing" and words[-2].entry.odds[0] > 0.5
        if words and not acts and is_compound(words[-1].text, text):
            text, start = f"{words[-1].text}_{text}", words.pop().start
        entry = look_up("two" if _counts(text) else text.removesuffix("'s") or text)
        words.append(Word(text, start, found.end(), entry))
    return words


def things(clause: str) -> list[Thing]:
    """In the clause's order."""
    found = []
    for determiner, phrase in _phrases(words_of(clause)):
        indefinite = bool(determiner and determiner.text in ("a", "an"))
        if phrase[-1].text in PROPS and indefinite and not re.search(r"\d", clause):
            medium = re.match(" (?:paint|draw|sketch)", clause[phrase[-1].end :])
            if not medium and (phrase[-1].text not in MANNERS or len(phrase) == 1):
                phrase[-1] = phrase[-1]._replace(entry=phrase[-1].entry._replace(kind="object"))
        manner = phrase[-1].text in MANNERS and phrase[-1].entry.kind == "jargon"
        # The thing in "cat portrait" or "panda logo design" is not its last word.
        while phrase and not _names_a_thing(phrase[-1]):
            indefinite, last = False, phrase.pop()
            if last.entry.kind in ("idea", "trait"):
                manner = True
        if not phrase or (manner and phrase[-1].entry.kind != "being"):
            continue
        kind = phrase[-1].entry.kind
        if kind == "unknown" and not indefinite:
            # A name, a typing error or a tag: "hatsune miku". The noun before it may still be seen.
            phrase = [word for word in phrase[:-1] if word.entry.kind in WEIGHTS][-1:]
            if not phrase:
                continue
            determiner, kind = None, phrase[0].entry.kind
        found.append(_thing(clause, determiner, phrase, kind))
    return found


def names_something(clause: str, kinds: Sequence[str]) -> bool:
    """Whether it has a noun of one of these kinds, outside a phrase such as "Ghibli style"."""
    return any(
        word.entry.kind in kinds and word.entry.odds[0] >= 0.25
        for _, phrase in _phrases(words_of(clause))
        if phrase[-1].text not in MANNERS
        for word in phrase
    )


def _counts(text: str) -> bool:
    return text.isdecimal() and len(text) < 3


def _names_a_thing(word: Word) -> bool:
    return (word.entry.kind in WEIGHTS or word.entry.kind == "unknown") and word.entry.odds[0] > 0.2


def _thing(clause: str, determiner: Word | None, phrase: list[Word], kind: str) -> Thing:
    kept = phrase[-1:]
    for word in reversed(phrase[-MAX_WORDS:-1]):
        if word.entry.kind == "jargon" and word.text not in ("golden", *PROPS):
            break
        if word is phrase[0] and word.entry.form == "ing" and not determiner:
            break  # Likelier a verb: "is wearing boots".
        kept.insert(0, word)
    start, end = kept[0].start, kept[-1].end
    counted = determiner and (determiner.text in ("a", "an", *NUMBERS) or _counts(determiner.text))
    bare = kind in ("being", "object") and kept[-1].entry.form != "s" and kept[-1].text != "people"
    if determiner and counted and kept[0] is phrase[0]:
        start, bare = determiner.start, False
    words = clause[start:end].removesuffix("'s")
    head = clause[kept[-1].start : end].removesuffix("'s")
    return Thing(words, head, kind, WEIGHTS.get(kind, UNKNOWN_WEIGHT), start, end, bare)


def _phrases(words: list[Word]) -> Iterator[tuple[Word | None, list[Word]]]:
    """Each noun with the words that describe it, and its determiner."""
    determiner, phrase, nouns = None, list[Word](), 0
    for word, tag in [*zip(words, _tagged(words), strict=True), (None, "L")]:
        single = nouns and determiner and determiner.text in ("a", "an")
        if single and word and word.entry.form == "s" and word.entry.odds[1]:
            tag = "V"  # "a lion drinks"
        if nouns and (word is None or tag != "N" or _apart(phrase, word, determiner)):
            yield determiner, phrase
            determiner, phrase, nouns = None, [], 0
        if word and tag in "NA":
            phrase.append(word)
            nouns += tag == "N"
        elif tag != "R":
            determiner, phrase = word if tag == "D" else None, []


def _apart(phrase: list[Word], word: Word, determiner: Word | None) -> bool:
    """Prompts run nouns together: "fox ears sweater gloves". Is `word` the start of another?"""
    if phrase[-1].entry.kind == "jargon" and word.entry.kind in WEIGHTS:
        return any(each.entry.kind in WEIGHTS for each in phrase)
    seen = [each.entry.kind in WEIGHTS for each in (*phrase[-2:], word)]
    if determiner or not all(seen[-2:]) or phrase[-1].entry.kind == "stuff":
        return False
    return phrase[-1].entry.form == "s" or sum(seen) == 3


def _tagged(words: list[Word]) -> str:
    """The likeliest tags, by Viterbi's method."""
    best = {"L": (1.0, "")}
    for word in words:
        if word.entry.kind != "grammar":
            odds = dict(zip(_TAGS, word.entry.odds, strict=False))
        else:
            odds = {"D" if word.text in DETERMINERS or _counts(word.text) else "L": 1.0}
        top = max(score for score, _ in best.values())
        best = {
            tag: max(
                (score / top * _FOLLOWS[last][_TAGS.index(tag)] * chance, tags + tag)
                for last, (score, tags) in best.items()
            )
            for tag, chance in odds.items()
            if chance
        }
    return max((score * _FOLLOWS[last][-1], tags) for last, (score, tags) in best.items())[1]
