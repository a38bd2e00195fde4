"""The expect check: statements that must be true, answered by the critic or by local models."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...core.decision import CRITIC
from ...core.errors import JudgeError
from ...core.opinion import Advice, Opinion
from ...core.sample import Sample
from ...judges.contract import Batch, Check, Detail, Model
from ...judges.match.answers import vlm
from ...settings.kinds import MODEL_SOURCE
from ...settings.table import MODELS, ModelSource, Settings

if TYPE_CHECKING:
    from ...models.detr import Detr
    from ...models.vlm import Vlm


class Expect(Check):
    name = "expect"
    detr_model = ModelSource(
        None, MODEL_SOURCE, MODELS, "a DETR model for counts and positions: a hub name or a folder"
    )

    def asked(self, settings: Settings) -> bool:
        return bool(settings.expect)

    def models(self, settings: Settings) -> Sequence[Model]:
        return _models(settings)

    def evaluate(self, sample: Sample, batch: Batch) -> Opinion:
        statements = sample.case.statements
        if (opinion := batch.critic(sample)).voted:
            return _opinion(statements, CRITIC, _critics_answers(opinion), {})
        from .answers import Evidence, answers_to

        evidence = Evidence(sample.picture, batch, *_models(batch.settings))
        found = dict(zip(statements, answers_to(statements, evidence), strict=True))
        answers = {statement: each.answer for statement, each in found.items()}
        return _opinion(statements, "local", answers, {s: each.note for s, each in found.items()})


def _models(settings: Settings) -> tuple["Vlm", "Detr"]:
    from ...models.detr import Detr

    detector = Detr.shared(settings[Expect.detr_model], settings.device, settings.venv_python)
    return vlm(settings), detector


def _critics_answers(opinion: Opinion) -> dict[str, str]:
    try:
        given = opinion.details.get("checks", ())
        return {each["statement"]: each["answer"] for each in given if each.get("expected")}
    except (TypeError, KeyError, AttributeError):  # A user's own judge may put anything there.
        raise JudgeError(f"the checks in {CRITIC}'s details are no list of answers") from None


def _opinion(
    statements: Sequence[str], judge: str, answers: Detail, notes: dict[str, str]
) -> Opinion:
    def listed(some: list[str]) -> str:
        return "; ".join(f"{each} ({notes[each]})" if notes else each for each in some)

    details: dict[str, Any] = {"answered_by": judge, "answers": answers, "notes": notes}
    if denied := [each for each in statements if answers.get(each) == "no"]:
        reasons = [f"expected but not so: {listed(denied)}"]
        suggestion = "say so in the prompt, or try another seed"
        advice = [Advice("expect", f"not so: {each}", suggestion, each) for each in denied]
        return Opinion("bad", None, reasons, details, advice)
    if unsure := [each for each in statements if answers.get(each) != "yes"]:
        who = "the local models" if notes else judge
        why = f"{who} could not tell whether this holds: {listed(unsure)}"
        return Opinion("failed", reasons=[why])
    return Opinion("good", details=details)
