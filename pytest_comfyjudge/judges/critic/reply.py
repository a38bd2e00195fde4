"""What the critic must answer, and the check that it did.

Wording may be missing. Whatever the vote rests on may not. No field has a default, because the
schema that is made from these classes must ask for all of them.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from ...core.errors import JudgeError
from .extraction import answer_in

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


class Check(_Worded):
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
    checks: list[Check]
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
