"""The sentences of a prompt that also has fields, a role or rules, ranked by what they hold."""

import re
from collections.abc import Iterator
from enum import IntEnum

from .lexicon import look_up
from .syntax import JSON_START


class Rank(IntEnum):
    """How likely a sentence is to describe the picture, the likeliest first."""

    SUBJECT = 0
    PLAIN = 1
    TASK = 2
    RULE = 3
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
    r"(?:^|(?<=[.!?;]\s)|(?<=[\u3002]))[-*# \t]{0,12}+(?!an? |two |three )"
    r"([^\W\d][\w /&-]{0,30}+)\**+[:\uff1a](?!\d)\**+"
    r"|^#++ ++([^\n]{1,40}+)$|^\[([A-Za-z _]{1,30}+)\]$|<(\w{1,30}+)>|</\w{1,30}+>",
    re.MULTILINE | re.IGNORECASE,
)
QUOTED = r"""(?:"[^"\n]{1,120}+"|(?<!\w)'[^'\n]{1,120}+'(?!\w))"""
"""Lettering. Its own punctuation ends no sentence and no clause."""
_SENTENCE = re.compile(rf"(?:{QUOTED}|[^.!?\n\u3002\uff01]|\.(?=\w))++")
_ROLE = re.compile(
    r"\W*+(?:you(?:'re|r)?|act as|as an? [^,]{1,60}+,|always|never|du bist|eres un|tu es un)\b"
    r"|你是|あなたは",
    re.IGNORECASE,
)
ASKING = re.compile(
    r"(?:^|(?<=[,:]) |\b(?:to|please|now|then|and) )"
    r"(?:(?:draw|generate|create|depict|illustrate)(?: me)? "
    r"|(?:produce|paint|render|imagine|design|show|make me|i want|i need) (?=(?:an?|the) ))"
    r"(?!an? (?:image|picture|photo) (?:for|that|from) )",
    re.IGNORECASE,
)
"""What follows these words is the request."""


def passages(text: str) -> list[tuple[Rank, str]]:
    """The sentences of `text` and the values of any JSON in it, in their order, with their rank.

    Example:
        passages("Role: a painter. Brief: a fox")  # [(RULE, "a painter"), (SUBJECT, "a fox")]
    """
    if start := JSON_START.search(text):
        end = max(text.rfind("}") + 1, start.start()) if "}" in text else len(text)
        before = text[: start.start()].replace("```json", "")
        return [*_prose(before), *_values(text[start.start() : end]), *_prose(text[end:])]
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
        if own is None or (own < outer and (outer >= Rank.RULE or ranks[2:])):
            own = outer
        if token[0] == "{":
            ranks, key = [*ranks[-50:], own], ""
        elif token[0] == "}":
            ranks, key = ranks[:-1] or [Rank.PLAIN], ""
        elif token[2]:
            key = token[1].strip("\"'")
        else:
            value = _ESCAPE.sub(_unescaped, token[1][1:-1])
            # {"hair": "long red"} says nothing without its key.
            needs_key = look_up(key.lower()).kind == "detail" and key not in value
            yield from _sentences(f"{value} {key}" if needs_key else value, own)


def _unescaped(found: re.Match[str]) -> str:
    if found[1]:
        return chr(int(found[1], 16)).encode(errors="replace").decode()
    return " " if found[2] in "nrt" else found[2]


def _prose(text: str) -> Iterator[tuple[Rank, str]]:
    rank, done = Rank.PLAIN, 0
    for found in _LABEL.finditer(text):
        label = next(filter(None, found.groups()), "")
        own = _rank(label)
        yield from _section(text[done : found.start()], rank)
        # The words before a colon may be the subject itself: "Red fox in winter light: ...".
        is_subject = found[1] and (own is None or (len(label.split()) > 3 and own != Rank.SUBJECT))
        rank = Rank.PLAIN if own is None or is_subject else own
        done = found.start() if is_subject else found.end()
    yield from _section(text[done:], rank)


def _section(text: str, rank: Rank) -> Iterator[tuple[Rank, str]]:
    """A label reaches to the end of its line, and a heading to the end of its paragraph."""
    heading = not text.partition("\n")[0].strip()
    own, _, rest = text.strip().partition("\n\n" if heading else "\n")
    for at, (later, sentence) in enumerate(_sentences(own, rank)):
        # "Style: watercolour. A fox in the snow." But rules run on for many sentences.
        describes = at and rank == Rank.RULE and not heading and re.match(r"An? ", sentence)
        yield Rank.PLAIN if describes else later, sentence
    yield from _sentences(rest, Rank.PLAIN)


def _sentences(text: str, rank: Rank) -> Iterator[tuple[Rank, str]]:
    for found in _SENTENCE.findall(text):
        sentence = found.strip(" \t\r*`#-")
        if sentence.isascii() and not any(map(str.isalnum, sentence)):
            continue
        if rank >= Rank.RULE or not _ROLE.match(sentence):
            yield rank, sentence
        elif asking := ASKING.search(sentence):
            yield Rank.TASK, sentence[asking.end() :]
        else:
            yield Rank.RULE, sentence
