"""Compares stored runs with the first of them: `envcore.compare`."""

import functools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from envcore.errors import DataError, OptionError, suggest
from envcore.evaluation.comparing import statistics
from envcore.evaluation.comparing.contenders import Contender, Dirs, Run, read_contenders
from envcore.evaluation.comparing.fairness import caveats, require_like_runs
from envcore.toolkit.aliases import JsonObject, NumpyArray

_DISAGREEMENTS = 10
_LONE_RUN = "One side is a lone run, or copies of one. It is taken to vary as the group's runs do."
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

    @property
    def differences(self) -> statistics.Floats:
        """The later side's mean score minus the first's, for each seed."""
        return np.asarray(self.later.mean(axis=0) - self.first.mean(axis=0))


def compare(dirs: Dirs, metric: str | None = None) -> JsonObject:
    """Compare each run with the first, on the seeds that they share.

    A difference is later minus first. For `success` its 95% interval is Bonett and Price's, and
    its p-value exact McNemar's. For a number they are a mean's and a sign-flip test's. Where
    either side is a group, both also allow for the differences between runs. What sets the runs
    apart, such as other env settings, is listed in `warnings`, and raised as warnings too.

    Args:
        dirs: Run folders, a sweep's folder, or groups as `"NAME=DIR,DIR"`. Or a dict from
            each name to its folder or folders.
        metric: A column of the rows. By default `success` if every run has it, else `return`.

    Returns:
        What `envcore compare --json` prints: `metric`, `is_rate`, `runs`, `warnings`, and
            `comparisons`, with `difference`, `ci95`, `p_value`, `p_holm` and `notes` for each
            later run.

    Raises:
        DataError: A folder is no run's, is damaged or is unfinished; a group's runs differ in
            their env; or runs share no seed.
        OptionError: There are fewer than two, or one lacks the metric.
    """
    result, _ = compare_with_pairings(dirs, metric)
    for text in result["warnings"]:
        warnings.warn(text, stacklevel=2)
    return result


def compare_with_pairings(dirs: Dirs, metric: str | None) -> tuple[JsonObject, list[Pairing]]:
    """Compare as `compare` does, and also return the paired scores, for plots."""
    contenders = read_contenders(dirs, [metric] if metric else ["success", "return"])
    if len(contenders) < 2:
        raise OptionError("compare needs two or more runs or groups, or the folder of a sweep.")
    for contender in contenders:
        require_like_runs(contender)
    runs = [run for contender in contenders for run in contender.runs]
    metric = metric or ("success" if all("success" in run.columns for run in runs) else "return")
    for run in runs:
        if metric not in run.columns or metric == "seed":
            hint = suggest(metric, run.names - {"seed"})
            raise OptionError(f"{run.path} has no score {metric!r}. {hint}")
    is_flag = all(run.columns[metric].dtype == bool for run in runs)
    first, *others = contenders
    pairings = [_pair(first, later, metric) for later in others]
    comparisons = [
        {"name": later.name, "against": first.name, **_judge(pairing)}
        for later, pairing in zip(others, pairings, strict=True)
    ]
    corrected = statistics.holm([one["p_value"] for one in comparisons])
    described = [
        {**_describe(one, metric, is_flag), "warnings": list(caveats(one, first))}
        for one in contenders
    ]
    for entry, later, pairing in zip(described[1:], others, pairings, strict=True):
        entry["warnings"] += _seeds_left_out(first, later, pairing)
    return {
        "metric": metric,
        "is_rate": is_flag,
        "runs": described,
        "comparisons": [
            {**one, "p_holm": p_holm} for one, p_holm in zip(comparisons, corrected, strict=True)
        ],
        "warnings": list(dict.fromkeys(text for one in described for text in one["warnings"])),
    }, pairings


def _shared_scores(runs: Sequence[Run], metric: str) -> tuple[NumpyArray, statistics.Floats]:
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
    seeds, scores = _shared_scores([*first.runs, *later.runs], metric)
    return Pairing(seeds, scores[: len(first.runs)], scores[len(first.runs) :])


def _judge(pairing: Pairing) -> JsonObject:
    """Build one entry of `comparisons`: the difference, its interval and its p-value."""
    differences = pairing.differences
    # A sparse return is a success by another name, and Student's interval fails on it alike.
    is_flag = all(np.isin(scores, (0, 1)).all() for scores in (pairing.first, pairing.later))
    verdict = statistics.grouped(pairing.first, pairing.later, is_flag)
    notes = {_LONE_RUN: verdict.has_lone_run, _DIVIDED: verdict.is_divided}
    farthest = np.argsort(-np.abs(differences), kind="stable")[:_DISAGREEMENTS]
    return {
        "shared_seeds": len(differences),
        "difference": float(differences.mean()),
        "ci95": verdict.interval,
        "test": verdict.test,
        "p_value": verdict.p_value,
        "notes": [note for note, applies in notes.items() if applies],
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
    seeds, scores = _shared_scores(contender.runs, metric)
    own = {"mean": float(scores.mean()), "ci95": statistics.group_interval(scores, is_flag)}
    folders = [str(run.path) for run in contender.runs]
    return {"name": contender.name, "folders": folders, "episodes": len(seeds), **own}


def _seeds_left_out(first: Contender, later: Contender, pairing: Pairing) -> list[str]:
    most = max(len(run.seeds) for run in (*first.runs, *later.runs))
    if len(pairing.seeds) == most:
        return []
    return [
        f"{later.name} is compared with {first.name} on the {len(pairing.seeds)} seeds that they "
        f"share, of {most}."
    ]
