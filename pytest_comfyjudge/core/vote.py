"""The rules of the vote. Pure: opinions and rules in, a verdict out."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .case import Picture
from .findings import Finding
from .opinion import VAGUE, Advice, Opinion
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
    stand_ins: Sequence[str] = ()
    """The voters that have one vote between them, in the critic's place."""
    expendable: Collection[str] = ()
    """The default panel, which by its specification votes on without a judge that fails."""
    backers: Mapping[str, Sequence[Collection[str]]] = field(default_factory=dict)
    """For each question of each voter that was asked, those that answer it too."""
    yields_to: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each voter, those whose bad its good does not count against."""

    def blocks(self, finding: Finding) -> bool:
        return finding.name in self.forbid or (finding.hard and finding.name not in self.allow)

    def allows(self, finding: Finding) -> bool:
        return finding.name in self.allow and finding.name not in self.forbid


class Count(NamedTuple):
    good: bool
    summary: str
    vetoed: bool = False


def counted(opinions: Mapping[str, Opinion], rules: Rules) -> Count:
    """The majority, in which a tie is bad unless the stand-ins settle it."""
    against = [judge for judge, opinion in opinions.items() if opinion.vote == "bad"]
    ballots = [
        opinion.vote
        for judge, opinion in opinions.items()
        if judge not in rules.stand_ins
        and not (opinion.vote == "good" and {*against} & {*rules.yields_to.get(judge, ())})
    ]
    joint = _joint_vote([opinions[judge] for judge in rules.stand_ins])
    ayes, noes = ([*ballots, joint].count(vote) for vote in ("good", "bad"))
    summary = f"{count(ayes, 'vote')} to {noes}"
    if ayes == noes:
        settling = " and ".join(judge for judge in rules.stand_ins if opinions[judge].voted)
        summary += f" (a tie, settled by {settling})" if joint else " (a tie is bad)"
    facts = {
        judge: [*(each.evidence for each in opinions[judge].advice), f"{judge} is sure"][0]
        for judge in against
        if opinions[judge].sure
    }
    if ayes < noes or (ayes == noes and joint != "good"):
        return Count(False, ": ".join([summary, *facts.values()][:2]))
    if vetoes := [judge for judge in against if judge in rules.veto]:
        return Count(False, f"vetoed by {', '.join(vetoes)}", vetoed=True)
    if final := [facts[judge] for judge in rules.stand_ins if judge in facts]:
        return Count(False, final[0], vetoed=True)
    return Count(True, summary)


def _joint_vote(stand_ins: Sequence[Opinion]) -> str | None:
    """Each answers a question of its own, so a good needs all of them, and a bad only one."""
    votes = {opinion.vote for opinion in stand_ins if not opinion.not_applicable}
    return "bad" if "bad" in votes else "good" if votes == {"good"} else None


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
    elif missing := _why_no_verdict(voters, checks, rules):
        summary, error = missing[0], "; ".join(missing)
    else:
        good, decided_by, summary = _outcome(voters, checks, rules)
        if good and (missing := _why_not_good(voters, rules)):
            good, decided_by, summary, error = False, None, missing[0], "; ".join(missing)

    advice = [] if good or error else _advice(voters, checks, rules, findings)
    said = " ".join(reasons)
    reasons += [str(each) for each in advice if each.suggestion not in said]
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
        score=_score(voters, rules),
        votes=_votes(voters),
        reasons=reasons,
        error=error,
        details=details,
        summary=summary,
        checks=_votes(checks),
        decided_by=decided_by,
        unasked=dict(rules.unasked),
        stand_ins=tuple(rules.stand_ins),
        advice=advice,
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


def _why_no_verdict(
    voters: Mapping[str, Opinion], checks: Mapping[str, Opinion], rules: Rules
) -> list[str]:
    """Why these opinions are not enough for a verdict: a headline, and then its causes."""
    for judge in rules.require:
        if not voters[judge].voted:
            return ["a required vote is missing", _why(judge, voters)]
    if not rules.screen_only and not any(opinion.voted for opinion in voters.values()):
        asked = [judge for judge in voters if judge not in rules.unasked] or voters
        return ["no judge voted", *(_why(judge, voters) for judge in asked)]
    for check, opinion in checks.items():
        if not opinion.voted:
            return [f"{check} could not be checked", _detail(opinion)["error"]]
    return []


def _why_not_good(voters: Mapping[str, Opinion], rules: Rules) -> list[str]:
    """Like `_why_no_verdict`, for what only keeps an image from being good. A bad vote stands."""
    lost = [
        judge
        for judge, opinion in voters.items()
        if not (opinion.voted or opinion.not_applicable or judge in rules.unasked)
    ]
    present = voters.keys() - {*lost, *rules.unasked}
    relieved = any(voters[judge].voted for judge in rules.stand_ins)
    for judge in rules.veto:
        if not voters[judge].voted:
            return [f"{judge} has a veto, and gave no vote", _why(judge, voters)]
    for judge in lost:
        if judge in rules.stand_ins or (judge in rules.expendable and not relieved):
            continue
        if any(map(present.isdisjoint, rules.backers.get(judge, [()]))):
            return [f"nobody answered the question of {judge}", _why(judge, voters)]
    return []


def _why(judge: str, voters: Mapping[str, Opinion]) -> str:
    return f"{judge} {voters[judge].vote}: {_detail(voters[judge])['error']}"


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
    good, summary, vetoed = counted(voters, rules)
    return good, "veto" if vetoed else "vote", summary


def _advice(
    voters: Mapping[str, Opinion],
    checks: Mapping[str, Opinion],
    rules: Rules,
    findings: Sequence[Finding],
) -> list[Advice]:
    """Facts come first, and a judge that can only say that its score is low comes last."""
    advice = [finding.advice for finding in findings if rules.blocks(finding)]
    vague = []
    for judge, opinion in [*checks.items(), *sorted(voters.items(), key=lambda v: not v[1].sure)]:
        if opinion.vote == "bad":
            advice += opinion.advice
            evidence = [*opinion.reasons, f"{judge} voted bad"][0]
            vague += [] if opinion.advice else [Advice(judge, evidence, "try another seed")]
    advice.sort(key=lambda each: each.problem in VAGUE)
    distinct: dict[tuple[str, str], Advice] = {}
    for each in advice or vague:
        distinct.setdefault((each.suggestion, each.subject), each)
    return list(distinct.values())


def shares(
    voters: Sequence[str], stand_ins: Collection[str], weights: Mapping[str, float]
) -> dict[str, float]:
    """Each voter's part in the score. The stand-ins have one judge's weight between them."""
    sharing = [judge for judge in voters if judge in stand_ins]
    each = {j: weights.get(j, 1.0) / (len(sharing) if j in sharing else 1) for j in voters}
    return {judge: weight / (sum(each.values()) or 1) for judge, weight in each.items()}


def _score(opinions: Mapping[str, Opinion], rules: Rules) -> float:
    scores = {
        judge: 10.0 * (opinion.vote == "good") if opinion.score is None else opinion.score
        for judge, opinion in opinions.items()
        if opinion.voted
    }
    parts = shares([*scores], rules.stand_ins, rules.weights)
    return min(round(math.fsum(parts[judge] * scores[judge] for judge in scores), 12), 10.0)


def _detail(opinion: Opinion) -> dict[str, Any]:
    if opinion.voted:
        return {**opinion.details, **({"sure": True} if opinion.sure else {}), "ok": True}
    error = "; ".join(opinion.reasons) or opinion.details.get("error") or "it gave no reason"
    skipped = {"skipped": True} if opinion.vote == "skipped" else {}
    why = {key: True for key in ("moot", "no_key") if opinion.details.get(key)}
    return {"ok": False, **skipped, **why, "error": str(error)}
