"""Intervals and tests for the difference between runs that share seeds."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

RESAMPLES = 10_000
MOST_RESAMPLED = 10_000  # episodes; beyond this, a mean is as good as normal
_SEED = 0
_MOST_ENUMERATED = 20  # signs
_FEW_VALUES = 64  # then resampling their counts is exact, and costs the same at any size
_CHUNK = 2_000_000  # numbers in memory at once
_NORMAL = NormalDist()


class Verdict(NamedTuple):
    """A 95% interval, a two-sided p-value, and the name of the test."""

    interval: list[float] | None
    p_value: float
    test: str


def _chunks(width: int, total: int = RESAMPLES) -> Iterator[int]:
    size = max(_CHUNK // width, 1)
    return (min(size, total - start) for start in range(0, total, size))


def _in_chunks(width: int, draw: Callable[[int], Floats], total: int = RESAMPLES) -> Floats:
    return np.concatenate([draw(count) for count in _chunks(width, total)])


def _resampled_means(values: Floats, rng: np.random.Generator) -> Floats | None:
    size, (distinct, counts) = len(values), np.unique(values, return_counts=True)
    if len(distinct) <= min(_FEW_VALUES, size // 10):
        return rng.multinomial(size, counts / size, RESAMPLES) @ distinct / size
    if size > MOST_RESAMPLED:
        return None
    return _in_chunks(size, lambda count: values[rng.integers(size, size=(count, size))].mean(1))


def bca_interval(differences: Floats) -> list[float] | None:
    """The bias-corrected and accelerated 95% bootstrap interval of a mean."""
    if len(differences) < 2:
        return None
    mean, spread = float(differences.mean()), float(differences.std())
    if np.ptp(differences) == 0 or spread == 0:
        return [mean, mean]
    standard, sides = (
        (differences - mean) / spread,
        [_NORMAL.inv_cdf(0.025), _NORMAL.inv_cdf(0.975)],
    )
    means = _resampled_means(standard, np.random.default_rng(_SEED))
    if means is None:
        return [mean + side * spread / math.sqrt(len(standard) - 1) for side in sides]
    below = (np.mean(means < -1e-9) + np.mean(means <= 1e-9)) / 2  # ties count half
    bias = _NORMAL.inv_cdf(float(np.clip(below, 1 / RESAMPLES, 1 - 1 / RESAMPLES)))
    acceleration = float(np.mean(standard**3)) / (6 * math.sqrt(len(standard)))
    shares = [_NORMAL.cdf(bias + (bias + z) / (1 - acceleration * (bias + z))) for z in sides]
    ends = np.clip(mean + spread * np.quantile(means, shares), differences.min(), differences.max())
    return [float(end) for end in ends]


def mcnemar_p(differences: Floats) -> float:
    """Return McNemar's exact two-sided p-value for differences of -1, 0 and 1.

    If the runs are equally good, each seed on which they disagree is a toss of a fair coin.
    """
    gains, losses = int((differences > 0).sum()), int((differences < 0).sum())
    tosses, fewer = gains + losses, np.arange(min(gains, losses))
    log_ways = np.concatenate([[0.0], np.cumsum(np.log((tosses - fewer) / (fewer + 1)))])
    return min(2 * float(np.exp(log_ways - tosses * math.log(2)).sum()), 1.0)


def sign_flip_p(differences: Floats) -> float:
    """Return the two-sided p-value: how often random signs give a sum that is as far from 0."""
    values = differences[differences != 0]
    if not len(values) or np.ptp(np.abs(values)) == 0:
        return mcnemar_p(values)  # to which it then reduces
    values = values / np.abs(values).max()
    size, total = len(values), float(values.sum())
    observed = abs(total) - 1e-12 * float(np.abs(values).sum())
    if size <= _MOST_ENUMERATED:
        sums = np.zeros(1)
        for value in values:
            sums = np.concatenate([sums + value, sums - value])
        return float(np.mean(np.abs(sums) >= observed))
    if size > MOST_RESAMPLED:
        return math.erfc(abs(total) / math.sqrt(2 * float(values @ values)))
    rng = np.random.default_rng(_SEED)
    sums = _in_chunks(
        size, lambda n: total - 2 * (rng.integers(2, size=(n, size), dtype=bool) @ values)
    )
    return (int((np.abs(sums) >= observed).sum()) + 1) / (RESAMPLES + 1)


def paired(differences: Floats, is_flag: bool) -> Verdict:
    """Judge the differences between two runs. `is_flag` says that the scores are true or false."""
    if is_flag:
        return Verdict(bca_interval(differences), mcnemar_p(differences), "McNemar")
    return Verdict(bca_interval(differences), sign_flip_p(differences), "sign-flip")


def _mean_shifts(centred: Floats, rng: np.random.Generator) -> Floats:
    """How each run's mean moves when seeds are resampled, the same ones for every run."""
    runs, size = centred.shape
    if size > MOST_RESAMPLED:
        covariance = centred @ centred.T / size**2
        return rng.multivariate_normal(
            np.zeros(runs), covariance, RESAMPLES, "ignore", method="eigh"
        )

    def draw(count: int) -> Floats:
        picks = rng.integers(size, size=(count, size)) + size * np.arange(count)[:, None]
        weights = np.bincount(picks.ravel(), minlength=count * size).reshape(count, size)
        return np.asarray(weights @ centred.T / size)

    return _in_chunks(size, draw)


def grouped(*groups: Floats) -> Verdict:
    """For the mean of one group of runs, or the second's minus the first's. Each is (runs, seeds).

    Runs are resampled as well as seeds. A plain bootstrap of three runs is far too sure of itself,
    so their spread gets Bessel's correction, and the result the tails of Welch's t.
    """
    rng, scores = np.random.default_rng(_SEED), np.concatenate(groups)
    means, size = scores.mean(axis=1), scores.shape[1]
    resampled = means + _mean_shifts(scores - means[:, None], rng)
    estimate, from_seeds, from_runs, start = 0.0, np.zeros(RESAMPLES), [], 0
    for sign, group in zip((-1, 1)[-len(groups) :], groups, strict=True):
        runs, own = len(group), resampled[:, start : start + len(group)]
        start, estimate = start + runs, estimate + sign * float(group.mean())
        from_seeds += sign * (own.mean(axis=1) - group.mean())
        if runs > 1:
            picked = np.take_along_axis(own, rng.integers(runs, size=own.shape), axis=1)
            moved = sign * (picked.mean(axis=1) - own.mean(axis=1))
            from_runs.append((moved * math.sqrt(runs / (runs - 1)), runs - 1))
    parts = [(from_seeds, max(size - 1, 1)), *from_runs]
    errors, variances = (
        np.sum([part for part, _ in parts], axis=0),
        [part.var() for part, _ in parts],
    )
    if (variance := sum(variances)) > 0:
        shares = zip(variances, parts, strict=True)
        freedom = 1 / sum((one / variance) ** 2 / count for one, (_, count) in shares)
        errors *= np.sqrt(freedom / rng.chisquare(freedom, RESAMPLES))
    half = float(np.quantile(np.abs(errors), 0.95))
    as_far = int((np.abs(errors) >= abs(estimate)).sum())
    p_value = (as_far + 1) / (RESAMPLES + 1)
    return Verdict([estimate - half, estimate + half], p_value, "bootstrap of runs and seeds")


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values by Holm's method, so that all together err at most as often as one."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return [float(one) for one in corrected]
