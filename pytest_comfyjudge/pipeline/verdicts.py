"""A case's opinions as a `Verdict`: the decision, with its score, reasons, details and advice."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core import decision
from ..core.case import Case
from ..core.decision import Opinions, Step
from ..core.errors import AmbiguousPrompt
from ..core.opinion import VAGUE, Advice, Opinion
from ..core.text import count
from ..core.verdict import Verdict, shares, worst
from ..judges.contract import Check
from ..settings.table import Settings
from .custom import Adapter
from .selection import Selection


def verdict_on(
    case: Case,
    opinions: Mapping[str, Sequence[Opinion]],
    fallback: Sequence[str],
    selection: Selection,
    settings: Settings,
) -> Verdict:
    """`opinions` has one for each judged frame. `fallback` were asked in the critic's place."""
    frames = [
        _on_one_picture(case, dict(zip(opinions, each, strict=True)), fallback, selection, settings)
        for each in zip(*opinions.values(), strict=True)
    ]
    heard = any(each.vote != "skipped" for judge in opinions.values() for each in judge)
    verdict = _on_a_clip(case, frames, selection) if case.frame_count > 1 and heard else frames[0]
    notes, reasons = list(verdict.notes), list(verdict.reasons)
    if case.no_prompt and not case.problem and not (settings.screen_only and selection.checks):
        ambiguous = isinstance(case.no_prompt, AmbiguousPrompt)
        notes.append("ambiguous prompt" if ambiguous else "no prompt")
        reasons += [f"judged without a prompt: {case.no_prompt}"] * heard
    caveats: dict[str, str] = {}
    for name, judge in {**selection.asked, **selection.fallback}.items():
        if name in opinions and verdict.details[name]["ok"]:
            caveats |= judge.notes(case, settings)
    slight = [f.name for f in case.findings if not (settings.blocks(f) or settings.allows(f))]
    return replace(
        verdict,
        notes=(*notes, *caveats, *slight),
        reasons=list(dict.fromkeys([*reasons, *caveats.values()])),
    )


def _on_one_picture(
    case: Case,
    opinions: Opinions,
    fallback: Sequence[str],
    selection: Selection,
    settings: Settings,
) -> Verdict:
    checks = {name: opinions[name] for name in selection.checks}
    voters = {name: opinions[name] for name in (*selection.voters, *fallback)}
    asked = {name: each for name, each in voters.items() if name not in selection.unasked}
    broken = [finding for finding in case.findings if settings.blocks(finding)]
    if broken:
        steps = [Step("screen", "bad", broken[0].message)]
    elif case.problem:
        steps = [Step("input", "unjudged", case.problem)]
    elif settings.screen_only:
        passed = f"passed the screen and {', '.join(checks)}"
        steps = decision.trace({}, checks, selection.rules)
        steps.append(
            Step("screen", "good", passed if checks else "screen only, no judge was asked")
        )
    else:
        steps = decision.trace(asked or voters, checks, selection.rules, fallback)
    decided = decision.deciding(steps)
    error = "; ".join((decided.why, *decided.causes)) if decided.result == "unjudged" else None

    reasons = [finding.message for finding in case.findings if not settings.allows(finding)]
    for judge, opinion in (voters | checks).items():
        prefix = "" if opinion.voted else f"{judge} {opinion.vote}: "
        reasons += [prefix + reason for reason in opinion.reasons]
    reasons += [decided.why] * (decided.rule == "input")
    advice = []
    if decided.result == "bad":
        # Those whose bad is final come first, since their advice must be followed.
        ordered = checks | {name: voters[name] for name in fallback} | voters
        advice = _advice([finding.advice for finding in broken], ordered)
    said = " ".join(reasons)
    findings = [
        {
            "name": finding.name,
            "message": finding.message,
            "hard": finding.hard or finding.name in settings.forbid,
            "allowed": settings.allows(finding),
        }
        for finding in case.findings
    ]
    return Verdict(
        ok=error is None,
        verdict="good" if decided.result == "good" else "bad",
        score=_score(voters, fallback, settings.weights),
        votes={name: opinion.vote for name, opinion in voters.items()},
        reasons=reasons + [str(each) for each in advice if each.suggestion not in said],
        error=error,
        details={
            **{name: _detail(opinion) for name, opinion in voters.items()},
            **{name: _detail(each, reasons=[*each.reasons]) for name, each in checks.items()},
            "screen": {"alone": settings.screen_only, "findings": findings},
        },
        summary=decided.why,
        name=case.name,
        prompt=case.prompt,
        prompt_source=case.prompt_source,
        checks={name: opinion.vote for name, opinion in checks.items()},
        decided_by=None if error else {"fallback": "veto"}.get(decided.rule, decided.rule),
        trace=[[step.rule, step.result, step.why] for step in steps],
        unasked=dict(selection.unasked),
        origin=dict(case.origin),
        stand_ins=tuple(fallback),
        advice=advice,
        custom=tuple(selection.own),
        # A report may be made in another process, where it cannot look these up.
        scales={
            name: [judge.scale.key, judge.scale.top, judge.scale.digits, judge.scale.tolerance]
            for name, judge in selection.own.items()
            if not isinstance(judge, Adapter | Check)
        },
    )


