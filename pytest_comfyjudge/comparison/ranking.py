"""Several sets of images, ranked on the prompts that they share."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median
from typing import Any, NamedTuple

from ..core.errors import CouldNotJudge
from ..core.text import count, one_line
from ..judges.contract import Scale
from .evidence import FEWEST_PROMPTS, MOST_IMAGES, Scores, estimate, interval, spread
from .pairing import Item
from .scales import (
    LIKENESS,
    Sides,
    absent_judges,
    copy_warnings,
    lost_votes,
    refuse_another_judge,
    score,
    shared_scales,
)
from .wording import TRIED, Account, joined, unjudged_loss

SCORE_TOLERANCE = 0.25
"""Of an image's score by all judges, from 0 to 10."""


class Topic(NamedTuple):
    """What all sides drew: a prompt, or else a name."""

    prompt: str | None
    name: str = ""


ByTopic = dict[Topic, list[Item]]


@dataclass(frozen=True)
class Placing:
    name: str
    score: float
    """From 0 to 10: the mean over the prompts, of the mean over the judges."""
    interval: tuple[float, float] | None
    tied_with: list[str]
    """The sides that it cannot be told apart from."""
    judges: dict[str, float]
    """Each judge's mean, on its own scale."""
    images: ByTopic
    scores: dict[Topic, list[float]]
    """Each image's, in the order of `images`."""

    def to_dict(self) -> dict[str, Any]:
        items = _flat(self.images)
        return {
            "name": self.name,
            "score": self.score,
            "interval": self.interval and list(self.interval),
            "tied_with": self.tied_with,
            "judges": self.judges,
            "likeness": self.judges.get("likeness"),
            "near_copies": sum(item.is_copy for item in items),
            "images": len(items),
            "good": sum(bool(item.record) for item in items),
            "broken": sum(bool(item.breakage) for item in items),
        }


@dataclass(frozen=True, repr=False)
class Leaderboard(Account):
    ranking: Sequence[Placing]
    """The best first."""
    scales: Mapping[str, Scale]
    unshared: Sequence[Item]
    """The images of prompts that some side lacks."""

    @property
    def could_not_judge(self) -> bool:
        return not self.ok

    @property
    def topics(self) -> list[Topic]:
        return list(self.ranking[0].images)

    @property
    def best(self) -> list[str]:
        """The first side, and those that cannot be told apart from it."""
        return [self.ranking[0].name, *self.ranking[0].tied_with]

    def __repr__(self) -> str:
        return f"<Leaderboard: {self.headline}>"

    @property
    def headline(self) -> str:
        first, *tied = self.best
        story = f"Best: {first}{TRIED * (len(self.topics) < FEWEST_PROMPTS)}"
        if self.losses:
            story = f"Could not judge: {'; '.join(self.losses)}"
        elif tied:
            story = f"No clear winner: {first} leads, but cannot be told apart from {joined(tied)}"
        shared = "prompt" if any(topic.prompt for topic in self.topics) else "shared name"
        return one_line(f"{story} ({len(self.ranking)} sides, {count(len(self.topics), shared)})")

    @property
    def legend(self) -> str:
        luck = "seeds" if len(self.topics) < FEWEST_PROMPTS else "prompts"
        copied = ", and a near copy of a reference earns nothing for its likeness"
        return (
            "The score is the judges' mean, from 0 to 10. A broken image scores 0"
            f"{copied * ('likeness' in self.scales)}. The 95% interval allows for other {luck}."
        )

    def table(self) -> list[tuple[str, ...]]:
        places = {each.name: str(place) for place, each in enumerate(self.ranking, 1)}
        rows = [
            (
                places[each.name],
                one_line(each.name),
                f"{each.score:.2f}",
                " to ".join(f"{end:.2f}" for end in each.interval or ()) or "none",
                ", ".join(places[name] for name in each.tied_with) or "-",
                *(scale.figure(each.judges[judge]) for judge, scale in self.scales.items()),
            )
            for each in self.ranking
        ]
        return [("rank", "side", "score", "interval", "tied with", *self.scales), *rows]

    def remarks(self) -> Iterator[str]:
        for place, each in enumerate(self.ranking[1:], 2):
            if below := [o.name for o in self.ranking[place:] if o.name in each.tied_with]:
                yield f"{each.name} cannot be told apart from {joined(below)}."
        for each in self.ranking:
            if broken := sum(bool(item.breakage) for item in _flat(each.images)):
                yield f"{each.name} has {count(broken, 'broken image')}."
        yield from self.notes

    def lists(self) -> dict[str, list[str]]:
        unshared = [item.record.name for item in self.unshared]
        return {"Left out, since some side lacks their prompt": unshared} | super().lists()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "reason": self.headline,
            "best": self.best,
            "prompts": len(self.topics),
            "ranking": [{"rank": n} | each.to_dict() for n, each in enumerate(self.ranking, 1)],
            "unshared": [item.record.name for item in self.unshared],
        }


