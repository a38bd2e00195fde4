"""The rules of the vote. Pure: opinions and rules in, a verdict out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .case import Picture
from .findings import Finding
from .opinion import Opinion
from .text import count
from .verdict import Verdict


@dataclass(frozen=True)
class Rules:
    require: Collection[str] = ()
    veto: Collection[str] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    allow: Collection[str] = ()
    forbid: Collection[str] = ()
    screen_only: bool = False
    unasked: Mapping[str, str] = field(default_factory=dict)
    """For each voter that is switched off, the setting that did it."""

    def blocks(self, finding: Finding) -> bool:
        return finding.name in self.forbid or (finding.hard and finding.name not in self.allow)

    def allows(self, finding: Finding) -> bool:
        return finding.name in self.allow and finding.name not in self.forbid


def carries(votes: Mapping[str, str], veto: Collection[str] = ()) -> bool:
    """Whether these votes make an image good: more good than bad, and no veto."""
    cast = list(votes.values())
    vetoed = any(votes.get(judge) == "bad" for judge in veto)
    return cast.count("good") > cast.count("bad") and not vetoed


def decide(
    voters: Mapping[str, Opinion],
    checks: Mapping[str, Opinion],
    rules: Rules,
    findings: Sequence[Finding] = (),
    problem: str | None = None,
) -> Verdict:
    """The verdict on one picture. `problem` is what kept it from reaching the judges."""
    opinions = {**voters, **checks}
    reasons = [finding.message for finding in findings if not rules.allows(finding)]
    for judge, opinion in opinions.items():
        prefix = "" if opinion.voted else f"{judge} {opinion.vote}: "
        reasons += [prefix + reason for reason in opinion.reasons]

    error, good, decided_by = None, False, None
    if broken := next(filter(rules.blocks, findings), None):
        summary, decided_by = broken.message, "screen"
    elif problem:
        error = summary = problem
        reasons.append(problem)
    elif missing := _missing(voters, checks, rules):
        summary, error = missing[0], "; ".join(missing)
    else:
        good, decided_by, summary = _outcome(voters, checks, rules)

    advice = [finding.advice for finding in findings if rules.blocks(finding)]
    advice += [each for o in opinions.values() if o.vote == "bad" for each in o.advice]
    details = {judge: _detail(opinion) for judge, opinion in opinions.items()}
    details["screen"] = {
        "alone": rules.screen_only,
        "findings": [
            {
                "name": finding.name,
                "message": finding.message,
                "hard": finding.hard or finding.name in rules.forbid,
                "allowed": rules.allows(finding),
            }
            for finding in findings
        ],
    }
    return Verdict(
        ok=error is None,
        verdict="good" if good else "bad",
        score=_score(voters, rules.weights),
        votes=_votes(voters),
        reasons=reasons,
        error=error,
        details=details,
        summary=summary,
        checks=_votes(checks),
        decided_by=decided_by,
        unasked=dict(rules.unasked),
        advice=[] if good or error else advice,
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


def of_animation(
    pictures: Sequence[Picture], verdicts: Sequence[Verdict], frame_count: int
) -> Verdict:
    lowest = worst(verdicts)
    frames = list(zip(pictures, verdicts, strict=True))
    shown = next(picture for picture, verdict in frames if verdict is lowest)
    # A judge that broke on another frame must not vanish behind the frame that is shown.
    failures = {
        judge: verdict.details[judge]["error"]
        for verdict in verdicts
        for judge, vote in verdict.votes.items()
        if vote == "failed" and lowest.votes[judge] != "failed"
    }
    animation = {
        "frames": frame_count,
        "shown": shown.index,
        "judged": [{"index": p.index, "verdict": v.verdict, "votes": v.votes} for p, v in frames],
        "failures": failures,
    }
    place = f"frame {shown.index + 1} of {frame_count}"
    if shown.time is not None:
        animation["time"] = shown.time
        place += f" at {shown.time:.2f} s"
    elsewhere = [f"{judge} failed on another frame: {why}" for judge, why in failures.items()]
    is_bad = lowest.ok and not lowest
    return replace(
        lowest,
        details=lowest.details | {"animation": animation},
        summary=f"{lowest.summary} on {place}" if is_bad else lowest.summary,
        reasons=[f"{place} is bad"] * is_bad + lowest.reasons + elsewhere,
        notes=(*lowest.notes, f"worst of {count(len(frames), 'frame')} judged: {place}"),
    )


def _said(verdict: Verdict) -> list[str]:
    return [] if verdict else [verdict.error or f"bad, {verdict.summary}"]


def _votes(opinions: Mapping[str, Opinion]) -> dict[str, str]:
    return {judge: opinion.vote for judge, opinion in opinions.items()}


def _missing(
    voters: Mapping[str, Opinion], checks: Mapping[str, Opinion], rules: Rules
) -> list[str]:
    """Why these opinions are not enough for a verdict: a headline, and then its causes."""

    def why(judge: str) -> str:
        if judge not in voters:
            return f"{judge} is not on the panel"
        return f"{judge} {voters[judge].vote}: {_detail(voters[judge])['error']}"

    for judge in rules.require:
        if judge not in voters or not voters[judge].voted:
            return ["a required vote is missing", why(judge)]
    if not rules.screen_only and not any(opinion.voted for opinion in voters.values()):
        asked = [judge for judge in voters if judge not in rules.unasked] or voters
        return ["no judge voted", *map(why, asked)]
    for check, opinion in checks.items():
        if not opinion.voted:
            return [f"{check} could not be checked", _detail(opinion)["error"]]
    return []


def _outcome(
    voters: Mapping[str, Opinion], checks: Mapping[str, Opinion], rules: Rules
) -> tuple[bool, str, str]:
    """Whether it is good, what decided that, and the summary."""
    for check, opinion in checks.items():
        if opinion.vote == "bad":
            return False, check, opinion.reasons[0]
    if rules.screen_only:
        passed = f"passed the screen and {', '.join(checks)}"
        return True, "screen", passed if checks else "screen only, no judge was asked"
    votes = _votes(voters)
    good = carries(votes, rules.veto)
    if not good and carries(votes):
        vetoes = [judge for judge in rules.veto if votes.get(judge) == "bad"]
        return False, "veto", f"vetoed by {', '.join(vetoes)}"
    ayes, noes = (list(votes.values()).count(vote) for vote in ("good", "bad"))
    return good, "vote", f"{count(ayes, 'vote')} to {noes}" + " (a tie is bad)" * (ayes == noes)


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
        return {**opinion.details, "ok": True}
    error = "; ".join(opinion.reasons) or opinion.details.get("error") or "it gave no reason"
    skipped = {"skipped": True} if opinion.vote == "skipped" else {}
    return {"ok": False, **skipped, "error": str(error)}
