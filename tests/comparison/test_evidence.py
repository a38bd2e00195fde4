"""The interval of a paired difference, and how often a comparison cries wolf."""

import random
from dataclasses import replace

import pytest
from scipy import stats

from accuracy.simulation import KINDS, compared, false_calls, scored
from pytest_comfyjudge.comparison.evidence import Scores, estimate


def found(changes, tolerance=0.25):
    return estimate((Scores(n, 5, 5 + x) for n, x in enumerate(changes)), tolerance, 1)


def test_the_interval_is_students_over_the_prompts_means():
    draw = random.Random(0)
    groups = [[draw.gauss(n % 3, 1) for _ in range(1 + n % 4)] for n in range(9)]
    scores = [Scores(n, 0, x) for n, group in enumerate(groups) for x in group]
    means = [sum(group) / len(group) for group in groups]
    expected = stats.ttest_1samp(means, 0).confidence_interval(0.985)
    assert estimate(scores, 0.25, 2).interval == pytest.approx(expected)
    assert estimate(scores * 10, 0.25, 2).interval == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ([1, 1.1, 0.9, 1.2], "better"),
        ([-1, -1.1, -0.9, -1.2], "worse"),
        ([-0.15, -0.16, -0.14, -0.15], "same"),
        ([-0.15, -0.16, -0.14, -0.15] * 2, "worse"),
        ([-0.3, -0.3, -0.3, -5, -5, -5], "worse"),
        ([0, -3, -3, -3, -3, -3], "worse"),
        ([0, 0, 0, 0, 0, 4], "same"),
        ([-0.01] * 8, "same"),
        ([0.05, -0.05] * 4, "same"),
        ([1, -1] * 4, "unclear"),
        ([0.5, 0.5, 0.5], "unclear"),
    ],
)
def test_outcomes(changes, outcome):
    assert found(changes).outcome == outcome


def over_seeds(*falls, seeds=10):
    """Each prompt's images fall by about as much."""
    scores = [Scores(n, 9, 9 - x + s % 3 / 10) for n, x in enumerate(falls) for s in range(seeds)]
    return estimate(scores, 0.25, 1)


def test_with_one_prompt_the_interval_is_students_over_its_seeds():
    changes = [-1, -2, -0.5, -3, -1.5]
    expected = stats.ttest_1samp(changes, 0).confidence_interval(0.97)
    assert estimate([Scores(0, 0, x) for x in changes], 1, 1).interval == pytest.approx(expected)


@pytest.mark.parametrize(
    ("falls", "outcome", "narrow"),
    [
        ([8], "worse", True),
        ([-1, -2], "better", True),
        ([0.1, 0.1], "same", True),
        ([8, 0, 0], "worse", True),
        ([8, -1], "unclear", True),
        ([8, 8, 0, 0, 0], "worse", True),
        ([8, 8, -1, 0, 0], "unclear", False),
        ([-8, -8, 0.1, 0.1, 0.1], "better", True),
        ([8, 8, 7, 8], "worse", False),
    ],
)
def test_many_seeds_speak_for_the_prompts_tried(falls, outcome, narrow):
    found = over_seeds(*falls)
    assert (found.outcome, found.prompts_tried_only) == (outcome, narrow)


def test_three_pairs_can_show_a_large_change_and_nothing_else():
    assert found([-8, -7, -8]).outcome == "worse"
    for changes in ([-1, -1.1, -0.6], [-8, -8]):
        assert found(changes).outcome == "unclear"


@pytest.mark.parametrize("kind", KINDS)
def test_two_samples_of_one_generator_are_told_apart_at_most_5_percent_of_the_time(kind):
    assert false_calls(kind, prompts=5, images=2, judges=3, trials=400) <= 0.05


def test_the_simulation_does_find_a_real_difference():
    assert false_calls("normal", prompts=12, images=2, judges=3, trials=50, gain=1) > 0.9


