"""Several sets of images, ranked on the prompts that they share."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from statistics import fmean, median_high
from typing import Any, NamedTuple

from ..core.errors import CouldNotJudge
from ..core.text import count, one_line
from ..judges.contract import Scale
from .evidence import FEWEST_PROMPTS, NEGLIGIBLE, Scores, estimate, interval
from .pairing import Item
from .result import NOT_SCORED, TRIED, Result, joined, unjudged_loss
from .scales import (
    Sides,
    absent_judges,
    copy_warnings,
    lost_votes,
    refuse_another_judge,
    score,
    shared_scales,
)
from .variety import MOST_IMAGES, spread

SCORE_TOLERANCE = 0.25
"""The tolerance of an image's overall score, which runs from 0 to 10."""
MOST_NAMED = 3
"""The headline names this many tied sides. The table has them all."""


class Topic(NamedTuple):
    """What sides are matched by: a prompt, or the name of an image that has none."""

    prompt: str | None
    name: str = ""


ByTopic = dict[Topic, list[Item]]


@dataclass(frozen=True)
class Placing:
    """One side's row in a leaderboard."""

    name: str
    score: float | None
    """From 0 to 10: the mean over the prompts, of the mean over the judges. None with no judge."""
    interval: tuple[float, float] | None
    tied_with: list[str]
    """The sides that it cannot be told apart from."""
    judges: dict[str, float]
    """Each judge's mean, on its own scale."""
    images: ByTopic
    scores: dict[Topic, list[float]]
    """Each image's score, in the order of `images`."""
    left_out: list[Item]
    """Its images that got no verdict, or whose prompt another side lacks."""

    @property
    def broken(self) -> int:
        return sum(bool(item.breakage) for item in (*_flat(self.images), *self.left_out))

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
            "broken": self.broken,
        }


