"""One group of images before the judges. The one place where a judge's failure becomes a vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..core import vote as voting
from ..core.errors import AmbiguousPrompt, JudgeError
from ..core.opinion import Opinion
from ..core.text import one_line, redact
from ..core.verdict import Verdict
from ..judges.contract import Pending, Seat, Sitting
from ..models.clip.crops import hidden_share
from ..settings.table import Settings
from .cases import Subject

NOTABLE_CROP = 0.25


def hear(subjects: Sequence[Subject], seats: Mapping[str, Seat], sitting: Sitting) -> list[Verdict]:
    try:
        # The critic begins first and finishes last, so its requests run beside the local work.
        order = sorted(seats, key=lambda judge: judge != "llm")
        pending = {j: [_begin(j, seats[j], each, sitting) for each in subjects] for j in order}
        order.sort(key=lambda judge: judge == "llm")
        opinions = {
            judge: [
                _finish(finish, subject)
                for finish, subject in zip(pending[judge], subjects, strict=True)
            ]
            for judge in order
        }
    finally:
        sitting.adjourned.set()
    return [
        _verdict(subject, {judge: opinions[judge][i] for judge in seats}, sitting.settings)
        for i, subject in enumerate(subjects)
    ]


def saw_embeddings(verdict: Verdict) -> bool:
    """Whether a judge that sees only CLIP's crop has voted."""
    return any("threshold" in verdict.details[judge] for judge in ("aesthetic", "clip"))


def _unanimous(subject: Subject, opinion: Opinion) -> list[Opinion]:
    return [opinion] * max(len(subject.pictures), 1)


def _begin(judge: str, seat: Seat, subject: Subject, sitting: Sitting) -> Pending:
    settings = sitting.settings
    why = settings.why_not_asked(judge)
    if not why and voting.blockers(subject.findings, settings):
        why = "the screen found the image broken"
    if why or subject.problem:
        # It goes into the details alone: a judge that was not asked is no reason for a verdict.
        unasked = Opinion("skipped", details={"error": why or subject.problem})
        return partial(_unanimous, subject, unasked)
    if seat.needs_prompt and subject.prompt is None:
        return partial(_unanimous, subject, Opinion("skipped", reasons=["there is no prompt"]))
    try:
        return seat.begin(subject, sitting)
    except Exception as error:
        return partial(_unanimous, subject, _failure(error))


def _finish(finish: Callable[[], list[Opinion]], subject: Subject) -> list[Opinion]:
    try:
        return finish()
    except Exception as error:
        return _unanimous(subject, _failure(error))


def _failure(error: Exception) -> Opinion:
    cause = str(error) if isinstance(error, JudgeError) else f"{type(error).__name__}: {error}"
    return Opinion("failed", reasons=[one_line(redact(cause), 1000)])


def _verdict(
    subject: Subject, opinions: Mapping[str, list[Opinion]], settings: Settings
) -> Verdict:
    by_frame = {
        index: voting.decide(
            {judge: each[i] for judge, each in opinions.items()},
            settings,
            subject.findings,
            subject.problem,
        )
        for i, index in enumerate([picture.index for picture in subject.pictures] or [0])
    }
    verdict = next(iter(by_frame.values()))
    if subject.frame_count > 1 and any(vote != "skipped" for vote in verdict.votes.values()):
        verdict = voting.of_animation(by_frame, subject.frame_count)

    notes, reasons = list(verdict.notes), list(verdict.reasons)
    if subject.no_prompt and not subject.problem:
        ambiguous = isinstance(subject.no_prompt, AmbiguousPrompt)
        notes.append("ambiguous prompt" if ambiguous else "no prompt")
        if set(verdict.votes.values()) != {"skipped"}:
            reasons.append(f"judged without a prompt: {subject.no_prompt}")
    if settings.crop == "center" and saw_embeddings(verdict):
        hidden = hidden_share(subject.pictures[0].size)
        if hidden > NOTABLE_CROP:
            notes.append(f"crop hides {hidden:.0%}")
            reasons.append(
                f"CLIP's centre crop hides {hidden:.0%} of the image; crop=whole covers all of it"
            )
    notes += [f.name for f in subject.findings if not f.hard and f.name not in settings.allow]
    return replace(
        verdict,
        notes=tuple(notes),
        reasons=reasons,
        name=subject.name,
        prompt=subject.prompt,
        prompt_source=subject.prompt_source,
        image=subject.source and subject.source.original,
    )