def rank_items(
    sides: Sides, weights: Mapping[str, float], notes: Sequence[str] = (), shared_only: bool = False
) -> Leaderboard:
    """Raises InputError if other judges scored some side, and CouldNotJudge if none is shared."""
    unjudged = [item.record for items in sides.values() for item in items if not item.record.ok]
    topics, unshared = _shared_topics(sides)
    kept = {name: _flat(images) for name, images in topics.items()}
    if not all(kept.values()):
        why = f": {one_line(unjudged[0].error or '', 2000)}" if unjudged else ""
        raise CouldNotJudge(f"no prompt, and no name, was judged on all {len(sides)} sides{why}")
    every = [item for items in kept.values() for item in items]
    losses = [*unjudged_loss(unjudged), *lost_votes(every)]
    losses += [] if shared_only else _thin_sides(sides, kept)
    scales, left_out = shared_scales(kept, losses)
    for judge in scales:
        voted = {name: [item for item in kept[name] if item.voted(judge)] for name in kept}
        refuse_another_judge(judge, {name: items[0] for name, items in voted.items() if items})

    scores = {
        name: {t: [_overall(i, scales, weights) for i in items] for t, items in images.items()}
        for name, images in topics.items()
    }
    means = {name: fmean(map(fmean, each.values())) for name, each in scores.items()}
    order = sorted(sides, key=lambda name: -means[name])
    tied = {frozenset(two) for two in combinations(order, 2) if not _told_apart(scores, *two)}
    ranking = [
        Placing(
            name,
            means[name],
            _interval(scores, name),
            [other for other in order if frozenset((name, other)) in tied],
            {judge: _mean(topics[name], judge, scale) for judge, scale in scales.items()},
            topics[name],
            scores[name],
        )
        for name in order
    ]
    notes = [*copy_warnings(kept), *_repeats(topics), *notes, *left_out, *absent_judges(every)]
    return Leaderboard(unjudged, notes, losses, ranking, scales, unshared)


def _flat(images: ByTopic) -> list[Item]:
    return [item for items in images.values() for item in items]


def _shared_topics(sides: Sides) -> tuple[dict[str, ByTopic], list[Item]]:
    """An image with no prompt takes that of its namesake on another side."""
    prompts = {i.former_name: i.prompt for items in sides.values() for i in items if i.prompt}
    found: dict[str, ByTopic] = {name: defaultdict(list) for name in sides}
    for name, items in sides.items():
        for item in sorted(items, key=lambda item: item.seed or ""):
            prompt = item.prompt or prompts.get(item.former_name)
            if item.record.ok:
                found[name][Topic(prompt, "" if prompt else item.former_name)].append(item)
    first, *others = found.values()
    shared = dict.fromkeys(topic for topic in first if all(topic in each for each in others))
    rest = [i for each in found.values() for t in each if t not in shared for i in each[t]]
    return {name: {topic: each[topic] for topic in shared} for name, each in found.items()}, rest


def _thin_sides(sides: Sides, kept: Sides) -> list[str]:
    """A ranking on a small part of what was rendered is not the one that was asked for."""
    name, usual = min(kept, key=lambda name: len(kept[name])), median(map(len, sides.values()))
    if 2 * len(kept[name]) >= usual:
        return []
    name = min(sides, key=lambda name: (len(kept[name]), len(sides[name])))
    return [f"{name} shares only {count(len(kept[name]), 'image')}, where sides have {usual:.0f}"]


def _overall(item: Item, scales: Mapping[str, Scale], weights: Mapping[str, float]) -> float:
    """Likeness speaks for the reference check. A copy has the most of it, and has earned none."""
    total = weighted = 0.0
    for judge, scale in scales.items():
        value = 0 if scale is LIKENESS and item.is_copy else score(item, judge, scale)
        if value is not None and not (judge == "reference" and "likeness" in scales):
            weight = weights.get(judge, 1.0)
            total, weighted = total + weight, weighted + weight * min(max(value / scale.top, 0), 1)
    return 10 * weighted / total if total else 10.0 * bool(item.record)


def _mean(images: ByTopic, judge: str, scale: Scale) -> float:
    scores = [[score(item, judge, scale) for item in items] for items in images.values()]
    known = [[each for each in topic if each is not None] for topic in scores]
    return fmean([fmean(topic) for topic in known if topic] or [0])


def _told_apart(scores: Mapping[str, dict[Topic, list[float]]], ahead: str, behind: str) -> bool:
    """Prompt by prompt, or with few prompts seed by seed. All tests share the chance of a miss."""
    paired = []
    for topic, first in scores[ahead].items():
        second = scores[behind][topic]
        if len(scores[ahead]) >= FEWEST_PROMPTS:
            first, second = [fmean(first)], [fmean(second)]
        paired += [Scores(topic, a, b) for a, b in zip(first, second, strict=False)]
    return estimate(paired, SCORE_TOLERANCE, math.comb(len(scores), 2)).outcome == "worse"


def _interval(
    scores: Mapping[str, dict[Topic, list[float]]], name: str
) -> tuple[float, float] | None:
    """Without what a prompt costs all sides alike, which decides no rank (Cousineau and Morey)."""
    own = scores[name]
    samples, mean = list(own.values()), fmean(map(fmean, own.values()))
    if len(own) >= FEWEST_PROMPTS:
        leads = [fmean(own[t]) - fmean(fmean(side[t]) for side in scores.values()) for t in own]
        lead, wider = fmean(leads), math.sqrt(len(scores) / (len(scores) - 1))
        samples = [[mean + wider * (each - lead) for each in leads]]
    ends = interval(samples, 0.05)
    return ends and (max(min(ends[0], mean), 0), min(max(ends[1], mean), 10))


def _repeats(topics: Mapping[str, ByTopic]) -> Iterator[str]:
    """Copies of one good picture score well."""
    for name, images in topics.items():
        sound = ([i.record for i in items if not i.breakage] for items in images.values())
        groups = [g[:MOST_IMAGES] for g in sound if len(g) > 1 and all(r.pixels for r in g)]
        total, different = sum(map(len, groups)), sum(spread(each).pictures for each in groups)
        if groups and 2 * different <= total:
            pictures = count(different, "different picture")
            yield f"Warning: {name} has only {pictures} among {total:,} images."
