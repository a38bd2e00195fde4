"""What a prompt asks to see, and what it asks to have taken away."""

import functools
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from .lexicon import JARGON, LINKS, is_english, look_up
from .passages import ASKING, Rank, passages
from .syntax import description
from .things import Thing, names_something, things, words_of

# These bound the time that any prompt takes.
MAX_CHARACTERS = 240
MAX_THINGS = 6
MAX_THING_CHARACTERS = 48
MAX_CLAUSE_CHARACTERS = 600
ENOUGH_THINGS = 24
# People put what matters first: a thing counts half once this many are named before it.
HALF_WEIGHT_AFTER = 6


def _any_case(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_REMOVING = r"remov(?:e|ing)|delete|erase|eliminate|get rid of|(?:take|cut|edit|paint) (?:away|out)"
_REPLACING = r"turn|convert|transform|change|replace|swap|switch|exchange|recolou?r|repaint"
_KEEPING = r"keep(?:ing)?|leav(?:e|ing)|preserv(?:e|ing)|(?:maintain|retain)(?:ing)?"
_THE = r"(?:the|this|that|these|those|it|its|his|her|their|them|him|my|all|any|every\w*)\b"
_CLAUSE_END = _any_case(
    rf"[,;|\uff0c\uff1b\u3001]|:(?!\d)|\s[-\u2013]\s|\u2014|\s(?=--\w)"
    rf"|\s(?:and|but|while|then)\s(?=(?:then|also|add|remove|replace) "
    rf"|(?:{_REMOVING}|{_REPLACING}|{_KEEPING}|put|make|give) (?:{_THE}|an? ))"
)
_FILLER = _any_case(
    r"^(?:(?:please|then|also|now|next|first|finally|and|but|just|(?:can|could) you"
    r"|i(?: want|'d like| would like) (?:you )?to) )++"
)
_CREDIT = _any_case(
    r"--\w|by (?!the |an? |\w+light\b)(?!.* an? )|(?:in the style of|inspired by|art by|artist)\b"
    r"|(?:shot|taken|captured|photographed|rendered) (?:on|with|in|using) "
)
_KEPT = _any_case(
    rf"(?:(?:{_KEEPING}|use|using) (?={_THE}|original|same)|(?:preserve|maintain|retain) |保持|保留"
    r"|(?:don't|do not|never) (?:change|alter|touch|modify) )(.*)"
    r"|(.*) (?:unchanged|untouched|intact|the same|as (?:it )?is)"
)
_REMOVAL = _any_case(
    rf"(?:{_REMOVING}) (.+)|take ({_THE}.+?) (?:away|out|off)\b.*|make (.+) (?:disappear|vanish).*"
    r"|(?:i want )?(the .+) (?:gone|removed)"
    r"|(.+) (?:should|must|needs to|has to) (?:be (?:removed|deleted|erased|gone)|go$).*"
    r"|(?:entferne|lösche|quita|elimina|borra|supprime|enlève|retire|remova|rimuovi|удали|убери)"
    r"\w{0,2} (.+)|请?[把将](.+?)(?:去掉|移除|删除|删掉|去除|擦除).*"
    r"|请?(?:去掉|移除|删除|删掉|去除|擦除)(.+)"
    r"|(.+)を(?:消|削除|取り除).*"
)
# Others of its kind may rightly stay, and the model cannot tell which is which.
_ONE_OF_SEVERAL = _any_case(
    r"\b(?:left|right|leftmost|rightmost|background|behind|middle|one of|first|second|third|other"
    r"|extra|some|except)\b"
)
_REPLACEMENT = _any_case(
    rf"(?:{_REPLACING}|substitute) (?!of )(.+?) (?:into|to|with|for|by) (.+)"
    r"|instead of (.+?) (?:put|show|add|use) (.+)"
    r"|(?:ersetze|reemplaza|cambia|remplace|sostituisci|substitua|замени)\w{0,2} (.+?) "
    r"(?:durch|por|par|con|на) (.+)|(.*?)(?:换成|换为|改成|改为|变成)(.+)"
)
_MAKING = _any_case(rf"(?:make|paint|colou?r|dye|turn) ({_THE}.*) ([\w-]+)")
_ADDITION = _any_case(
    r"(?:make (?:it|this|him|her|them|the (?:image|photo|picture))(?: look like| look| into)?"
    rf"|give (?:it|him|her|them)|add|insert|(?:put|place|let|have|make|give)(?= {_THE}| an? )) (.+)"
)
_EDITS = (_REMOVAL, _REPLACEMENT, _MAKING, _ADDITION)
# A small model hears "no people" as "people", so what a description denies is not asked about.
_LEADS_ON = "|".join(sorted(LINKS - {"and", "or", "nor", "of", "no", "not", "very", "too"}))
_DENIED = _any_case(
    r"^(?:(?:avoid|don't|do not|never (?=add|show|include|use|draw))\b|不要)(.*)"
    r"|(?:^| )(?:with |and |but )?(?:no|not|without|instead of|rather than|free of) "
    r"(?!(?:\w+ ){1,2}(?:sign|poster|banner|sticker)s?\b)"
    rf"(\S++.*?)(?= (?:{_LEADS_ON})\b| \w+(?:ing|ed|eld) (?:an?|the|by|on|in) |$)"
    r"| in the style of .*| (?:shot|taken|captured) (?:on|with) .*"
)
_PURPOSE = _any_case(r"\b(?:image|picture|photo|visual|artwork|illustration)s? (?:for|that|from) ")
_MARK = _any_case(r"\b(?:text|watermark|signature|caption|subtitle|lettering|writing)s?\b")
_PLAIN_MARKS = str.maketrans("_\u2019\u201c\u201d", ' \'""')
_COUNT_TAG = _any_case(r"\b(\d)\+?(girl|boy)")
_MEDIA = _any_case(r"\b(?:drawing|painting|sketch|cartoon|watercolou?r|portrait|headshot)\b")
_EMOJI = re.compile("[\U0001f300-\U0001faff]")


@dataclass(frozen=True)
class Request:
    whole: str = ""
    """The start of what is to be seen. Empty if the prompt describes nothing."""
    things: tuple[Thing, ...] = ()
    """Those that matter most, first. A prompt such as "loneliness" has none."""
    gone: tuple[Thing, ...] = ()
    """What an edit removes."""
    unclear: bool = False
    """Others like those that are `gone` may rightly stay: "remove the man on the left"."""
    edit: bool = False
    """It tells how to change a picture, and so describes only a part of the result."""
    english: bool = True
    length: int = 0
    """How many things it names in all."""
    text: str = ""
    """All of the description, with its style, and without fields' names, rules and instructions."""


@dataclass
class _Reading:
    english: bool
    shown: list[str] = field(default_factory=list)
    named: list[Thing] = field(default_factory=list)
    vague: list[str] = field(default_factory=list)
    """Clauses with no thing that can be asked about, which are not mere style."""
    leading: list[str] = field(default_factory=list)
    gone: list[Thing] = field(default_factory=list)
    unclear: list[Thing] = field(default_factory=list)
    former: set[str] = field(default_factory=set)
    """The nouns of what an edit removes or replaces."""
    edits: bool = False
    kept: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)

    def read(self, sentence: str) -> None:
        removing = False
        for clause in dict.fromkeys(_clauses(sentence)):
            if len(self.named) >= ENOUGH_THINGS:
                return
            if found := _REMOVAL.fullmatch(clause):
                removing = True
                self._remove(next(filter(None, found.groups())))
            elif removing and re.match(r"the (?:\w+ ?){1,3}(?:and |$)", clause):
                self._remove(clause)
            elif found := _KEPT.fullmatch(clause):
                self.kept.append(found[1] or found[2] or "")
            elif not _CREDIT.match(clause):
                removing = False
                self._show(*self._result(clause))

    def make_do(self) -> None:
        """Where a prompt says only what is to stay, or only what must not be, that is judged."""
        for clause in self.kept[:MAX_THINGS]:
            if things(clause):
                self._show(clause, ordered=True)
        for words in [] if self.shown else self.denied[:MAX_THINGS]:
            if things(words):
                self._remove(words)

    def _remove(self, words: str) -> None:
        self.edits = True
        if not self.english:
            words = re.sub(r"^.{0,4}[中里上]的", "", words)
            self.gone += [Thing(words, words, "unknown", 1.0, 0, 0)] if words.strip() else []
            return
        for each in re.split(r" (?:and|or) ", words):
            own = re.split(rf" (?:from|off|{_LEADS_ON}) ", each)[0].rpartition("'s ")[2]
            # A watermark is no thing to look for in a description, but it is one to take away.
            marks = [Thing(m, m, "stuff", 1.0, 0, 0) for m in _MARK.findall(own)]
            for thing in [*things(own), *marks][:1]:
                self.former.add(thing.head.lower())
                several = _ONE_OF_SEVERAL.search(each)
                (self.unclear if several else self.gone).append(thing)

    def _result(self, clause: str) -> tuple[str, bool]:
        """What the picture shows once the clause is carried out, and whether it was an order."""
        if found := _REPLACEMENT.fullmatch(clause):
            old, new = (each for each in found.groups() if each is not None)
            before = things(re.sub(r"(?i)\bcolou?r\b", "", old))
            if before and len(new.split()) <= 2 and _is_adjective(new.split()[-1]):
                new = f"{new} {before[-1].head}"
            else:
                self.former |= {thing.head.lower() for thing in before[:1]}
        elif (found := _MAKING.fullmatch(clause)) and _is_adjective(found[2]) and things(found[1]):
            new = " ".join([found[2], things(found[1])[-1].head])
        elif found := _ADDITION.fullmatch(clause):
            new = found[1]
        elif (found := ASKING.match(clause)) and not _PURPOSE.search(clause):
            return clause[found.end() :], False
        else:
            return clause, _is_order(clause)
        self.edits = True
        self.former -= {thing.head.lower() for thing in things(new)}
        return new, True

    def _show(self, clause: str, ordered: bool) -> None:
        self.denied += [found[1] or found[2] or "" for found in _DENIED.finditer(clause)]
        if not self.english:
            if not all(word.text in JARGON or word.text[0].isdigit() for word in words_of(clause)):
                self.shown.append(clause)
            return
        clause = _DENIED.sub("", clause).strip()
        if found := things(clause):
            # The question must reach the first thing, however much style runs on before it.
            self.shown.append(clause[found[0].start * (found[0].end > MAX_CHARACTERS) :])
            self.named += _required(found, clause)
        elif names_something(clause, ("unknown", "name")) or _EMOJI.search(clause):
            self.vague.append(clause)
            if not self.named and not ordered:  # "Pikachu, forest" begins with its subject.
                self.leading.append(clause)
        elif _MEDIA.search(clause) or (not ordered and _is_a_topic(clause)):
            self.vague.append(clause)


