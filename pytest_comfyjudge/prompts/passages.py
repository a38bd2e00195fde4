"""The request inside a prompt that also has fields, a role or rules."""

import re
from collections.abc import Iterator
from enum import IntEnum

from .lexicon import look_up
from .syntax import JSON_START


class Rank(IntEnum):
    SUBJECT = 0
    PLAIN = 1
    TASK = 2
    """It may hold the request, unless a subject is given."""
    RULE = 3
    """Read only if nothing else names a thing."""
    UNWANTED = 4


# The names that people give to fields. The first kind that fits any word of a name decides.
_LABELS = {
    Rank.UNWANTED: "negative negatives avoid exclude excluded exclusions forbidden banned uc 负面",
    Rank.RULE: """role persona system rule rules requirement requirements constraint constraints
    guideline guidelines note notes audience output format meta metadata technical parameters params
    settings camera lens lighting light style styles aesthetic aesthetics quality mood tone palette
    color colors colour colours composition framing resolution ratio seed id model version medium
    artist film post processing photography text typography font bbox atmosphere effects
    rolle regeln rol reglas rôle règles 规则 要求 风格""",
    Rank.SUBJECT: """subject subjects prompt brief request description caption character characters
    main idea concept content user 主体 主题 描述""",
    Rank.TASK: """task goal objective purpose context instruction instructions title
    aufgabe tarea 任务""",
}
_RANKS = {word: rank for rank, words in _LABELS.items() for word in words.split()}
_JSON_TOKEN = re.compile(r"""("(?:[^"\\]|\\.)*+"?|(?<!\w)'(?:[^'\\\n]|\\.)*+'?)(\s*+:)?|[{}]""")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
_LABEL = re.compile(
    r"(?:^|(?<=[.!?;]\s)|(?<=[\u3002]))[-*# \t]{0,12}+"
    r"([^\W\d][\w /&-]{0,30}+)\**+[:\uff1a](?!\d)\**+"
    r"|^#++ ++([^\n]{1,40}+)$|^\[([A-Za-z _]{1,30}+)\]$|<(\w{1,30}+)>|</\w{1,30}+>",
    re.MULTILINE,
)
_SENTENCE = re.compile(r"(?:[^.!?\n\u3002\uff01]|\.(?=\w))++[.!?\u3002\uff01]?")
_ADDRESS = re.compile(
    r"\W*+(?:you(?:'re| are| will| must| should| have|r)\b|(?:act|acting|work|behave) as\b"
    r"|(?:imagine|pretend) (?:that )?you\b|as an? [^,]{1,60}+,|i want you to (?:act|be)\b"
    r"|always\b|never\b|do not\b|don't\b|make sure\b|be\b|here (?:is|are)\b"
    r"|(?:all|every|each|the) (?:\w++ )?(?:output|result|image|picture|response)s? (?:must|should)"
    r"(?! (?:show|depict|contain|feature|include))"
    r"|du bist\b|eres un|tu es un|vous êtes\b|你是|你将|作为|あなたは|ты\b)",
    re.IGNORECASE,
)
# What follows these is the request, wherever in a sentence they stand.
ASKING = re.compile(
    r"(?:^|(?<=[,:]) |\b(?:to|please|now|then|and) )"
    r"(?:draw|generate|create|produce|paint|render|depict"
    r"|illustrate|imagine|design|show|make me|give me|i (?:want|need|would like))(?: me)? "
    r"(?=(?:an?|the|some|one|two|three|\d) )",
    re.IGNORECASE,
)


def passages(text: str) -> list[tuple[Rank, str]]:
    """Its sentences and values, in their order."""
    if start := JSON_START.search(text):
        end = max(text.rfind("}") + 1, start.start()) if "}" in text else len(text)
        inner = list(_values(text[start.start() : end]))
        before, after = (
            each.replace("```json", "") for each in (text[: start.start()], text[end:])
        )
        return [*_prose(before), *inner, *_prose(after)]
    found = list(_prose(text))
    if found and found[0][0] == Rank.RULE:  # Then all that leads up to the request is a preamble.
        asks = [rank == Rank.SUBJECT or bool(ASKING.search(each)) for rank, each in found]
        end = asks.index(True) if True in asks else 0
        found[:end] = [(max(rank, Rank.TASK), each) for rank, each in found[:end]]
    return found


