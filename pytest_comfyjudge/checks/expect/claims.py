"""What a statement claims: a count, a position, or anything else that a model can be asked."""

import math
import re
from dataclasses import dataclass

from ...prompts.lexicon import LINKS, is_english, look_up
from ...prompts.request import MAX_CHARACTERS, lower_first
from .categories import NAMES, plural

NUMBERS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve"),
)
_NUMBER = rf"(?:\d{{1,4}}|{'|'.join(NUMBERS)})"
_QUANTITY = re.compile(
    rf"""(?<![\w.:/-])(?:
      (?:(?P<at_least>at\ least|not?\ (?:fewer|less)\ than|a\ minimum\ of)
        |(?P<at_most>at\ most|not?\ more\ than|up\ to|a\ maximum\ of)
        |(?P<more>more\ than|over)|(?P<fewer>(?:fewer|less)\ than)
        |exactly|precisely|only|just|a\ total\ of|between)\ )?
    (?P<number>{_NUMBER})
    (?:(?P<or_more>\+|\ or\ more)|(?P<or_fewer>\ or\ (?:fewer|less))
      |(?:\ (?:or|to|and)\ |-)(?P<upper>{_NUMBER}))?\ """,
    re.VERBOSE,
)
_PICTURE = r"(?:the|this) (?:image|picture|photo(?:graph)?|scene|frame)"
# Each brings another wording to the usual one, or drops words that claim nothing.
_REWRITES = (
    (r"^the (?:number|count) of (.+?)(?: in \w+ \w+)? (?:is|equals) (.+)", r"\2 \1"),
    (
        r"^((?:to |on )?(?:the )?(?:left|right)\b.*?|(?:above|below) .+?),? (?:there )?is (.+)",
        r"\2 \1",
    ),
    (r"\ba single\b", "one"),
    (r"\b(?:multiple|several)\b", "at least two"),
    (
        rf"^(?:{_PICTURE}|it) (?:shows|has|contains|depicts|includes) |^an? (?:photo|picture) of ",
        "",
    ),
    (rf"^in {_PICTURE},? | (?:in|of) {_PICTURE}\b| in (?:total|view|all)$", ""),
    (r"\bthere(?:'s| is| are| should be| must be) |^(?:i|you|we) (?:can )?see ", ""),
    (r"(?: is| are| can be)? (?:visible|present|shown|seen|appears?)$| (?:is|are)$", ""),
)
_POSITION = re.compile(
    r"""(?P<thing>.+?)(?:\ (?:is|are|appears?))?
    (?:\ (?:located|positioned|placed))?
    (?:\ (?:directly|just|far|somewhere|further|farther|more|right(?=\ (?:ab|be|un))))?\ (?:
      (?:(?:to|on|at|in)\ )?(?:the\ )?(?P<side>left|right)(?:[\ -]hand)?(?:\ side|\ half)?
        (?:\ (?:of|than|from)\ (?P<beside>.+))?
      |(?:at|in)\ the\ (?P<end>top|bottom)(?:\ half)?
      |(?P<level>above|higher\ than|below|lower\ than|under|underneath|beneath)\ (?P<other>.+)
    )""",
    re.VERBOSE,
)
_SIDES = {"above": "top", "higher than": "top"}
_SEVERAL_WORDS = re.compile(
    rf"\b(?:{'|'.join(sorted((n for n in NAMES if ' ' in n), reverse=True))})\b"
)
_NEGATION = re.compile(
    r"\b(?:no|not|never|none|nobody|nothing|neither|nor|without|cannot|free of)\b|n't\b", re.I
)
# What goes from a simple negative statement, to leave its opposite.
_SIMPLE_NEGATION = re.compile(
    r"^(?:there (?:is|are) |there's )?no (?!one\b)"
    r"|(?:(?<=\bis)|(?<=\bare))(?: not|n't)\b"
    r"|(?:(?<=\bhas)|(?<=\bhave)|(?<=\bwears)|(?<=\bshows)|(?<=\bcontains)) no\b(?! one\b)",
    re.I,
)
# Without its "no", "no cat and a dog" or "no taller than she" is not the opposite of what it was.
_COMPOUND = re.compile(r"\b(?:and|but|except|than|other|else|that|which|who)\b|[,;]", re.I)
_PLACE = re.compile(
    r"\b(?:left(?:most)?|right(?:most)?|above|below|under(?:neath)?|beneath|behind"
    r"|in front of|on top of|(?:at|in) the (?:top|bottom|upper|lower))\b",
    re.I,
)


@dataclass(frozen=True)
class Thing:
    one: str
    """Its description in the singular, with no article."""
    many: str
    category: str | None = None
    """The detector's name for it, if it has one."""
    described: bool = False
    """It is only some of its category, as a red car is."""


@dataclass(frozen=True)
class Fact:
    text: str
    confirmable: bool = True
    """False if it holds a position or a number that the model would overlook."""


@dataclass(frozen=True)
class Count:
    thing: Thing
    least: float
    most: float
    context: Fact | None = None
    """The whole statement, if it says more than how many there are."""


@dataclass(frozen=True)
class Position:
    thing: Thing
    side: str
    """left, right, top or bottom."""
    other: Thing | None
    """None for a side of the picture."""


@dataclass(frozen=True)
class Not:
    claim: "Claim"


@dataclass(frozen=True)
class Unreadable:
    why: str


Claim = Fact | Count | Position | Not | Unreadable