def _clauses(sentence: str) -> Iterator[str]:
    sentence = _COUNT_TAG.sub(r"\1 \2", sentence.translate(_PLAIN_MARKS)).rstrip(".!?\u3002\uff01")
    # Quotation marks hold lettering, unless they enclose the prompt itself.
    if sentence.count('"') % 2 or re.fullmatch(r'"[^"]*+"', sentence):
        sentence = sentence.replace('"', "")
    for clause in _CLAUSE_END.split(sentence):
        plain = _FILLER.sub("", " ".join(clause.split()))
        if len(plain) > MAX_CLAUSE_CHARACTERS:
            yield from textwrap.wrap(plain, MAX_CLAUSE_CHARACTERS)
        elif plain:
            yield plain


def _required(found: list[Thing], clause: str) -> Iterator[Thing]:
    """Not "a cat or a dog", and not the moon in "round like the moon"."""
    for thing in found:
        before, after = clause[: thing.start].lower(), clause[thing.end :].lower()
        doubt = re.search(r"\b(?:or|like|as|resembling)(?: \w+)? $", before[-30:])
        optional = doubt or after.startswith(" or ")
        yield replace(thing, weight=thing.weight / 4) if optional else thing


def _is_a_topic(clause: str) -> bool:
    words = [word.text for word in words_of(clause)]
    title = words[:1] in (["a"], ["an"], ["the"]) and JARGON.isdisjoint(words)
    return title or names_something(clause, ["idea"]) or words[-1:] in (["camera"], ["pencil"])


