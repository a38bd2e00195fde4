"""The rules of the vote. Pure: opinions and settings in, a verdict out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..settings.table import Settings
from .findings import Finding
from .opinion import Opinion
from .text import count
from .verdict import Verdict

CLIP_SCALE = 25.0
"""CLIPScore's factor of 2.5, on a scale to 10: a cosine of 0.24 counts as 6.0."""


def carries(votes: Mapping[str, str], veto: Collection[str] = ()) -> bool:
    """Whether these votes make an image good: more good than bad, and no veto."""
    cast = list(votes.values())
    vetoed = any(votes.get(judge) == "bad" for judge in veto)
    return cast.count("good") > cast.count("bad") and not vetoed


def blockers(findings: Sequence[Finding], settings: Settings) -> list[Finding]:
    return [finding for finding in findings if finding.hard and finding.name not in settings.allow]


def decide(
    opinions: Mapping[str, Opinion],
    settings: Settings,
    findings: Sequence[Finding] = (),
    problem: str | None = None,
) -> Verdict:
    """The verdict on one picture. `problem` is what kept it from reaching the judges."""
    votes: dict[str, str] = {judge: opinion.vote for judge, opinion in opinions.items()}
    reasons = [finding.message for finding in findings if finding.name not in settings.allow]
    for judge, opinion in opinions.items():
        prefix = "" if opinion.voted else f"{judge} {opinion.vote}: "
        reasons += [prefix + reason for reason in opinion.reasons]

    notes: tuple[str, ...] = ()
    if settings.expect and settings.why_not_asked("llm"):
        notes = ("expect went unchecked",)
        reasons.append(f"expect went unchecked, as the critic is off: {'; '.join(settings.expect)}")

    broken = blockers(findings, settings)
    error, good, summary = problem, False, ""
    if broken:
        error, summary = None, broken[0].message
    elif not problem:
        error = _shortfall(opinions, settings)
        good, summary = (False, "") if error else _outcome(opinions, votes, settings)

    details = {judge: _detail(opinion) for judge, opinion in opinions.items()}
    details["screen"] = {
        "alone": settings.screen_only,
        "findings": [
            {
                "name": f.name,
                "message": f.message,
                "hard": f.hard,
                "allowed": f.name in settings.allow,
            }
            for f in findings
        ],
    }
    return Verdict(
        ok=error is None,
        verdict="good" if good else "bad",
        score=_score(opinions, settings.weights),
        votes=votes,
        reasons=reasons + ([problem] if error and problem else []),
        error=error,
        details=details,
        summary=summary,
        notes=notes,
    )


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    """The one that speaks for many. An outage comes first, so that a bad image cannot hide it."""
    return min(verdicts, key=lambda verdict: (verdict.ok, bool(verdict), verdict.score))


def of_batch(items: Sequence[Verdict]) -> Verdict:
    if len(items) == 1:
        return items[0]
    lowest = worst(items)
    telling = [item for item in items if not item] or items
    return replace(
        lowest,
        reasons=[
            f"{item.name}: {reason}" for item in telling for reason in item.reasons or _said(item)
        ],
        error=lowest.error and f"{lowest.name}: {lowest.error.removeprefix(f'{lowest.name}: ')}",
        items=tuple(items),
    )


def of_animation(by_frame: Mapping[int, Verdict], frame_count: int) -> Verdict:
    lowest = worst(list(by_frame.values()))
    shown = next(index for index, verdict in by_frame.items() if verdict is lowest)
    judged = [
        {"index": index, "verdict": verdict.verdict, "votes": verdict.votes}
        for index, verdict in by_frame.items()
    ]
    # A judge that broke on another frame must not vanish behind the frame that is shown.
    failures = {
        judge: verdict.details[judge]["error"]
        for verdict in by_frame.values()
        for judge, vote in verdict.votes.items()
        if vote == "failed" and lowest.votes[judge] != "failed"
    }
    animation = {"frames": frame_count, "shown": shown, "judged": judged, "failures": failures}
    elsewhere = [f"{judge} failed on another frame: {why}" for judge, why in failures.items()]
    place = f"frame {shown + 1} of {frame_count}"
    is_bad = lowest.ok and not lowest
    return replace(
        lowest,
        details=lowest.details | {"animation": animation},
        summary=f"{lowest.summary} on {place}" if is_bad else lowest.summary,
        reasons=[f"{place} is bad"] * is_bad + lowest.reasons + elsewhere,
        notes=(*lowest.notes, f"worst of {count(len(by_frame), 'frame')} judged: {place}"),
    )