def side(rows, seeds=1, seed=None):
    """Each row is an image's scores by three judges, or None if it is broken."""
    records = [
        scored(f"{n}.png", f"scene {n // seeds}", row and dict(zip("abc", row, strict=False)))
        for n, row in enumerate(rows)
    ]
    return [replace(each, origin={"seed": seed and seed(n)}) for n, each in enumerate(records)]


def test_a_collapse_by_one_judge_is_worse_whatever_another_gains():
    result = compared(side([(8, 6)] * 40), side([(1, 6.2)] * 40))
    assert (result.outcome, result.reason) == ("worse", "by a, although better by b")


def test_a_rise_by_one_judge_does_not_hide_that_another_may_have_collapsed():
    result = compared(side([(8, 6)] * 8), side([(1, 7)] * 3 + [(8, 7)] * 5))
    assert result.outcome == "unclear"
    assert result.reason.startswith("better by b, but perhaps worse by a; about ")


@pytest.mark.parametrize("seeds", [1, 2, 3, 6])
@pytest.mark.parametrize("burnt", [6.8, 5, 1, None])
def test_six_pairs_that_all_fall_are_worse(seeds, burnt):
    new = [(6.8, 5, 5)] * 3 + [burnt and (burnt, 5, 5)] * 3
    assert compared(side([(7, 5, 5)] * 6, seeds), side(new, seeds)).outcome == "worse"


def test_six_pairs_that_fall_by_different_judges_are_worse():
    result = compared(side([(7, 7)] * 6), side([(6, 7), (7, 2)] * 3))
    assert (result.outcome, result.reason) == ("worse", "every pair fell")


def test_a_larger_fall_is_never_greener_than_a_smaller_one():
    draw, order, seen = random.Random(0), ["worse", "unclear", "same", "better"], set()
    for _ in range(150):
        prompts, seeds = draw.choice([1, 2, 3, 4, 5, 6, 8, 14]), draw.choice([1, 1, 2, 4])
        judges, noise = draw.randint(1, 3), draw.choice([0, 0.1, 0.5, 2])
        old = [draw.random() > 0.05 and [5.0] * judges for _ in range(prompts * seeds)]
        gains = [draw.choice([0, 0.3, 2]) for _ in range(judges)]
        new = [[5 + gain + abs(draw.gauss(0, noise)) for gain in gains] for _ in old]
        reseeded = {n for n in range(len(old)) if draw.random() < 0.7}
        before, outcomes = side([row or None for row in old], seeds, lambda n: n + 1), []
        for _ in range(10):
            after = side(new, seeds, lambda n, other=reseeded: n + 1 + 99 * (n in other))
            outcomes.append(compared(before, after).outcome)
            judge, fall = draw.randrange(judges), draw.choice([0.05, 0.3, 1, 5])
            for n in draw.sample(range(len(new)), draw.choice([1, 1, len(new)])):
                if new[n] and draw.random() > 0.03:
                    new[n][judge] = max(new[n][judge] - fall, 0)
                else:
                    new[n] = None
        assert outcomes == sorted(outcomes, key=order.index, reverse=True)
        seen.update(outcomes)
    assert seen == {*order}


@pytest.mark.parametrize(
    "changes", [[0.9, -0.9] * 2, [-2, 0, 0.2, -1, 0.5], [3, -1, 0.5, -0.7], [-0.7] * 4, [0.2]]
)
def test_as_many_more_prompts_as_it_asks_for_settle_it(changes):
    def of(count):
        new = [(5 + changes[n % len(changes)],) for n in range(count)]
        return compared(side([(5,)] * count), side(new))

    more = of(len(changes)).more_prompts
    assert f"about {more} more prompts would settle it" in of(len(changes)).reason
    rounds = -(-more // len(changes))
    assert of((1 + rounds) * len(changes)).outcome != "unclear"
    assert of(len(changes) + more // 4).outcome == "unclear"
