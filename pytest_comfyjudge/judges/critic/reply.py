"""What the critic must answer, and the check that it did."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from ...core.errors import JudgeError

# Structured output does not promise an enum's capitalisation.
_any_case = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Answer = Annotated[Literal["yes", "no", "unsure"], _any_case]
Kind = Literal[
    "anatomy", "artefact", "watermark", "text", "physics", "composition", "motion", "other"
]


class Check(BaseModel):
    statement: str
    essential: bool
    answer: Answer
    note: str


class Expected(BaseModel):
    number: int
    answer: Answer
    note: str


class Defect(BaseModel):
    kind: Annotated[Kind, _any_case]
    place: str
    severity: Annotated[Literal["minor", "moderate", "major"], _any_case]
    description: str


class Reply(BaseModel):
    checks: list[Check]
    expected: list[Expected]
    defects: list[Defect]
    verdict: Annotated[Literal["good", "bad"], _any_case]
    score: Annotated[float, Field(ge=0, le=10, allow_inf_nan=False, strict=True)]
    reasons: list[str]
    fix: str


def parse(text: str, expect: Sequence[str]) -> dict[str, Any]:
    """The reply as plain data, with the user's statements first among the checks."""
    # Local servers that ignore the schema tend to wrap their JSON in a code fence.
    bare = re.sub(r"\A```\w*|```\Z", "", text.strip())
    try:
        reply = Reply.model_validate_json(bare.encode(errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise JudgeError(f"the reply is malformed ({where or 'text'}: {first['msg']})") from None

    answers = sorted(reply.expected, key=lambda each: each.number) if expect else []
    if [answer.number for answer in answers] != list(range(1, len(expect) + 1)):
        raise JudgeError("the reply is incomplete: it does not answer each expected statement once")
    own = [
        Check(statement=statement, essential=True, answer=answer.answer, note=answer.note)
        for statement, answer in zip(expect, answers, strict=True)
    ]
    checks = [check.model_dump() | {"expected": True} for check in own]
    checks += [check.model_dump() | {"expected": False} for check in reply.checks]
    return reply.model_dump(exclude={"expected"}) | {"checks": checks}