def _on_a_clip(case: Case, verdicts: Sequence[Verdict], selection: Selection) -> Verdict:
    """The worst of its judged frames decides."""
    lowest = worst(verdicts)
    frames = list(zip(case.pictures, verdicts, strict=True))
    shown = next(picture for picture, verdict in frames if verdict is lowest)
    # A judge that failed on another frame must not vanish behind the frame that is shown.
    failures = {
        judge: verdict.details[judge]["error"]
        for verdict in verdicts
        for judge, vote in verdict.votes.items()
        if vote == "failed" and lowest.votes[judge] != "failed"
    }
    animation = {
        "frames": case.frame_count,
        "shown": shown.index,
        "judged": [{"index": p.index, "verdict": v.verdict, "votes": v.votes} for p, v in frames],
        "failures": failures,
    }
    place = f"frame {shown.index + 1} of {case.frame_count}"
    if shown.time is not None:
        animation["time"] = shown.time
        place += f" at {shown.time:.2f} s"
    elsewhere = [f"{judge} failed on another frame: {why}" for judge, why in failures.items()]
    check = selection.checks.get(lowest.decided_by or "")
    by_frame = not (check and check.whole_clip)
    blamed = by_frame and lowest.ok and not lowest
    return replace(
        lowest,
        details=lowest.details | {"animation": animation},
        summary=f"{lowest.summary} on {place}" if blamed else lowest.summary,
        reasons=[f"{place} is bad"] * blamed + lowest.reasons + elsewhere,
        notes=(f"worst of {count(len(frames), 'frame')} judged: {place}",) * by_frame,
    )


def _advice(from_the_screen: Sequence[Advice], opinions: Opinions) -> list[Advice]:
    """Advice that names a cause comes first. Another seed is the guess of last resort."""
    against = {name: opinion for name, opinion in opinions.items() if opinion.vote == "bad"}
    advice = [*from_the_screen, *(each for opinion in against.values() for each in opinion.advice)]
    guesses = (
        Advice(name, [*opinion.reasons, f"{name} voted bad"][0], "try another seed")
        for name, opinion in against.items()
    )
    distinct: dict[tuple[str, str], Advice] = {}
    for each in sorted(advice or guesses, key=lambda each: each.problem in VAGUE):
        distinct.setdefault((each.suggestion, each.subject), each)
    return list(distinct.values())


def _score(voters: Opinions, fallback: Sequence[str], weights: Mapping[str, float]) -> float:
    scores = {
        judge: 10.0 * (opinion.vote == "good") if opinion.score is None else opinion.score
        for judge, opinion in voters.items()
        if opinion.voted
    }
    parts = shares([*scores], fallback, weights)
    return min(round(math.fsum(parts[judge] * scores[judge] for judge in scores), 12), 10.0)


def _detail(opinion: Opinion, **more: object) -> dict[str, Any]:
    if opinion.voted:
        return {**more, **opinion.details, "ok": True}
    skipped = {"skipped": True} if opinion.vote == "skipped" else {}
    why = {key: True for key in ("moot", "no_key") if opinion.details.get(key)}
    return {"ok": False, **skipped, **why, "error": opinion.error}
