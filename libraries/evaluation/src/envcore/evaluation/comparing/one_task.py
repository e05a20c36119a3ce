"""Compares some runs of one task with the first of them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from envcore.errors import DataError, OptionError, suggest
from envcore.evaluation.comparing import statistics
from envcore.evaluation.comparing.contenders import Contender, Run, as_draws
from envcore.evaluation.comparing.fairness import caveats, require_like_runs
from envcore.evaluation.storing.summary import diverged, repeated_starts
from envcore.toolkit.aliases import JsonObject, NumpyArray

_DISAGREEMENTS = 10
_LONE_RUN = (
    "One side is a single run, or copies of one. It is assumed to vary as the group's runs do."
)
_DIVIDED = (
    "The interval and the p-value disagree on whether there is a difference, as they can on few "
    "seeds or close to p = 0.05. Score more seeds before you rely on either."
)


@dataclass(frozen=True)
class Pairing:
    """Two contenders' scores on the seeds that they share, with a row per run."""

    seeds: NumpyArray
    first: statistics.Floats
    later: statistics.Floats
    runs: Sequence[Run]

    @property
    def differences(self) -> statistics.Floats:
        """The later side's mean score minus the first's, for each seed."""
        return np.asarray(self.later.mean(axis=0) - self.first.mean(axis=0))


def chosen_metric(runs: Sequence[Run], metric: str | None) -> str:
    """Return the metric, by default `success` if all have it. Refuse one that a run lacks."""
    metric = metric or ("success" if all("success" in run.columns for run in runs) else "return")
    for run in runs:
        if metric not in run.columns or metric == "seed":
            hint = suggest(metric, run.names - {"seed"})
            raise OptionError(f"{run.path} has no score {metric!r}. {hint}")
    return metric


def compare_contenders(
    contenders: Sequence[Contender], metric: str
) -> tuple[JsonObject, list[Pairing]]:
    """Build what `compare` returns, and the paired scores, for plots."""
    for contender in contenders:
        require_like_runs(contender)
    is_flag = all(run.columns[metric].dtype == bool for one in contenders for run in one.runs)
    first, *others = contenders
    pairings = [_pair(first, later, metric) for later in others]
    comparisons = [
        {"name": later.name, "against": first.name, **_judge(pairing)}
        for later, pairing in zip(others, pairings, strict=True)
    ]
    correct(comparisons)
    described = [
        {**_describe(one, metric, is_flag), "warnings": [*caveats(one, first), *divergences(one)]}
        for one in contenders
    ]
    for entry, later, pairing in zip(described[1:], others, pairings, strict=True):
        entry["warnings"] += _seeds_left_out(first, later, pairing)
    return {
        "metric": metric,
        "is_rate": is_flag,
        "runs": described,
        "comparisons": comparisons,
        "warnings": list(dict.fromkeys(text for one in described for text in one["warnings"])),
    }, pairings


def shared_scores(runs: Sequence[Run], metric: str) -> tuple[NumpyArray, statistics.Floats]:
    """Return the seeds that all the runs have, and their scores with a row per run."""
    seeds = functools.reduce(
        functools.partial(np.intersect1d, assume_unique=True), (run.seeds for run in runs)
    )
    if not len(seeds):
        spans = "; ".join(f"{run.path} has {run.seeds[0]} to {run.seeds[-1]}" for run in runs)
        raise DataError(f"These runs share no seed: {spans}. Score them with the same --seed.")
    scores = [run.columns[metric][np.searchsorted(run.seeds, seeds)] for run in runs]
    return seeds, np.array(scores, float)


def _pair(first: Contender, later: Contender, metric: str) -> Pairing:
    seeds, scores = shared_scores(runs := [*first.runs, *later.runs], metric)
    return Pairing(seeds, scores[: len(first.runs)], scores[len(first.runs) :], runs)


def divergences(contender: Contender) -> list[str]:
    """Say of each of a contender's runs how many episodes diverged, if any did."""
    spoilt = (run for run in contender.runs if run.diverged)
    return [f"{run.path}: {diverged(run.diverged, len(run.seeds))}." for run in spoilt]


def entry_of(verdict: statistics.Verdict, difference: float, seeds: int) -> JsonObject:
    """Lay out a verdict on a difference, which was found on some shared seeds."""
    notes = {_LONE_RUN: verdict.has_lone_run, _DIVIDED: verdict.is_divided}
    return {
        "shared_seeds": seeds,
        "difference": difference,
        "ci95": verdict.interval,
        "test": verdict.test,
        "p_value": verdict.p_value,
        "notes": [note for note, applies in notes.items() if applies],
    }


def correct(comparisons: Sequence[JsonObject]) -> None:
    """Give each of some comparisons its `p_holm`, which is corrected for their number."""
    corrected = statistics.holm([one["p_value"] for one in comparisons])
    for one, p_holm in zip(comparisons, corrected, strict=True):
        one["p_holm"] = p_holm


def _judge(pairing: Pairing) -> JsonObject:
    """Build one entry of `comparisons`: the difference, its interval and its p-value."""
    differences = pairing.differences
    # A sparse return is a success by another name, and Student's interval fails on it alike.
    is_flag = statistics.are_flags(pairing.first, pairing.later)
    first, later, gaps = (
        as_draws(scores, pairing.seeds, pairing.runs)
        for scores in (pairing.first, pairing.later, differences)
    )
    verdict = statistics.grouped(first, later, is_flag)
    farthest = np.argsort(-np.abs(differences), kind="stable")[:_DISAGREEMENTS]
    return {
        **entry_of(verdict, float(gaps.mean()), len(differences)),
        "disagreements": [
            {
                "seed": int(pairing.seeds[index]),
                "first": float(pairing.first[:, index].mean()),
                "later": float(pairing.later[:, index].mean()),
            }
            for index in farthest[differences[farthest] != 0]
        ],
    }


def _describe(contender: Contender, metric: str, is_flag: bool) -> JsonObject:
    """Build one entry of `runs`: a contender's own mean and interval."""
    seeds, scores = shared_scores(contender.runs, metric)
    draws = as_draws(scores, seeds, contender.runs)
    return {
        "name": contender.name,
        "folders": [str(run.path) for run in contender.runs],
        **counts_of(contender.runs, len(seeds), draws.shape[-1]),
        "mean": float(draws.mean()),
        "ci95": statistics.group_interval(draws, is_flag),
    }


def counts_of(runs: Sequence[Run], episodes: int, draws: int) -> JsonObject:
    """Build the part of an entry of `runs` that says what its score rests on."""
    return {
        "episodes": episodes,
        "draws": draws,
        "diverged": sum(run.diverged for run in runs),
        "notes": [repeated_starts(episodes, draws)] if draws < episodes else [],
    }


def _seeds_left_out(first: Contender, later: Contender, pairing: Pairing) -> list[str]:
    most = max(len(run.seeds) for run in (*first.runs, *later.runs))
    if len(pairing.seeds) == most:
        return []
    return [
        f"{later.name} is compared with {first.name} on the {len(pairing.seeds)} seeds that they "
        f"share, of {most}."
    ]