def _is_adjective(word: str) -> bool:
    noun, _, adjective, _ = (entry := look_up(word.lower())).odds
    return adjective > noun or entry.kind == "trait"


def _is_order(clause: str) -> bool:
    """Whether it begins with a verb in the imperative: "follow the brief"."""
    first = words_of(clause[:60])[:2]
    if len(first) < 2 or first[0].entry.form != "base":
        return False
    verb = first[0].entry.odds[1] + (first[0].entry.kind == "unknown") * 0.2
    return verb > 0.6 or (verb > 0.1 and bool(re.fullmatch(_THE, first[1].text)))


def _chosen(found: list[tuple[Rank, str]]) -> Iterator[list[str]]:
    """The sentences that may hold the request: the likeliest choice first."""
    orders = 0
    for rank, sentence in found:  # Orders that come before any description are rules.
        opening = _FILLER.sub("", sentence)
        edit = any(each.match(opening[:MAX_CLAUSE_CHARACTERS]) for each in _EDITS)
        asks = ASKING.search(opening) and not _PURPOSE.search(opening)
        if rank <= Rank.PLAIN and (edit or asks or not _is_order(opening)):
            break
        orders += 1
    ranked = [
        (Rank.TASK if at < orders and rank == Rank.PLAIN else rank, sentence)
        for at, (rank, sentence) in enumerate(found)
    ]
    ranked.sort(key=lambda each: each[0])
    for worst in sorted({Rank.PLAIN, *({Rank.TASK, Rank.RULE} & {rank for rank, _ in ranked})}):
        yield [sentence for rank, sentence in ranked if rank <= worst]


