"""What the critic must answer, and the check that it did.

Wording may be missing. Whatever the vote rests on may not. No field has a default, because the
schema that is made from these classes must ask for all of them.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from ...core.errors import JudgeError

MOST_CHARACTERS = 200_000
_LANDMARK = re.compile(
    r"""(?P<object>\{\s*")
    | (?P<opening><think(?:ing)?>|\[THINK\])
    | (?P<closing></think(?:ing)?>|\[/THINK\])
    | (?P<verdict>["']verdict["']\s*:)""",
    re.IGNORECASE | re.VERBOSE,
)
Kind = Literal[
    "anatomy", "artefact", "watermark", "text", "physics", "composition", "motion", "other"
]


def _lower(word: object) -> object:
    """Structured output does not promise an enum's capitalisation."""
    return word.strip().lower() if isinstance(word, str) else word


def _known_kind(word: object) -> object:
    kind = str(_lower(word)).replace("artifact", "artefact")
    return kind if kind in get_args(Kind) else "other"


def _unquoted(score: object) -> object:
    return float(score) if isinstance(score, str) else score


def _listed(reasons: object) -> object:
    return [reasons] * bool(reasons) if isinstance(reasons, str) else reasons


Answer = Annotated[Literal["yes", "no", "unsure"], BeforeValidator(_lower)]


class _Worded(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _with_empty_wording(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        wording = ("note", "kind", "place", "description", "reasons", "fix")
        return given | {name: "" for name in wording if given.get(name) is None}


class Statement(_Worded):
    statement: str
    essential: bool
    answer: Answer
    note: str


class Expected(_Worded):
    number: int
    answer: Answer
    note: str


class Defect(_Worded):
    kind: Annotated[Kind, BeforeValidator(_known_kind)]
    place: str
    severity: Annotated[Literal["minor", "moderate", "major"], BeforeValidator(_lower)]
    description: str


class Reply(_Worded):
    checks: list[Statement]
    expected: list[Expected]
    defects: list[Defect]
    verdict: Annotated[Literal["good", "bad"], BeforeValidator(_lower)]
    score: Annotated[
        float, Field(ge=0, le=10, allow_inf_nan=False, strict=True), BeforeValidator(_unquoted)
    ]
    reasons: Annotated[list[str], BeforeValidator(_listed)]
    fix: str


def parse(text: str, expect: Sequence[str], hide: Callable[[Any], Any]) -> dict[str, Any]:
    """The reply as plain data, with the user's statements first among the checks.

    `hide` redacts the model's words once they are decoded, when no escape can disguise a key.
    """
    try:
        given = answer_in(text)
        reply = Reply.model_validate(given if expect else given | {"expected": []})
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise JudgeError(f"the reply is malformed ({where}: {first['msg']})") from None
    except ValueError as error:
        start = " ".join(hide(text).split())[:80]
        raise JudgeError(f"the reply is malformed ({error}); it begins {start!r}") from None

    said: dict[str, Any] = hide(reply.model_dump())
    answers = sorted(said.pop("expected"), key=lambda each: each["number"])
    if [answer.pop("number") for answer in answers] != list(range(1, len(expect) + 1)):
        raise JudgeError("the reply is incomplete: it does not answer each expected statement once")
    own = [
        {"statement": statement, "essential": True, **answer, "expected": True}
        for statement, answer in zip(expect, answers, strict=True)
    ]
    return said | {"checks": own + [check | {"expected": False} for check in said["checks"]]}


def answer_in(text: str) -> dict[str, Any]:
    """The one JSON object that has a verdict, thinking aside. Raises ValueError.

    A server that ignores the schema lets a model chat.
    """
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"it is longer than {MOST_CHARACTERS:,} characters")
    # Not strict, because small models break lines within a string.
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    verdicts: list[dict[str, Any] | None] = []  # None is a verdict in JSON that is broken.
    place, thinking = 0, False
    # Objects are stepped over whole, so a tag that one of them quotes is only text.
    while found := _LANDMARK.search(text, place):
        place = found.end()
        if found["closing"]:
            if not thinking:  # The chat template wrote the opening tag.
                verdicts.clear()
            thinking = False
        elif found["opening"] or thinking:
            thinking = True
        elif found["verdict"]:
            verdicts.append(None)
        else:
            try:
                value, place = decoder.raw_decode(text, found.start())
            except json.JSONDecodeError:
                place = found.start() + 1
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
            else:
                verdicts += [value] * ("verdict" in value)
    if len(verdicts) > 1:
        raise ValueError(f"it gives {len(verdicts)} verdicts")
    if thinking or not verdicts or not verdicts[0]:
        raise ValueError("it holds no JSON object with a verdict")
    return verdicts[0]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON lets the last of two values win, which would choose between two verdicts."""
    seen: dict[str, Any] = {}
    for name, value in pairs:
        if name in seen:
            raise ValueError(f"it gives {name!r} twice")
        seen[name] = value
    return seen