@dataclass(frozen=True, repr=False)
class Leaderboard(Result):
    """What `leaderboard` returns."""

    ranking: Sequence[Placing]
    """The best first."""

    @property
    def could_not_judge(self) -> bool:
        return not (self.ok and self.scales)

    @property
    def unshared(self) -> list[str]:
        """The names of the images whose prompt some side lacks."""
        return [i.record.name for each in self.ranking for i in each.left_out if i.record.ok]

    @property
    def topics(self) -> list[Topic]:
        return list(self.ranking[0].images)

    @property
    def best(self) -> list[str]:
        """The first side and those tied with it. Empty if it could not judge."""
        return [] if self.could_not_judge else [self.ranking[0].name, *self.ranking[0].tied_with]

    def __repr__(self) -> str:
        return f"<Leaderboard: {self.headline}>"

    @property
    def headline(self) -> str:
        first, tied = self.ranking[0].name, self.ranking[0].tied_with
        story = f"Best: {first}{TRIED * (len(self.topics) < FEWEST_PROMPTS)}"
        if self.losses:
            story = f"Could not judge: {'; '.join(self.losses)}"
        elif not self.scales:
            story = f"Not scored: the pictures were screened, and {NOT_SCORED}"
        elif tied:
            others = joined(tied) if len(tied) <= MOST_NAMED else f"{len(tied)} others"
            story = f"No clear winner: {first} leads, but cannot be told apart from {others}"
        shared = "prompt" if any(topic.prompt for topic in self.topics) else "shared name"
        return one_line(f"{story} ({len(self.ranking)} sides, {count(len(self.topics), shared)})")

    @property
    def legend(self) -> str:
        luck = "seeds" if len(self.topics) < FEWEST_PROMPTS else "prompts"
        copied = ", and a near copy of a reference earns nothing for its likeness"
        caveat = "This order is no result, since the evidence is incomplete. "
        return (
            f"{caveat * self.could_not_judge}"
            "The score is the judges' mean, from 0 to 10. A broken image scores 0"
            f"{copied * ('likeness' in self.scales)}. The 95% interval allows for other {luck}."
        )

    def table(self) -> list[tuple[str, ...]]:
        places = {each.name: str(place) for place, each in enumerate(self.ranking, 1)}
        rows = [
            (
                "?" if self.could_not_judge else places[each.name],
                one_line(each.name),
                f"{each.score:.2f}",
                " to ".join(f"{end:.2f}" for end in each.interval or ()) or "none",
                ", ".join(places[name] for name in each.tied_with if self.ok) or "-",
                *(scale.figure(each.judges[judge]) for judge, scale in self.scales.items()),
            )
            for each in self.ranking
            if each.score is not None
        ]
        titles = ("rank", "side", "score", "interval", "tied with", *self.scales)
        return [titles, *rows] if rows else []

    def remarks(self) -> Iterator[str]:
        for each in self.ranking:
            if each.broken:
                yield f"{each.name} has {count(each.broken, 'broken image')}."
        yield from self.notes

    def lists(self) -> dict[str, list[str]]:
        return {"Left out, since some side lacks their prompt": self.unshared} | super().lists()

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON data, as `compare --json` writes it."""
        return super().to_dict() | {
            "reason": self.headline,
            "best": self.best,
            "prompts": len(self.topics),
            "ranking": [{"rank": n} | each.to_dict() for n, each in enumerate(self.ranking, 1)],
            "unshared": self.unshared,
        }


def rank_items(
    sides: Sides, weights: Mapping[str, float], notes: Sequence[str] = (), shared_only: bool = False
) -> Leaderboard:
    """Rank the sides' judged images.

    Raises:
        InputError: Different judges or models scored the sides.
        CouldNotJudge: No prompt was judged on every side.
    """
    unjudged = [item.record for items in sides.values() for item in items if not item.record.ok]
    everything = _by_topic(sides)
    topics = _shared(everything)
    kept = {name: _flat(images) for name, images in topics.items()}
    if not all(kept.values()):
        why = f": {one_line(unjudged[0].error or '', 2000)}" if unjudged else ""
        raise CouldNotJudge(f"no prompt, and no name, was judged on all {len(sides)} sides{why}")
    losses = [*unjudged_loss(sides), *lost_votes(kept)]
    losses += [] if shared_only else _missing_images(everything)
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
    ranked = set(chain(*kept.values()))
    ranking = [
        Placing(
            name,
            means[name] if scales else None,
            _interval(scores, name) if scales else None,
            [other for other in order if frozenset((name, other)) in tied],
            {judge: _mean(topics[name], judge, scale) for judge, scale in scales.items()},
            topics[name],
            scores[name],
            [item for item in sides[name] if item not in ranked],
        )
        for name in order
    ]
    notes = [*copy_warnings(kept), *_repeats(topics), *notes, *left_out, *absent_judges(kept)]
    return Leaderboard(unjudged, notes, losses, scales, ranking)


def _flat(images: ByTopic) -> list[Item]:
    return [item for items in images.values() for item in items]


def _by_topic(sides: Sides) -> dict[str, ByTopic]:
    """An image with no prompt takes the prompt of the image with its name on another side."""
    prompts = {i.former_name: i.prompt for items in sides.values() for i in items if i.prompt}
    found: dict[str, ByTopic] = {name: {} for name in sides}
    for name, items in sides.items():
        for item in sorted(items, key=lambda item: (len(item.seed or ""), item.seed or "")):
            prompt = item.prompt or prompts.get(item.former_name)
            found[name].setdefault(Topic(prompt, "" if prompt else item.former_name), []).append(
                item
            )
    return found


def _shared(sides: Mapping[str, ByTopic]) -> dict[str, ByTopic]:
    """Each side's judged images, for the topics that every side has one of."""
    judged = {
        name: {topic: [i for i in items if i.record.ok] for topic, items in images.items()}
        for name, images in sides.items()
    }
    shared = [t for t in next(iter(judged.values())) if all(s.get(t) for s in judged.values())]
    return {name: {topic: each[topic] for topic in shared} for name, each in judged.items()}


