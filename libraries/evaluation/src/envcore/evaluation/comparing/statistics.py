"""Intervals and tests for the difference between runs that share seeds."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from envcore.evaluation.intervals import mean_interval, paired_share_interval, share_interval

Floats: TypeAlias = NDArray[np.float64]

RESAMPLES = 10_000
MOST_RESAMPLED = 10_000  # episodes; beyond this, a mean is as good as normal
_SEED = 0
_MOST_ENUMERATED = 20  # signs
_CHUNK = 2_000_000  # numbers in memory at once


class Verdict(NamedTuple):
    """A 95% interval, a two-sided p-value, and the name of the test.

    `has_lone_run` says that one side was a single run, which was taken to vary as the other's do.
    """

    interval: list[float] | None
    p_value: float
    test: str
    has_lone_run: bool = False

    @property
    def is_divided(self) -> bool:
        """Whether the interval and the p-value disagree on whether there is a difference."""
        if self.interval is None:
            return False
        low, high = self.interval
        return (low > 0 or high < 0) != (self.p_value < 0.05)


class _Spread(NamedTuple):
    """An estimated variance, and its degrees of freedom."""

    variance: float
    freedom: float


def are_flags(*scores: Floats) -> bool:
    """Tell whether every score is 0 or 1."""
    return all(np.isin(one, (0, 1)).all() for one in scores)


def mcnemar_p(differences: Floats) -> float:
    """Return McNemar's exact two-sided p-value for differences of -1, 0 and 1.

    If the runs are equally good, each seed on which they disagree is a toss of a fair coin.
    """
    gains, losses = int((differences > 0).sum()), int((differences < 0).sum())
    tail = special.bdtr(min(gains, losses), gains + losses, 0.5)  # `binomtest` underflows sooner
    return min(2 * float(tail), 1.0)


def sign_flip_p(differences: Floats) -> float:
    """Return the two-sided p-value: how often random signs give a sum that is as far from 0."""
    values = differences[differences != 0]
    if not len(values) or np.ptp(np.abs(values)) == 0:
        return mcnemar_p(values)  # to which it then reduces
    values = values / np.abs(values).max()
    size, total = len(values), float(values.sum())
    observed = abs(total) - 1e-12 * float(np.abs(values).sum())
    if size <= _MOST_ENUMERATED:  # SciPy's exact test would take seconds for 20
        sums = np.zeros(1)
        for value in values:
            sums = np.concatenate([sums + value, sums - value])
        return float(np.mean(np.abs(sums) >= observed))
    if size > MOST_RESAMPLED:
        return float(2 * stats.norm.sf(abs(total), scale=np.linalg.norm(values)))
    rng = np.random.default_rng(_SEED)
    test = stats.monte_carlo_test(
        values,
        lambda size: np.where(rng.integers(2, size=size, dtype=bool), -values, values),
        lambda flipped, axis: np.abs(flipped.sum(axis)),
        n_resamples=RESAMPLES,
        batch=max(_CHUNK // size, 1),
        alternative="greater",
    )
    return float(test.pvalue)


def paired(differences: Floats, is_flag: bool) -> Verdict:
    """Judge the differences between two runs. `is_flag` says that each episode scores 0 or 1."""
    interval = paired_share_interval(differences) if is_flag else mean_interval(differences)
    if is_flag and np.isin(differences, (-1, 0, 1)).all():  # a start's mean may lie between
        return Verdict(interval, mcnemar_p(differences), "McNemar")
    return Verdict(interval, sign_flip_p(differences), "sign-flip")


def grouped(first: Floats, later: Floats, is_flag: bool = False) -> Verdict:
    """Judge the later group's mean minus the first's. Each is (runs, seeds), and may be one run.

    The verdict is never surer than the seeds alone allow, and copies of a run add no evidence.
    """
    differences = _mean_by_seed(later) - _mean_by_seed(first)
    from_runs = _spread_between_runs(first, later)
    if from_runs is None:
        return paired(differences, is_flag)
    by_seeds = paired_share_interval(differences) if is_flag else mean_interval(differences)
    errors = np.abs(_errors(differences, from_runs))
    interval = _widened(by_seeds, differences, errors, (-1.0, 1.0) if is_flag else None)
    p_value = (int((errors >= abs(differences.mean())).sum()) + 1) / (RESAMPLES + 1)
    has_lone_run = min(len(_copies(group)) for group in (first, later)) == 1
    p_value = max(p_value, sign_flip_p(differences))
    return Verdict(interval, p_value, "t over runs and seeds", has_lone_run)


def group_interval(scores: Floats, is_flag: bool) -> list[float] | None:
    """Return the 95% interval of the mean of a group, which is (runs, seeds)."""
    means = _mean_by_seed(scores)
    by_seeds = share_interval(means) if is_flag else mean_interval(means)
    from_runs = _spread_between_runs(scores)
    if from_runs is None:
        return by_seeds
    return _widened(
        by_seeds, means, np.abs(_errors(means, from_runs)), (0.0, 1.0) if is_flag else None
    )


def _copies(group: Floats) -> list[list[int]]:
    """List the rows of each distinct run. Runs with the same score on every seed are one."""
    rows: dict[bytes, list[int]] = {}
    for index, scores in enumerate(group):
        rows.setdefault(scores.tobytes(), []).append(index)
    return list(rows.values())


def _mean_by_seed(group: Floats) -> Floats:
    """Average a group's runs, so that equal groups give equal means in any order."""
    if len(_copies(group)) == 1:
        return np.asarray(group[0])
    return np.asarray(np.sort(group, axis=0).mean(axis=0))


