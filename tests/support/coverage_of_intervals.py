"""Measures `compare`'s statistics against known truths, for the tests and the benchmarks."""

import functools
import itertools
import math

import numpy as np

from envcore.evaluation.comparing import statistics

RATES = [0.01, 0.02, 0.03, *np.arange(0.05, 0.96, 0.05), 0.97, 0.98, 0.99]


@functools.cache
def outcomes(seeds):
    """List each count of gains, losses and ties, with the log of its ways and its interval."""
    counts = [(g, n, seeds - g - n) for g in range(seeds + 1) for n in range(seeds + 1 - g)]
    ways = [math.lgamma(seeds + 1) - sum(math.lgamma(n + 1) for n in one) for one in counts]
    intervals = [statistics.paired(np.repeat([1.0, -1, 0], one), True).interval for one in counts]
    return np.array(counts), np.array(ways), np.transpose(intervals)


def worst_paired_coverage(seeds, nested):
    """Enumerate all outcomes at each pair of rates. `nested` runs fail on the same hard seeds."""
    counts, ways, (low, high) = outcomes(seeds)
    coverages = []
    for first, later in itertools.product(RATES, repeat=2):
        both = min(first, later) if nested else first * later
        chances = np.array([later - both, first - both, 1 - first - later + 2 * both])
        weights = np.exp(ways + counts @ np.log(np.maximum(chances, 1e-300)))
        coverages.append(weights[(low <= later - first) & (later - first <= high)].sum())
    return min(coverages)


def walker_returns():
    """One episode in seven ends in a fall, at any step."""
    rng = np.random.default_rng(0)
    steps = np.where(rng.random(20_000) < 1 / 7, rng.integers(1, 1000, 20_000), 1000)
    return steps * rng.normal(0.03, 0.0005, len(steps))


def false_alarms(runs, seeds, between_runs, flags, trials=1000):
    """Return how often two sides of one recipe get p < 0.05. `runs` has the size of each side.

    A score is the sum of normal effects of the run, the seed and the episode. Those of the seed
    and the episode have a standard deviation of 1. With `flags`, about 80% of episodes succeed.
    """
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(trials):
        scores = rng.normal(0, between_runs, (sum(runs), 1)) + rng.normal(size=seeds)
        scores += rng.normal(size=scores.shape)
        if flags:
            scores = (scores > -1.4).astype(float)
        alarms += statistics.grouped(scores[: runs[0]], scores[runs[0] :], flags).p_value < 0.05
    return alarms / trials
