"""What a prompt says is in the picture: as a whole, and as the things that it names."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

# These bound the time that any prompt takes. People put what matters first.
MAX_CHARACTERS = 240
MAX_PARTS = 8
MAX_PART_CHARACTERS = 48
# The model denies a long run of adjectives even where the thing is there.
MAX_PART_WORDS = 3

# Words that lead from one thing to the next, so a part ends at each.
_JOINS = """
about above across against along alongside amid among and are around as at atop behind below beneath
beside between beyond but by carrying containing depicting during featuring for from has have having
holding in includes including inside into is near next on onto or outside over riding showing shows
surrounded that through to toward towards under underneath upon was wearing wears were where which
while who whose with within
"""
# Words that name nothing to look for: pronouns, places in the frame, the camera, and praise.
_VAGUE = """
a an the of it its it's he she they his her their them you there this these those some very be see
each other another one all also up down out together appears make create generate please
front back top bottom left right side middle center centre background foreground viewer
photo photograph photography picture image shot view closeup close-up long-shot angle aerial
elevation portrait scene scenery render rendering style art artwork concept aesthetic
masterpiece best good great high highest ultra super hyper extremely highly quality resolution res
highres absurdres detail details detailed ultra-detailed intricate realistic photorealistic
photoreal hyperrealistic beautiful stunning amazing gorgeous epic cinematic dramatic professional
award winning award-winning sharp focus blurred hdr uhd hd raw dslr bokeh lighting volumetric soft
warm cold natural color colors colour colours colorful colourful trending artstation octane solo
score source rating newest official
"""
_JOINING = frozenset(_JOINS.split())
_IGNORED = _JOINING | frozenset(_VAGUE.split())
_ARTICLES = ("a", "an", "the")
# 4k, 35mm, f/1.8, a bare number, and what has no letters.
_TECHNICAL = re.compile(r"(?:f/)?[\W\d]*+(?:k|mm|p)?|\w")

# Tags of several words, one of which would name a thing if it stood alone.
_STYLE = re.compile(
    r"\b(?:depth of field|unreal engine|film grain|close up|\d++ ?mm lens|rating safe)\b",
    re.IGNORECASE,
)
# A verb that has lost its subject or object: "covered", "he works".
_VERB = re.compile(r"\w{3,}(?:ing|ed)|(?:he|she|they|it|you) .*", re.IGNORECASE)
_CLAUSE_END = re.compile(r"([,;:|\n!?]++|\.(?!\d))")
_COUNT_TAG = re.compile(r"\b(\d)\+?(girl|boy)", re.IGNORECASE)
# A small model hears "no people" as "people", so what must be absent is not asked about.
_LEADS_ON = "|".join(sorted(_JOINING - {"and", "or"}))
_ABSENT = re.compile(
    r"^(?:by (?!the |an? )|in the style of |(?:remove|delete|erase|preserve|maintain|avoid) ).*"
    r"|^keep (?:the|it|its|his|her|their|everything|all)\b.*|(?:^| )--\w+ .*"
    r"|(?:^| )(?:with |and |but )?(?:no|not|without|don't) (?!\w+ signs?\b)"
    rf".*?(?= (?:{_LEADS_ON}) |$)",
    re.IGNORECASE,
)
# What comes before the result that an edit instruction asks for.
_EDIT = re.compile(
    r"^(?:please )?(?:(?:turn|convert|transform|change|replace|swap) .*? (?:into|to|with|for)"
    r"|make (?:it|this|him|her|them|the (?:image|photo|picture))(?: look like| look| into)?"
    r"|add|put|give (?:it|him|her|them)) ",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Content:
    whole: str
    """Empty if the prompt names nothing that a picture could show."""
    parts: tuple[str, ...]


def content(description: str) -> Content:
    """Of a prompt whose weights and other syntax are gone."""
    whole, parts = "", dict[str, str]()
    for clause, end in _clauses(description):
        if found := list(_parts(clause)):
            whole += f"{clause}{end} "
        for part in found:
            parts.setdefault(_key(part), part)
        if len(whole) > MAX_CHARACTERS and len(parts) >= MAX_PARTS:
            break
    whole = "".join(textwrap.wrap(whole[: 2 * MAX_CHARACTERS], MAX_CHARACTERS)[:1])
    return Content(lower_first(whole.rstrip(" ,;.")), tuple(parts.values())[:MAX_PARTS])


def _clauses(text: str) -> Iterator[tuple[str, str]]:
    """Each with the mark that ends it."""
    pieces = _CLAUSE_END.split(_COUNT_TAG.sub(r"\1 \2", text.replace("_", " ")))
    for clause, end in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        clause = _EDIT.sub("", _ABSENT.sub("", " ".join(_STYLE.sub("", clause).split())))
        yield clause, end if end in (".", ";") else ","


def _parts(clause: str) -> Iterator[str]:
    for phrase in _phrases(clause):
        part = _shortened(phrase)
        if part and (phrase == clause or not (_VERB.fullmatch(phrase) or _VERB.fullmatch(part))):
            yield part


def _phrases(clause: str) -> Iterator[str]:
    words: list[str] = []
    for word in clause.replace('"', "").split():
        joins = word.lower() in _JOINING
        if joins or (word.lower() in _ARTICLES and words[-1:] != ["of"]):
            yield " ".join(words)
            words = []
        if not joins:
            words.append(word)
    yield " ".join(words)


def _shortened(phrase: str) -> str:
    """Its last telling word and those just before, with the article or number that they had."""
    words = phrase.split()
    telling = [index for index, word in enumerate(words) if _tells(word)]
    if not telling:
        return ""
    first = next(index for index in telling if telling[-1] - index < MAX_PART_WORDS)
    before = words[first - 1].lower() if first else ""
    kept = [before] if before in _ARTICLES or before.isdigit() else []
    return " ".join(kept + words[first : telling[-1] + 1])[-MAX_PART_CHARACTERS:]


def _tells(word: str) -> bool:
    return word.lower() not in _IGNORED and not _TECHNICAL.fullmatch(word.lower())


def _key(part: str) -> str:
    """The same for "a red book" and "the red book"."""
    return " ".join(word for word in part.lower().split() if word not in _ARTICLES)


def lower_first(text: str) -> str:
    """The capital that began a sentence goes, and an acronym keeps its own."""
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]
