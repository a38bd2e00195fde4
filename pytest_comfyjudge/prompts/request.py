"""What a prompt asks to see, and what it says must not be there."""

import functools
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from .edits import THE, VERBS, read_edit
from .lexicon import LINKS, is_english, look_up
from .passages import ASKING, QUOTED, Rank, passages
from .syntax import description
from .things import Thing, names_something, things, words_of

# These bound the time that any prompt takes.
MAX_CHARACTERS = 240
MAX_THINGS = 6
MAX_THING_CHARACTERS = 48
MAX_CLAUSE_CHARACTERS = 600
# People put what matters first: a thing counts half once this many are named before it.
HALF_WEIGHT_AFTER = 6


def _any_case(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_CLAUSE = _any_case(
    rf"(?:{QUOTED}|:(?=\d)|(?! --\w| - | (?:and|but|then) (?:then |also )?(?:{VERBS}) )"
    r"[^,;:|\u2014\uff0c\uff1b\u3001])++"
)
_FILLER = _any_case(r"^(?:(?:please|then|also|now|and|but|just|(?:can|could) you|-) )++")
_CREDIT = _any_case(
    r"--\w|by (?!the |an? |\w+light\b)(?!.* an? )|(?:(?:in the )?style of|art by|artist)\b"
)
_LEADS_ON = "|".join(sorted(LINKS - {"and", "or", "nor", "of", "no", "not", "very", "too"}))
# A small model hears "no people" as "people", so what is denied gets a question of its own.
# A "no parking sign" denies nothing, and neither does a title such as "No Man's Sky".
_DENIED = _any_case(
    r"^(?:(?:avoid|(?:don't|do not|never) (?:add|show|include|use|draw))\b|不要)(.*)"
    r"|(?:^| )(?:with |and |but )?(?:no|without|(?:free|devoid) of|not a single) "
    r"(?!(?:longer|need|matter|doubt|man'?s land)\b|(?:\w+ ){1,2}signs?\b"
    r"|(?!text|watermark|subtitle|people)(?-i:[A-Z][a-z]))"
    rf"(\S++.*?)(?= (?:{_LEADS_ON})\b| \w+(?:ing|ed|eld) (?:an?|the|by|on|in) |$)"
    r"|(?:^| )(?:not|instead of|rather than|in the style of|(?:shot|taken) (?:on|with)) .*"
)
_NOBODY = _any_case(r"\b(?:nobody|no[ -]one)(?: around| in sight)?(?=$| (?:in|on|at)\b)")
_NO = _any_case(r"^--no\b|\b(?:should|must|does|do) ?n[o']t (?:contain|have)(?: any)?\b")
"""Other ways to say "no people" and "no"."""
_SIMILE = _any_case(
    r"(?<![\w-])(?:like|as if|as though|resembl\w+|reminiscent|evok\w+|convey\w*|symboli[sz]\w+"
    r"|feeling of|sense of|inspired by|[\w-]+ or)\b"
)
_MARK = _any_case(
    r"\b(?:text|watermark|signature|caption|subtitle|letter(?:ing)?|word|writing|logo)s?\b"
)
_ONE_OF_SEVERAL = _any_case(
    r"\b(?:left(?:most)?|right(?:most)?|background|behind|middle|one of|first|second|other|extra"
    r"|additional|duplicate\w*|some|except|bad|poor\w*|ugly|missing|fused|mutated"
    r"|(?:de|mal)formed|distorted|disfigured)\b"
)
"""Others of its kind may rightly be there, and the model cannot tell which is which."""
_SINGLE = _any_case(r"(?:\b(?:single|lone|solitary|(?:only|exactly|just) one)|^\W*one) ")
_ALONE = _any_case(r"\b(?:solo(?! focus)|alone|by (?:him|her|it)self)\b")
_REPEATS = _any_case(r"\b(?:another|other|panels?|grid|collage|sheet|views|mirror|reflect\w*)\b")
_QUOTE = re.compile(QUOTED)
_SOLID = ("being", "object")
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_COUNT_TAG = _any_case(r"\b(\d)\+?(girl|boy)")


@dataclass(frozen=True)
class Request:
    """A prompt, as the judges understand it."""

    whole: str = ""
    """The start of what is to be seen, without its style. Empty if nothing is described."""
    things: tuple[Thing, ...] = ()
    """Those that matter most, first. A prompt such as "loneliness" has none."""
    denied: tuple[Thing, ...] = ()
    """What a description says is not there: "no people"."""
    removed: tuple[Thing, ...] = ()
    """What an edit takes away."""
    unclear: bool = False
    """Others like those that are `removed` may rightly stay: "remove the man on the left"."""
    single: Thing | None = None
    """The thing of which there must be only one."""
    lettering: tuple[str, ...] = ()
    """What it puts in quotation marks."""
    edit: bool = False
    """It tells how to change a picture, and so describes only a part of the result."""
    doubtful: bool = False
    """It was read as a description, but it might be an order: "take away pizza"."""
    english: bool = True
    text: str = ""
    """All of the description, with its style, and without fields' names, rules and instructions."""


@functools.lru_cache(256)
def read_request(prompt: str, has_source: bool | None = None) -> Request:
    """What `prompt` asks for.

    Args:
        prompt: Any text, with or without weights, fields, a role or rules.
        has_source: Whether the generator was given a picture to change, or None if nobody knows.
            It decides only where a clause can be either an order or a description.

    Example:
        read_request("a street with no people").denied[0].words  # "people"
    """
    text = description(prompt)
    plain = text.translate(_PLAIN_MARKS).strip()
    found = passages(plain[1:-1] if re.fullmatch(r'"[^"]*+"', plain) else plain)
    ranked = sorted(((_demoted(*each), each[1]) for each in found), key=lambda each: each[0])
    readings = []
    for worst in (Rank.PLAIN, Rank.TASK, Rank.RULE):
        sentences = list(dict.fromkeys(each for rank, each in ranked if rank <= worst))
        reading = _Reading(is_english(_QUOTE.sub("", " ".join(sentences)[:4000])), has_source)
        for clause in dict.fromkeys(each for sentence in sentences for each in _clauses(sentence)):
            reading.read(clause)
        readings.append((reading, sentences))
        if reading.removed or any(not reading.english or things(each) for each in reading.shown):
            break
    else:  # Nothing names a thing, so the likeliest words are taken: "loneliness".
        reading, sentences = next((each for each in readings if each[0].shown), readings[-1])
    if any(rank != Rank.PLAIN for rank, _ in found) or '":' in text:
        text = " ".join(f"{each}." for each in sentences)
    return reading.request(text)


def things_named(words: str, exactly: bool = False) -> list[Thing]:
    """The things that a model can look for in words such as "the cat, a logo or any text".

    With `exactly`, those are left out of which only some are meant: "extra fingers", "fitted
    clothing", "a comic book look".

    Example:
        [each.words for each in things_named("people or blur")]  # ["people"]
    """
    found = []
    for each in re.split(r", ?| (?:and|n?or)(?: no)? ", words.strip()):
        own = re.split(rf" (?:{_LEADS_ON}) ", each)[0].rpartition("'s ")[2]
        own = "humans" if own.lower() == "human" else own  # The lexicon has it as an adjective.
        # A watermark is no thing to look for in a description, but it is one to rule out.
        marks = [Thing(mark, mark, "mark", 1.0, 0, 0) for mark in _MARK.findall(own.lower())]
        named = [t for t in things(own) if not exactly or _bare(t.words) == _bare(own)]
        found += [*marks, *named][:1] if not (exactly and _ONE_OF_SEVERAL.search(each)) else []
    return found


@dataclass
class _Reading:
    english: bool
    has_source: bool | None
    shown: list[str] = field(default_factory=list)
    denied: list[Thing] = field(default_factory=list)
    removed: list[Thing] = field(default_factory=list)
    former: set[str] = field(default_factory=set)
    """The nouns of what an edit removes or replaces."""
    edits: bool = False
    unclear: bool = False
    doubtful: bool = False

    def read(self, clause: str) -> None:
        edit = read_edit(clause, self.english)
        if edit and not (edit.certain or self.has_source):
            self.doubtful |= self.has_source is None and not self.shown
            edit = None
        if not edit and self.removed and re.fullmatch(r"the(?: \w+){1,3}(?: and .*)?", clause):
            edit = read_edit(f"remove {clause}")  # "Remove the cat, the dog and the hen."
        if not edit:
            asking = ASKING.match(clause)
            self.edits |= not (asking or self.shown) and _is_order(clause)
            self._show(clause[asking.end() :] if asking else clause)
            return
        # "Add soft shadows" after a description is one more detail of it.
        self.edits |= bool(edit.old) or not self.shown
        old = things_named(edit.old) if self.english else [Thing(edit.old, "", "", 1.0, 0, 0)]
        self.former |= {thing.head.lower() for thing in old}
        self.former -= {thing.head.lower() for thing in things(edit.new)}
        if edit.new:
            self._show(edit.new)
        elif edit.old:
            self.unclear |= bool(_ONE_OF_SEVERAL.search(edit.old))
            self.removed += old

    def _show(self, clause: str) -> None:
        clause = _NO.sub("no", _NOBODY.sub("no people", clause))
        for found in _DENIED.finditer(clause):
            named = things_named(found[1] or found[2] or "", exactly=True) if self.english else []
            # "No plastic skin" denies a look, and the model would see the skin.
            self.denied += [t for t in named if t.kind in _SOLID or _bare(t.words) == t.head]
        clause = _DENIED.sub("", clause).strip()
        if self._describes(clause):
            # The question must reach the first thing, however much style runs on before it.
            first = things(clause)[:1] if len(clause) > MAX_CHARACTERS else []
            self.shown.append(clause[first[0].start :] if first else clause)

    def _describes(self, clause: str) -> bool:
        """It does, unless it is known to be only about the style."""
        words = words_of(clause)
        if _CREDIT.match(clause) or (clause.isascii() and not words):
            return False
        unknown = not clause.isascii() or names_something(clause)
        if unknown or things(clause) or _QUOTE.search(clause):
            return True
        if _is_order(clause):
            return False
        if words[0].text in ("a", "an"):
            return True
        last = [word.entry for word in words if word.entry.kind != "grammar"][-1:]
        return any(entry.kind != "jargon" and sum(entry.odds[:2]) > 0.3 for entry in last)

    def request(self, text: str) -> Request:
        shown = [each for each in self.shown if not self._is_former(each)]
        literal = [_SIMILE.split(each)[0] for each in shown[:50] if self.english]
        named = [thing for clause in literal for thing in things(clause)]
        described = ", ".join(shown)
        lettering = tuple(dict.fromkeys(each[1:-1] for each in _QUOTE.findall(described[:4000])))
        # "No text" beside a quoted title, or "no red cars" beside a car, denies only some of them.
        lettered = lettering or _MARK.search(described)
        wanted = {word.text.removesuffix("s") for word in words_of(described[:4000])}
        wanted |= {"text", "letter", "lettering", "word", "writing", "logo"} if lettered else set()
        denied = [
            thing for thing in self.denied if thing.head.lower().removesuffix("s") not in wanted
        ]
        whole = "".join(textwrap.wrap(described[: 2 * MAX_CHARACTERS], MAX_CHARACTERS)[:1])
        unclear = self.unclear and not whole
        return Request(
            lower_first(whole.rstrip(" ,")),
            _ranked(each for each in named if each.head.lower() not in self.former),
            _ranked(denied),
            _ranked(self.removed if unclear or not self.unclear else ()),
            unclear,
            None if self.edits or _REPEATS.search(text) else _single(literal, text),
            lettering,
            self.edits,
            self.doubtful,
            self.english,
            described if self.edits else text,
        )

    def _is_former(self, clause: str) -> bool:
        heads = {thing.head.lower() for thing in things(clause)} if self.edits else set()
        return self.edits and self.english and heads <= self.former and bool(heads or self.removed)


def _demoted(rank: Rank, sentence: str) -> Rank:
    """An order such as "follow the brief" is a rule, unless it asks for a picture or an edit."""
    opening = _FILLER.sub("", sentence[:MAX_CLAUSE_CHARACTERS])
    is_rule = _is_order(opening) and not (ASKING.search(opening) or read_edit(opening))
    return max(rank, Rank.TASK) if is_rule else rank


def _clauses(sentence: str) -> Iterator[str]:
    for clause in _CLAUSE.findall(_COUNT_TAG.sub(r"\1 \2", sentence.replace("_", " "))):
        yield from textwrap.wrap(_FILLER.sub("", " ".join(clause.split())), MAX_CLAUSE_CHARACTERS)


def _is_order(clause: str) -> bool:
    """Whether it begins with a verb in the imperative and its object: "rotate the camera"."""
    verb, _, rest = clause[:60].lower().partition(" ")
    entry = look_up(verb)
    return entry.form == "base" and entry.odds[1] > 0.1 and bool(re.match(THE, rest))


def _single(clauses: list[str], text: str) -> Thing | None:
    """The subject of "a single bottle", or of "1girl, solo". Later things are only details."""
    named = [
        (clause, thing) for clause in clauses for thing in things(clause) if thing.kind != "scenery"
    ]
    beings = [thing for _, thing in named if thing.kind == "being"]
    for at, (clause, thing) in enumerate(named[:2]):
        counts = [*_SINGLE.finditer(clause, 0, thing.end)][-1:]
        between = words_of(clause[counts[0].end() : thing.end]) if counts else []
        counted = between and all(word.entry.kind != "grammar" for word in between)
        alone = not at and thing.kind == "being" and _ALONE.search(text)
        plural = any(
            look_up(each.head.lower()).form == "s" for each in [thing, *beings * bool(alone)]
        )
        if (counted or alone) and not plural:
            return thing
    return None


def _bare(words: str) -> str:
    return re.sub(r"^(?:an?|any|the|visible) ", "", words)


def _ranked(named: Iterable[Thing]) -> tuple[Thing, ...]:
    distinct: dict[str, Thing] = {}
    for thing in named:
        words = lower_first(thing.words[-MAX_THING_CHARACTERS:])
        key = _bare(words.lower())
        # "The man" is the one who was named before, but "three white flowers" are not the red ones.
        if len(distinct) < 50 and not any(f" {each}".endswith(f" {key}") for each in distinct):
            weight = thing.weight / (1 + len(distinct) / HALF_WEIGHT_AFTER)
            distinct[key] = replace(thing, words=words, weight=weight)
    return tuple(sorted(distinct.values(), key=lambda thing: -thing.weight)[:MAX_THINGS])


def lower_first(text: str) -> str:
    """`text` without the capital that began its sentence. An acronym keeps its own."""
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]
