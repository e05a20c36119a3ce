"""Compares suites: on each task, on each group of tasks, and overall."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from envcore.errors import DataError, OptionError
from envcore.evaluation.comparing import overall
from envcore.evaluation.comparing.contenders import Contender, Run, as_draws, read_run
from envcore.evaluation.comparing.one_task import (
    chosen_metric,
    compare_contenders,
    correct,
    counts_of,
    divergences,
    entry_of,
    shared_scores,
)
from envcore.evaluation.comparing.sides import Side, has_file
from envcore.evaluation.comparing.statistics import Floats
from envcore.evaluation.storing.listings import SUITE, SuiteListing, read_suite
from envcore.evaluation.storing.stored_run import SUMMARY
from envcore.evaluation.storing.summary import diverged
from envcore.toolkit.aliases import JsonObject, NumpyArray

_FEW_SEEDS, _WIDE_INTERVAL = 100, 0.1  # the latter of a rate


@dataclass(frozen=True)
class SuiteSide:
    """A suite, or a group of them: its runs of each id, and all the ids of each group of tasks."""

    name: str
    label: str
    paths: list[Path]
    tasks: dict[str, Contender]
    groups: Mapping[str, Sequence[str]]


def read_suites(sides: Sequence[Side], wanted: Collection[str]) -> list[SuiteSide]:
    """Read finished suites of the same tasks, with the `wanted` columns."""
    listings = {}
    for path in (path for side in sides for path in side.paths):
        if not has_file(path, SUITE):
            raise OptionError(
                f"{path} is not a suite's folder, and suites compare only with suites."
            )
        listings[path] = read_suite(path)
    (usual_path, usual), *others = listings.items()
    for path, listing in others:
        _require_same_tasks({usual_path: usual.tasks, path: listing.tasks})
    runs = {path: _finished_runs(path, listing, wanted) for path, listing in listings.items()}
    return [
        SuiteSide(
            side.name,
            side.label,
            side.paths,
            {one: Contender(side.name, [runs[p][one] for p in side.paths]) for one in usual.tasks},
            usual.groups,
        )
        for side in sides
    ]


def _require_same_tasks(ids: Mapping[Path, Collection[str]]) -> None:
    shared = set.intersection(*map(set, ids.values()))
    own = {path: [one for one in listed if one not in shared] for path, listed in ids.items()}
    if unlike := [f"only {path} has {', '.join(own[path])}" for path in own if own[path]]:
        raise DataError(
            f"These suites have different tasks: {'; '.join(unlike)}. Run both on the same tasks."
        )


def _finished_runs(path: Path, listing: SuiteListing, wanted: Collection[str]) -> dict[str, Run]:
    tasks = listing.tasks
    runs = {one: read_run(tasks[one], wanted) for one in tasks if has_file(tasks[one], SUMMARY)}
    if lacking := [
        one for one in tasks if one not in runs or len(runs[one].seeds) < listing.episodes
    ]:
        raise DataError(
            f"{path} is unfinished, and so has no overall score. Run its command again, for: "
            f"{', '.join(lacking)}."
        )
    return runs


def compare_suites(sides: Sequence[SuiteSide], metric: str | None) -> JsonObject:
    """Build what `compare` returns for one or more suites."""
    ids, every = list(sides[0].tasks), [run for side in sides for run in _runs_of(side)]
    metric = chosen_metric(every, metric)
    tasks = {one: compare_contenders([side.tasks[one] for side in sides], metric)[0] for one in ids}
    seeds, flat = shared_scores(every, metric)
    ends = np.cumsum([len(side.tasks[ids[0]].runs) * len(ids) for side in sides])[:-1]
    scores = [
        part.reshape(len(ids), -1, len(seeds)).swapaxes(0, 1) for part in np.split(flat, ends)
    ]
    place, groups = {one: index for index, one in enumerate(ids)}, {}
    for name, members in sides[0].groups.items():
        if held := [one for one in members if one in place]:
            own = [side[:, [place[one] for one in held]] for side in scores]
            groups[name] = {"ids": held, "size": len(members), **_over(held, sides, own, seeds)}
    result = _over(ids, sides, scores, seeds)
    # A group that holds every task is the overall score again, and no further test.
    wholes = [[group] for group in groups.values() if len(group["ids"]) == len(ids)]
    parts = [group for group in groups.values() if len(group["ids"]) < len(ids)]
    for family in (tasks.values(), parts, *wholes, [result]):
        correct([one for part in family for one in part["comparisons"]])
    is_rate = all(one["is_rate"] for one in tasks.values())
    for index, (entry, side) in enumerate(zip(result["runs"], sides, strict=True)):
        entry |= {"label": side.label, "folders": list(map(str, side.paths))}
        entry["warnings"] = [*_warnings_of(index, tasks, sides), *_divergences(side)]
        entry["notes"] += _advice(entry, side) if is_rate else []
        if (most := max(len(run.seeds) for run in _runs_of(side))) > len(seeds):
            entry["warnings"].append(
                f"The groups and the overall score of {side.name} are on the {len(seeds)} seeds "
                f"that all runs share, of {most}."
            )
    return {
        "metric": metric,
        "is_rate": is_rate,
        **result,
        "warnings": list(dict.fromkeys(text for one in result["runs"] for text in one["warnings"])),
        "groups": groups,
        "tasks": tasks,
    }


def _runs_of(side: SuiteSide) -> Iterator[Run]:
    return (run for contender in side.tasks.values() for run in contender.runs)


def _over(
    ids: Sequence[str], sides: Sequence[SuiteSide], scores: Sequence[Floats], seeds: NumpyArray
) -> JsonObject:
    """Build `runs` and `comparisons` for the mean over some tasks."""
    held = [[run for one in ids for run in side.tasks[one].runs] for side in sides]
    runs, comparisons = list[JsonObject](), []
    are_independent = [_are_independent(own_runs, len(ids)) for own_runs in held]
    for side, own, own_runs, is_pooled in zip(sides, scores, held, are_independent, strict=True):
        draws_of = functools.partial(as_draws, seeds=seeds, runs=own_runs)
        means = [
            as_draws(own[:, i], seeds, side.tasks[one].runs).mean() for i, one in enumerate(ids)
        ]
        counts = counts_of(own_runs, len(seeds), draws_of(own).shape[-1])
        interval = overall.overall_interval(own, draws_of, is_pooled)
        runs.append({"name": side.name, **counts, "mean": float(np.mean(means)), "ci95": interval})
        if side is not sides[0]:
            draws_of = functools.partial(as_draws, seeds=seeds, runs=[*held[0], *own_runs])
            gaps = draws_of(own.mean(axis=(0, 1)) - scores[0].mean(axis=(0, 1)))
            verdict = overall.overall_verdict(
                scores[0], own, draws_of, is_pooled and are_independent[0]
            )
            entry = entry_of(verdict, float(gaps.mean()), len(seeds))
            comparisons.append({"name": side.name, "against": sides[0].name, **entry})
    return {"runs": runs, "comparisons": comparisons}


def _are_independent(runs: Sequence[Run], tasks: int) -> bool:
    """Tell whether the tasks' starts are unrelated. One id under several options shares its own."""
    are_declared = all(run.settings.get("independent_starts") for run in runs)
    return are_declared and len({run.settings["env_id"] for run in runs}) == tasks


