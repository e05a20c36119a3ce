"""Builds a run's summary: its means with 95% intervals, its settings, and package versions."""

from collections.abc import Sequence

import numpy as np

from envcore.evaluation.intervals import Values, by_start, mean_interval, share_interval
from envcore.evaluation.running.scores import Row, recorded_columns
from envcore.evaluation.running.success import ANY, LAST, LOST
from envcore.evaluation.storing.stored_run import FORMAT_VERSION
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.hosting import REGISTRY

ORIGINAL_REWARD = "original_reward"
METRICS = ("return", "max_reward", "length", "success", "terminated")
RATES = ("success", "terminated")


def estimate(values: Values, is_share: bool) -> JsonObject:
    """Return a mean with its 95% interval: Wilson's for a share, and else `mean_interval`."""
    interval = share_interval(values) if is_share else mean_interval(values)
    return {"mean": float(np.mean(values)), "ci95": interval}


def summarize_run(
    settings: JsonObject,
    rows: Sequence[Row],
    reward: str,
    policy_warning: str | None,
    left_out: Sequence[str],
    origin: JsonObject,
) -> JsonObject:
    """Build the content of `summary.json`.

    `left_out` names the scores that its first episodes were stored without, and that no row has.
    `origin` holds its last entries: the backend and the versions.
    """
    recorded = [column for key in settings.get("record", ()) for column in recorded_columns(key)]
    present = [name for name in (*METRICS, *recorded) if any(name in row for row in rows)]
    # An earlier release stored fewer columns. But an episode that reports no success had none.
    partial = [name for name in present if name != "success" and not all(name in r for r in rows)]
    seeds, num_starts = [row["seed"] for row in rows], origin.get("num_starts")

    def draws(values: Sequence[float]) -> Values:
        return by_start(
            np.array(values, float), seeds, None if settings["unseeded"] else num_starts
        )

    metrics = {
        name: estimate(draws([row.get(name, False) for row in rows]), name in RATES)
        for name in present
        if name not in partial
    }
    rates = {}
    if any(LOST in row for row in rows):
        rates[ANY] = draws([row.get("success", False) or LOST in row for row in rows])
        rates[LAST] = draws([row.get("success", False) and LOST not in row for row in rows])
    return {
        "format_version": FORMAT_VERSION,
        **settings,
        "episodes": len(rows),
        "draws": len(draws([0] * len(rows))),
        "diverged": sum(row.get("diverged", False) for row in rows),
        "reward": reward,
        "policy_warning": policy_warning,
        "metrics": metrics,
        "success_by_rule": {rule: float(np.mean(values)) for rule, values in rates.items()},
        "partial_columns": [*partial, *(name for name in left_out if name != LOST)],
        "hook_wrappers": hook_wrappers(),
        **origin,
    }


def hook_wrappers() -> list[str]:
    """Name the plugins that have hook wrappers, and so could change any env's numbers."""
    return [plugin.name for plugin in REGISTRY.working() if plugin.wrapped_hooks]


def remarks(summary: JsonObject) -> list[str]:
    """List the caveats that are shown beside a run's means."""
    found = []
    if summary["reward"] == ORIGINAL_REWARD:
        found.append("Rewards are the env's own (original_reward), not the wrapper's scaled ones.")
    if summary.get("policy_warning"):
        found.append(summary["policy_warning"])
    if summary["unseeded"]:
        found.append("Unseeded: the env ignores its seed, so the seeds only number the episodes.")
    if rates := summary["success_by_rule"]:
        other = ANY if summary["success_rule"] == LAST else LAST
        found.append(
            f"Success is {rates[LAST]:.4g} at the last step, as Stable-Baselines3 counts it, and "
            f"{rates[ANY]:.4g} at any step, as LeRobot does. This run counts the "
            f"{'first' if other == ANY else 'second'}; for the other, use --success {other}."
        )
    if summary["draws"] < summary["episodes"]:
        found.append(repeated_starts(summary["episodes"], summary["draws"]))
    if summary["diverged"]:
        found.append(f"{diverged(summary['diverged'], summary['episodes'])}.")
    if partial := summary.get("partial_columns"):
        found.append(f"Left out, since earlier episodes were stored without: {', '.join(partial)}.")
    if summary["hook_wrappers"]:
        found.append(f"Plugins with hook wrappers: {', '.join(summary['hook_wrappers'])}.")
    return found


def repeated_starts(episodes: int, draws: int) -> str:
    """Write the sentence that says how episodes with one start are counted."""
    return (
        f"The env's starts repeat, so {episodes} episodes count as {draws} draws: each start's "
        "mean is one."
    )


def diverged(count: int, episodes: int) -> str:
    """Say that the physics of some episodes diverged."""
    return f"{count} of {episodes} episodes diverged, and count"


def ranked(rows: Sequence[Row]) -> list[Row]:
    """Sort rows from best to worst: by success and best reward, or else by return.

    Where there is success the return would mislead, since ending on success lowers it.
    """
    if any("success" in row for row in rows):
        return sorted(rows, key=lambda row: (not row.get("success"), -row["max_reward"]))
    return sorted(rows, key=lambda row: -row["return"])


def metric_rows(summary: JsonObject, in_percent: bool = False) -> list[list[str]]:
    """Lay out a summary's means and intervals as a table. Rates may be in percent."""
    rows = [["", "mean", "95% interval"]]
    for name, metric in summary["metrics"].items():
        number = ("{:.1%}" if in_percent and name in RATES else "{:.4g}").format
        interval = " to ".join(map(number, metric["ci95"])) if metric["ci95"] else "-"
        rows.append([name, number(metric["mean"]), interval])
    return rows