def claims_of(statement: str) -> list[Claim]:
    """The claims that must all hold for the statement to be true.

    Example:
        claims_of("two dogs and at most one cat")  # two Counts
    """
    text = lower_first(" ".join(statement.replace("\u2019", "'").split()).rstrip(".!? "))
    if len(text) > MAX_CHARACTERS:
        return [Unreadable(f"it has more than {MAX_CHARACTERS} characters; split it")]
    if not is_english(text):
        return [Unreadable("the models read only English")]
    parts = re.split(r",? (?:and|but) |[,;] ", text.lower())
    if len(parts) > 1 and (_QUANTITY.search(text.lower()) or _PLACE.search(text)):
        # In a list of counts, "a cat" and "no birds" are counts too.
        parts = [
            re.sub(r"^(there (?:is|are) )?an? (?!single)(?=\w+$)", "at least one ", p)
            for p in parts
        ]
        claims = [_claim(re.sub(r"^no (?=\w+$)", "zero ", part)) for part in parts]
        if all(map(_stands_alone, claims)):
            return claims
    return [_claim(text)]


def _stands_alone(claim: Claim) -> bool:
    return isinstance(claim, Position) or (isinstance(claim, Count) and not claim.context)


def _claim(text: str) -> Claim:
    core = text.lower()
    for pattern, replacement in _REWRITES:
        core = re.sub(pattern, replacement, core)
    if not _NEGATION.search(_QUANTITY.sub("", core)):
        return _count(core, text) or _position(core) or Fact(text, not _PLACE.search(text))
    opposite = _SIMPLE_NEGATION.sub("", text, count=1)
    if not (_NEGATION.search(opposite) or _COMPOUND.search(_QUANTITY.sub("", opposite))):
        # The model overlooks a "no", so it is asked the opposite.
        return Not(_claim(opposite))
    return Unreadable('the model can read only a simple negative, such as "there is no hat"')


def _count(core: str, text: str) -> Count | None:
    if not (found := _QUANTITY.search(core)):
        return None
    before, (phrase, after) = core[: found.start()].strip(), _noun_phrase(core[found.end() :])
    number, upper = (_value(each or found["number"]) for each in found.group("number", "upper"))
    # Inside a sentence a number may be no count: "a 3 year old dog", "open for 24 hours".
    head = _name(phrase)
    if not phrase or (before and not (head and (upper == 1 or _is_plural(head)))):
        return None
    least, most = number + bool(found["more"]), upper - bool(found["fewer"])
    if found["at_least"] or found["more"] or found["or_more"]:
        most = math.inf
    elif found["at_most"] or found["fewer"] or found["or_fewer"]:
        least = 0
    rest = f"{before} {after}".strip()
    context = Fact(text, not (_PLACE.search(rest) or _QUANTITY.search(rest))) if rest else None
    return Count(_thing(phrase), least, most, context)


def _value(number: str) -> float:
    return NUMBERS.index(number) if number in NUMBERS else int(number)


def _position(core: str) -> Position | None:
    found = _POSITION.fullmatch(core)
    if not found or re.search(
        r"\b(?:and|or|but|its|his|her|their|it|he|she|they|corner)\b|,", core
    ):
        return None
    side = found["side"] or found["end"] or _SIDES.get(found["level"], "bottom")
    other = found["beside"] or found["other"]
    # "The car turns left" and "the man is facing to the right" give a direction.
    if not other and not re.search(r"\b(?:on|at|in) the \w+( |-|$)|\b(?:is|are) to the", core):
        return None
    if _PLACE.search(f"{found['thing']} {other}"):
        return None
    return Position(_located(found["thing"]), side, _located(other) if other else None)


def _located(words: str) -> Thing:
    phrase, after = _noun_phrase(re.sub(r"^(?:the|an?) ", "", words))
    thing = _thing(phrase)
    return Thing(
        f"{thing.one} {after}".strip(), thing.many, thing.category, thing.described or bool(after)
    )


def _noun_phrase(text: str) -> tuple[str, str]:
    """The words up to the noun that the text begins with, and the rest."""
    words = _SEVERAL_WORDS.sub(lambda found: found[0].replace(" ", "_"), text).split()
    words, end = [word.replace("_", " ") for word in words], 0
    while end < len(words):
        # "Black and white cats" is one phrase.
        joins = end and words[end] == "and" and not _is_noun(words[end - 1])
        if words[end] in LINKS and not joins:
            break
        if end and _ends_phrase(words[end - 1], words[end]):
            break
        end += 1
    return " ".join(words[:end]).rstrip(","), " ".join(words[end:])


def _ends_phrase(word: str, following: str) -> bool:
    if _is_plural(word):
        return True
    entry = look_up(following)
    is_verb = entry.form in ("ing", "ed") or entry.odds[1] > entry.odds[0]
    return _is_noun(word) and is_verb and following not in NAMES


def _is_noun(word: str) -> bool:
    noun, _, adjective, _ = look_up(word).odds
    return word in NAMES or noun > adjective


def _is_plural(word: str) -> bool:
    if word in NAMES:
        return word != NAMES[word].singular
    return look_up(word).form == "s"


def _name(phrase: str) -> str | None:
    """The longest end of the phrase that names one of the detector's categories."""
    words = phrase.split()
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((ending for ending in endings if ending in NAMES), None)


def _thing(phrase: str) -> Thing:
    if head := _name(phrase):
        name, adjectives = NAMES[head], phrase.removesuffix(head)
        noun = name.singular if name.narrower else name.category
        described = name.narrower or bool(adjectives)
        return Thing(adjectives + noun, adjectives + plural(noun), name.category, described)
    if _is_plural(phrase.rpartition(" ")[2]):
        return Thing(
            re.sub(r"(?:(?<=x|s)|(?<=ch|sh))es$|s$", "", re.sub("ies$", "y", phrase)), phrase
        )
    return Thing(phrase, plural(phrase))
