"""Intervals and tests for the mean over several tasks, which are scored on the same seeds.

The tasks are fixed, and the seeds are the sample. A seed may be easy on every task, so its mean
over the tasks counts as one observation. Scores have the shape (runs, tasks, seeds).

Where the tasks' starts are known to be independent, each success or failure is an observation of
its own. Pooling them errs on the safe side: tasks with unequal rates vary less than equal ones do.
"""

from collections.abc import Callable

import numpy as np

from envcore.evaluation.comparing import statistics
from envcore.evaluation.comparing.statistics import Floats, Verdict
from envcore.evaluation.intervals import mean_interval, paired_share_interval, share_interval

Interval = list[float] | None
AsDraws = Callable[[Floats], Floats]  # averages the seeds that have the same start

_IMAGINED_COINCIDENCES = 2  # one pair of tasks that go wrong on the same seed, counted both ways


def overall_interval(
    scores: Floats, as_draws: AsDraws = np.asarray, are_independent: bool = False
) -> Interval:
    """Return the 95% interval of the mean of the tasks' means."""
    is_flag, scores = statistics.are_flags(scores), as_draws(scores)
    if scores.shape[1] == 1 or (are_independent and is_flag):
        return statistics.group_interval(_pooled(scores), is_flag)
    by_seeds = statistics.group_interval(scores.mean(axis=1), is_flag=False)
    if is_flag:
        return _union(by_seeds, _combined(scores.mean(axis=0), share_interval), (0, 1))
    return _union(by_seeds, mean_interval(scores.mean(axis=(0, 1)), corrects_skew=True))


def overall_verdict(
    first: Floats, later: Floats, as_draws: AsDraws = np.asarray, are_independent: bool = False
) -> Verdict:
    """Judge the later side's overall score minus the first's."""
    is_flag, first, later = statistics.are_flags(first, later), as_draws(first), as_draws(later)
    if first.shape[1] == 1 or (are_independent and is_flag):
        return statistics.grouped(_pooled(first), _pooled(later), is_flag)
    verdict = statistics.grouped(first.mean(axis=1), later.mean(axis=1))
    differences = later.mean(axis=0) - first.mean(axis=0)
    if is_flag:
        interval = _union(verdict.interval, _combined(differences, paired_share_interval), (-1, 1))
    else:
        interval = _union(verdict.interval, mean_interval(differences.mean(axis=0), True))
    return verdict._replace(interval=interval)


def _pooled(scores: Floats) -> Floats:
    return scores.reshape(len(scores), -1)


def _combined(by_task: Floats, interval_of: Callable[[Floats], list[float]]) -> list[float]:
    """Combine the tasks' own intervals as correlated errors add, by Zou and Donner's method.

    So a task that was always or never solved still counts as uncertain.
    """
    means = by_task.mean(axis=1)
    reaches = np.abs([interval_of(row) for row in by_task] - means[:, None])
    shared = _correlation(by_task)
    squares = (1 - shared) * (reaches**2).sum(axis=0) + shared * reaches.sum(axis=0) ** 2
    below, above = np.sqrt(squares) / len(by_task)
    return [float(means.mean() - below), float(means.mean() + above)]


def _correlation(by_task: Floats) -> float:
    """Estimate how far the tasks go together from seed to seed. With no evidence, it is 1."""
    spreads, imagined = by_task.std(axis=1), _IMAGINED_COINCIDENCES / by_task.shape[1]
    apart = (spreads**2).sum()
    found, most = by_task.sum(axis=0).var() - apart, spreads.sum() ** 2 - apart
    return float(np.clip((found + imagined) / (most + imagined), 0, 1))


def _union(one: Interval, other: Interval, bounds: tuple[float, float] | None = None) -> Interval:
    if not (ends := [*(one or ()), *(other or ())]):
        return None
    return [float(end) for end in np.clip([min(ends), max(ends)], *bounds or (-np.inf, np.inf))]
