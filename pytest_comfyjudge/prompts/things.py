"""The things that an English clause names: its noun phrases that can be seen."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from .lexicon import DETERMINERS, MANNERS, NUMBERS, PROPS, Entry, is_compound, look_up

# How much the lack of each kind of thing would be noticed.
WEIGHTS = {"being": 1.0, "object": 1.0, "detail": 0.7, "scenery": 0.6, "stuff": 0.4}
UNKNOWN_WEIGHT = 0.5
# The model denies a long run of adjectives even where the thing is there.
MAX_WORDS = 3

_TOKEN = re.compile(r"\"[^\"]*+\"|(?<!\w)'[^']*+'(?!\w)|[^\W_]++(?:[-'./:][^\W_]++)*+")


class Word(NamedTuple):
    """A word of a clause, or a compound such as "teddy bear"."""

    text: str
    """In lower case."""
    start: int
    end: int
    entry: Entry


@dataclass(frozen=True)
class Thing:
    """Something that a picture can be searched for."""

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
    """Its words, each with what the lexicon knows of it."""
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
    """What it names that can be seen, in its order.

    Example:
        [each.words for each in things("a fox wearing boots, 8k")]  # ["a fox", "boots"]
    """
    found = []
    for determiner, phrase in _phrases(words_of(clause)):
        article = _is_singular(determiner)
        # "A camera" is a thing, though "camera" is jargon. So may be "a zorbler", but not a name.
        kinds = (*WEIGHTS, "unknown") if article else (*WEIGHTS,)
        prop = article and [word.text in PROPS for word in phrase] == [True]
        seen = [at for at, word in enumerate(phrase) if prop or _is_noun(word, kinds)]
        # The thing in "cat portrait" is not its last word, and "ink style" has none.
        rest = phrase[seen[-1] + 1 :] if seen else []
        manner = any(word.text in MANNERS or word.entry.kind in ("idea", "trait") for word in rest)
        if seen and (not manner or phrase[seen[-1]].entry.kind == "being"):
            found.append(_thing(clause, determiner, phrase[: seen[-1] + 1]))
    return found


def names_something(clause: str) -> bool:
    """Whether it has a name or an unknown word, outside a phrase such as "Ghibli style"."""
    phrases = (phrase for _, phrase in _phrases(words_of(clause)) if phrase[-1].text not in MANNERS)
    return any(_is_noun(word, ("unknown", "name")) for phrase in phrases for word in phrase)


def _counts(text: str) -> bool:
    return text.isdecimal() and len(text) < 3


def _is_noun(word: Word, kinds: Container[str]) -> bool:
    noun, _, adjective, adverb = word.entry.odds
    return word.entry.kind in kinds and noun > max(0.1, adjective / 2, adverb)


def _thing(clause: str, determiner: Word | None, phrase: list[Word]) -> Thing:
    *before, head = phrase[-MAX_WORDS:]
    materials = ("golden", *PROPS)
    kept = [*takewhile(lambda w: w.entry.kind != "jargon" or w.text in materials, before[::-1])]
    start, kind = [head, *kept][-1].start, "object" if head.text in PROPS else head.entry.kind
    bare = kind in ("being", "object") and head.entry.form != "s" and head.text != "people"
    counted = determiner and (determiner.text in ("a", "an", *NUMBERS) or _counts(determiner.text))
    if determiner and counted and start == phrase[0].start:
        start, bare = determiner.start, False
    words, noun = (clause[at : head.end].removesuffix("'s") for at in (start, head.start))
    return Thing(words, noun, kind, WEIGHTS.get(kind, UNKNOWN_WEIGHT), start, head.end, bare)


def _phrases(words: list[Word]) -> Iterator[tuple[Word | None, list[Word]]]:
    """Each run of nouns and adjectives between small words and verbs, with its determiner."""
    determiner, phrase = None, list[Word]()
    for word in words:
        noun, verb, adjective, _ = word.entry.odds
        after_noun = bool(phrase) and _is_noun(phrase[-1], (*WEIGHTS, "unknown", "name"))
        # "A lion drinks" and "is wearing boots" have verbs, but "a running man" has none.
        agrees = after_noun and word.entry.form == "s" and verb and _is_singular(determiner)
        acts = verb > max(noun, adjective) and (after_noun or not (phrase or determiner))
        ends = word.entry.kind == "grammar" or agrees or acts
        # Prompts run phrases together: "fox ears long hair".
        if ends or (after_noun and (adjective > noun or phrase[-1].entry.form == "s")):
            yield from [(determiner, phrase)] if phrase else []
            is_determiner = word.text in DETERMINERS or _counts(word.text)
            determiner, phrase = word if is_determiner else None, []
        phrase += [] if ends else [word]
    yield from [(determiner, phrase)] if phrase else []


def _is_singular(determiner: Word | None) -> bool:
    return bool(determiner and determiner.text in ("a", "an"))
