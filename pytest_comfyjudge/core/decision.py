"""The rules of the verdict. They are all here, and they depend on nothing but the opinions.

Each rule gives a `Step`. The steps are taken in order, and the first that is not good decides.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .opinion import Opinion
from .text import count

CRITIC = "llm"
DEFAULT_PANEL = ("aesthetic", "clip", CRITIC)
FALLBACK = ("quality", "match")
"""On the default panel, these are asked where the critic gives no vote."""
QUESTIONS = {
    "aesthetic": {"is it well made?"},
    "quality": {"is it well made?"},
    "clip": {"does it show the prompt?"},
    "match": {"does it show the prompt?"},
    CRITIC: {"is it well made?", "does it show the prompt?"},
}
"""Any other voter has a question of its own, which nobody else answers."""

Opinions = Mapping[str, Opinion]


class Step(NamedTuple):
    """What one rule made of the opinions."""

    rule: str
    """`screen`, a check's name, `require`, `fallback`, `vote`, `veto` or `answered`."""
    result: Literal["good", "bad", "unjudged"]
    why: str = ""
    causes: tuple[str, ...] = ()
    """For an unjudged image, what kept each judge from answering."""


@dataclass(frozen=True)
class Rules:
    """What the settings add to the rules."""

    named_panel: bool = False
    """The user chose the panel, so none of its judges may be left out because it failed."""
    require: Collection[str] = ()
    veto: Collection[str] = ()
    optional: Collection[str] = ()
    """The checks that are left out if they cannot run."""


def trace(
    voters: Opinions, checks: Opinions, rules: Rules, fallback: Sequence[str] = ()
) -> list[Step]:
    """Every rule's step for a picture that passed the screen.

    `voters` has the opinions of those that were asked, and `fallback` names those among them that
    were asked in the critic's place.
    """
    facts = [
        _check(name, opinion)
        for name, opinion in checks.items()
        if opinion.voted or name not in rules.optional
    ]
    return [
        *sorted(facts, key=lambda step: step.result != "bad"),
        *_required(voters, rules.require),
        *_final(voters, fallback),
        *([_majority(voters, fallback)] if voters else []),
        *_vetoes(voters, rules.veto),
        *_unanswered(voters, rules, fallback),
    ]


def deciding(steps: Sequence[Step]) -> Step:
    """The first step that is not good. If all are good, the last."""
    return next((step for step in steps if step.result != "good"), steps[-1])


def _check(name: str, opinion: Opinion) -> Step:
    """A check states a fact. If it is false, no vote can make the image good."""
    if not opinion.voted:
        return Step(name, "unjudged", f"{name} could not be checked", (opinion.error,))
    if opinion.vote == "bad":
        return Step(name, "bad", [*opinion.reasons, f"{name} does not hold"][0])
    return Step(name, "good")


def _required(voters: Opinions, names: Collection[str]) -> Iterator[Step]:
    if missing := [name for name in names if not voters[name].voted]:
        yield Step("require", "unjudged", "a required vote is missing", _causes(missing, voters))


def _final(voters: Opinions, fallback: Sequence[str]) -> Iterator[Step]:
    """A bad vote from either fallback judge is final."""
    for name in fallback:
        if (opinion := voters[name]).vote == "bad":
            seen = [*(each.evidence for each in opinion.advice), *opinion.reasons]
            yield Step("fallback", "bad", [*seen, f"{name} voted bad"][0])


def _majority(voters: Opinions, fallback: Sequence[str]) -> Step:
    """A tie is bad, except that the fallback's good vote wins against a single other vote."""
    shared = [name for name in fallback if not voters[name].not_applicable]
    supported = bool(shared) and all(voters[name].vote == "good" for name in shared)
    opposed = any(voters[name].vote == "bad" for name in shared)
    own = {name: opinion.vote for name, opinion in voters.items() if name not in fallback}
    against = [name for name, vote in own.items() if vote == "bad"]
    ayes, noes = [*own.values()].count("good") + supported, len(against) + opposed
    tally, who = f"{count(ayes, 'vote')} to {noes}", " and ".join(shared)
    if not (ayes or noes):
        silent = [name for name, opinion in voters.items() if not opinion.voted]
        why = "no judge voted" if len(silent) == len(voters) else "no vote was cast"
        return Step("vote", "unjudged", why, _causes(silent, voters))
    if ayes > noes:
        return Step("vote", "good", tally)
    if supported and noes == 1:
        return Step("vote", "good", f"{tally} (a tie, settled by {who})")
    if supported and ayes == 1 and len(shared) > 1:
        return Step("vote", "bad", f"{' and '.join(against)} outvote {who}, which share one vote")
    return Step("vote", "bad", f"{tally} (a tie is bad)" if ayes == noes else tally)


def _vetoes(voters: Opinions, names: Collection[str]) -> Iterator[Step]:
    if against := [name for name in names if voters[name].vote == "bad"]:
        yield Step("veto", "bad", f"vetoed by {', '.join(against)}")
    for name in names:
        if not voters[name].voted:
            why = f"{name} has a veto, and gave no vote"
            yield Step("veto", "unjudged", why, _causes([name], voters))


def _unanswered(voters: Opinions, rules: Rules, fallback: Sequence[str]) -> Iterator[Step]:
    """The question of a judge that gave no vote must be answered by another.

    The exception is the specification's: on the default panel, a judge that fails is left out.
    """
    questions = {name: QUESTIONS.get(name, {name}) for name in voters}
    settled = [name for name, opinion in voters.items() if opinion.voted or opinion.not_applicable]
    answered = {question for name in settled for question in questions[name]}
    dispensable = () if rules.named_panel else (*DEFAULT_PANEL, *fallback)
    for name, opinion in voters.items():
        left_out = opinion.vote == "failed" and name in dispensable
        if not (left_out or questions[name] <= answered):
            why = f"nobody answered the question of {name}"
            yield Step("answered", "unjudged", why, _causes([name], voters))


def _causes(names: Sequence[str], voters: Opinions) -> tuple[str, ...]:
    return tuple(f"{name} {voters[name].vote}: {voters[name].error}" for name in names)