def _advice(entry: JsonObject, side: SuiteSide) -> list[str]:
    """Say so if few seeds make the interval of an overall rate wide, and more are to be had."""
    low, high = entry["ci95"]
    draws, has_more = entry["draws"], all(r.num_starts != entry["draws"] for r in _runs_of(side))
    if high - low <= _WIDE_INTERVAL or draws >= _FEW_SEEDS or not has_more:
        return []
    is_pooled = _are_independent(list(_runs_of(side)), len(side.tasks))
    basis = (
        f"{draws} episodes of each task" if is_pooled else f"{draws} seeds, which all tasks share"
    )
    return [
        f"The overall interval is wide, since it rests on {basis}. "
        "More seeds would narrow it: raise --episodes."
    ]


def _divergences(side: SuiteSide) -> list[str]:
    """Say in one sentence how many of a side's episodes diverged, and on which tasks."""
    counts = {
        env_id: (sum(run.diverged for run in task.runs), sum(len(run.seeds) for run in task.runs))
        for env_id, task in side.tasks.items()
    }
    where = [f"{count} of {of} on {env_id}" for env_id, (count, of) in counts.items() if count]
    total = diverged(*map(sum, zip(*counts.values(), strict=True)))
    return [f"{side.name}: {total}: {', '.join(where)}."] if where else []


def _warnings_of(index: int, tasks: JsonObject, sides: Sequence[SuiteSide]) -> list[str]:
    """Merge a side's warnings. One that all its tasks have is said once, of the whole suite."""
    by_text: dict[str, list[str]] = {}
    for env_id, task in tasks.items():
        said_apart = divergences(sides[index].tasks[env_id])
        for text in (one for one in task["runs"][index]["warnings"] if one not in said_apart):
            general = text
            for run in (run for side in sides for run in side.tasks[env_id].runs):
                general = general.replace(str(run.path), str(run.path.parent))
            by_text.setdefault(general, []).append(text)
    return [
        text
        for general, texts in by_text.items()
        for text in ([general] if len(texts) == len(tasks) else texts)
    ]