def _rank(label: str) -> Rank | None:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", label).lower())
    return next((rank for rank in _LABELS if any(_RANKS.get(w) == rank for w in words)), None)


def _values(text: str) -> Iterator[tuple[Rank, str]]:
    """People edit JSON by hand and generators do not mind, so it need not be valid."""
    ranks, key = [Rank.PLAIN], ""
    for token in _JSON_TOKEN.finditer(text):
        own, outer = _rank(key), ranks[-1]
        # The description of the lighting is not the subject, nor is that of the background.
        if own is None or (outer >= Rank.RULE and own < outer) or (ranks[2:] and own < outer):
            own = outer
        if token[0] == "{":
            ranks.append(own)
            key = ""
        elif token[0] == "}":
            ranks, key = ranks[:-1] or [Rank.PLAIN], ""
        elif token[2]:
            key = token[1]
        else:
            value = _ESCAPE.sub(_unescaped, token[1][1:-1])
            # {"hair": "long, red"} says nothing without its key.
            noun = key.strip("\"'").lower()
            if noun.isalpha() and look_up(noun).kind == "detail" and noun not in value.lower():
                value = f"{value} {noun}" if len(value.split()) <= 2 else value
            yield from _sentences(value, own)


def _unescaped(found: re.Match[str]) -> str:
    if found[1]:
        return chr(int(found[1], 16)).encode(errors="replace").decode()
    return " " if found[2] in "nrt" else found[2]


def _prose(text: str) -> Iterator[tuple[Rank, str]]:
    rank, done, heading = Rank.PLAIN, 0, False
    for found in _LABEL.finditer(text):
        label = found[1] or found[2] or found[3] or found[4] or ""
        own = _rank(label)
        # "Two friends: a cat and a dog" has no label, and neither has "A model with a camera: ...".
        wordy = len(label.split()) > 3 and _rank(label.split()[-1]) != Rank.SUBJECT
        if found[1] and (wordy or re.match(r"(?i)(?:an?|two|three) ", label)):
            continue
        if (
            found[1]
            and own is None
            and any(look_up(w).kind != "idea" for w in label.lower().split())
        ):
            own, end = Rank.PLAIN, found.start()
        else:
            end = found.end()
        yield from _section(text[done : found.start()], rank, heading)
        rank, done = Rank.PLAIN if own is None else own, end
        heading = not text[end : end + 200].partition("\n")[0].strip()
    yield from _section(text[done:], rank, heading)


def _section(text: str, rank: Rank, heading: bool) -> Iterator[tuple[Rank, str]]:
    """A label reaches to the end of its line, and a heading to the end of its paragraph."""
    own, _, rest = text.strip().partition("\n\n" if heading else "\n")
    sentences = list(_sentences(own, rank))
    yield from sentences[:1]
    for later, sentence in sentences[1:]:
        # "Style: watercolour. A fox in the snow." But rules run on for many sentences.
        describes = rank == Rank.RULE and not heading and re.match(r"An? ", sentence)
        yield Rank.PLAIN if describes else later, sentence
    yield from _sentences(rest, Rank.PLAIN)


def _sentences(text: str, rank: Rank) -> Iterator[tuple[Rank, str]]:
    for found in _SENTENCE.finditer(text):
        sentence = found[0].strip(" \t\r*`#-")
        if sentence.isascii() and not any(map(str.isalnum, sentence)):
            continue
        if rank < Rank.RULE and _ADDRESS.match(sentence):
            asking = ASKING.search(sentence)
            yield Rank.RULE, sentence[: asking.start()] if asking else sentence
            if asking:
                yield Rank.TASK, sentence[asking.end() :]
        else:
            yield rank, sentence
