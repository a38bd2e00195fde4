"""The interval of a paired difference, and how often a comparison cries wolf."""

import random

import pytest
from scipy import stats

from accuracy.simulation import KINDS, false_calls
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
        ([-0.15, -0.16, -0.14, -0.15], "worse"),
        ([-0.01] * 8, "same"),
        ([0.05, -0.05] * 4, "same"),
        ([1, -1] * 4, "unclear"),
        ([3, 3, 3], "unclear"),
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
        ([-8, -8, 0, 0, 0], "unclear", False),
        ([8, 8, 7, 8], "worse", False),
    ],
)
def test_many_seeds_speak_for_the_prompts_tried(falls, outcome, narrow):
    found = over_seeds(*falls)
    assert (found.outcome, found.prompts_tried_only) == (outcome, narrow)


def test_three_pairs_can_show_a_gross_fall_and_nothing_else():
    assert found([-8, -7, -8]).outcome == "worse"
    for changes in ([-1, -1.1, -0.6], [8, 8, 8], [-8, -8]):
        assert found(changes).outcome == "unclear"


@pytest.mark.parametrize("kind", KINDS)
def test_two_samples_of_one_generator_are_told_apart_at_most_5_percent_of_the_time(kind):
    assert false_calls(kind, prompts=5, images=2, judges=3, trials=400) <= 0.05


def test_the_simulation_does_find_a_real_difference():
    assert false_calls("normal", prompts=12, images=2, judges=3, trials=50, gain=1) > 0.9
