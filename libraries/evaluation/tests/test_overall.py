"""The overall interval and test, on simulated suites whose truth is known."""

import numpy as np
import pytest
from simulated_suites import HIGH_RATES, KINDS, shares

from envcore.evaluation.comparing.overall import overall_interval, overall_verdict


@pytest.mark.long
@pytest.mark.parametrize("shared", [0, 0.5, 0.95])
@pytest.mark.parametrize("episodes", [10, 50])
@pytest.mark.parametrize("tasks", [3, 50])
@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_and_false_alarms_are_rare(kind, tasks, episodes, shared):
    mean, difference, false_alarms = shares(kind, tasks, episodes, shared, trials=600)
    assert min(mean, difference) >= 0.92 and false_alarms <= 0.07


@pytest.mark.parametrize("kind", ["near 1", "always or never", "skewed"])
def test_a_small_suite_with_seeds_that_are_easy_on_every_task(kind):
    mean, difference, false_alarms = shares(kind, 3, 10, 0.5, trials=400)
    assert min(mean, difference) >= 0.92 and false_alarms <= 0.07


@pytest.mark.parametrize("tasks", [10, 40])
def test_independent_starts_keep_their_coverage_at_high_rates(tasks):
    for kind in HIGH_RATES:
        mean, difference, false_alarms = shares(kind, tasks, 50, 0, 600, are_independent=True)
        assert min(mean, difference) >= 0.92 and false_alarms <= 0.07


def test_independent_starts_count_every_episode():
    best = np.ones((1, 10, 50))
    assert overall_interval(best)[0] < 0.93
    assert overall_interval(best, are_independent=True) == pytest.approx([500 / 503.8415, 1])
    worse = best.copy()
    worse[0, :7, 0] = 0
    assert overall_verdict(worse, best).p_value == 1
    assert overall_verdict(worse, best, are_independent=True).p_value == pytest.approx(2 / 2**7)


def test_many_tasks_make_it_narrow_unless_their_seeds_go_together():
    apart = np.random.default_rng(0).integers(2, size=(1, 50, 10))
    together = apart[:, :1].repeat(50, axis=1)
    assert np.ptp(overall_interval(apart)) < 0.15 < 0.5 < np.ptp(overall_interval(together))
