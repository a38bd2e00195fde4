"""The expect check: statements that must be true, answered by a voter that can read them."""

from collections.abc import Sequence

from ..core.errors import JudgeError
from ..core.opinion import Advice, Opinion
from ..core.sample import Sample
from ..judges.contract import Batch, Check
from ..settings.table import Settings


class Expect(Check):
    name = "expect"

    def asked(self, settings: Settings) -> bool:
        return bool(settings.expect)

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        judge = batch.answerer
        if judge is None:
            raise JudgeError("no judge that was asked can answer it; use panel=local or the critic")
        return _read(batch.opinion(judge, sample), judge, sample.case.statements)


def _read(opinion: Opinion, judge: str, statements: Sequence[str]) -> Opinion:
    try:
        given = opinion.details.get("checks", ())
        answers = {each["statement"]: each["answer"] for each in given if each.get("expected")}
    except (TypeError, KeyError, AttributeError):  # A user's own judge may put anything there.
        raise JudgeError(f"the checks in {judge}'s details are no list of answers") from None
    details = {"answered_by": judge, "answers": answers}
    if denied := [each for each in statements if answers.get(each) == "no"]:
        reasons = [f"expected but not so: {'; '.join(denied)}"]
        suggestion = "say so in the prompt, or try another seed"
        advice = [Advice("expect", f"not so: {each}", suggestion, each) for each in denied]
        return Opinion("bad", None, reasons, details | {"reasons": reasons}, advice)
    if not (answers or opinion.voted):
        return Opinion("failed", reasons=[f"{judge} {opinion.vote}: {'; '.join(opinion.reasons)}"])
    if unsure := [each for each in statements if answers.get(each) != "yes"]:
        why = f"{judge} could not tell whether this holds: {'; '.join(unsure)}"
        return Opinion("failed", reasons=[why])
    return Opinion("good", details=details)