@functools.lru_cache(256)
def read_request(prompt: str) -> Request:
    text = description(prompt)
    found = passages(text)
    readings = []
    for sentences in _chosen(found):
        reading = _Reading(is_english(re.sub(r'"[^"]{0,60}+"', "", " ".join(sentences)[:4000])))
        for sentence in dict.fromkeys(sentences):
            reading.read(sentence)
        readings.append((reading, sentences))
        if reading.shown or reading.gone or reading.unclear:
            break
    else:
        reading, sentences = next((each for each in readings if each[0].vague), readings[-1])
    if not (reading.shown or reading.vague or reading.gone or reading.unclear):
        reading.make_do()
    named = _ranked(each for each in reading.named if each.head.lower() not in reading.former)
    shown = [
        clause
        for clause in reading.shown
        if not reading.former or any(t.head.lower() not in reading.former for t in things(clause))
    ]
    shown = [*reading.leading[:2], *shown] if shown else reading.vague or reading.shown
    if reading.edits:
        text = ", ".join(shown)
    elif (
        len(sentences) < len(found) or any(rank != Rank.PLAIN for rank, _ in found) or '":' in text
    ):
        text = " ".join(each if each[-1] in ".!?" else f"{each}." for each in sentences)
    whole = "".join(textwrap.wrap(", ".join(shown)[: 2 * MAX_CHARACTERS], MAX_CHARACTERS)[:1])
    unclear = bool(reading.unclear) and not (whole or reading.gone)
    return Request(
        lower_first(whole.rstrip(" ,")),
        tuple(named[:MAX_THINGS]),
        tuple(_ranked(reading.unclear if unclear else reading.gone)[:MAX_THINGS]),
        unclear,
        reading.edits,
        reading.english,
        len(named),
        text,
    )


def _ranked(named: Iterable[Thing]) -> list[Thing]:
    distinct: dict[str, Thing] = {}
    for thing in named:
        words = lower_first(thing.words[-MAX_THING_CHARACTERS:])
        key = re.sub(r"^an? ", "", words.lower())
        # "The man" is the one who was named before, but "three white flowers" are not the red ones.
        if not any(earlier == key or earlier.endswith(f" {key}") for earlier in distinct):
            weight = thing.weight / (1 + len(distinct) / HALF_WEIGHT_AFTER)
            distinct[key] = replace(thing, words=words, weight=weight)
    return sorted(distinct.values(), key=lambda thing: -thing.weight)


def lower_first(text: str) -> str:
    """The capital that began a sentence goes, and an acronym keeps its own."""
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]