def _missing_images(sides: Mapping[str, ByTopic]) -> list[str]:
    """A line for each side that lacks images which the first side has, or half of the sides have.

    The first side plays the part of a comparison's old side. What only a few later sides have is
    an addition, unless it is most of a side's images.
    """
    counts = {n: Counter({t: len(i) for t, i in images.items()}) for n, images in sides.items()}
    first, topics = next(iter(counts.values())), set(chain(*counts.values()))
    expected = first | Counter({t: median_high(c[t] for c in counts.values()) for t in topics})
    largest = max(counts.values(), key=Counter.total)
    if largest.total() > 2 * expected.total():
        expected |= largest
    return [
        f"{name} lacks {missing:,} of {count(expected.total(), 'image')}"
        for name, own in counts.items()
        if (missing := (expected - own).total())
    ]


def _overall(item: Item, scales: Mapping[str, Scale], weights: Mapping[str, float]) -> float:
    """The judges' weighted mean, from 0 to 10.

    Likeness takes the place of the reference check. A near copy of a reference gets none.
    """
    total = weighted = 0.0
    for judge, scale in scales.items():
        value = 0 if judge == "likeness" and item.is_copy else score(item, judge, scale)
        if value is not None and not (judge == "reference" and "likeness" in scales):
            weight = weights.get(judge, 1.0)
            total, weighted = total + weight, weighted + weight * min(max(value / scale.top, 0), 1)
    return 10 * weighted / total if total else 10.0 * bool(item.record)


def _mean(images: ByTopic, judge: str, scale: Scale) -> float:
    scores = [[score(item, judge, scale) for item in items] for items in images.values()]
    known = [[each for each in topic if each is not None] for topic in scores]
    return fmean([fmean(topic) for topic in known if topic] or [0])


def _told_apart(scores: Mapping[str, dict[Topic, list[float]]], ahead: str, behind: str) -> bool:
    """Test prompt by prompt, or with few prompts seed by seed.

    A ranking gates nothing, so Student's interval may part two sides too. It needs fewer prompts.
    """
    paired = []
    for topic, first in scores[ahead].items():
        second = scores[behind][topic]
        if len(scores[ahead]) >= FEWEST_PROMPTS:
            first, second = [fmean(first)], [fmean(second)]
        paired += [Scores(topic, a, b) for a, b in zip(first, second, strict=False)]
    change = estimate(paired, SCORE_TOLERANCE, math.comb(len(scores), 2))
    below = change.interval and change.interval[1] < 0 and not change.disputed
    return change.outcome == "worse" or bool(
        below and change.difference < -NEGLIGIBLE * SCORE_TOLERANCE
    )


def _interval(
    scores: Mapping[str, dict[Topic, list[float]]], name: str
) -> tuple[float, float] | None:
    """A within-subject interval (Cousineau and Morey), which a hard prompt does not widen."""
    own = scores[name]
    samples, mean = list(own.values()), fmean(map(fmean, own.values()))
    if len(own) >= FEWEST_PROMPTS:
        leads = [fmean(own[t]) - fmean(fmean(side[t]) for side in scores.values()) for t in own]
        lead, wider = fmean(leads), math.sqrt(len(scores) / (len(scores) - 1))
        samples = [[mean + wider * (each - lead) for each in leads]]
    ends = interval(samples, 0.05)
    return ends and (max(min(ends[0], mean), 0), min(max(ends[1], mean), 10))


def _repeats(topics: Mapping[str, ByTopic]) -> Iterator[str]:
    """A warning for each side that repeats itself, since copies of one good picture score well."""
    for name, images in topics.items():
        sound = ([i.record for i in items if not i.breakage] for items in images.values())
        groups = [g[:MOST_IMAGES] for g in sound if len(g) > 1 and all(r.pixels for r in g)]
        total, different = sum(map(len, groups)), sum(spread(each).pictures for each in groups)
        if groups and 2 * different <= total:
            pictures = count(different, "different picture")
            yield f"Warning: {name} has only {pictures} among {total:,} images."