def standing(verdict: Verdict) -> tuple[bool, bool, float]:
    """The key of a ranking: good before bad before unjudged, each by falling score."""
    return not verdict, not verdict.ok, -verdict.score


def _said(verdict: Verdict) -> list[str]:
    return [] if verdict else [verdict.error or f"bad, {verdict.summary}"]


def _expected(opinions: Mapping[str, Opinion]) -> dict[str, str]:
    """The critic's answer to each of the user's own statements."""
    checks = opinions["llm"].details.get("checks", ())
    return {check["statement"]: check["answer"] for check in checks if check.get("expected")}


def _why_silent(judge: str, opinion: Opinion) -> str:
    return f"{judge} {opinion.vote}: {_detail(opinion)['error']}"


def _shortfall(opinions: Mapping[str, Opinion], settings: Settings) -> str | None:
    """Why these opinions are not enough for a verdict."""
    for judge in settings.require:
        if not opinions[judge].voted:
            return f"a required vote is missing; {_why_silent(judge, opinions[judge])}"
    if settings.screen_only:
        return None
    if not any(opinion.voted for opinion in opinions.values()):
        asked = [judge for judge in opinions if not settings.why_not_asked(judge)] or opinions
        return "no judge voted; " + "; ".join(_why_silent(j, opinions[j]) for j in asked)
    if settings.expect and not settings.why_not_asked("llm"):
        if not opinions["llm"].voted:
            return f"expect could not be checked; {_why_silent('llm', opinions['llm'])}"
        answers = _expected(opinions)
        unanswered = [s for s in settings.expect if answers.get(s) not in ("yes", "no")]
        if unanswered and "no" not in answers.values():
            return f"the critic could not tell whether this holds: {'; '.join(unanswered)}"
    return None


def _outcome(
    opinions: Mapping[str, Opinion], votes: Mapping[str, str], settings: Settings
) -> tuple[bool, str]:
    if settings.screen_only:
        return True, "screen only, no judge was asked"
    unmet = [statement for statement, answer in _expected(opinions).items() if answer == "no"]
    if unmet:
        return False, f"expected but not so: {'; '.join(unmet)}"
    good = carries(votes, settings.veto)
    if not good and carries(votes):
        return False, f"vetoed by {', '.join(j for j in settings.veto if votes[j] == 'bad')}"
    ayes, noes = (list(votes.values()).count(vote) for vote in ("good", "bad"))
    return good, f"{count(ayes, 'vote')} to {noes}" + (" (a tie is bad)" if ayes == noes else "")


def _score(opinions: Mapping[str, Opinion], weights: Mapping[str, float]) -> float:
    total = weighted = 0.0
    for judge, opinion in opinions.items():
        if opinion.voted:
            score = 10.0 * (opinion.vote == "good") if opinion.score is None else opinion.score
            total += weights.get(judge, 1.0)
            weighted += weights.get(judge, 1.0) * score
    return min(weighted / total, 10.0) if total else 0.0


def _detail(opinion: Opinion) -> dict[str, Any]:
    if opinion.voted:
        return {"ok": True, **opinion.details}
    error = "; ".join(opinion.reasons) or opinion.details.get("error") or "it gave no reason"
    skipped = {"skipped": True} if opinion.vote == "skipped" else {}
    return {"ok": False, **skipped, "error": error}
