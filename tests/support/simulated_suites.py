"""Suites whose true scores are known, for tests and benchmarks."""

import numpy as np
from scipy.special import ndtri

from envcore.evaluation.comparing.overall import overall_interval, overall_verdict


def rates(*chances):
    def kind(luck):
        own = np.resize(chances, luck.shape[-2])[:, None]
        return (luck < ndtri(own)).astype(float), own.mean()

    return kind


KINDS = {
    "middling": rates(0.2, 0.5, 0.8),
    "near 1": rates(0.97),
    "near 0": rates(0.005, 0.05),
    "always or never": rates(1, 0, 0.9),
    "skewed": lambda luck: (np.exp(luck), np.exp(0.5)),
}


HIGH_RATES = [rates(one) for one in (0.7, 0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995)]
HIGH_RATES += [rates(0.7, 0.9, 0.995), rates(0.9, *[0.995] * 9)]


def shares(kind, tasks, episodes, shared, trials, are_independent=False):
    """How often each interval holds the truth, and how often two equal policies are told apart."""
    random, found = np.random.default_rng(0), []
    for _ in range(trials):
        common, own = random.normal(size=episodes), random.normal(size=(2, 1, tasks, episodes))
        (first, later), truth = KINDS.get(kind, kind)(
            np.sqrt(shared) * common + np.sqrt(1 - shared) * own
        )
        low, high = overall_interval(first, are_independent=are_independent)
        verdict = overall_verdict(first, later, are_independent=are_independent)
        below, above = verdict.interval
        found.append([low <= truth <= high, below <= 0 <= above, verdict.p_value < 0.05])
    return np.mean(found, axis=0)
