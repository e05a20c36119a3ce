"""How often intervals cover the truth, and how often equal things seem to differ."""

import numpy as np
import pytest
from coverage_of_intervals import false_alarms, walker_returns, worst_paired_coverage
from hypothesis import given
from hypothesis import strategies as st

import envcore
from envcore.evaluation.comparing import statistics
from envcore.evaluation.storing.summary import estimate


def covered(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("seeds", [10, 20, 50, 200])
@pytest.mark.parametrize("nested", [False, True])
def test_the_paired_interval_covers_at_any_success_rates(seeds, nested):
    assert 0.92 <= worst_paired_coverage(seeds, nested) < 0.97


@pytest.mark.parametrize("seeds", [3, 5, 10, 50])
def test_intervals_cover_the_mean_of_normal_scores(seeds):
    trials = np.random.default_rng(0).normal(0.3, 1, (2000, seeds))
    assert 0.93 <= covered([estimate(one, False)["ci95"] for one in trials], 0.3) <= 0.97
    judged = [
        statistics.paired(one, False).interval for one in trials[: 50 if seeds > 20 else None]
    ]
    assert judged == [estimate(one, False)["ci95"] for one in trials[: len(judged)]]


def cartpole_returns():
    return [row["return"] for row in envcore.evaluate("CartPole-v1", episodes=1500).episodes]


@pytest.mark.parametrize("returns", [walker_returns, cartpole_returns])
def test_the_default_runs_interval_covers_the_mean_of_skewed_scores(returns):
    scores = np.array(returns())
    count = len(envcore.evaluate("CartPole-v1").episodes)
    trials = np.random.default_rng(0).choice(scores, (2000, count))
    intervals = [estimate(one, False)["ci95"] for one in trials]
    assert count == 32 and 0.92 <= covered(intervals, scores.mean()) <= 0.99


@given(st.lists(st.integers(-1000, 1000), min_size=2), st.sampled_from([1e-150, 1, -3, 1e150]))
def test_an_interval_follows_the_scale_and_equal_scores_get_none(scores, scale):
    interval, scaled = (estimate(np.multiply(scores, s), False)["ci95"] for s in (1.0, scale))
    if len(set(scores)) == 1:
        assert interval is scaled is None
    else:
        assert interval[0] < np.mean(scores) < interval[1]
        assert sorted(np.divide(scaled, scale)) == pytest.approx(interval)


def test_runs_that_differ_get_an_interval_though_every_seed_scores_alike():
    low, high = statistics.group_interval(np.repeat([[1.0], [2], [3]], 5, axis=1), False)
    assert (low, high) == pytest.approx((2 - 2.48, 2 + 2.48), abs=0.15)


def test_a_groups_own_interval_covers_on_three_episodes():
    rng = np.random.default_rng(0)
    trials = sum(rng.normal(size=(500, *shape)) for shape in [(3, 1), (1, 3), (3, 3)])
    assert covered([statistics.group_interval(one, False) for one in trials], 0) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("runs", [(1, 2), (1, 10), (2, 10), (3, 3)])
@pytest.mark.parametrize("flags", [False, True])
def test_equal_recipes_rarely_seem_to_differ(runs, flags):
    assert false_alarms(runs, seeds=12, between_runs=1, flags=flags) <= 0.07


def test_groups_of_three_unequal_runs_do_differ():
    rng = np.random.default_rng(0)
    trials = rng.normal(0, 1, (300, 2, 3, 1)) + rng.normal(0, 0.5, (300, 2, 3, 12))
    assert 0.01 <= np.mean([statistics.grouped(*one).p_value < 0.05 for one in trials]) <= 0.07
    assert np.mean([statistics.grouped(a, b + 5).p_value < 0.05 for a, b in trials[:50]]) > 0.9
