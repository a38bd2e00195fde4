"""Clauses that tell how to change a picture: what the result must show, and what must be gone."""

import re
from typing import NamedTuple

from .lexicon import DETERMINERS, LINKS, look_up
from .things import things

THE = r"(?:the|this|that|these|those|it|its|his|her|their|them|him|my|all|any|every\w*)\b"
VERBS = "remove|delete|erase|get rid of|replace|swap|change|turn|add|put|make|give|keep|leave"
_KEEPING = re.compile(
    rf"(?:(?:keep|leav|us)(?:e|ing)? (?={THE}|original|same)|(?:preserve|maintain|retain) |保持"
    r"|保留|(?:don't|do not) (?:change|alter|touch|modify) ).*|.* (?:unchanged|untouched)",
    re.IGNORECASE,
)
_REMOVAL = re.compile(
    r"(?:remov(?:e|ing)|delete|erase|eliminate|get rid of|(?:take|cut|edit|paint) (?:away|out))"
    rf" (.+)|take ({THE}.+?) (?:away|out|off)\b.*"
    r"|(?:make |i want )?(the .+?) (?:(?:should|must) be )?(?:disappear|gone|removed)"
    r"|(?:entferne|lösche|quita|elimina|borra|supprime|enlève|retire|remova|rimuovi|удали|убери)"
    r"\w{0,2} (.+)|请?[把将](.+?)(?:去掉|移除|删除|删掉|去除|擦除).*"
    r"|请?(?:去掉|移除|删除|删掉|去除|擦除)(.+)|(.+)を(?:消|削除|取り除).*",
    re.IGNORECASE,
)
_REPLACEMENT = re.compile(
    r"(?:turn|convert|transform|change|replace|swap|switch|exchange|substitute|recolou?r|repaint)"
    r" (.+?) (?:into|to|with|for|by) (.+)"
    rf"|(?:make|paint|colou?r|dye|turn) ({THE}.*?) (?:look like |into )?(an? .+|[\w-]+)"
    r"|(?:ersetze|reemplaza|cambia|remplace|sostituisci|substitua|замени)\w{0,2} (.+?) "
    r"(?:durch|por|par|con|на) (.+)|(.*?)(?:换成|换为|改成|改为|变成)(.+)",
    re.IGNORECASE,
)
_ADDITION = re.compile(
    rf"(?:give (?:it|him|her|them)|add|insert|(?:put|place|make|give)(?= {THE}| an? )) (.+)",
    re.IGNORECASE,
)
_PRONOUN = re.compile(r"(?<=\w )ones?\b(?! of)", re.IGNORECASE)


class Edit(NamedTuple):
    """One clause, read as an order."""

    new: str = ""
    """What the result shows."""
    old: str = ""
    """What is replaced or, if nothing is `new`, removed."""
    certain: bool = True
    """Whether it can only be an order. "Take away pizza" and "change purse with coins" are not."""


def read_edit(clause: str, english: bool = True) -> Edit | None:
    """The clause as an order, or None if it cannot be one.

    Example:
        read_edit("replace the black dress with a green one").new  # "a green dress"
    """
    if found := _REMOVAL.fullmatch(clause):
        (old,) = filter(None, found.groups())
        return Edit(old=old, certain=not english or _is_certain(clause, old))
    if found := _REPLACEMENT.fullmatch(clause):
        old, new = (each for each in found.groups() if each is not None)
        if before := things(re.sub(r"(?i)\bcolou?r\b", "", old)):
            if found[3] and not _is_adjective(new):  # "Make the cat smile" replaces no cat.
                return Edit(f"{old} {new}")
            new = f"{new} one" if _is_adjective(new) else new
            new = _PRONOUN.sub(lambda _: before[0].head, new)
        elif english and _is_adjective(new):  # Only the source could show that it is "brighter".
            new = ""
        return Edit(new, old * bool(new), certain=not english or _is_certain(clause, old))
    if _KEEPING.fullmatch(clause):  # Only the source could show that it was kept.
        return Edit()
    return Edit(found[1]) if (found := _ADDITION.fullmatch(clause)) else None


def _is_certain(clause: str, old: str) -> bool:
    """Only an order has "the" after its verb, or a verb that describes no noun."""
    verb, first = clause.split()[0].lower(), old.split()[0].lower() if old.strip() else ""
    if verb in ("remove", "replace", "convert", "transform", "get"):
        return first not in LINKS  # "Remove before flight tag"
    return verb != "removing" and bool(re.match(THE, first))


def _is_adjective(words: str) -> bool:
    """Whether they are such as "red" or "dark blue"."""
    *others, last = words.lower().split() or [""]
    noun, _, adjective, _ = (entry := look_up(last)).odds
    bare = len(others) < 2 and DETERMINERS.isdisjoint([*others, last])
    return bare and (adjective > noun / 4 or entry.kind == "trait")