def _spread_between_runs(*groups: Floats) -> _Spread | None:
    """Estimate what differences between runs add to the variance of a sum of groups' means.

    It is `None` if no group has two distinct runs. A lone run takes the variance of the other
    group. Two groups take Welch's estimate, or the pooled one if that is larger: Welch's alone is
    too sure of itself when a group has two runs.
    """
    shares, spreads = [], []
    for group in groups:
        copies = _copies(group)
        # 1 / runs, if there are no copies
        shares.append(sum((len(rows) / len(group)) ** 2 for rows in copies))
        means = [group[rows[0]].mean() for rows in copies]
        if len(means) > 1:
            spreads.append(_Spread(float(np.var(means, ddof=1)), len(means) - 1))
    if not spreads:
        return None
    variances, freedoms = np.transpose(spreads)
    pooled = _Spread(float(variances @ freedoms / freedoms.sum()) * sum(shares), freedoms.sum())
    if len(spreads) == 1 or pooled.variance == 0:
        return pooled
    parts = variances * shares
    freedom = 1 / float(((parts / parts.sum()) ** 2 / freedoms).sum())
    return _Spread(max(float(parts.sum()), pooled.variance), freedom)


def _errors(by_seed: Floats, from_runs: _Spread) -> Floats:
    """Draw errors of a mean: a Student's t for the runs, plus one for the seeds.

    That sum is the Behrens-Fisher distribution. One t with Satterthwaite's degrees of freedom is
    too narrow when a few runs happen to agree.
    """
    rng, seeds, spreads = np.random.default_rng(_SEED), len(by_seed), [from_runs]
    if seeds > 1:
        spreads.append(_Spread(float(by_seed.var(ddof=1)) / seeds, seeds - 1))
    draws = [math.sqrt(one.variance) * rng.standard_t(one.freedom, RESAMPLES) for one in spreads]
    return np.asarray(np.sum(draws, axis=0))


def _widened(
    interval: list[float] | None,
    by_seed: Floats,
    errors: Floats,
    possible: tuple[float, float] | None,
) -> list[float] | None:
    """Widen an interval until it holds 95% of the errors, within what is possible."""
    mean, half = float(by_seed.mean()), float(np.quantile(errors, 0.95))
    if len(by_seed) < 2 or (interval is None and half == 0):
        return interval
    interval = interval or [mean, mean]  # every seed scores alike, but the runs differ
    least, most = possible or (-math.inf, math.inf)
    return [max(min(interval[0], mean - half), least), min(max(interval[1], mean + half), most)]


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values by Holm's method, so that all together err at most as often as one."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return [float(one) for one in corrected]
